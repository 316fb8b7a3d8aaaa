//! SFTP servers.
//!
//! Only version 3 of the protocol is required. OpenSSH's extensions are used where the server announces them.

mod authenticate;
mod client;
mod config;
mod connector;
mod credentials;
mod endpoint;
mod error;
mod handshake;
mod host_keys;
mod list;
mod publish;
mod session;
mod ssh_config;
mod store;
mod swap;
mod transfer;
mod upload;
mod uri;

use std::sync::Arc;

use self::config::SftpConfig;
pub(super) use self::config::SftpOptions;
use super::backend::{StoreBackend, StoreCapabilities};

/// The backend of `sftp://` URIs.
pub static SFTP_BACKEND: StoreBackend = StoreBackend {
    name: "sftp",
    schemes: &["sftp"],
    capabilities: StoreCapabilities {
        supports_listing: true,
        supports_writes: true,
        has_buckets: false,
        has_directories: true,
    },
    display_name: "an SFTP server",
    path_syntax: "sftp://user@host/path",
    connection_types: &["sftp", "ssh"],
    parse_uri: uri::parse_uri,
    create_connector: |connection| {
        Ok(Arc::new(match connection {
            Some(connection) => SftpConfig::from_connection(connection)?,
            None => SftpConfig::from_env()?,
        }))
    },
};
