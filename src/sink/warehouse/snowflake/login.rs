//! The credentials and the session parameters of a login.

use serde_json::{Value, json};

use super::config::SnowflakeConfig;
use crate::error::Result;
use crate::net::SigningKey;
use crate::sink::warehouse::connection_parts::{ConnectionOrigin, read_secret, resolve_password};

/// A load sends dates and times as ISO text, and reads partition values back as text. An account can change both formats.
const LOAD_PARAMETERS: [(&str, &str); 4] = [
    ("DATE_INPUT_FORMAT", "AUTO"),
    ("TIME_INPUT_FORMAT", "AUTO"),
    ("TIMESTAMP_INPUT_FORMAT", "AUTO"),
    ("DATE_OUTPUT_FORMAT", "YYYY-MM-DD"),
];

/// Whose SQL a session executes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SessionPurpose {
    /// This program's, which must not depend on the account's formats.
    Load,
    /// The user's, which may depend on them.
    Action,
}

/// The `data` of a login request.
pub(super) fn build_login_data(
    config: &SnowflakeConfig,
    account_name: &str,
    purpose: SessionPurpose,
    origin: &ConnectionOrigin,
) -> Result<Value> {
    let user = config
        .user
        .as_deref()
        .ok_or_else(|| origin.missing_setting_error("user"))?;
    let mut session_parameters = config.session_parameters.clone().unwrap_or_default();
    session_parameters.insert("GO_QUERY_RESULT_FORMAT".into(), "JSON".into());
    session_parameters.insert("AUTOCOMMIT".into(), true.into());
    if purpose == SessionPurpose::Load {
        for (name, value) in LOAD_PARAMETERS {
            session_parameters.retain(|key, _| !key.eq_ignore_ascii_case(name));
            session_parameters.insert(name.into(), value.into());
        }
    }
    // The server enables uploads only for drivers that it knows, so this client identifies itself as the Go driver.
    let mut data = json!({
        "CLIENT_APP_ID": "Go",
        "CLIENT_APP_VERSION": "1.14.0",
        "CLIENT_ENVIRONMENT": {"APPLICATION": "tablefile"},
        "ACCOUNT_NAME": account_name,
        "LOGIN_NAME": user,
        "SESSION_PARAMETERS": session_parameters,
    });
    let password = resolve_password(config.password.as_ref(), "SNOWFLAKE_PASSWORD");
    let private_key = read_secret(
        config.private_key_content.as_ref(),
        config.private_key_file.as_deref(),
        "private_key_file",
    )?;
    if let Some(pem) = private_key {
        let key = SigningKey::from_pem(&pem, password.as_ref())?;
        let subject = format!("{account_name}.{}", user.to_uppercase());
        let issuer = format!("{subject}.{}", key.compute_fingerprint()?);
        data["AUTHENTICATOR"] = "SNOWFLAKE_JWT".into();
        data["TOKEN"] = key
            .sign_token(json!({"iss": issuer, "sub": subject}))?
            .expose()
            .into();
    } else {
        let password =
            password.ok_or_else(|| origin.missing_setting_error("password or private_key_file"))?;
        data["PASSWORD"] = password.expose().into();
    }
    Ok(data)
}
