//! Requests an access token for each type of credential file.

use std::time::Duration;

use reqwest::{Client, RequestBuilder};
use serde_json::json;

use super::credential_file::{
    AuthorizedUser, CredentialFile, ExternalAccount, Impersonation, ServiceAccount,
};
use super::json_fields::get_secret_field;
use super::subject_token::SubjectTokenSource;
use crate::error::{ErrorKind, Result};
use crate::net::{HttpClient, SigningKey};
use crate::secret::Secret;

const OAUTH_SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const DEFAULT_TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const DEFAULT_STS_URL: &str = "https://sts.googleapis.com/v1/token";
const DEFAULT_LIFETIME_SECONDS: u32 = 3600;

pub(super) struct GrantedToken {
    pub token: Secret,
    pub lifetime: Duration,
}

pub(super) async fn request_token(
    file: &CredentialFile,
    client: &HttpClient,
) -> Result<GrantedToken> {
    let (result, context) = match file {
        CredentialFile::ServiceAccount(account, key) => (
            exchange_assertion(account, key, client).await,
            "the service account cannot log in",
        ),
        CredentialFile::AuthorizedUser(user) => (
            exchange_refresh_token(user, client).await,
            "the login of gcloud cannot be refreshed",
        ),
        CredentialFile::ExternalAccount(account, source) => (
            exchange_subject_token(account, source, client).await,
            "the external account cannot log in",
        ),
        CredentialFile::Impersonated(impersonation, source) => {
            let source_token = Box::pin(request_token(source, client)).await?.token;
            (
                impersonate_account(impersonation, &source_token, client).await,
                "the service account cannot be impersonated",
            )
        }
    };
    result.map_err(|error| {
        error
            .with_kind(ErrorKind::Infrastructure)
            .with_context(context)
    })
}

async fn exchange_assertion(
    account: &ServiceAccount,
    key: &SigningKey,
    client: &HttpClient,
) -> Result<GrantedToken> {
    let url = account.token_uri.as_deref().unwrap_or(DEFAULT_TOKEN_URL);
    let assertion =
        key.sign_token(json!({"iss": account.client_email, "scope": OAUTH_SCOPE, "aud": url}))?;
    let form = [
        ("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"),
        ("assertion", assertion.expose()),
    ];
    send_oauth_request(client, |client| client.post(url).form(&form)).await
}

/// Google's OAuth server takes the client's credentials in the form, and its STS in a header.
async fn exchange_refresh_token(
    user: &AuthorizedUser,
    client: &HttpClient,
) -> Result<GrantedToken> {
    let client_secret = user.client_secret.expose();
    let mut form = vec![
        ("grant_type", "refresh_token"),
        ("refresh_token", user.refresh_token.expose()),
    ];
    if let Some(url) = &user.token_url {
        return send_oauth_request(client, |client| {
            client
                .post(url)
                .basic_auth(&user.client_id, Some(client_secret))
                .form(&form)
        })
        .await;
    }
    form.extend([
        ("client_id", user.client_id.as_str()),
        ("client_secret", client_secret),
    ]);
    let url = user.token_uri.as_deref().unwrap_or(DEFAULT_TOKEN_URL);
    send_oauth_request(client, |client| client.post(url).form(&form)).await
}

/// The token exchange of RFC 8693.
async fn exchange_subject_token(
    account: &ExternalAccount,
    source: &SubjectTokenSource,
    client: &HttpClient,
) -> Result<GrantedToken> {
    let subject_token = source.fetch_token(&account.audience, client).await?;
    let options = json!({"userProject": account.workforce_pool_user_project}).to_string();
    let mut form = vec![
        (
            "grant_type",
            "urn:ietf:params:oauth:grant-type:token-exchange",
        ),
        (
            "requested_token_type",
            "urn:ietf:params:oauth:token-type:access_token",
        ),
        ("scope", OAUTH_SCOPE),
        ("audience", &account.audience),
        ("subject_token_type", &account.subject_token_type),
        ("subject_token", subject_token.expose()),
    ];
    if account.workforce_pool_user_project.is_some() && account.client_id.is_none() {
        form.push(("options", &options));
    }
    send_oauth_request(client, |client| {
        let request = client
            .post(account.token_url.as_deref().unwrap_or(DEFAULT_STS_URL))
            .form(&form);
        match &account.client_id {
            Some(client_id) => request.basic_auth(
                client_id,
                account.client_secret.as_ref().map(Secret::expose),
            ),
            None => request,
        }
    })
    .await
}

/// The method `generateAccessToken` of the IAM Credentials API.
async fn impersonate_account(
    impersonation: &Impersonation,
    source_token: &Secret,
    client: &HttpClient,
) -> Result<GrantedToken> {
    let seconds = impersonation
        .options
        .token_lifetime_seconds
        .unwrap_or(DEFAULT_LIFETIME_SECONDS);
    let body = json!({"scope": [OAUTH_SCOPE], "lifetime": format!("{seconds}s"), "delegates": impersonation.delegates});
    let request = client.send(|client| {
        client
            .post(&impersonation.url)
            .bearer_auth(source_token.expose())
            .json(&body)
    });
    Ok(GrantedToken {
        token: get_secret_field(&request.await?.into_json()?, "accessToken")?,
        lifetime: Duration::from_secs(seconds.into()),
    })
}

async fn send_oauth_request(
    client: &HttpClient,
    build_request: impl Fn(&Client) -> RequestBuilder,
) -> Result<GrantedToken> {
    let response = client.send(build_request).await?.into_json()?;
    let seconds: u32 = serde_json::from_value(response["expires_in"].clone()).unwrap_or(0);
    Ok(GrantedToken {
        token: get_secret_field(&response, "access_token")?,
        lifetime: Duration::from_secs(seconds.into()),
    })
}
