//! The types of Google's credential files. See <https://google.aip.dev/auth/4110> and <https://google.aip.dev/auth/4117>.

use serde::Deserialize;
use serde_json::Value;

use super::json_fields::parse_fields;
use super::subject_token::SubjectTokenSource;
use crate::error::{Error, Result};
use crate::net::SigningKey;
use crate::secret::Secret;

pub(super) enum CredentialFile {
    ServiceAccount(ServiceAccount, Box<SigningKey>),
    /// A login of gcloud, with a Google account or through a workforce pool.
    AuthorizedUser(AuthorizedUser),
    /// Workload Identity Federation.
    ExternalAccount(Box<ExternalAccount>, Box<SubjectTokenSource>),
    /// A service account as which other credentials act.
    Impersonated(Impersonation, Box<CredentialFile>),
}

#[derive(Deserialize)]
pub(super) struct ServiceAccount {
    private_key: Secret,
    pub client_email: Option<String>,
    pub project_id: Option<String>,
    pub token_uri: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct AuthorizedUser {
    pub client_id: String,
    pub client_secret: Secret,
    pub refresh_token: Secret,
    pub token_uri: Option<String>,
    /// Set in place of `token_uri` for a workforce pool.
    pub token_url: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct ExternalAccount {
    pub audience: String,
    pub subject_token_type: String,
    pub token_url: Option<String>,
    pub client_id: Option<String>,
    pub client_secret: Option<Secret>,
    pub workforce_pool_user_project: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Impersonation {
    #[serde(rename = "service_account_impersonation_url")]
    pub url: String,
    pub delegates: Option<Vec<String>>,
    #[serde(default, rename = "service_account_impersonation")]
    pub options: ImpersonationOptions,
}

#[derive(Default, Deserialize)]
pub(super) struct ImpersonationOptions {
    pub token_lifetime_seconds: Option<u32>,
}

impl CredentialFile {
    /// No error quotes a value other than the type.
    pub fn parse(json: &Secret) -> Result<Self> {
        let file = serde_json::from_str(json.expose()).map_err(|_| {
            Error::validation_error("expected a Google credential file, but the value is not JSON")
        })?;
        Self::from_value(&file)
    }

    fn from_value(file: &Value) -> Result<Self> {
        match file["type"].as_str().unwrap_or("service_account") {
            "service_account" => {
                let account: ServiceAccount = parse_fields(file)?;
                let key = SigningKey::from_pem(&account.private_key, None)?;
                Ok(Self::ServiceAccount(account, Box::new(key)))
            }
            "authorized_user" | "external_account_authorized_user" => Ok(Self::AuthorizedUser(parse_fields(file)?)),
            "external_account" => {
                let source = SubjectTokenSource::from_value(&file["credential_source"])?;
                let account = Self::ExternalAccount(parse_fields(file)?, Box::new(source));
                if file["service_account_impersonation_url"].is_null() {
                    return Ok(account);
                }
                Ok(Self::Impersonated(parse_fields(file)?, Box::new(account)))
            }
            "impersonated_service_account" => {
                let source = Self::from_value(&file["source_credentials"]).map_err(|error| error.with_context("source_credentials"))?;
                Ok(Self::Impersonated(parse_fields(file)?, Box::new(source)))
            }
            other => Err(Error::validation_error(format!("credentials of the type {other:?} are not supported"))
                .with_hint("use service_account, authorized_user, external_account or impersonated_service_account")),
        }
    }
}

/// Whether `json` is a credential file of a type that the `object_store` crate cannot read.
pub(in crate::store::gcs) fn is_federated_or_impersonated(json: &Secret) -> bool {
    let file: Value = serde_json::from_str(json.expose()).unwrap_or_default();
    !matches!(
        file["type"].as_str(),
        None | Some("service_account" | "authorized_user")
    )
}
