//! Replaces a file with no other writer in between.
//!
//! The protocol has no conditional write, and a lock would outlive a killed run. So a writer uploads into a directory of
//! its own, removes the directories of all other writers of that file, compares the version, and renames its upload. Of
//! two writers, the later one either makes the other's rename fail, or sees the new version. Neither ever waits.
//!
//! Where a rename cannot replace a file, the writer first moves the old file into its directory. Whoever removes the
//! directory moves that file back unless the new one is in place, so an interruption loses nothing.

use russh_sftp::protocol::StatusCode;

use super::error::{SftpError, allow_status, ignore_status};
use super::list::{read_directory, read_metadata};
use super::session::Session;
use super::uri::to_server_path;
use crate::error::Error;
use crate::sha256::compute_short_digest;
use crate::store::object::{ObjectMetadata, split_key};

const MAX_RECOVERY_ROUNDS: usize = 20;

/// One writer's attempt to replace one file.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Swap {
    key: String,
    /// The writer's directory, which ends with `/`.
    directory: String,
}

impl Swap {
    pub fn new(key: &str) -> Self {
        Self::from_id(key, &uuid::Uuid::new_v4().simple().to_string())
    }

    fn from_id(key: &str, id: &str) -> Self {
        Self {
            key: key.to_owned(),
            directory: format!("{}{id}/", format_parent_key(key)),
        }
    }

    pub fn key(&self) -> &str {
        &self.key
    }

    pub fn format_upload_key(&self) -> String {
        format!("{}new", self.directory)
    }

    fn format_backup_key(&self) -> String {
        format!("{}old", self.directory)
    }

    pub async fn abort_other_swaps(&self, session: &Session) -> Result<(), SftpError> {
        for swap in list_swaps(session, &self.key).await? {
            if swap != *self {
                swap.remove_directory(session).await?;
            }
        }
        Ok(())
    }

    /// Fails with the status `NoSuchFile` if another writer has removed the upload.
    pub async fn verify_not_aborted(&self, session: &Session) -> Result<(), SftpError> {
        let path = to_server_path(&self.format_upload_key());
        session
            .send_request(session.protocol.stat(path))
            .await
            .map(drop)
    }

    pub async fn rename_upload(
        &self,
        session: &Session,
        has_old_file: bool,
    ) -> Result<(), SftpError> {
        if has_old_file && !session.has_posix_rename {
            session
                .rename_file(&self.key, &self.format_backup_key())
                .await?;
        }
        session
            .rename_file(&self.format_upload_key(), &self.key)
            .await
    }

    /// Removes what the swap left, whether or not it succeeded.
    pub async fn clean_up(&self, session: &Session) -> Result<(), SftpError> {
        self.remove_directory(session).await?;
        // This fails while the file has another writer.
        ignore_status(
            session
                .remove_directory(&format_parent_key(&self.key))
                .await,
        )
    }

    /// After this has succeeded, the writer can rename nothing.
    async fn remove_directory(&self, session: &Session) -> Result<(), SftpError> {
        session.remove_file(&self.format_upload_key()).await?;
        let backup_key = self.format_backup_key();
        if !session.has_posix_rename && session.read_attributes(&backup_key).await?.is_some() {
            if session.read_attributes(&self.key).await?.is_some() {
                session.remove_file(&backup_key).await?;
            } else {
                allow_status(
                    session.rename_file(&backup_key, &self.key).await,
                    StatusCode::NoSuchFile,
                )?;
            }
        }
        session.remove_directory(&self.directory).await
    }
}

/// The metadata of the file `key`. If it is missing because a swap is between its two renames, that swap is undone.
pub(super) async fn read_published_metadata(
    session: &Session,
    key: &str,
) -> Result<Option<ObjectMetadata>, SftpError> {
    let mut metadata = read_metadata(session, key).await?;
    if metadata.is_some() || session.has_posix_rename {
        return Ok(metadata);
    }
    for _ in 0..MAX_RECOVERY_ROUNDS {
        let had_swaps = abort_all_swaps(session, key).await?;
        metadata = read_metadata(session, key).await?;
        if metadata.is_some() || !had_swaps {
            return Ok(metadata);
        }
    }
    let message = format!(
        "{:?} is missing, and its unfinished replacement in {:?} cannot be undone",
        to_server_path(key),
        to_server_path(&format_parent_key(key))
    );
    Err(Error::infrastructure_error(message).into())
}

/// Removes the file `key`, and any backup that would take its place.
pub(super) async fn remove_published_file(session: &Session, key: &str) -> Result<(), SftpError> {
    if !session.has_posix_rename {
        abort_all_swaps(session, key).await?;
    }
    session.remove_file(key).await
}

/// Returns whether there were any. A writer that is still running can make the abort fail.
async fn abort_all_swaps(session: &Session, key: &str) -> Result<bool, SftpError> {
    // A server that denies access to hidden names has no swaps.
    let swaps = allow_status(list_swaps(session, key).await, StatusCode::PermissionDenied)?
        .unwrap_or_default();
    for swap in &swaps {
        ignore_status(swap.clean_up(session).await)?;
    }
    Ok(!swaps.is_empty())
}

async fn list_swaps(session: &Session, key: &str) -> Result<Vec<Swap>, SftpError> {
    let files = read_directory(session, &format_parent_key(key)).await?;
    Ok(files
        .iter()
        .map(|file| Swap::from_id(key, &file.filename))
        .collect())
}

/// The hidden directory beside `key` that contains the directories of its writers.
fn format_parent_key(key: &str) -> String {
    let (directory, name) = split_key(key);
    format!("{directory}.tablefile-{}.tmp/", compute_short_digest(name))
}
