//! Opens an SSH connection to a server whose key is trusted.

use std::sync::Arc;

use russh::client::{self, GexParams, Handle};
use russh::keys::{Algorithm, PublicKey, PublicKeyOrCertificate};
use russh::{Preferred, cipher, kex};
use tokio::net::TcpStream;

use super::endpoint::Endpoint;
use super::error::SftpError;
use super::host_keys::{TrustedHostKeys, is_same_key_type};
use crate::error::Error;
use crate::net::NetworkTimeouts;

/// Enough for 270 MB/s at a round trip of 30 ms.
pub(super) const MAX_READ_BYTES_IN_FLIGHT: u32 = 8 << 20;
/// Servers such as Azure's offer only these or slow ones, and the library does not enable them by default.
const EXTRA_KEX_ALGORITHMS: [kex::Name; 4] = [
    kex::ECDH_SHA2_NISTP256,
    kex::ECDH_SHA2_NISTP384,
    kex::ECDH_SHA2_NISTP521,
    kex::DH_G16_SHA512,
];
/// AES-GCM comes first, because processors accelerate it.
const CIPHERS: [cipher::Name; 6] = [
    cipher::AES_128_GCM,
    cipher::AES_256_GCM,
    cipher::CHACHA20_POLY1305,
    cipher::AES_128_CTR,
    cipher::AES_192_CTR,
    cipher::AES_256_CTR,
];

pub(super) type SshConnection = Handle<HostKeyVerifier>;

pub(super) struct HostKeyVerifier(TrustedHostKeys);

#[derive(Debug, thiserror::Error)]
pub(super) enum HandshakeError {
    #[error("untrusted host key")]
    UntrustedKey(Box<PublicKey>),
    #[error(transparent)]
    Ssh(#[from] russh::Error),
}

impl client::Handler for HostKeyVerifier {
    type Error = HandshakeError;

    async fn check_server_key(
        &mut self,
        presented: &PublicKeyOrCertificate,
    ) -> Result<bool, HandshakeError> {
        match presented {
            PublicKeyOrCertificate::PublicKey { key, .. } if self.0.is_trusted(key) => Ok(true),
            PublicKeyOrCertificate::PublicKey { key, .. } => {
                Err(HandshakeError::UntrustedKey(Box::new(key.clone())))
            }
            PublicKeyOrCertificate::Certificate(_) => Ok(false),
        }
    }
}

/// Connects and exchanges keys. No credential has been sent when it fails.
pub(super) async fn open_connection(
    endpoint: &Endpoint,
    timeouts: NetworkTimeouts,
) -> Result<SshConnection, SftpError> {
    let host_keys = &endpoint.host_keys;
    let mut key_algorithms = Preferred::DEFAULT.key.to_vec();
    // A server with several keys presents the first type that the client lists.
    key_algorithms.sort_by_key(|algorithm| !host_keys.has_key_for(algorithm));
    let mut first_untrusted_key = None;
    loop {
        let connect = TcpStream::connect((endpoint.host.as_str(), endpoint.port));
        let socket = tokio::time::timeout(timeouts.connect_timeout(), connect).await??;
        socket.set_nodelay(true)?;
        let config = Arc::new(build_config(endpoint, &key_algorithms, timeouts)?);
        let error = match client::connect_stream(config, socket, HostKeyVerifier(host_keys.clone()))
            .await
        {
            Ok(connection) => return Ok(connection),
            Err(HandshakeError::UntrustedKey(key)) => {
                key_algorithms.retain(|algorithm| !is_same_key_type(algorithm, &key.algorithm()));
                let first_key = first_untrusted_key.get_or_insert(key);
                if host_keys.has_fingerprints() && !key_algorithms.is_empty() {
                    continue;
                }
                host_keys.untrusted_key_error(first_key)
            }
            Err(HandshakeError::Ssh(russh::Error::NoCommonAlgo { kind, ours, theirs })) => {
                match &first_untrusted_key {
                    Some(key) => host_keys.untrusted_key_error(key),
                    None => Error::validation_error(format!(
                        "{} supports no accepted {kind:?} algorithm: it offers {theirs:?}, and tablefile accepts {ours:?}",
                        endpoint.format_server()
                    )),
                }
            }
            Err(HandshakeError::Ssh(source)) => return Err(source.into()),
        };
        return Err(error.into());
    }
}

fn build_config(
    endpoint: &Endpoint,
    key_algorithms: &[Algorithm],
    timeouts: NetworkTimeouts,
) -> Result<client::Config, russh::Error> {
    let defaults = Preferred::DEFAULT;
    let mut kex_algorithms = [&defaults.kex[..], &EXTRA_KEX_ALGORITHMS].concat();
    // A group exchange takes one more round trip, and its groups are large.
    kex_algorithms.sort_by_key(|name| *name == kex::DH_GEX_SHA256);
    let mut config = client::Config::default();
    config.preferred.kex = filter_algorithms(endpoint, "kex", &kex_algorithms).into();
    config.preferred.key = filter_algorithms(endpoint, "keys", key_algorithms).into();
    config.preferred.cipher = filter_algorithms(endpoint, "ciphers", &CIPHERS).into();
    config.preferred.mac = filter_algorithms(endpoint, "macs", &defaults.mac).into();
    // OpenSSH's own bounds.
    config.gex = GexParams::new(2048, 3072, 8192)?;
    // The window is refilled when half of it is used, and must not hold back the reads in flight.
    config.window_size = 4 * MAX_READ_BYTES_IN_FLIGHT;
    // A server may close a connection that is idle while a query runs: Azure's does after two minutes.
    config.keepalive_interval = Some(timeouts.keepalive_interval());
    // On a slow link, the response to a keepalive waits behind data. Requests have their own timeout.
    config.keepalive_max = 0;
    Ok(config)
}

fn filter_algorithms<T: AsRef<str> + Clone>(
    endpoint: &Endpoint,
    category: &str,
    algorithms: &[T],
) -> Vec<T> {
    let mut allowed = algorithms.to_vec();
    allowed.retain(|name| {
        endpoint
            .algorithm_filter
            .is_allowed(category, name.as_ref())
    });
    allowed
}
