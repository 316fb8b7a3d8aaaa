//! Deletes a blob with a Delete Blob request. The `object_store` crate sends only batches, which OneLake rejects.

use async_trait::async_trait;
use object_store::azure::{
    AzureAuthorizer, AzureConfigKey, AzureCredentialProvider, MicrosoftAzure, MicrosoftAzureBuilder,
};
use object_store::client::{
    HttpClient, HttpConnector, HttpRequest, HttpRequestBody, ReqwestConnector,
};
use object_store::{ClientConfigKey, ClientOptions, Error as ClientError};
use reqwest::header::{CONTENT_LENGTH, IF_MATCH};
use reqwest::{Method, StatusCode};
use url::Url;

use crate::env::read_variable;
use crate::net::{AttemptError, NetworkTimeouts, RetryPolicy, parse_retry_after};
use crate::store::object::ObjectMetadata;
use crate::store::object_store_adapter::ObjectDeleter;

const EMULATOR_ACCOUNT: &str = "devstoreaccount1";
const DEFAULT_EMULATOR_URL: &str = "http://127.0.0.1:10000";
/// The settings that decide how the crate's own requests reach the server.
const CLIENT_KEYS: [ClientConfigKey; 5] = [
    ClientConfigKey::Timeout,
    ClientConfigKey::ConnectTimeout,
    ClientConfigKey::ProxyUrl,
    ClientConfigKey::ProxyCaCertificate,
    ClientConfigKey::ProxyExcludes,
];

pub(super) struct BlobDeleter {
    client: HttpClient,
    /// `None` for anonymous access.
    credentials: Option<AzureCredentialProvider>,
    account: String,
    container_url: Url,
    retry_policy: RetryPolicy,
}

impl BlobDeleter {
    /// Uses the endpoint and the credentials of `store`, which `builder` built.
    pub(super) fn new(
        builder: &MicrosoftAzureBuilder,
        store: &MicrosoftAzure,
        container: &str,
        timeouts: NetworkTimeouts,
    ) -> Result<Self, ClientError> {
        let get_setting = |key| builder.get_config_value(&key);
        let is_enabled = |key| {
            get_setting(key).is_some_and(|value| {
                matches!(
                    value.to_lowercase().as_str(),
                    "1" | "true" | "on" | "yes" | "y"
                )
            })
        };
        let account =
            get_setting(AzureConfigKey::AccountName).unwrap_or(EMULATOR_ACCOUNT.to_owned());
        let endpoint = if is_enabled(AzureConfigKey::UseEmulator) {
            let url = read_variable("AZURITE_BLOB_STORAGE_URL")
                .unwrap_or(DEFAULT_EMULATOR_URL.to_owned());
            format!("{}/{account}", url.trim_end_matches('/'))
        } else if let Some(endpoint) = get_setting(AzureConfigKey::Endpoint) {
            endpoint
        } else if is_enabled(AzureConfigKey::UseFabricEndpoint) {
            format!("https://{account}.blob.fabric.microsoft.com")
        } else {
            format!("https://{account}.blob.core.windows.net")
        };
        let mut options = ClientOptions::new().with_allow_http(endpoint.starts_with("http://"));
        for key in CLIENT_KEYS {
            if let Some(value) = get_setting(AzureConfigKey::Client(key)) {
                options = options.with_config(key, value);
            }
        }
        Ok(Self {
            client: ReqwestConnector::default().connect(&options)?,
            credentials: (!is_enabled(AzureConfigKey::SkipSignature))
                .then(|| store.credentials().clone()),
            account,
            container_url: Url::parse(&format!("{}/{container}", endpoint.trim_end_matches('/')))
                .map_err(generic_error)?,
            retry_policy: RetryPolicy::new(timeouts),
        })
    }

    async fn build_request(&self, object: &ObjectMetadata) -> Result<HttpRequest, ClientError> {
        let mut url = self.container_url.clone();
        url.path_segments_mut()
            .expect("the endpoint is an HTTP URL")
            .extend(object.key.split('/'));
        let mut request = HttpRequest::new(HttpRequestBody::empty());
        *request.method_mut() = Method::DELETE;
        *request.uri_mut() = url.as_str().parse().map_err(generic_error)?;
        request.headers_mut().insert(CONTENT_LENGTH, 0.into());
        if !object.version.is_empty() {
            let e_tag = format!("\"{}\"", object.version)
                .parse()
                .map_err(generic_error)?;
            request.headers_mut().insert(IF_MATCH, e_tag);
        }
        if let Some(credentials) = &self.credentials {
            let credential = credentials.get_credential().await?;
            AzureAuthorizer::new(&credential, &self.account).try_authorize(&mut request)?;
        }
        Ok(request)
    }

    async fn attempt_delete(
        &self,
        object: &ObjectMetadata,
    ) -> Result<bool, AttemptError<ClientError>> {
        let request = self.build_request(object).await?;
        let response = self
            .client
            .execute(request)
            .await
            .map_err(|source| AttemptError::transient(generic_error(source)))?;
        let status = response.status();
        // NOT_FOUND is the retry of a delete whose response was lost.
        if status.is_success() || status == StatusCode::NOT_FOUND {
            return Ok(true);
        }
        let retry_after = parse_retry_after(response.headers());
        let code = response
            .headers()
            .get("x-ms-error-code")
            .and_then(|code| code.to_str().ok());
        let message = format!(
            "the server responded with {status} {}",
            code.unwrap_or_default()
        );
        match status.as_u16() {
            412 if code.is_none_or(|code| code == "ConditionNotMet") => Ok(false),
            401 | 403 => Err(ClientError::PermissionDenied {
                path: object.key.clone(),
                source: message.into(),
            }
            .into()),
            408 | 429 | 500.. => Err(AttemptError::Transient {
                error: generic_error(message),
                retry_after,
            }),
            _ => Err(generic_error(message).into()),
        }
    }
}

#[async_trait]
impl ObjectDeleter for BlobDeleter {
    async fn delete_version(&self, object: &ObjectMetadata) -> Result<bool, ClientError> {
        self.retry_policy
            .retry(|_| self.attempt_delete(object))
            .await
    }
}

fn generic_error(source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> ClientError {
    ClientError::Generic {
        store: "MicrosoftAzure",
        source: source.into(),
    }
}
