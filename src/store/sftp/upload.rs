//! Uploads the temporary file that will replace another.

use std::time::Duration;

use russh_sftp::protocol::FileAttributes;

use super::error::{SftpError, ignore_status};
use super::session::Session;
use super::transfer::write_new_file;
use super::uri::to_server_path;
use crate::error::Error;
use crate::store::object::{ObjectBody, split_key};

const PERMISSION_BITS: u32 = 0o777;
/// Together these outlast the two seconds that are the resolution of times on FAT.
const CLOCK_POLL_INTERVAL: Duration = Duration::from_millis(250);
const MAX_CLOCK_POLL_COUNT: u32 = 12;

/// Uploads a file that has the permissions of the `replaced` one, and another modification time.
pub(super) async fn upload_temp_file(
    session: &Session,
    temp_key: &str,
    body: &ObjectBody,
    replaced: Option<&FileAttributes>,
) -> Result<(), SftpError> {
    let attributes = FileAttributes {
        permissions: replaced.and_then(get_permissions),
        ..FileAttributes::empty()
    };
    for _ in 0..MAX_CLOCK_POLL_COUNT {
        write_with_parents(session, temp_key, body, &attributes).await?;
        let Some(replaced) = replaced else {
            return Ok(());
        };
        // The file is missing if another writer deleted it, which the rename reports.
        let Some(uploaded) = session.read_attributes(temp_key).await? else {
            return Ok(());
        };
        // Two versions in one second could not be told apart. Not every server lets a client set the time.
        if uploaded.mtime.is_some() && uploaded.mtime == replaced.mtime {
            session.remove_file(temp_key).await?;
            tokio::time::sleep(CLOCK_POLL_INTERVAL).await;
            continue;
        }
        // The server's umask removed some. A server that is backed by an object store rejects this request.
        if get_permissions(&uploaded) != attributes.permissions {
            let request = session
                .protocol
                .setstat(to_server_path(temp_key), attributes);
            ignore_status(session.send_request(request).await)?;
        }
        return Ok(());
    }
    Err(Error::infrastructure_error(
        "the SFTP server gives a new file the modification time of the old one, so a change could not be detected",
    )
    .into())
}

async fn write_with_parents(
    session: &Session,
    key: &str,
    body: &ObjectBody,
    attributes: &FileAttributes,
) -> Result<(), SftpError> {
    match write_new_file(session, key, body, attributes).await {
        Err(SftpError::Status(_)) => create_directories(session, split_key(key).0).await?,
        result => return result,
    }
    write_new_file(session, key, body, attributes).await
}

/// Creates `directory` and its missing ancestors.
async fn create_directories(session: &Session, directory: &str) -> Result<(), SftpError> {
    let mut missing_directories = Vec::new();
    let mut ancestor = directory;
    while !ancestor.is_empty() && session.read_attributes(ancestor).await?.is_none() {
        missing_directories.push(ancestor);
        ancestor = split_key(ancestor.trim_end_matches('/')).0;
    }
    for directory in missing_directories.into_iter().rev() {
        let request = session
            .protocol
            .mkdir(to_server_path(directory), FileAttributes::empty());
        // A concurrent write may have created it.
        if let Err(error) = session.send_request(request).await
            && session.read_attributes(directory).await?.is_none()
        {
            return Err(error);
        }
    }
    Ok(())
}

fn get_permissions(attributes: &FileAttributes) -> Option<u32> {
    attributes.permissions.map(|mode| mode & PERMISSION_BITS)
}
