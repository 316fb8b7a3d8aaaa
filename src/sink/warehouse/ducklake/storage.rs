//! The path of a lake's data files, and the DuckDB secret that gives access to it.

use std::sync::Arc;

use super::config::{DuckLakeConfig, StorageType};
use super::setup_script::SetupScript;
use crate::env::read_variable;
use crate::error::{Error, Result};
use crate::runtime::RunContext;
use crate::secret::Secret;
use crate::sink::warehouse::bigquery::fetch_service_account_token;
use crate::sink::warehouse::connection_parts::ConnectionOrigin;
use crate::store::AwsKeys;

const SECRET_NAME: &str = "storage_secret";
const CREDENTIAL_CHAIN: (&str, Option<&str>) = ("PROVIDER", Some("credential_chain"));

/// Returns `data_path`, or else the path that `storage_type` and its keys describe.
pub(super) fn resolve_data_path(
    config: &DuckLakeConfig,
    origin: &ConnectionOrigin,
) -> Result<Option<String>> {
    if let Some(path) = &config.data_path {
        return to_absolute_path(path).map(Some);
    }
    let storage_type = match config.storage_type {
        Some(storage_type) => storage_type,
        None if config.s3_bucket.is_some() => StorageType::S3,
        None if config.local_data_path.is_some() => StorageType::Local,
        None => return Ok(None),
    };
    let require = |setting, value: &Option<String>| {
        value
            .clone()
            .ok_or_else(|| origin.missing_setting_error(setting))
    };
    let path = match storage_type {
        StorageType::Local => {
            to_absolute_path(&require("local_data_path", &config.local_data_path)?)?
        }
        StorageType::S3 => format!(
            "s3://{}/{}",
            require("s3_bucket", &config.s3_bucket)?,
            require("s3_path", &config.s3_path)?
        ),
        StorageType::Gcs => format!(
            "gs://{}/{}",
            require("gcs_bucket", &config.gcs_bucket)?,
            require("gcs_path", &config.gcs_path)?
        ),
        StorageType::Azure => {
            format!(
                "az://{}/{}",
                require("azure_container", &config.azure_container)?,
                require("azure_path", &config.azure_path)?
            )
        }
    };
    Ok(Some(path))
}

/// Makes a local path absolute, because the catalog stores it for clients with other working directories.
pub(super) fn to_absolute_path(path: &str) -> Result<String> {
    if path.contains("://") {
        return Ok(path.to_owned());
    }
    Ok(std::path::absolute(path)
        .map_err(Error::validation_error)?
        .to_string_lossy()
        .into_owned())
}

/// Adds the extensions and the secret for the store of `data_path` to `script`. A local path needs none.
pub(super) fn add_storage_setup(
    script: &mut SetupScript,
    data_path: &str,
    config: &DuckLakeConfig,
    origin: &ConnectionOrigin,
    context: &Arc<RunContext>,
) -> Result<()> {
    let Some((scheme, _)) = data_path.split_once("://") else {
        return Ok(());
    };
    match scheme {
        "s3" => add_s3_setup(script, config, origin),
        "gs" | "gcs" => add_gcs_setup(script, config, origin, context),
        "az" | "azure" | "abfss" => {
            add_azure_setup(script, config);
            Ok(())
        }
        _ => Err(origin.invalid_setting_error(
            "data_path",
            "a directory, or a URI in s3://, gs:// or az://",
        )),
    }
}

fn add_s3_setup(
    script: &mut SetupScript,
    config: &DuckLakeConfig,
    origin: &ConnectionOrigin,
) -> Result<()> {
    let configured_keys = AwsKeys::from_parts(
        config.aws_access_key_id.clone(),
        config.aws_secret_access_key.clone(),
        config.aws_session_token.clone(),
    );
    let keys = match configured_keys {
        Ok(None) => AwsKeys::from_env(),
        keys => keys,
    };
    let keys = keys.map_err(|_| {
        origin.missing_setting_error(
            "complete access key: aws_access_key_id and aws_secret_access_key",
        )
    })?;
    let region = config
        .aws_region
        .clone()
        .or_else(|| read_variable("AWS_REGION"))
        .or_else(|| read_variable("AWS_DEFAULT_REGION"));
    let endpoint_url = config
        .endpoint_url
        .clone()
        .or_else(|| read_variable("AWS_ENDPOINT_URL_S3"))
        .or_else(|| read_variable("AWS_ENDPOINT_URL"));

    script.load_extension("httpfs");
    let mut parameters = Vec::new();
    if let Some(keys) = &keys {
        parameters.push(("KEY_ID", Some(keys.access_key_id.expose())));
        parameters.push(("SECRET", Some(keys.secret_access_key.expose())));
        parameters.push((
            "SESSION_TOKEN",
            keys.session_token.as_ref().map(Secret::expose),
        ));
    } else {
        script.load_extension("aws");
        parameters.push(CREDENTIAL_CHAIN);
    }
    parameters.push(("REGION", region.as_deref()));
    parameters.extend(build_endpoint_parameters(endpoint_url.as_deref()));
    script.create_secret(SECRET_NAME, "s3", &parameters);
    Ok(())
}

