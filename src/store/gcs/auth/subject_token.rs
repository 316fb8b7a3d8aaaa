//! The proof of identity that an external account exchanges for an access token.

use std::collections::BTreeMap;

use reqwest::{Client, RequestBuilder};
use serde::Deserialize;
use serde_json::Value;

use super::aws_signature::build_identity_token;
use super::json_fields::{get_secret_field, parse_fields};
use crate::env::read_variable;
use crate::error::{Error, Result};
use crate::net::HttpClient;
use crate::secret::Secret;
use crate::store::s3::AwsKeys;

/// The `credential_source` of an external account.
pub(super) enum SubjectTokenSource {
    /// A token that the platform rotates, as Kubernetes does.
    File(FileSource),
    /// A token from an endpoint, as on Azure and in GitHub Actions.
    Url(UrlSource),
    Aws(AwsSource),
}

#[derive(Deserialize)]
pub(super) struct FileSource {
    file: String,
    #[serde(default)]
    format: TokenFormat,
}

#[derive(Deserialize)]
pub(super) struct UrlSource {
    url: Secret,
    #[serde(default)]
    headers: BTreeMap<String, Secret>,
    #[serde(default)]
    format: TokenFormat,
}

#[derive(Default, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum TokenFormat {
    #[default]
    Text,
    Json {
        subject_token_field_name: String,
    },
}

/// The URLs other than that of STS are those of the instance metadata service.
#[derive(Deserialize)]
pub(super) struct AwsSource {
    regional_cred_verification_url: String,
    region_url: Option<String>,
    url: Option<String>,
    imdsv2_session_token_url: Option<String>,
}

impl SubjectTokenSource {
    pub fn from_value(source: &Value) -> Result<Self> {
        if source["environment_id"] == "aws1" {
            Ok(Self::Aws(parse_fields(source)?))
        } else if source["file"].is_string() {
            Ok(Self::File(parse_fields(source)?))
        } else if source["url"].is_string() && source["environment_id"].is_null() {
            Ok(Self::Url(parse_fields(source)?))
        } else {
            Err(Error::validation_error(
                "credential_source must have a file, a url or the environment_id aws1",
            )
            .with_hint(
                "an executable or a certificate is not supported: write the token to a file",
            ))
        }
    }

    pub async fn fetch_token(&self, audience: &str, client: &HttpClient) -> Result<Secret> {
        match self {
            Self::File(source) => {
                let content = std::fs::read_to_string(&source.file)
                    .map_err(|error| Error::from_io("read", source.file.as_ref(), error))?;
                source.format.extract_token(&content)
            }
            Self::Url(source) => {
                let build_request = |client: &Client| {
                    let mut request = client.get(source.url.expose());
                    for (name, value) in &source.headers {
                        request = request.header(name, value.expose());
                    }
                    request
                };
                source
                    .format
                    .extract_token(&fetch_text(client, build_request).await?)
            }
            Self::Aws(source) => source.fetch_token(audience, client).await,
        }
    }
}

impl TokenFormat {
    fn extract_token(&self, content: &str) -> Result<Secret> {
        match self {
            Self::Text => Ok(content.trim().into()),
            Self::Json {
                subject_token_field_name,
            } => get_secret_field(
                &serde_json::from_str(content).unwrap_or_default(),
                subject_token_field_name,
            ),
        }
    }
}

impl AwsSource {
    /// Like Google's libraries, it prefers the `AWS_*` variables to the instance's role, and reads no profile.
    async fn fetch_token(&self, audience: &str, client: &HttpClient) -> Result<Secret> {
        let region =
            match read_variable("AWS_REGION").or_else(|| read_variable("AWS_DEFAULT_REGION")) {
                Some(region) => region,
                None => {
                    let url = self
                        .region_url
                        .as_deref()
                        .ok_or_else(|| missing_variable_error("AWS_REGION"))?;
                    // An availability zone is a region and one letter.
                    let mut zone = self.fetch_metadata(url, client).await?;
                    zone.pop();
                    zone
                }
            };
        let keys = match AwsKeys::from_env() {
            Ok(Some(keys)) => keys,
            _ => self.fetch_role_keys(client).await?,
        };
        let url = self
            .regional_cred_verification_url
            .replace("{region}", &region);
        build_identity_token(&url, &region, &keys, audience, jiff::Timestamp::now())
    }

    async fn fetch_role_keys(&self, client: &HttpClient) -> Result<AwsKeys> {
        let url = self
            .url
            .as_deref()
            .ok_or_else(|| missing_variable_error("AWS_ACCESS_KEY_ID"))?;
        let role_name = self.fetch_metadata(url, client).await?;
        let json = self
            .fetch_metadata(&format!("{url}/{role_name}"), client)
            .await?;
        let keys = serde_json::from_str(&json).unwrap_or_default();
        Ok(AwsKeys {
            access_key_id: get_secret_field(&keys, "AccessKeyId")?,
            secret_access_key: get_secret_field(&keys, "SecretAccessKey")?,
            session_token: get_secret_field(&keys, "Token").ok(),
        })
    }

    async fn fetch_metadata(&self, url: &str, client: &HttpClient) -> Result<String> {
        let Some(session_url) = &self.imdsv2_session_token_url else {
            return fetch_text(client, |client| client.get(url)).await;
        };
        let session_token = fetch_text(client, |client| {
            client
                .put(session_url)
                .header("x-aws-ec2-metadata-token-ttl-seconds", "300")
        })
        .await?;
        fetch_text(client, |client| {
            client
                .get(url)
                .header("x-aws-ec2-metadata-token", &session_token)
        })
        .await
    }
}

async fn fetch_text(
    client: &HttpClient,
    build_request: impl Fn(&Client) -> RequestBuilder,
) -> Result<String> {
    let response = client.send(build_request).await?.error_for_status()?;
    Ok(String::from_utf8_lossy(&response.body).trim().to_owned())
}

fn missing_variable_error(name: &str) -> Error {
    Error::infrastructure_error(format!(
        "{name} is not set, and credential_source has no URL for it"
    ))
}
