//! Google's credential files, and the access tokens that they yield, for GCS and BigQuery alike.

mod aws_signature;
mod credential_file;
mod grant;
mod json_fields;
mod subject_token;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use object_store::gcp::GcpCredential;
use tokio::sync::Mutex;

use self::credential_file::CredentialFile;
pub(super) use self::credential_file::is_federated_or_impersonated;
use crate::env::read_variable;
use crate::error::{Error, Result};
use crate::net::HttpClient;
use crate::secret::Secret;

/// Yields the access tokens of one credential file.
pub struct GoogleTokenSource {
    file: CredentialFile,
    client: HttpClient,
    cached_token: Mutex<Option<CachedToken>>,
}

struct CachedToken {
    token: Secret,
    refresh_time: Instant,
}

impl GoogleTokenSource {
    /// Parses a credential file, which `subject` names in errors. It sends no request.
    pub fn from_json(json: &Secret, subject: &str, ca_bundle: Option<&str>) -> Result<Self> {
        Ok(Self {
            file: CredentialFile::parse(json).map_err(|error| error.with_context(subject))?,
            client: HttpClient::new("the token service", ca_bundle)?,
            cached_token: Mutex::default(),
        })
    }

    /// The project of a service account's key.
    pub fn project_id(&self) -> Option<&str> {
        match &self.file {
            CredentialFile::ServiceAccount(account, _) => account.project_id.as_deref(),
            _ => None,
        }
    }

    /// Returns a bearer token, which is cached for half of its lifetime.
    pub async fn fetch_token(&self) -> Result<Secret> {
        let mut cached_token = self.cached_token.lock().await;
        if let Some(cached) = &*cached_token
            && Instant::now() < cached.refresh_time
        {
            return Ok(cached.token.clone());
        }
        let granted = grant::request_token(&self.file, &self.client).await?;
        *cached_token = Some(CachedToken {
            token: granted.token.clone(),
            refresh_time: Instant::now() + granted.lifetime / 2,
        });
        Ok(granted.token)
    }
}

impl fmt::Debug for GoogleTokenSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GoogleTokenSource").finish_non_exhaustive()
    }
}

#[async_trait]
impl object_store::CredentialProvider for GoogleTokenSource {
    type Credential = GcpCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<GcpCredential>> {
        let token = self
            .fetch_token()
            .await
            .map_err(|source| object_store::Error::Generic {
                store: "GCS",
                source: source.into(),
            })?;
        Ok(Arc::new(GcpCredential {
            bearer: token.expose().to_owned(),
        }))
    }
}

/// Reads the file of Google's default credentials: the one that `GOOGLE_APPLICATION_CREDENTIALS` names, or else gcloud's.
pub fn read_default_google_credentials() -> Result<Option<Secret>> {
    let gcloud_directory = read_variable("CLOUDSDK_CONFIG")
        .map(PathBuf::from)
        .or_else(|| Some(PathBuf::from(read_variable("HOME")?).join(".config/gcloud")));
    let gcloud_path = gcloud_directory
        .map(|directory| directory.join("application_default_credentials.json"))
        .filter(|path| path.exists());
    let Some(path) = read_variable("GOOGLE_APPLICATION_CREDENTIALS")
        .map(PathBuf::from)
        .or(gcloud_path)
    else {
        return Ok(None);
    };
    // The path is omitted, in case the variable holds the key itself.
    let json = std::fs::read_to_string(path).map_err(|source| {
        Error::validation_error(format!(
            "the file of Google's default credentials cannot be read: {source}"
        ))
        .with_hint("set GOOGLE_APPLICATION_CREDENTIALS to the path of a credential file")
    })?;
    Ok(Some(json.into()))
}
