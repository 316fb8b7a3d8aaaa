//! JSON Web Tokens signed with an RSA key, for Snowflake's key-pair login and Google's service accounts.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use pkcs8::der::Encode;
use pkcs8::der::asn1::{AnyRef, BitStringRef};
use pkcs8::{
    AlgorithmIdentifierRef, EncryptedPrivateKeyInfoRef, ObjectIdentifier, SubjectPublicKeyInfoRef,
};
use ring::rand::SystemRandom;
use ring::signature::{KeyPair, RSA_PKCS1_SHA256, RsaKeyPair};
use serde_json::Value;

use crate::error::{Error, Result};
use crate::secret::Secret;

const RSA_ENCRYPTION_OID: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.1.1");
const JWT_HEADER: &str = r#"{"alg":"RS256","typ":"JWT"}"#;
/// Both services reject a token whose lifetime exceeds one hour.
const TOKEN_LIFETIME_SECONDS: i64 = 50 * 60;

/// An RSA private key.
pub struct SigningKey(RsaKeyPair);

impl SigningKey {
    /// Parses PEM, or base64-encoded PEM, which is how Airflow stores a key.
    pub fn from_pem(pem: &Secret, passphrase: Option<&Secret>) -> Result<Self> {
        let (label, der) = decode_pem(pem.expose()).ok_or_else(invalid_key_error)?;
        let key_pair = match label.as_str() {
            "RSA PRIVATE KEY" => RsaKeyPair::from_der(&der),
            "ENCRYPTED PRIVATE KEY" => {
                let encrypted = EncryptedPrivateKeyInfoRef::try_from(der.as_slice())
                    .map_err(|_| invalid_key_error())?;
                let decrypted = encrypted
                    .decrypt(passphrase.map_or("", Secret::expose))
                    .map_err(|_| {
                        Error::validation_error("the private key cannot be decrypted")
                            .with_hint("set password to the key's passphrase")
                    })?;
                RsaKeyPair::from_pkcs8(decrypted.as_bytes())
            }
            _ => RsaKeyPair::from_pkcs8(&der),
        };
        key_pair.map(Self).map_err(|_| invalid_key_error())
    }

    /// The SHA-256 digest of the public key, in the format of Snowflake's `RSA_PUBLIC_KEY_FP`.
    pub fn compute_fingerprint(&self) -> Result<String> {
        let public_key_info = SubjectPublicKeyInfoRef {
            algorithm: AlgorithmIdentifierRef {
                oid: RSA_ENCRYPTION_OID,
                parameters: Some(AnyRef::NULL),
            },
            subject_public_key: BitStringRef::from_bytes(self.0.public_key().as_ref())
                .map_err(Error::internal_error)?,
        };
        let der = public_key_info.to_der().map_err(Error::internal_error)?;
        let digest = ring::digest::digest(&ring::digest::SHA256, &der);
        Ok(format!("SHA256:{}", BASE64_STANDARD.encode(digest)))
    }

    /// Signs a token with the object `claims`, to which it adds `iat` (now) and `exp`.
    pub fn sign_token(&self, mut claims: Value) -> Result<Secret> {
        let now = jiff::Timestamp::now().as_second();
        claims["iat"] = now.into();
        claims["exp"] = (now + TOKEN_LIFETIME_SECONDS).into();
        let header = BASE64_URL_SAFE_NO_PAD.encode(JWT_HEADER);
        let payload = BASE64_URL_SAFE_NO_PAD.encode(claims.to_string());
        let message = format!("{header}.{payload}");
        let mut signature = vec![0; self.0.public().modulus_len()];
        self.0
            .sign(
                &RSA_PKCS1_SHA256,
                &SystemRandom::new(),
                message.as_bytes(),
                &mut signature,
            )
            .map_err(|_| Error::internal_error("cannot sign a token with the private key"))?;
        Ok(format!("{message}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)).into())
    }
}

/// Returns the label and the DER bytes of the first PEM block. Line breaks may be escaped as `\n`.
fn decode_pem(text: &str) -> Option<(String, Vec<u8>)> {
    let decoded = BASE64_STANDARD
        .decode(text.trim())
        .ok()
        .and_then(|bytes| String::from_utf8(bytes).ok());
    let pem = decoded.as_deref().unwrap_or(text).replace("\\n", "\n");
    let (_, block) = pem.split_once("-----BEGIN ")?;
    let (label, rest) = block.split_once("-----")?;
    let body: String = rest.split("-----").next()?.split_whitespace().collect();
    Some((label.to_owned(), BASE64_STANDARD.decode(body).ok()?))
}

fn invalid_key_error() -> Error {
    Error::validation_error("the private key is not an RSA key of 2048 bits or more in PEM")
}

#[cfg(test)]
mod tests {
    use super::*;

    const PEM: &str = "-----BEGIN PRIVATE KEY-----\nAQID\nBA==\n-----END PRIVATE KEY-----\n";

    #[test]
    fn decode_pem_accepts_escaped_and_base64_encoded_input() {
        for text in [
            PEM.to_owned(),
            PEM.replace('\n', "\\n"),
            BASE64_STANDARD.encode(PEM),
        ] {
            assert_eq!(
                decode_pem(&text),
                Some(("PRIVATE KEY".to_owned(), vec![1, 2, 3, 4])),
                "{text}"
            );
        }
    }

    #[test]
    fn invalid_key_error_omits_key_text() {
        for text in [PEM, "AQID"] {
            let message = SigningKey::from_pem(&text.into(), None)
                .err()
                .unwrap()
                .to_string();
            assert!(
                message.contains("not an RSA key") && !message.contains("AQID"),
                "{message}"
            );
        }
    }
}
