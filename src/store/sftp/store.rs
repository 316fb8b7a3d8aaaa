//! An SFTP server as an [`ObjectStore`]. A key is a path without its first `/`.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use jiff::Timestamp;

use super::client::SftpClient;
use super::list::{list_files, read_metadata};
use super::publish::{Precondition, Publisher};
use super::swap::{read_published_metadata, remove_published_file};
use super::transfer::read_file_range;
use crate::error::Result;
use crate::store::error::{StoreOperation, object_changed_error};
use crate::store::object::{ListDepth, Listing, ObjectBody, ObjectMetadata, ObjectStore};

/// After this, a write gives a file another modification time, even if the server's clock is a second behind.
const MIN_STABLE_AGE: Duration = Duration::from_secs(2);

pub(super) struct SftpStore {
    client: SftpClient,
    publisher: Publisher,
}

impl SftpStore {
    pub fn new(client: SftpClient) -> Self {
        Self {
            client,
            publisher: Publisher::default(),
        }
    }
}

#[async_trait]
impl ObjectStore for SftpStore {
    async fn head_object(&self, key: &str) -> Result<Option<ObjectMetadata>> {
        self.client
            .run_operation(StoreOperation::Read, key, |session| async move {
                read_published_metadata(&session, key).await
            })
            .await
    }

    async fn is_directory(&self, key: &str) -> Result<bool> {
        let attributes = self
            .client
            .run_operation(StoreOperation::List, key, |session| async move {
                session.read_attributes(key).await
            })
            .await?;
        Ok(attributes.is_some_and(|attributes| attributes.is_dir()))
    }

    async fn list_objects(&self, prefix: &str, depth: ListDepth) -> Result<Listing> {
        self.client
            .run_operation(StoreOperation::List, prefix, |session| async move {
                list_files(&session, prefix, depth).await
            })
            .await
    }

    async fn wait_until_version_is_stable(&self, object: &ObjectMetadata) {
        let remaining = Timestamp::now().duration_until(object.modified + MIN_STABLE_AGE);
        // A time further in the future was set by a client, and any write replaces it.
        if let Ok(remaining) = Duration::try_from(remaining)
            && remaining <= 2 * MIN_STABLE_AGE
        {
            tokio::time::sleep(remaining).await;
        }
    }

    async fn get_range(&self, object: &ObjectMetadata, range: Range<u64>) -> Result<Bytes> {
        let (key, range) = (&object.key, &range);
        let (content, actual) = self
            .client
            .run_operation(StoreOperation::Read, key, |session| async move {
                let content = read_file_range(&session, key, range.clone()).await?;
                // The version is read last, so that a concurrent write is detected.
                Ok((content, read_metadata(&session, key).await?))
            })
            .await?;
        if actual.as_ref() != Some(object) || content.len() as u64 != range.end - range.start {
            return Err(object_changed_error(self.client.format_uri(key)));
        }
        Ok(content.into())
    }

    async fn put_object(&self, key: &str, body: ObjectBody, _content_type: &str) -> Result<()> {
        let body = &body;
        self.client
            .run_operation(StoreOperation::Write, key, |session| async move {
                self.publisher.write_file(&session, key, body).await
            })
            .await
    }

    async fn put_if_unchanged(
        &self,
        key: &str,
        json: Bytes,
        expected: Option<&ObjectMetadata>,
    ) -> Result<bool> {
        let body = &ObjectBody::Bytes(json);
        self.client
            .run_operation(StoreOperation::Write, key, |session| async move {
                self.publisher
                    .swap_file(&session, key, body, Precondition::Version(expected))
                    .await
            })
            .await
    }

    async fn delete_if_unchanged(&self, object: &ObjectMetadata) -> Result<bool> {
        let key = &object.key;
        let was_requested = &AtomicBool::new(false);
        self.client
            .run_operation(StoreOperation::Delete, key, |session| async move {
                let Some(actual) = read_metadata(&session, key).await? else {
                    // The response to an earlier attempt was lost.
                    return Ok(was_requested.load(Ordering::Relaxed));
                };
                if actual != *object {
                    return Ok(false);
                }
                was_requested.store(true, Ordering::Relaxed);
                remove_published_file(&session, key).await?;
                Ok(true)
            })
            .await
    }

    async fn abort_writes(&self) {
        if !self.publisher.has_unfinished_writes() {
            return;
        }
        let result = self
            .client
            .run_operation(StoreOperation::AbortUpload, "", |session| async move {
                self.publisher.abort_writes(&session).await
            })
            .await;
        if let Err(error) = result {
            tracing::info!(
                "hidden files named .tablefile-*.tmp may be left on the server: {error}"
            );
        }
    }
}
