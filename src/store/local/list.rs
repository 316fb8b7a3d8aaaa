//! Reading the metadata of local files, and listing directories.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;

use jiff::Timestamp;

use crate::error::{Error, Result};
use crate::store::error::{StoreError, StoreOperation, report_irregular_file};
use crate::store::object::{ListDepth, Listing, ObjectMetadata, split_key};

/// Lists the files whose path starts with `prefix`.
pub(super) fn list_files(prefix: &str, depth: ListDepth) -> Result<Listing> {
    let (directory, name_prefix) = split_key(prefix);
    let mut walker = DirectoryWalker {
        depth,
        ancestor_ids: Vec::new(),
        listing: Listing::default(),
    };
    walker.list_directory(directory, name_prefix)?;
    walker.listing.sort_keys();
    Ok(walker.listing)
}

struct DirectoryWalker {
    depth: ListDepth,
    /// The device and inode of each directory being listed, so that a link to an ancestor is not followed.
    ancestor_ids: Vec<(u64, u64)>,
    listing: Listing,
}

impl DirectoryWalker {
    /// `directory` is empty or ends with `/`.
    fn list_directory(&mut self, directory: &str, name_prefix: &str) -> Result<()> {
        let path = if directory.is_empty() { "." } else { directory };
        let Some(metadata) = read_metadata(path)?.filter(Metadata::is_dir) else {
            return Ok(());
        };
        let directory_id = (metadata.dev(), metadata.ino());
        if self.ancestor_ids.contains(&directory_id) {
            return Ok(());
        }
        self.ancestor_ids.push(directory_id);
        for entry in fs::read_dir(path).map_err(|source| list_error(path, &source))? {
            let name = entry
                .map_err(|source| list_error(path, &source))?
                .file_name();
            if !name.as_encoded_bytes().starts_with(name_prefix.as_bytes()) {
                continue;
            }
            let Some(name) = name.to_str() else {
                return Err(Error::validation_error(format!(
                    "the name {name:?} in {path:?} is not UTF-8"
                ))
                .with_hint("rename the file"));
            };
            self.add_entry(format!("{directory}{name}"))?;
        }
        self.ancestor_ids.pop();
        Ok(())
    }

    fn add_entry(&mut self, key: String) -> Result<()> {
        match read_metadata(&key)? {
            Some(metadata) if metadata.is_file() => {
                self.listing.objects.push(convert_metadata(key, &metadata))
            }
            Some(metadata) if metadata.is_dir() => match self.depth {
                ListDepth::Shallow => self.listing.prefixes.push(key + "/"),
                ListDepth::Recursive => self.list_directory(&(key + "/"), "")?,
            },
            _ => report_irregular_file(&key),
        }
        Ok(())
    }
}

fn list_error(path: &str, source: &io::Error) -> Error {
    let error = StoreOperation::List.request_error(path, source);
    if source.kind() == ErrorKind::PermissionDenied {
        error.with_source(StoreError::PermissionDenied)
    } else {
        error
    }
}

/// The metadata of `path` after following links, or `None` if nothing exists there.
pub(super) fn read_metadata(path: &str) -> Result<Option<Metadata>> {
    match fs::metadata(path) {
        Ok(metadata) => Ok(Some(metadata)),
        Err(source) if is_not_found(&source) => Ok(None),
        Err(source) => Err(Error::from_io("read", path.as_ref(), source)),
    }
}

fn is_not_found(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::NotFound
            | ErrorKind::NotADirectory
            | ErrorKind::InvalidFilename
            | ErrorKind::InvalidInput
    )
}

pub(super) fn convert_metadata(key: String, metadata: &Metadata) -> ObjectMetadata {
    ObjectMetadata {
        key,
        size: metadata.len(),
        modified: get_modified_time(metadata),
        version: format_version(metadata),
    }
}

/// A corrected file can keep its size and its modification time, but not its change time.
pub(super) fn format_version(metadata: &Metadata) -> String {
    format!(
        "{}-{}-{}-{}.{}",
        metadata.ino(),
        metadata.len(),
        get_modified_time(metadata).as_nanosecond(),
        metadata.ctime(),
        metadata.ctime_nsec()
    )
}

fn get_modified_time(metadata: &Metadata) -> Timestamp {
    metadata
        .modified()
        .ok()
        .and_then(|time| Timestamp::try_from(time).ok())
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recursive_listing_skips_link_to_ancestor() {
        let directory = tempfile::tempdir().unwrap();
        let root = format!("{}/", directory.path().display());
        fs::create_dir(format!("{root}sub")).unwrap();
        fs::write(format!("{root}sub/a.csv"), "").unwrap();
        std::os::unix::fs::symlink(&root, format!("{root}sub/cycle")).unwrap();
        let listing = list_files(&root, ListDepth::Recursive).unwrap();
        let keys: Vec<_> = listing
            .objects
            .iter()
            .map(|object| &object.key[root.len()..])
            .collect();
        assert_eq!(keys, ["sub/a.csv"]);
    }
}
