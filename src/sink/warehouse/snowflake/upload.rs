//! The client side of `PUT`: the server returns the stage's location and temporary credentials, and the client uploads.
//!
//! The file is read one part at a time, so memory use does not grow with its size.

use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::header::CONTENT_LENGTH;
use serde::Deserialize;

use crate::error::{Error, Result};
use crate::secret::Secret;
use crate::sink::warehouse::rest_client::RestClient;
use crate::store::{AwsKeys, ObjectBody, S3Config, open_s3_bucket};

/// The `data` of the response to a `PUT` statement.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PutResponse {
    pub stage_info: StageInfo,
}

/// The location of a stage. A field that does not apply to its `location_type` is null, empty or absent.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct StageInfo {
    location_type: String,
    /// The bucket or container, followed by the key prefix.
    location: Option<String>,
    region: Option<String>,
    #[serde(rename = "endPoint")]
    endpoint: Option<String>,
    use_regional_url: Option<bool>,
    storage_account: Option<String>,
    presigned_url: Option<Secret>,
    #[serde(rename = "creds")]
    credentials: Option<StageCredentials>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
struct StageCredentials {
    aws_key_id: Option<Secret>,
    aws_secret_key: Option<Secret>,
    aws_token: Option<Secret>,
    azure_sas_token: Option<Secret>,
    gcs_access_token: Option<Secret>,
}

/// Uploads the file at `path`. The stage uses server-side encryption, so the client does not encrypt the file.
pub(super) fn upload_to_stage(path: &Path, stage: &StageInfo, client: &RestClient) -> Result<()> {
    let prefix = stage
        .location
        .as_deref()
        .unwrap_or_default()
        .trim_end_matches('/');
    let object_path = format!(
        "{prefix}/{}",
        path.file_name().unwrap_or_default().to_string_lossy()
    );
    let endpoint = stage
        .endpoint
        .as_deref()
        .filter(|endpoint| !endpoint.is_empty());
    let presigned_url = stage
        .presigned_url
        .as_ref()
        .filter(|url| !url.expose().is_empty());
    let credentials = stage.credentials.clone().unwrap_or_default();
    match (stage.location_type.as_str(), presigned_url) {
        ("S3", _) => {
            let config = build_s3_config(
                stage.region.as_deref().unwrap_or_default(),
                endpoint,
                credentials,
            )?;
            let (bucket, key) = object_path
                .split_once('/')
                .expect("object_path has a slash before the file name");
            client.context().block_on(async {
                let store = open_s3_bucket(&config, bucket).await?;
                store
                    .put_object(
                        key,
                        ObjectBody::File(path.to_owned()),
                        "application/octet-stream",
                    )
                    .await
            })
        }
        ("AZURE", _) => {
            let account = stage.storage_account.as_deref().unwrap_or_default();
            let domain = endpoint
                .unwrap_or("core.windows.net")
                .trim_start_matches("blob.");
            let sas_token = credentials
                .azure_sas_token
                .as_ref()
                .map_or("", Secret::expose)
                .trim_start_matches('?');
            upload_block_blob(
                path,
                &format!("https://{account}.blob.{domain}/{object_path}?{sas_token}"),
                client,
            )
        }
        ("GCS", Some(url)) => upload_as_stream(path, url.expose(), None, client),
        ("GCS", None) => {
            let url = format!(
                "{}/{object_path}",
                add_default_scheme(endpoint.unwrap_or(&build_gcs_host(stage)))
            );
            upload_as_stream(path, &url, credentials.gcs_access_token.as_ref(), client)
        }
        (other, _) => Err(Error::query_error(format!(
            "the locationType of Snowflake's stage is {other:?}; expected S3, AZURE or GCS"
        ))),
    }
}

/// The region `me-central2` has only a regional endpoint, whatever the response says.
fn build_gcs_host(stage: &StageInfo) -> String {
    match stage.region.as_deref().map(str::to_lowercase) {
        Some(region)
            if region == "me-central2"
                || (stage.use_regional_url == Some(true) && !region.is_empty()) =>
        {
            format!("storage.{region}.rep.googleapis.com")
        }
        _ => "storage.googleapis.com".to_owned(),
    }
}

