//! The trait that every store implements, and the types in its signatures.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use async_trait::async_trait;
use bytes::Bytes;
use jiff::Timestamp;

use crate::error::{Error, Result};

pub(super) const JSON_CONTENT_TYPE: &str = "application/json";
/// With parts of 8 MiB, this bounds the memory that uploads use.
pub(super) const MAX_CONCURRENT_UPLOADS: usize = 32;
const MIN_PART_BYTES: u64 = 8 << 20;
const MAX_PART_COUNT: u64 = 10_000;

/// One version of one object.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ObjectMetadata {
    /// The object's key, with no percent-encoding. In the local store, its path.
    pub key: String,
    /// The size in bytes.
    pub size: u64,
    /// The time of the last write.
    pub modified: Timestamp,
    /// An ETag or its equivalent, which changes with the content. Some servers list objects with an empty one.
    pub version: String,
}

/// Which keys under a prefix a listing includes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ListDepth {
    /// Only keys with no `/` after the prefix.
    Shallow,
    /// Every key that starts with the prefix.
    Recursive,
}

/// The result of listing a prefix.
#[derive(Debug, Default)]
pub struct Listing {
    /// The objects, sorted bytewise by key. Directory markers (keys that end in `/`) are excluded.
    pub objects: Vec<ObjectMetadata>,
    /// The subdirectories that [`ListDepth::Shallow`] did not enter, each ending in `/`.
    pub prefixes: Vec<String>,
}

impl Listing {
    pub(super) fn sort_keys(&mut self) {
        self.objects.sort_by(|left, right| left.key.cmp(&right.key));
        self.prefixes.sort();
    }
}

/// The content of an object to write.
#[derive(Debug)]
pub enum ObjectBody {
    /// Content in memory.
    Bytes(Bytes),
    /// A complete file, which the store may move.
    File(PathBuf),
}

impl ObjectBody {
    /// Reads the bytes in `range`.
    pub fn read_range(&self, range: Range<u64>) -> Result<Bytes> {
        match self {
            Self::Bytes(bytes) => Ok(bytes.slice(range.start as usize..range.end as usize)),
            Self::File(path) => {
                let mut bytes = vec![0; (range.end - range.start) as usize];
                File::open(path)
                    .and_then(|file| file.read_exact_at(&mut bytes, range.start))
                    .map_err(|source| Error::from_io("read", path, source))?;
                Ok(bytes.into())
            }
        }
    }

    /// The byte ranges of the parts to upload. A small or empty body has one.
    pub fn compute_part_ranges(&self) -> Result<Vec<Range<u64>>> {
        Ok(split_into_parts(self.read_size()?))
    }

    /// The size in bytes.
    pub fn read_size(&self) -> Result<u64> {
        match self {
            Self::Bytes(bytes) => Ok(bytes.len() as u64),
            Self::File(path) => path
                .metadata()
                .map(|metadata| metadata.len())
                .map_err(|source| Error::from_io("read", path, source)),
        }
    }
}

/// Splits a key into its directory, which is empty or ends with `/`, and its file name.
pub(super) fn split_key(key: &str) -> (&str, &str) {
    key.split_at(key.rfind('/').map_or(0, |slash_index| slash_index + 1))
}

fn split_into_parts(size: u64) -> Vec<Range<u64>> {
    let part_bytes = MIN_PART_BYTES.max(size.div_ceil(MAX_PART_COUNT));
    let part_count = size.div_ceil(part_bytes).max(1);
    (0..part_count)
        .map(|index| index * part_bytes..size.min((index + 1) * part_bytes))
        .collect()
}

/// One bucket, one server, or the local file system.
#[async_trait]
pub trait ObjectStore: Send + Sync {
    /// The object at exactly this key, or `None`. A directory is not an object.
    async fn head_object(&self, key: &str) -> Result<Option<ObjectMetadata>>;

    /// Whether a directory, which may be empty, exists at `key`. A bucket has none.
    async fn is_directory(&self, _key: &str) -> Result<bool> {
        Ok(false)
    }

    /// Lists the objects whose key starts with `prefix`, which need not end with `/`.
    async fn list_objects(&self, prefix: &str, depth: ListDepth) -> Result<Listing>;

    /// Returns once any write to the object would change its version, which may be derived from a coarse time.
    async fn wait_until_version_is_stable(&self, _object: &ObjectMetadata) {}

    /// Reads exactly `range` of exactly this version. Fails if the object has changed.
    async fn get_range(&self, object: &ObjectMetadata, range: Range<u64>) -> Result<Bytes>;

    /// If false, a listed size is only an estimate, and `get_range` returns the entire object whatever the range.
    fn supports_ranges(&self) -> bool {
        true
    }

    /// Creates or replaces an object atomically.
    async fn put_object(&self, key: &str, body: ObjectBody, content_type: &str) -> Result<()>;

    /// Writes a small JSON object if its version is still `expected`, where `None` means absent.
    /// Returns whether it was written.
    async fn put_if_unchanged(
        &self,
        key: &str,
        json: Bytes,
        expected: Option<&ObjectMetadata>,
    ) -> Result<bool>;

    /// Deletes an object if it still has this version, or if it was listed with none. Returns whether it was deleted.
    async fn delete_if_unchanged(&self, object: &ObjectMetadata) -> Result<bool>;

    /// Returns once these objects would survive a power failure. An object in a bucket does once it is written.
    async fn sync_objects(&self, _keys: &[&str]) -> Result<()> {
        Ok(())
    }

    /// Cleans up after writes whose futures were dropped before they completed.
    async fn abort_writes(&self) {}

    /// The path of the object's content, if it can be read with no download.
    fn get_local_path(&self, _key: &str) -> Option<PathBuf> {
        None
    }
}

/// Whether the object at `key` has the version `expected`, where `None` means absent. An empty version matches any.
pub(super) async fn is_unchanged(
    store: &dyn ObjectStore,
    key: &str,
    expected: Option<&ObjectMetadata>,
) -> Result<bool> {
    Ok(match (store.head_object(key).await?, expected) {
        (Some(actual), Some(expected)) => {
            expected.version.is_empty() || actual.version == expected.version
        }
        (None, None) => true,
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_cover_body_within_count_limit() {
        for (size, expected_count) in [
            (0, 1),
            (MIN_PART_BYTES, 1),
            (MIN_PART_BYTES + 1, 2),
            (1 << 40, 10_000),
        ] {
            let parts = split_into_parts(size);
            assert_eq!(parts.len(), expected_count);
            assert_eq!(parts[0].start, 0);
            assert_eq!(parts[expected_count - 1].end, size);
            assert!(parts.windows(2).all(|pair| pair[0].end == pair[1].start));
        }
    }
}
