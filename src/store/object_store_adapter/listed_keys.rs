//! Passes the keys of a listing through the `object_store` crate unchanged.
//!
//! The crate parses each listed key as a path. That fails the whole listing for one key such as `a//b`, and removes the
//! slash of a directory marker. On Azure it also drops a key that equals the prefix. So the keys in a response are replaced
//! with longer strings that have no special character, and are restored after the crate has parsed them.

use std::sync::LazyLock;

use async_trait::async_trait;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use object_store::path::Path;
use percent_encoding::percent_decode_str;
use regex::bytes::{Captures, Regex};

/// Azure marks a name that XML cannot represent, and percent-encodes it.
const ENCODED_ATTRIBUTE: &str = r#" Encoded="true""#;

/// The start of each element that holds a key or a prefix in a listing of Azure or GCS.
static KEY_ELEMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"<(Name|Key|Prefix)((?: Encoded="\w+")?>[^<]+)"#).expect("the pattern is valid")
});

/// The extension of a request whose response is a listing.
#[derive(Clone)]
pub(super) struct ListingRequest;

/// Creates HTTP clients that encode the keys in the response to a [`ListingRequest`].
#[derive(Debug)]
pub(in crate::store) struct KeyEncodingConnector;

impl HttpConnector for KeyEncodingConnector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(KeyEncodingService(
            ReqwestConnector::default().connect(options)?,
        )))
    }
}

#[derive(Debug)]
struct KeyEncodingService(HttpClient);

#[async_trait]
impl HttpService for KeyEncodingService {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let is_listing = request.extensions().get::<ListingRequest>().is_some();
        let response = self.0.execute(request).await?;
        if !is_listing || !response.status().is_success() {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        Ok(HttpResponse::from_parts(
            head,
            encode_keys(&body.bytes().await?).into(),
        ))
    }
}

fn encode_keys(xml: &[u8]) -> Vec<u8> {
    let encode_element = |element: &Captures<'_>| {
        [
            b"<",
            &element[1],
            b">",
            BASE64_URL_SAFE_NO_PAD.encode(&element[2]).as_bytes(),
        ]
        .concat()
    };
    KEY_ELEMENT.replace_all(xml, encode_element).into_owned()
}

/// The key that a listed `path` stands for, or `None` if the listing is malformed.
pub(super) fn decode_key(path: &Path) -> Option<String> {
    let element = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(path.as_ref()).ok()?).ok()?;
    let (attributes, text) = element.split_once('>')?;
    let key = quick_xml::escape::unescape(text).ok()?;
    if attributes == ENCODED_ATTRIBUTE {
        return Some(percent_decode_str(&key).decode_utf8_lossy().into_owned());
    }
    Some(key.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_key_survives_parsing_as_a_path() {
        for (element, expected) in [
            ("<Key>a//b/", "a//b/"),
            ("<Key>/../ a &amp; &#34;é%41 ", "/../ a & \"é%41 "),
            (r#"<Name Encoded="true">a%EF%BF%BF"#, "a\u{ffff}"),
        ] {
            let xml = String::from_utf8(encode_keys(element.as_bytes())).unwrap();
            let path = Path::parse(xml.split_once('>').unwrap().1).unwrap();
            assert_eq!(decode_key(&path).unwrap(), expected);
        }
    }
}
