//! Reading the metadata of remote files, and listing directories.

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use russh_sftp::protocol::{File, FileAttributes, FileMode, SftpHandle, StatusCode};

use super::error::{SftpError, allow_status};
use super::session::Session;
use super::uri::to_server_path;
use crate::error::Error;
use crate::store::error::report_irregular_file;
use crate::store::object::{ListDepth, Listing, ObjectMetadata, split_key};

const MAX_CONCURRENT_LOOKUPS: usize = 32;

/// A directory entry after following links.
struct Entry {
    key: String,
    /// `None` for a broken link.
    attributes: Option<FileAttributes>,
}

/// The metadata of a regular file, and `None` for anything else. Some servers omit the type of a regular file.
pub(super) fn convert_attributes(
    key: &str,
    attributes: &FileAttributes,
) -> Result<Option<ObjectMetadata>, SftpError> {
    if has_file_type(attributes) && !attributes.is_regular() {
        return Ok(None);
    }
    let size = attributes.size.ok_or_else(|| {
        Error::infrastructure_error(format!(
            "the SFTP server does not report the size of {key:?}"
        ))
    })?;
    let modified = attributes
        .mtime
        .and_then(|seconds| Timestamp::from_second(seconds.into()).ok());
    Ok(Some(ObjectMetadata {
        key: key.to_owned(),
        size,
        modified: modified.unwrap_or_default(),
        // The protocol has no checksum, and its times are in seconds.
        version: modified.map_or_default(|time| format!("{size}-{}", time.as_second())),
    }))
}

fn has_file_type(attributes: &FileAttributes) -> bool {
    attributes
        .permissions
        .is_some_and(|mode| mode & FileMode::all().bits() != 0)
}

pub(super) async fn read_metadata(
    session: &Session,
    key: &str,
) -> Result<Option<ObjectMetadata>, SftpError> {
    match session.read_attributes(key).await? {
        Some(attributes) => convert_attributes(key, &attributes),
        None => Ok(None),
    }
}

/// Lists the files whose key starts with `prefix`. The directories of one level are read concurrently.
pub(super) async fn list_files(
    session: &Session,
    prefix: &str,
    depth: ListDepth,
) -> Result<Listing, SftpError> {
    let (root, name_prefix) = split_key(prefix);
    let mut listing = Listing::default();
    let mut entries = list_directory(session, root.to_owned(), name_prefix, root).await?;
    while !entries.is_empty() {
        let mut directories = Vec::new();
        for Entry { key, attributes } in entries {
            match attributes {
                Some(attributes) if attributes.is_dir() => directories.push(key + "/"),
                Some(attributes) if let Some(object) = convert_attributes(&key, &attributes)? => {
                    listing.objects.push(object);
                }
                _ => report_irregular_file(&key),
            }
        }
        if depth == ListDepth::Shallow {
            listing.prefixes = directories;
            break;
        }
        entries = stream::iter(directories)
            .map(|directory| list_directory(session, directory, "", root))
            .buffered(MAX_CONCURRENT_LOOKUPS)
            .try_concat()
            .await?;
    }
    listing.sort_keys();
    Ok(listing)
}

async fn list_directory(
    session: &Session,
    directory: String,
    name_prefix: &str,
    root: &str,
) -> Result<Vec<Entry>, SftpError> {
    let mut files = read_directory(session, &directory).await?;
    files.retain(|file| file.filename.starts_with(name_prefix));
    let entries: Vec<_> = stream::iter(files)
        .map(|file| resolve_entry(session, &directory, file, root))
        .buffered(MAX_CONCURRENT_LOOKUPS)
        .try_collect()
        .await?;
    Ok(entries.into_iter().flatten().collect())
}

/// Gives `None` for a link to a directory that is being listed.
async fn resolve_entry(
    session: &Session,
    directory: &str,
    file: File,
    root: &str,
) -> Result<Option<Entry>, SftpError> {
    let name = file.filename;
    // The library replaces the bytes that are not UTF-8, so such a file cannot be opened.
    if name.is_empty() || name.contains(['/', char::REPLACEMENT_CHARACTER]) {
        let message = format!(
            "the name {name:?} in {:?} is not a file name in UTF-8",
            to_server_path(directory)
        );
        return Err(Error::validation_error(message)
            .with_hint("rename the file")
            .into());
    }
    let key = format!("{directory}{name}");
    let listed = file.attrs;
    let is_complete = has_file_type(&listed)
        && (listed.is_dir() || (listed.size.is_some() && listed.mtime.is_some()));
    if is_complete && !listed.is_symlink() {
        return Ok(Some(Entry {
            key,
            attributes: Some(listed),
        }));
    }
    let attributes = session.read_attributes(&key).await?;
    if attributes.as_ref().is_some_and(FileAttributes::is_dir)
        && is_link_to_ancestor(session, &key, root).await?
    {
        return Ok(None);
    }
    Ok(Some(Entry { key, attributes }))
}

async fn is_link_to_ancestor(session: &Session, key: &str, root: &str) -> Result<bool, SftpError> {
    let resolve_path = async |key: &str| -> Result<_, SftpError> {
        let response = session
            .send_request(session.protocol.realpath(to_server_path(key)))
            .await?;
        Ok(response.files.into_iter().next().map(|file| file.filename))
    };
    let target = resolve_path(key).await?;
    let mut ancestor = key;
    while ancestor.len() > root.len() {
        ancestor = split_key(ancestor.trim_end_matches('/')).0;
        if resolve_path(ancestor).await? == target {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The entries of `directory` other than `.` and `..`. There are none if it does not exist.
pub(super) async fn read_directory(
    session: &Session,
    directory: &str,
) -> Result<Vec<File>, SftpError> {
    let handle = match session.open_directory(directory).await {
        Ok(handle) => handle,
        Err(error) if error.has_status(StatusCode::NoSuchFile) => return Ok(Vec::new()),
        // Some servers report a path that is not a directory as a general failure.
        Err(error) if error.has_status(StatusCode::Failure) => {
            return match session.read_attributes(directory).await? {
                Some(attributes) if attributes.is_dir() => Err(error),
                _ => Ok(Vec::new()),
            };
        }
        Err(error) => return Err(error),
    };
    let result = read_pages(session, &handle.id).await;
    let close_result = session.close_handle(handle).await;
    result.and_then(|files| close_result.map(|()| files))
}

async fn read_pages(session: &Session, handle: &SftpHandle) -> Result<Vec<File>, SftpError> {
    let mut files = Vec::new();
    loop {
        let result = session
            .send_request(session.protocol.readdir(handle.clone()))
            .await;
        let Some(page) = allow_status(result, StatusCode::Eof)? else {
            return Ok(files);
        };
        files.extend(
            page.files
                .into_iter()
                .filter(|file| file.filename != "." && file.filename != ".."),
        );
    }
}
