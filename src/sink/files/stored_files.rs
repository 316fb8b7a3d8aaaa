//! The files that a destination already has: listing them, and reading their ends.

use std::collections::HashSet;
use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};

use super::file_name::{get_series_prefix, is_hidden_name};
use super::key_layout::FileLayout;
use crate::error::{Error, Result};
use crate::runtime::RunContext;
use crate::sink::encode::Compression;
use crate::sink::encode::xlsx::inflate_sheet_head;
use crate::store::{
    ListDepth, Location, ObjectMetadata, ObjectStore, StoreCredentials, StoreError,
};

/// The limit on concurrent requests to the destination's store.
pub(super) const MAX_CONCURRENT_REQUESTS: usize = 32;
/// The number of bytes that are read from the start of a text file, and at first from the end of a Parquet file.
const SAMPLE_BYTES: u64 = 1 << 18;
/// A zstd block is decoded only if it is complete.
const COMPRESSED_SAMPLE_BYTES: u64 = 1 << 19;
/// The footer's length and the magic bytes.
const PARQUET_TRAILER_BYTES: usize = 8;
const PARQUET_MAGIC: &[u8] = b"PAR1";
const MAX_FOOTER_BYTES: u64 = 1 << 28;

/// The destination of a [`FileLayout`], for reading.
#[derive(Clone, Copy)]
pub(super) struct StoredFiles<'a> {
    pub layout: &'a FileLayout,
    pub credentials: &'a StoreCredentials,
    pub context: &'a RunContext,
}

impl StoredFiles<'_> {
    pub async fn open_store(self) -> Result<Arc<dyn ObjectStore>> {
        self.context
            .open_store(self.credentials, &self.layout.directory)
            .await
    }

    /// Every data file of the destination.
    pub async fn list_all(self) -> Result<Vec<ObjectMetadata>> {
        let depth = if self.layout.partition_by.is_empty() {
            ListDepth::Shallow
        } else {
            ListDepth::Recursive
        };
        let listing = self
            .open_store()
            .await?
            .list_objects(&self.layout.key_prefix(), depth)
            .await;
        Ok(self.retain_data_files(ignore_missing_bucket(listing)?.objects))
    }

    /// The data files in the outermost partitions of `written`, and in the first and the last two of the others. The
    /// cost follows the size of the result, and not that of the destination.
    pub async fn list_nearby(self, written: &[&Location]) -> Result<Vec<ObjectMetadata>> {
        let store = self.open_store().await?;
        let key_prefix = self.layout.key_prefix();
        if self.layout.is_single_file {
            let object = store
                .head_object(&format!("{key_prefix}{}", self.layout.filename))
                .await;
            return Ok(Vec::from_iter(ignore_missing_bucket(object)?));
        }
        let name_prefix = match self.layout.partition_by.first() {
            Some(column) => format!("{}=", column.name),
            None => get_series_prefix(&self.layout.filename).to_owned(),
        };
        let listing = store
            .list_objects(&format!("{key_prefix}{name_prefix}"), ListDepth::Shallow)
            .await;
        let listing = ignore_missing_bucket(listing)?;
        if self.layout.partition_by.is_empty() {
            return Ok(self.retain_data_files(listing.objects));
        }

        let written_prefixes: HashSet<_> = written
            .iter()
            .filter_map(|file| {
                let name_length = file.key[key_prefix.len()..].find('/')?;
                Some(&file.key[..=key_prefix.len() + name_length])
            })
            .collect();
        let (mut prefixes, mut others): (Vec<_>, Vec<_>) = listing
            .prefixes
            .iter()
            .partition(|prefix| written_prefixes.contains(prefix.as_str()));
        prefixes.extend(
            others
                .pop()
                .into_iter()
                .chain(others.pop())
                .chain(others.first().copied()),
        );
        let listings: Vec<_> = stream::iter(prefixes)
            .map(|prefix| store.list_objects(prefix, ListDepth::Recursive))
            .buffered(MAX_CONCURRENT_REQUESTS)
            .try_collect()
            .await?;
        Ok(self.retain_data_files(
            listings
                .into_iter()
                .flat_map(|listing| listing.objects)
                .collect(),
        ))
    }

    fn retain_data_files(self, mut objects: Vec<ObjectMetadata>) -> Vec<ObjectMetadata> {
        let key_prefix = self.layout.key_prefix();
        objects.retain(|object| {
            let path = object.key.strip_prefix(&key_prefix).unwrap_or_default();
            let (directories, filename) = path.rsplit_once('/').unwrap_or(("", path));
            let is_in_partition =
                directories.is_empty() || directories.split('/').all(|name| name.contains('='));
            is_in_partition && (!is_hidden_name(filename) || filename == self.layout.filename)
        });
        objects
    }

    /// [`read_text_head`] in the destination's store.
    pub async fn read_text_head(self, object: &ObjectMetadata) -> Result<Vec<u8>> {
        read_text_head(&*self.open_store().await?, object).await
    }

    /// [`read_parquet_tail`] in the destination's store.
    pub async fn read_parquet_tail(self, object: &ObjectMetadata) -> Result<Bytes> {
        read_parquet_tail(&*self.open_store().await?, object).await
    }
}

