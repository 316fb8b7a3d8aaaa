//! The settings of a BigQuery connection. The doc comments of the fields are the job-file schema's descriptions.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::error::{Error, Result};
use crate::secret::Secret;
use crate::sink::warehouse::connection_parts::{
    ConnectionOrigin, ConnectionParts, ConnectionSource,
};
use crate::store::{GCS_BACKEND, StoreConnection, StoreOptions};

/// A BigQuery project. With no key, Google's default credentials are used.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct BigQueryConfig {
    /// The project that runs the jobs [default: the project of the service account's key]
    pub(super) project: Option<String>,
    /// The dataset of a table whose name has none.
    pub(super) dataset: Option<String>,
    /// The location of a new dataset, such as EU.
    pub(super) location: Option<String>,
    /// The JSON file of a service account's key.
    pub(super) key_path: Option<String>,
    /// A service account's key as JSON text, instead of key_path.
    pub(super) keyfile_dict: Option<Secret>,
    /// An OAuth token, instead of a key.
    pub(super) access_token: Option<Secret>,
    /// [default: BIGQUERY_EMULATOR_HOST, or https://bigquery.googleapis.com]
    pub(super) api_endpoint: Option<String>,
    /// The CA bundle file [default: the system's root certificates]
    pub(super) verify: Option<String>,
    /// Disables Google's default credentials. Only an Airflow connection can set it.
    #[serde(skip)]
    pub(super) is_anonymous: bool,
}

/// The extras that only an Airflow connection may have.
#[derive(Deserialize)]
struct BigQueryAirflowExtras {
    endpoint_url: Option<String>,
    is_anonymous: Option<bool>,
    /// A credential file's content or its path.
    credential_config_file: Option<Secret>,
}

pub(super) fn parse_config(parts: ConnectionParts) -> Result<BigQueryConfig> {
    let mut extras: BigQueryConfig = parts.parse_extras()?;
    let airflow_extras: BigQueryAirflowExtras = parts.parse_extras()?;
    match airflow_extras.credential_config_file {
        Some(json) if json.expose().starts_with('{') => extras.keyfile_dict = Some(json),
        Some(path) => extras.key_path = Some(path.expose().to_owned()),
        None => {}
    }
    Ok(BigQueryConfig {
        project: extras.project.or(parts.host),
        dataset: extras.dataset.or(parts.path),
        api_endpoint: airflow_extras.endpoint_url.or(extras.api_endpoint),
        is_anonymous: airflow_extras.is_anonymous.unwrap_or(false),
        ..extras
    })
}

/// The default credentials for the staging bucket: a service account that loads from it can usually write to it.
pub(super) fn build_gcs_connection(
    config: &BigQueryConfig,
    origin: &ConnectionOrigin,
) -> Result<Option<StoreConnection>> {
    if config.keyfile_dict.is_none() && config.key_path.is_none() {
        return Ok(None);
    }
    match &origin.source {
        ConnectionSource::Url => Ok(None),
        ConnectionSource::Airflow(reference) => Ok(Some(reference.clone().into())),
        ConnectionSource::JobFile => {
            let keys = json!({
                "service_account_key": config.keyfile_dict.as_ref().map(Secret::expose),
                "service_account_file": config.key_path,
            });
            let options: StoreOptions =
                serde_json::from_value(keys).map_err(Error::internal_error)?;
            options.to_connection(&GCS_BACKEND, "staging_conn_id")
        }
    }
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;
    use crate::sink::warehouse::connection::parse_test_url;
    use crate::sink::warehouse::registry::WarehouseConfig;
    use crate::sink::warehouse::rest_client::test_support::parse_all_sources;

    #[test]
    fn url_job_file_and_airflow_give_equal_configs() {
        let expected = BigQueryConfig {
            project: Some("shop".into()),
            dataset: Some("raw".into()),
            keyfile_dict: Some(r#"{"a":1}"#.into()),
            api_endpoint: Some("127.0.0.1:9050".into()),
            ..BigQueryConfig::default()
        };
        let url = r#"bigquery://shop/raw?keyfile_dict={"a":1}&api_endpoint=127.0.0.1:9050"#;
        let job_file = json!({"project": "shop", "dataset": "raw", "keyfile_dict": r#"{"a":1}"#, "api_endpoint": "127.0.0.1:9050"});
        let airflow = json!({
            "conn_type": "google_cloud_platform", "schema": "raw",
            "extra": {"project": "shop", "keyfile_dict": {"a": 1}, "endpoint_url": "127.0.0.1:9050", "num_retries": 5},
        });
        for config in parse_all_sources(url, &job_file, &airflow) {
            assert_matches!(config, WarehouseConfig::BigQuery(config) if *config == expected);
        }
    }

    #[test]
    fn key_is_used_for_staging_unless_connection_is_url() {
        let (config, mut origin) = parse_test_url("bigquery://shop/raw?key_path=key.json").unwrap();
        assert!(build_gcs_connection(&config, &origin).unwrap().is_none());
        origin.source = ConnectionSource::JobFile;
        assert!(build_gcs_connection(&config, &origin).unwrap().is_some());
        assert!(
            build_gcs_connection(&BigQueryConfig::default(), &origin)
                .unwrap()
                .is_none()
        );
    }
}