fn add_gcs_setup(
    script: &mut SetupScript,
    config: &DuckLakeConfig,
    origin: &ConnectionOrigin,
    context: &Arc<RunContext>,
) -> Result<()> {
    let token;
    let mut parameters = match (
        &config.gcs_key_id,
        &config.gcs_secret,
        &config.service_account_key,
    ) {
        (Some(key_id), Some(secret), _) => vec![
            ("KEY_ID", Some(key_id.expose())),
            ("SECRET", Some(secret.expose())),
        ],
        // DuckDB cannot use the key itself.
        (None, None, Some(key)) => {
            token = fetch_service_account_token(key, "service_account_key", context)?;
            vec![("BEARER_TOKEN", Some(token.expose()))]
        }
        _ => {
            return Err(origin.missing_setting_error(
                "service_account_key, or HMAC key in gcs_key_id and gcs_secret",
            ));
        }
    };
    parameters.extend(build_endpoint_parameters(config.endpoint_url.as_deref()));
    script.load_extension("httpfs");
    script.create_secret(SECRET_NAME, "gcs", &parameters);
    Ok(())
}

fn add_azure_setup(script: &mut SetupScript, config: &DuckLakeConfig) {
    let connection_string = config
        .azure_connection_string
        .clone()
        .or_else(|| read_variable("AZURE_STORAGE_CONNECTION_STRING").map(Secret::from));
    let parameters = match &connection_string {
        Some(connection_string) => vec![("CONNECTION_STRING", Some(connection_string.expose()))],
        None => vec![
            CREDENTIAL_CHAIN,
            ("ACCOUNT_NAME", config.azure_account_name.as_deref()),
        ],
    };
    script.load_extension("azure");
    script.create_secret(SECRET_NAME, "azure", &parameters);
}

fn build_endpoint_parameters(endpoint_url: Option<&str>) -> Vec<(&'static str, Option<&str>)> {
    let Some(url) = endpoint_url else {
        return Vec::new();
    };
    let (scheme, host) = url.split_once("://").unwrap_or(("https", url));
    let use_ssl = if scheme == "http" { "false" } else { "true" };
    vec![
        ("ENDPOINT", Some(host.trim_end_matches('/'))),
        ("USE_SSL", Some(use_ssl)),
        ("URL_STYLE", Some("path")),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::{NoProgress, RuntimeConfig};
    use crate::sink::warehouse::connection::parse_test_url;

    fn resolve_query(query: &str) -> Result<(Option<String>, Vec<String>)> {
        let (config, origin) = parse_test_url(&format!("ducklake:lake.db?{query}"))?;
        let data_path = resolve_data_path(&config, &origin)?;
        let mut script = SetupScript::default();
        add_storage_setup(
            &mut script,
            data_path.as_deref().unwrap_or_default(),
            &config,
            &origin,
            &Arc::new(RunContext::new(
                RuntimeConfig::default(),
                Arc::new(NoProgress),
            )?),
        )?;
        Ok((
            data_path,
            script.iter_statements().map(str::to_owned).collect(),
        ))
    }

    #[test]
    fn s3_keys_give_data_path_and_secret() {
        let (data_path, statements) = resolve_query(
            "s3_bucket=lake&s3_path=data/&aws_access_key_id=id&aws_secret_access_key=dummy&aws_region=eu\
             &endpoint_url=http://127.0.0.1:9000/",
        )
        .unwrap();
        assert_eq!(data_path.unwrap(), "s3://lake/data/");
        assert_eq!(
            statements,
            [
                "LOAD \"httpfs\"",
                "CREATE OR REPLACE SECRET storage_secret (TYPE s3, KEY_ID 'id', SECRET 'dummy', REGION 'eu', \
                 ENDPOINT '127.0.0.1:9000', USE_SSL 'false', URL_STYLE 'path')",
            ]
        );
    }

    #[test]
    fn local_data_path_is_absolute_and_needs_no_secret() {
        let (data_path, statements) = resolve_query("local_data_path=data").unwrap();
        assert!(data_path.is_some_and(|path| path.starts_with('/') && path.ends_with("/data")));
        assert!(statements.is_empty());
    }

    #[test]
    fn incomplete_storage_settings_are_rejected() {
        for (query, fragment) in [
            ("storage_type=azure&azure_container=lake", "azure_path"),
            (
                "data_path=s3://lake/&aws_access_key_id=id",
                "aws_secret_access_key",
            ),
            ("data_path=gs://lake/", "HMAC"),
            (
                "data_path=gs://lake/&service_account_key=dummy",
                "service_account_key: expected a Google credential file",
            ),
            ("data_path=ftp://lake/", "data_path must be"),
        ] {
            let message = resolve_query(query).unwrap_err().to_string();
            assert!(message.contains(fragment), "{message}");
        }
    }
}