fn build_s3_config(
    region: &str,
    endpoint: Option<&str>,
    credentials: StageCredentials,
) -> Result<S3Config> {
    // Without explicit keys, the S3 client would use the default credential chain.
    let (Some(access_key_id), Some(secret_access_key)) =
        (credentials.aws_key_id, credentials.aws_secret_key)
    else {
        return Err(Error::infrastructure_error(
            "Snowflake returned an S3 stage without AWS_KEY_ID and AWS_SECRET_KEY",
        ));
    };
    let domain = if region.starts_with("cn-") {
        "amazonaws.com.cn"
    } else {
        "amazonaws.com"
    };
    let regional_endpoint = format!("s3.{region}.{domain}");
    let endpoint = endpoint.unwrap_or(&regional_endpoint);
    Ok(S3Config {
        keys: Some(AwsKeys {
            access_key_id,
            secret_access_key,
            session_token: credentials.aws_token,
        }),
        region: Some(region.to_owned()),
        // Always set, so that an endpoint from the environment does not receive Snowflake's keys.
        endpoint: Some(add_default_scheme(endpoint)),
        path_style: if endpoint.contains("://") {
            None
        } else {
            Some(false)
        },
        ..S3Config::default()
    })
}

/// Uploads to Azure: one Put Blob for a file of one part, or else one Put Block for each part and a Put Block List.
fn upload_block_blob(path: &Path, blob_url: &str, client: &RestClient) -> Result<()> {
    let file = ObjectBody::File(path.to_owned());
    let part_ranges = file.compute_part_ranges()?;
    if let [range] = part_ranges.as_slice() {
        let content = file.read_range(range.clone())?;
        client
            .send_request(|client| {
                client
                    .put(blob_url)
                    .header("x-ms-blob-type", "BlockBlob")
                    .body(content.clone())
            })?
            .error_for_status()?;
        return Ok(());
    }
    let mut block_list = String::from(r#"<?xml version="1.0" encoding="utf-8"?><BlockList>"#);
    for (index, range) in part_ranges.into_iter().enumerate() {
        // Azure requires the block ids of one blob to have equal lengths.
        let block_id = BASE64_STANDARD.encode(format!("{index:06}"));
        let query = [("comp", "block"), ("blockid", &block_id)];
        let content = file.read_range(range)?;
        client
            .send_request(|client| client.put(blob_url).query(&query).body(content.clone()))?
            .error_for_status()?;
        block_list.push_str(&format!("<Latest>{block_id}</Latest>"));
    }
    block_list.push_str("</BlockList>");
    client
        .send_request(|client| {
            client
                .put(blob_url)
                .query(&[("comp", "blocklist")])
                .body(block_list.clone())
        })?
        .error_for_status()?;
    Ok(())
}

/// Uploads to GCS in one request with a streamed body, because a presigned URL authorizes only a single PUT.
fn upload_as_stream(
    path: &Path,
    url: &str,
    access_token: Option<&Secret>,
    client: &RestClient,
) -> Result<()> {
    let part_ranges = ObjectBody::File(path.to_owned()).compute_part_ranges()?;
    let size_bytes = part_ranges.last().map_or(0, |range| range.end);
    let response = client.send_request(|client| {
        // Each attempt reads the file from its start.
        let file = ObjectBody::File(path.to_owned());
        let parts = futures::stream::iter(
            part_ranges
                .clone()
                .into_iter()
                .map(move |range| file.read_range(range)),
        );
        let request = client
            .put(url)
            .header(CONTENT_LENGTH, size_bytes)
            .body(reqwest::Body::wrap_stream(parts));
        match access_token {
            Some(token) => request.bearer_auth(token.expose()),
            None => request,
        }
    })?;
    response.error_for_status()?;
    Ok(())
}

fn add_default_scheme(endpoint: &str) -> String {
    if endpoint.contains("://") {
        endpoint.to_owned()
    } else {
        format!("https://{endpoint}")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tempfile::NamedTempFile;

    use super::*;
    use crate::sink::warehouse::rest_client::test_support::{MockServer, create_context};

    const PART_BYTES: usize = 8 << 20;

    /// The period of the content does not divide the part size, so parts in the wrong order do not compare equal.
    fn create_file(size_bytes: usize) -> (NamedTempFile, Vec<u8>) {
        let period: Vec<u8> = (0..251).collect();
        let mut content = period.repeat(size_bytes / period.len() + 1);
        content.truncate(size_bytes);
        let file = NamedTempFile::new().unwrap();
        std::fs::write(file.path(), &content).unwrap();
        (file, content)
    }

    fn start_server(statuses: &[u16]) -> (MockServer, RestClient) {
        let server = MockServer::start_with(
            statuses
                .iter()
                .map(|status| (*status, String::new()))
                .collect(),
        );
        (
            server,
            RestClient::new("Snowflake", None, &create_context()).unwrap(),
        )
    }

    /// The hosts of `getGcsCustomEndpoint` and `getS3CustomEndpoint` in gosnowflake.
    #[test]
    fn default_host_depends_on_region() {
        for (region, is_regional, expected) in [
            ("US-CENTRAL1", false, "storage.googleapis.com"),
            (
                "US-CENTRAL1",
                true,
                "storage.us-central1.rep.googleapis.com",
            ),
            (
                "ME-CENTRAL2",
                false,
                "storage.me-central2.rep.googleapis.com",
            ),
        ] {
            let stage =
                json!({"locationType": "GCS", "region": region, "useRegionalUrl": is_regional});
            assert_eq!(
                build_gcs_host(&serde_json::from_value(stage).unwrap()),
                expected
            );
        }
        let keys = json!({"AWS_KEY_ID": "dummy", "AWS_SECRET_KEY": "dummy"});
        let config =
            build_s3_config("cn-north-1", None, serde_json::from_value(keys).unwrap()).unwrap();
        assert_eq!(
            config.endpoint.unwrap(),
            "https://s3.cn-north-1.amazonaws.com.cn"
        );
    }

    #[test]
    fn azure_upload_sends_large_file_in_blocks() {
        let (file, content) = create_file(PART_BYTES + 1000);
        let (server, client) = start_server(&[201, 201, 201]);
        upload_block_blob(
            file.path(),
            &format!("{}/stage/rows?sig=dummy", server.url),
            &client,
        )
        .unwrap();

        let requests = server.take_requests();
        let request_lines: Vec<_> = requests
            .iter()
            .map(|request| &request.request_line)
            .collect();
        assert_eq!(
            request_lines,
            [
                "PUT /stage/rows?sig=dummy&comp=block&blockid=MDAwMDAw",
                "PUT /stage/rows?sig=dummy&comp=block&blockid=MDAwMDAx",
                "PUT /stage/rows?sig=dummy&comp=blocklist",
            ]
        );
        assert!(
            requests[0].body == content[..PART_BYTES] && requests[1].body == content[PART_BYTES..]
        );
        assert!(requests[2].body.ends_with(
            b"<BlockList><Latest>MDAwMDAw</Latest><Latest>MDAwMDAx</Latest></BlockList>"
        ));
    }

    #[test]
    fn azure_upload_sends_small_file_in_one_request() {
        let (file, content) = create_file(1000);
        let (server, client) = start_server(&[201]);
        upload_block_blob(file.path(), &server.url, &client).unwrap();
        let requests = server.take_requests();
        assert_eq!(requests[0].headers["x-ms-blob-type"], "BlockBlob");
        assert_eq!(requests[0].body, content);
    }

    #[test]
    fn azure_upload_does_not_commit_when_block_is_rejected() {
        let (file, _) = create_file(PART_BYTES + 1000);
        let (server, client) = start_server(&[201, 403]);
        let error = upload_block_blob(
            file.path(),
            &format!("{}/rows?sig=dummy", server.url),
            &client,
        )
        .unwrap_err();
        assert!(
            error.to_string().contains("403") && !error.to_string().contains("dummy"),
            "{error}"
        );
        assert_eq!(server.take_requests().len(), 2);
    }

    #[test]
    fn gcs_upload_streams_entire_file_in_each_attempt() {
        let (file, content) = create_file(PART_BYTES + 1000);
        let (server, client) = start_server(&[503, 200]);
        let stage = json!({
            "locationType": "GCS", "location": "bucket/stage/", "endPoint": server.url, "presignedUrl": null,
            "creds": {"GCS_ACCESS_TOKEN": "dummy"},
        });
        upload_to_stage(file.path(), &client.parse_value(stage).unwrap(), &client).unwrap();

        let requests = server.take_requests();
        assert_eq!(requests.len(), 2);
        for request in requests {
            assert!(request.request_line.starts_with("PUT /bucket/stage/"));
            assert_eq!(request.headers["authorization"], "Bearer dummy");
            assert!(request.body == content);
        }
    }
}
