//! Mailboxes as an object store.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use tokio::sync::{Mutex, Semaphore};

use super::connection::{AttemptResult, ImapConnection, MailServer};
use super::listing::{ListedMessage, MailboxListing, is_message_file_name, list_messages};
use crate::error::{Error, Result};
use crate::net::RetryPolicy;
use crate::store::address::StoreAddress;
use crate::store::error::object_changed_error;
use crate::store::object::{ListDepth, Listing, ObjectBody, ObjectMetadata, ObjectStore};

/// Servers limit the connections of one user, Dovecot to 10 and Gmail to 15, and mail clients need some.
const MAX_CONNECTIONS: usize = 4;
/// A message never changes.
const MESSAGE_VERSION: &str = "1";

pub(super) struct ImapStore {
    server: Arc<MailServer>,
    address: StoreAddress,
    connection_permits: Semaphore,
    idle_connections: Mutex<Vec<ImapConnection>>,
    /// Each mailbox is listed once, which also maps its names to UIDs.
    listings: Mutex<HashMap<String, Arc<MailboxListing>>>,
}

impl ImapStore {
    pub fn new(server: MailServer, address: StoreAddress) -> Self {
        Self {
            server: Arc::new(server),
            address,
            connection_permits: Semaphore::new(MAX_CONNECTIONS),
            idle_connections: Mutex::default(),
            listings: Mutex::default(),
        }
    }

    /// Runs `operation` on a connection, which it returns if it succeeds. A retry uses a new connection.
    async fn run_operation<T, F>(&self, operation: impl Fn(ImapConnection) -> F) -> Result<T>
    where
        F: Future<Output = AttemptResult<(T, ImapConnection)>>,
    {
        let _permit = self
            .connection_permits
            .acquire()
            .await
            .map_err(Error::internal_error)?;
        let operation = &operation;
        let run_attempt = |attempt| async move {
            let idle_connection = self
                .idle_connections
                .lock()
                .await
                .pop()
                .filter(|_| attempt == 1);
            let connection = match idle_connection {
                Some(connection) => connection,
                None => ImapConnection::open_connection(Arc::clone(&self.server)).await?,
            };
            let (value, connection) = operation(connection).await?;
            self.idle_connections.lock().await.push(connection);
            Ok(value)
        };
        RetryPolicy::new(self.server.timeouts)
            .retry(run_attempt)
            .await
    }

    async fn get_listing(&self, mailbox: &str) -> Result<Arc<MailboxListing>> {
        let mut listings = self.listings.lock().await;
        if !listings.contains_key(mailbox) {
            let list_mailbox = |mut connection| async move {
                let listing =
                    list_messages(&mut connection, mailbox, &self.address.mail_filter).await?;
                Ok((listing, connection))
            };
            let listing = self.run_operation(list_mailbox).await?;
            listings.insert(mailbox.to_owned(), Arc::new(listing));
        }
        Ok(Arc::clone(&listings[mailbox]))
    }

    fn read_only_error(&self, key: &str) -> Error {
        Error::validation_error(format!("{} can only be read", self.address.format_uri(key)))
    }
}

#[async_trait]
impl ObjectStore for ImapStore {
    async fn head_object(&self, key: &str) -> Result<Option<ObjectMetadata>> {
        let (mailbox, name) = split_key(key);
        if !is_message_file_name(name) {
            return Ok(None);
        }
        let listing = self.get_listing(mailbox).await?;
        Ok(listing
            .messages
            .get(name)
            .map(|message| build_metadata(mailbox, name, message)))
    }

    /// A mailbox does not include those below it.
    async fn list_objects(&self, prefix: &str, _depth: ListDepth) -> Result<Listing> {
        let (mailbox, name_prefix) = split_key(prefix);
        let listing = self.get_listing(mailbox).await?;
        let messages = listing
            .messages
            .iter()
            .filter(|(name, _)| name.starts_with(name_prefix));
        Ok(Listing {
            objects: messages
                .map(|(name, message)| build_metadata(mailbox, name, message))
                .collect(),
            prefixes: Vec::new(),
        })
    }

    fn supports_ranges(&self) -> bool {
        false
    }

    async fn get_range(&self, object: &ObjectMetadata, _range: Range<u64>) -> Result<Bytes> {
        let (mailbox, name) = split_key(&object.key);
        let changed_error = || {
            object_changed_error(self.address.format_uri(&object.key))
                .with_hint("the message was deleted or the mailbox was renumbered: run again")
        };
        let listing = self.get_listing(mailbox).await?;
        let uid = listing.messages.get(name).ok_or_else(changed_error)?.uid;
        let uid_validity = listing.uid_validity;
        let fetch_message = |mut connection: ImapConnection| async move {
            let is_uid_valid = connection.examine_mailbox(mailbox).await? == uid_validity;
            let message = if is_uid_valid {
                connection.fetch_sections(&[uid], "").await?.pop()
            } else {
                None
            };
            Ok((message, connection))
        };
        let message = self.run_operation(fetch_message).await?;
        Ok(message.ok_or_else(changed_error)?.section.into())
    }

    async fn put_object(&self, key: &str, _body: ObjectBody, _content_type: &str) -> Result<()> {
        Err(self.read_only_error(key))
    }

    async fn put_if_unchanged(
        &self,
        key: &str,
        _json: Bytes,
        _expected: Option<&ObjectMetadata>,
    ) -> Result<bool> {
        Err(self.read_only_error(key))
    }

    async fn delete_if_unchanged(&self, object: &ObjectMetadata) -> Result<bool> {
        Err(self.read_only_error(&object.key))
    }
}

/// Returns the mailbox and the file name.
fn split_key(key: &str) -> (&str, &str) {
    key.rsplit_once('/').unwrap_or((key, ""))
}

fn build_metadata(mailbox: &str, name: &str, message: &ListedMessage) -> ObjectMetadata {
    ObjectMetadata {
        key: format!("{mailbox}/{name}"),
        size: message.size_bytes.into(),
        modified: message.arrival_time,
        version: MESSAGE_VERSION.to_owned(),
    }
}