/// The start of a text file, decompressed as its first bytes say. Of a workbook, the start of its sheet.
pub(super) async fn read_text_head(
    store: &dyn ObjectStore,
    object: &ObjectMetadata,
) -> Result<Vec<u8>> {
    if object.size == 0 {
        return Ok(Vec::new());
    }
    Ok(decompress_head(
        &store
            .get_range(object, 0..object.size.min(COMPRESSED_SAMPLE_BYTES))
            .await?,
    ))
}

/// All the text of a file, or `None` if the file or its text is larger than a sample.
pub(super) async fn read_small_text(
    store: &dyn ObjectStore,
    object: &ObjectMetadata,
) -> Result<Option<Vec<u8>>> {
    if object.size >= SAMPLE_BYTES {
        return Ok(None);
    }
    let text = read_text_head(store, object).await?;
    Ok(((text.len() as u64) < SAMPLE_BYTES).then_some(text))
}

/// The footer of a Parquet file, with the trailer that follows it.
pub(super) async fn read_parquet_tail(
    store: &dyn ObjectStore,
    object: &ObjectMetadata,
) -> Result<Bytes> {
    let not_parquet_error = || Error::read_error("it has no Parquet footer");
    if object.size < PARQUET_TRAILER_BYTES as u64 {
        return Err(not_parquet_error());
    }
    let tail = store
        .get_range(
            object,
            object.size.saturating_sub(SAMPLE_BYTES)..object.size,
        )
        .await?;
    let (length_bytes, magic) = tail[tail.len() - PARQUET_TRAILER_BYTES..].split_at(4);
    let footer_bytes =
        u32::from_le_bytes(length_bytes.try_into().expect("the length has four bytes"));
    let tail_bytes = u64::from(footer_bytes) + PARQUET_TRAILER_BYTES as u64;
    if magic != PARQUET_MAGIC || tail_bytes > object.size.min(MAX_FOOTER_BYTES) {
        return Err(not_parquet_error());
    }
    match tail.len().checked_sub(tail_bytes as usize) {
        Some(footer_start) => Ok(tail.slice(footer_start..)),
        None => {
            store
                .get_range(object, object.size - tail_bytes..object.size)
                .await
        }
    }
}

/// The first bytes of the text in `head`, which may end in the middle of a compressed stream.
pub(super) fn decompress_head(head: &[u8]) -> Vec<u8> {
    let reader: Box<dyn Read> = match Compression::from_signature(head) {
        Compression::Gzip => Box::new(flate2::read::MultiGzDecoder::new(head)),
        Compression::Zstd if let Ok(decoder) = zstd::Decoder::new(head) => Box::new(decoder),
        _ if let Some(sheet) = inflate_sheet_head(head) => Box::new(sheet),
        _ => Box::new(head),
    };
    let mut text = Vec::new();
    // The stream is cut off, so an error is expected. What was decoded before it is kept.
    let _ = reader.take(SAMPLE_BYTES).read_to_end(&mut text);
    text
}

/// A missing bucket has no files. Publishing reports it.
fn ignore_missing_bucket<T: Default>(result: Result<T>) -> Result<T> {
    match result {
        Err(error) if error.find_source() == Some(&StoreError::BucketNotFound) => Ok(T::default()),
        result => result,
    }
}
