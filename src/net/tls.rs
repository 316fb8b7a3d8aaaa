//! The TLS configuration of every warehouse client.

use std::fmt::Display;
use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};

use crate::error::{Error, Result};

/// What is verified of a server's certificate. Only Postgres's `sslmode` selects less than full verification.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TlsVerifyMode {
    /// Any certificate is accepted.
    Disabled,
    /// The certificate must chain to a trusted CA.
    VerifyCa,
    /// The certificate must also match the host name.
    VerifyFull,
}

#[derive(Debug)]
struct CertificateVerifier {
    mode: TlsVerifyMode,
    /// `None` if no CA is trusted, which is an error only once a server presents a certificate.
    chain_verifier: Option<Arc<WebPkiServerVerifier>>,
    provider: Arc<CryptoProvider>,
}

/// Makes ring the cryptography provider of every TLS connection. Call it before building any HTTP client.
pub fn install_crypto_provider() {
    // It fails only if a provider is installed already. The deprecation is for ring's lack of post-quantum key exchange.
    #[allow(deprecated)]
    drop(rustls::crypto::ring::default_provider().install_default());
}

/// `ca_bundle` is a PEM file that replaces the system's certificates.
/// `client_identity` is the path of a client certificate and the path of its key.
pub fn build_tls_config(
    mode: TlsVerifyMode,
    ca_bundle: Option<&str>,
    client_identity: Option<(&str, &str)>,
) -> Result<ClientConfig> {
    let mut roots = RootCertStore::empty();
    if mode != TlsVerifyMode::Disabled {
        roots.add_parsable_certificates(match ca_bundle {
            Some(path) => read_certificates(path)?,
            None => rustls_native_certs::load_native_certs().certs,
        });
    }
    install_crypto_provider();
    let provider = CryptoProvider::get_default()
        .expect("a provider was just installed")
        .clone();
    let chain_verifier =
        WebPkiServerVerifier::builder_with_provider(Arc::new(roots), provider.clone())
            .build()
            .ok();
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .map_err(Error::internal_error)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(CertificateVerifier {
            mode,
            chain_verifier,
            provider,
        }));
    let Some((certificate_path, key_path)) = client_identity else {
        return Ok(builder.with_no_client_auth());
    };
    let key = PrivateKeyDer::from_pem_file(key_path).map_err(|_| {
        invalid_file_error(key_path, "the file contains no readable, unencrypted key")
    })?;
    builder
        .with_client_auth_cert(read_certificates(certificate_path)?, key)
        .map_err(|source| invalid_file_error(certificate_path, source))
}

fn read_certificates(path: &str) -> Result<Vec<CertificateDer<'static>>> {
    let certificates: Vec<_> = CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|source| invalid_file_error(path, source))?;
    if certificates.is_empty() {
        return Err(invalid_file_error(path, "the file contains no certificate"));
    }
    Ok(certificates)
}

fn invalid_file_error(path: &str, reason: impl Display) -> Error {
    Error::validation_error(format!("cannot use {path:?}: {reason}"))
}

impl ServerCertVerifier for CertificateVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.mode == TlsVerifyMode::Disabled {
            return Ok(ServerCertVerified::assertion());
        }
        let chain_verifier = self
            .chain_verifier
            .as_ref()
            .ok_or(CertificateError::UnknownIssuer)?;
        match chain_verifier.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            // The host name is verified last, so all other checks have passed.
            Err(rustls::Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) if self.mode == TlsVerifyMode::VerifyCa => Ok(ServerCertVerified::assertion()),
            result => result,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider
            .signature_verification_algorithms
            .supported_schemes()
    }
}
