//! A `GetCallerIdentity` request with AWS Signature Version 4, which Google sends to AWS to identify the caller.

use std::collections::BTreeMap;

use jiff::Timestamp;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use ring::{digest, hmac};
use serde_json::json;
use url::{Position, Url};

use crate::error::{Error, Result};
use crate::secret::Secret;
use crate::store::s3::AwsKeys;

/// The signed request as percent-encoded JSON. The signature covers `audience`, so no other pool accepts the token.
pub(super) fn build_identity_token(
    url: &str,
    region: &str,
    keys: &AwsKeys,
    audience: &str,
    time: Timestamp,
) -> Result<Secret> {
    let parsed_url = Url::parse(url).map_err(|source| {
        Error::validation_error(format!(
            "regional_cred_verification_url is not a URL: {source}"
        ))
    })?;
    let formatted_time = time.strftime("%Y%m%dT%H%M%SZ").to_string();
    let mut headers = BTreeMap::from([
        (
            "host",
            &parsed_url[Position::BeforeHost..Position::AfterPort],
        ),
        ("x-amz-date", &formatted_time),
        ("x-goog-cloud-target-resource", audience),
    ]);
    if let Some(token) = &keys.session_token {
        headers.insert("x-amz-security-token", token.expose());
    }
    let authorization = sign_request(&parsed_url, &headers, region, keys);
    headers.insert("Authorization", &authorization);
    let headers: Vec<_> = headers
        .iter()
        .map(|(key, value)| json!({"key": key, "value": value}))
        .collect();
    let request = json!({"url": url, "method": "POST", "headers": headers}).to_string();
    Ok(utf8_percent_encode(&request, NON_ALPHANUMERIC)
        .to_string()
        .into())
}

/// The `Authorization` header of a POST to STS with no body.
fn sign_request(url: &Url, headers: &BTreeMap<&str, &str>, region: &str, keys: &AwsKeys) -> String {
    let mut query_pairs: Vec<_> = url.query().unwrap_or_default().split('&').collect();
    query_pairs.sort_unstable();
    let header_lines: String = headers
        .iter()
        .map(|(name, value)| format!("{name}:{value}\n"))
        .collect();
    let header_names = headers.keys().copied().collect::<Vec<_>>().join(";");
    let canonical_request = format!(
        "POST\n{}\n{}\n{header_lines}\n{header_names}\n{}",
        url.path(),
        query_pairs.join("&"),
        compute_digest("")
    );
    let time = headers["x-amz-date"];
    let scope = format!("{}/{region}/sts/aws4_request", &time[.."YYYYMMDD".len()]);
    let string_to_sign = format!(
        "AWS4-HMAC-SHA256\n{time}\n{scope}\n{}",
        compute_digest(&canonical_request)
    );
    // Each part of the scope derives the next key, and the last key signs the string.
    let mut signature = format!("AWS4{}", keys.secret_access_key.expose()).into_bytes();
    for message in scope.split('/').chain([string_to_sign.as_str()]) {
        signature = hmac::sign(
            &hmac::Key::new(hmac::HMAC_SHA256, &signature),
            message.as_bytes(),
        )
        .as_ref()
        .to_vec();
    }
    format!(
        "AWS4-HMAC-SHA256 Credential={}/{scope}, SignedHeaders={header_names}, Signature={}",
        keys.access_key_id.expose(),
        format_hex(&signature)
    )
}

fn compute_digest(text: &str) -> String {
    format_hex(digest::digest(&digest::SHA256, text.as_bytes()).as_ref())
}

fn format_hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected signature is that of botocore's `SigV4Auth` for the same request.
    #[test]
    fn signature_equals_that_of_botocore() {
        let keys = AwsKeys {
            access_key_id: "KEY".into(),
            secret_access_key: "dummy".into(),
            session_token: Some("session".into()),
        };
        let url = "https://sts.eu-west-1.amazonaws.com?Version=2011-06-15&Action=GetCallerIdentity";
        let time = "2026-07-01T06:00:00Z".parse().unwrap();
        let token = build_identity_token(url, "eu-west-1", &keys, "//pool", time).unwrap();
        let request = percent_encoding::percent_decode_str(token.expose())
            .decode_utf8()
            .unwrap();
        assert!(
            request.contains(
                "Signature=9252f2a8b19a74b61f846d57011a3187d49251c305bb97a47d9739a069708f18"
            ),
            "{request}"
        );
    }
}
