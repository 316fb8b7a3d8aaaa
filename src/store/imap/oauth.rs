//! Obtains an OAuth 2 access token, because a stored one expires before the next scheduled run.

use serde::Deserialize;

use crate::airflow::Connection;
use crate::error::{Error, Result};
use crate::net::HttpClient;
use crate::secret::Secret;
use crate::store::error::StoreError;

/// The extras that are sent to the token endpoint under their own names.
const FORM_EXTRAS: [&str; 4] = ["client_id", "client_secret", "refresh_token", "scope"];

/// A request for the grant `refresh_token` if the connection has one, and else for `client_credentials`.
pub(super) struct TokenRequest {
    url: String,
    form: Vec<(&'static str, Secret)>,
}

#[derive(Default, Deserialize)]
struct TokenResponse {
    access_token: Option<Secret>,
    error: Option<String>,
    error_description: Option<String>,
}

impl TokenRequest {
    /// `None` if the connection has no `client_id`.
    pub fn from_connection(connection: &Connection) -> Result<Option<Self>> {
        let extras = &connection.extras;
        if extras.get_value("client_id").is_none() {
            return Ok(None);
        }
        let Some(url) = extras
            .get_string("token_url")
            .filter(|url| url.starts_with("https://"))
        else {
            let message = format!(
                "connection {:?} has client_id, so its extra token_url must be an https:// URL",
                connection.id
            );
            return Err(Error::validation_error(message));
        };
        let grant_type = match extras.get_value("refresh_token") {
            Some(_) => "refresh_token",
            None => "client_credentials",
        };
        let mut form = vec![("grant_type", grant_type.into())];
        for name in FORM_EXTRAS {
            form.extend(extras.get_string(name).map(|value| (name, value.into())));
        }
        Ok(Some(Self { url, form }))
    }

    pub async fn fetch_token(&self, ca_bundle: Option<&str>) -> Result<Secret> {
        let form: Vec<_> = self
            .form
            .iter()
            .map(|(name, value)| (*name, value.expose()))
            .collect();
        let client = HttpClient::new("the OAuth token endpoint", ca_bundle)?;
        let response = client
            .send(|client| client.post(&self.url).form(&form))
            .await?;
        let body: TokenResponse = serde_json::from_slice(&response.body).unwrap_or_default();
        if let Some(token) = body.access_token {
            return Ok(token);
        }
        let mut reason = body.error_description.or(body.error).unwrap_or_default();
        for (_, secret) in form
            .iter()
            .filter(|(name, _)| matches!(*name, "client_secret" | "refresh_token"))
        {
            reason = reason.replace(secret, "***");
        }
        let error = Error::infrastructure_error(format!(
            "the OAuth token endpoint gave no access token, with the status {}: {reason:?}",
            response.status
        ));
        if response.status.is_client_error() {
            return Err(error.with_source(StoreError::PermissionDenied));
        }
        Err(error)
    }
}
