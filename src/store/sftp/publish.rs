//! Writes a file under a hidden name, and renames it.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use russh_sftp::protocol::{FileAttributes, StatusCode};

use super::error::{SftpError, ignore_status};
use super::list::read_metadata;
use super::session::Session;
use super::swap::{Swap, read_published_metadata};
use super::upload::upload_temp_file;
use super::uri::to_server_path;
use crate::error::Error;
use crate::store::object::{ObjectBody, ObjectMetadata, split_key};

const MAX_CONFLICT_COUNT: u32 = 20;
/// The limit of the random backoff grows by this with each conflict.
const CONFLICT_BACKOFF_MILLIS: u32 = 200;

/// Writes the files of one store.
#[derive(Default)]
pub(super) struct Publisher {
    unfinished_writes: Mutex<HashSet<UnfinishedWrite>>,
}

/// What a write that fails or is dropped may leave on the server.
#[derive(Clone, PartialEq, Eq, Hash)]
enum UnfinishedWrite {
    TempFile(String),
    Swap(Swap),
}

/// The condition under which a file is replaced.
#[derive(Clone, Copy)]
pub(super) enum Precondition<'a> {
    None,
    /// The file has this version, where `None` means absent.
    Version(Option<&'a ObjectMetadata>),
}

impl Precondition<'_> {
    fn is_met_by(self, actual: Option<&ObjectMetadata>) -> bool {
        let Self::Version(expected) = self else {
            return true;
        };
        actual.map(|object| &object.version) == expected.map(|object| &object.version)
    }
}

impl Publisher {
    /// Creates or replaces the file `key`.
    pub async fn write_file(
        &self,
        session: &Session,
        key: &str,
        body: &ObjectBody,
    ) -> Result<(), SftpError> {
        let replaced = session.read_attributes(key).await?;
        if replaced.as_ref().is_some_and(FileAttributes::is_dir) {
            let message = format!(
                "the output {:?} is a directory on the SFTP server",
                to_server_path(key)
            );
            return Err(Error::validation_error(message).into());
        }
        if replaced.is_some() && !session.has_posix_rename {
            return self
                .swap_file(session, key, body, Precondition::None)
                .await
                .map(drop);
        }
        let temp_key = format!(
            "{}.tablefile-{}.tmp",
            split_key(key).0,
            uuid::Uuid::new_v4().simple()
        );
        let write = UnfinishedWrite::TempFile(temp_key.clone());
        self.lock_writes().insert(write.clone());
        upload_temp_file(session, &temp_key, body, replaced.as_ref()).await?;
        session.rename_file(&temp_key, key).await?;
        self.lock_writes().remove(&write);
        Ok(())
    }

    /// Replaces the file `key` if `precondition` is met, with no other writer in between. Returns whether it did.
    pub async fn swap_file(
        &self,
        session: &Session,
        key: &str,
        body: &ObjectBody,
        precondition: Precondition<'_>,
    ) -> Result<bool, SftpError> {
        let mut conflict_count = 0;
        loop {
            let swap = Swap::new(key);
            let write = UnfinishedWrite::Swap(swap.clone());
            self.lock_writes().insert(write.clone());
            let result = attempt_swap(session, &swap, body, precondition).await;
            ignore_status(swap.clean_up(session).await)?;
            self.lock_writes().remove(&write);
            match result {
                // Servers differ in the status for a file or a directory that another writer removed.
                Err(error)
                    if conflict_count < MAX_CONFLICT_COUNT
                        && (error.has_status(StatusCode::NoSuchFile)
                            || error.has_status(StatusCode::Failure)) =>
                {
                    conflict_count += 1;
                    let max_millis = CONFLICT_BACKOFF_MILLIS * conflict_count;
                    let millis = uuid::Uuid::new_v4().as_u128() % u128::from(max_millis);
                    tokio::time::sleep(Duration::from_millis(millis as u64)).await;
                }
                result => return result,
            }
        }
    }

    pub fn has_unfinished_writes(&self) -> bool {
        !self.lock_writes().is_empty()
    }

    /// Cleans up after the writes that failed or were dropped. No write may be in progress.
    pub async fn abort_writes(&self, session: &Session) -> Result<(), SftpError> {
        let writes = self.lock_writes().clone();
        let aborts = writes.iter().map(|write| async move {
            match write {
                UnfinishedWrite::TempFile(key) => ignore_status(session.remove_file(key).await),
                UnfinishedWrite::Swap(swap) => ignore_status(swap.clean_up(session).await),
            }
        });
        futures::future::try_join_all(aborts).await?;
        self.lock_writes().clear();
        Ok(())
    }

    fn lock_writes(&self) -> MutexGuard<'_, HashSet<UnfinishedWrite>> {
        self.unfinished_writes
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

async fn attempt_swap(
    session: &Session,
    swap: &Swap,
    body: &ObjectBody,
    precondition: Precondition<'_>,
) -> Result<bool, SftpError> {
    let key = swap.key();
    // A writer that cannot succeed must not abort one that can.
    if !precondition.is_met_by(read_published_metadata(session, key).await?.as_ref()) {
        return Ok(false);
    }
    let replaced = session.read_attributes(key).await?;
    upload_temp_file(session, &swap.format_upload_key(), body, replaced.as_ref()).await?;
    swap.abort_other_swaps(session).await?;
    let actual = read_metadata(session, key).await?;
    if !precondition.is_met_by(actual.as_ref()) {
        // The file is also missing while a writer that aborted this one replaces it.
        return match actual {
            Some(_) => Ok(false),
            None => swap.verify_not_aborted(session).await.map(|()| false),
        };
    }
    swap.rename_upload(session, actual.is_some()).await?;
    Ok(true)
}
