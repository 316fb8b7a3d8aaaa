//! Which stored files a load replaces, and whether that would lose most of a partition.

use std::collections::HashMap;

use futures::{StreamExt, stream};

use super::file_name::{is_same_run, to_base_name};
use super::file_size::measure_stored_files;
use super::staged_files::OutputFile;
use super::stored_files::{MAX_CONCURRENT_REQUESTS, StoredFiles};
use crate::error::Result;
use crate::sink::shrink_guard::{SizeChange, validate_partition_size};
use crate::sink::sizes::FileSize;
use crate::store::{Location, ObjectMetadata};

/// The stored files, by whether a load replaces them.
pub(super) struct ReplacedFiles<'a> {
    /// For each output file, the stored files that hold the earlier version of its rows.
    pub replaced: Vec<Vec<&'a ObjectMetadata>>,
    pub remaining: Vec<&'a ObjectMetadata>,
}

impl<'a> ReplacedFiles<'a> {
    /// Matches `stored` with `locations`, the output files.
    pub fn new(stored: &'a [ObjectMetadata], locations: &[&Location]) -> Self {
        let to_base_key =
            |file: &Location| format!("{}{}", file.directory_key(), to_base_name(file.file_name()));
        let indexes: HashMap<_, _> = locations
            .iter()
            .map(|file| to_base_key(file))
            .zip(0_usize..)
            .collect();
        let mut files = Self {
            replaced: vec![Vec::new(); locations.len()],
            remaining: Vec::new(),
        };
        let Some(first) = locations.first() else {
            return files;
        };
        for object in stored {
            let file = first.with_key(&object.key);
            if let Some(index) = indexes.get(&to_base_key(&file)) {
                files.replaced[*index].push(object);
            } else if !is_same_run(file.file_name(), first.file_name()) {
                files.remaining.push(object);
            }
        }
        files
    }

    /// Fails if `files` add a partition, and shrink another to under half.
    pub fn validate_sizes(
        &self,
        files: &[OutputFile],
        stored_files: StoredFiles<'_>,
    ) -> Result<()> {
        if !self.replaced.iter().any(Vec::is_empty) {
            return Ok(());
        }
        let replacements = files
            .iter()
            .zip(&self.replaced)
            .filter(|(_, objects)| !objects.is_empty());
        let mut changes = stream::iter(replacements)
            .map(async |(file, objects)| (file, measure_change(file, objects, stored_files).await))
            .buffered(MAX_CONCURRENT_REQUESTS);
        stored_files.context.block_on(async {
            while let Some((file, change)) = changes.next().await {
                validate_partition_size(&file.partition.path, change?)?;
            }
            Ok(())
        })
    }
}

async fn measure_change(
    file: &OutputFile,
    objects: &[&ObjectMetadata],
    stored_files: StoredFiles<'_>,
) -> Result<SizeChange> {
    let store = stored_files.open_store().await?;
    let format = stored_files.layout.encoding.format.into();
    let old_size = measure_stored_files(&*store, objects, format).await?;
    Ok(old_size.compare_with(FileSize::from_output(file)?))
}
