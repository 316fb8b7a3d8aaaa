//! IMAP mailboxes, which can only be read. Each message is an object `MAILBOX/NAME.eml`.

mod command;
mod config;
mod connection;
mod filter;
mod idle_timeout;
mod listing;
mod mailbox_url;
mod oauth;
mod store;

use std::sync::Arc;

use self::config::ImapConfig;
pub(super) use self::config::ImapOptions;
use self::mailbox_url::parse_url;
use super::backend::{StoreBackend, StoreCapabilities};

/// The backend of `imaps://` URLs.
pub static IMAP_BACKEND: StoreBackend = StoreBackend {
    name: "imap",
    schemes: &["imaps"],
    capabilities: StoreCapabilities {
        supports_listing: true,
        supports_writes: false,
        has_buckets: false,
        has_directories: false,
    },
    display_name: "an IMAP server",
    path_syntax: "imaps://user@host/INBOX",
    connection_types: &["imap", "imaps"],
    parse_uri: parse_url,
    create_connector: |connection| Ok(Arc::new(ImapConfig::from_connection(connection)?)),
};
