//! What the writers of all file formats share: their inputs, their temporary directory, and their output.

use std::path::Path;
use std::sync::OnceLock;

use tablefile_reader::Limit;

use super::key_layout::FileLayout;
use super::partition::PartitionKey;
use crate::engine::StreamControl;
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::{RunContext, TempDirectory};
use crate::sink::encode::compute_group_scale;
use crate::store::ObjectBody;

/// The complete content of one partition's file, before it is published.
pub(super) struct PartitionFile {
    pub key: PartitionKey,
    pub body: ObjectBody,
    pub row_count: u64,
}

/// The settings and the temporary directory with which one result is staged as files.
pub(super) struct FileStaging<'a> {
    pub layout: &'a FileLayout,
    pub context: &'a RunContext,
    partition_limit: Limit,
    dry_run: bool,
    directory: OnceLock<Result<TempDirectory>>,
}

impl<'a> FileStaging<'a> {
    pub fn new(
        layout: &'a FileLayout,
        partition_limit: Limit,
        dry_run: bool,
        context: &'a RunContext,
    ) -> Self {
        Self {
            layout,
            context,
            partition_limit,
            dry_run,
            directory: OnceLock::new(),
        }
    }

    /// The directory for staged files, which the first call creates.
    pub fn get_or_create_directory(&self) -> Result<&Path> {
        match self.directory.get_or_init(|| self.create_directory()) {
            Ok(directory) => Ok(directory.path()),
            Err(error) => Err(error.clone()),
        }
    }

    /// The directory, if one was created. The staged files exist until it is dropped.
    pub fn into_directory(self) -> Option<TempDirectory> {
        self.directory.into_inner()?.ok()
    }

    /// Continues the result's stream, unless `partition_count` exceeds `limits.partitions`.
    pub fn continue_stream(&self, partition_count: usize) -> Result<StreamControl> {
        self.partition_limit
            .check_count(
                partition_count as u64,
                "partitions; is partition_by the column that you meant?",
            )
            .map_err(|error| {
                Error::from(error)
                    .with_context("the result")
                    .with_kind(ErrorKind::Validation)
            })?;
        Ok(StreamControl::Continue {
            group_scale: compute_group_scale(self.layout.encoding.format, partition_count),
        })
    }

    /// A local destination is staged on its own file system, so that publishing is a rename.
    fn create_directory(&self) -> Result<TempDirectory> {
        let destination = &self.layout.directory;
        if destination.is_local()
            && !self.dry_run
            && let Some(parent) = Path::new(&destination.key)
                .ancestors()
                .find(|ancestor| ancestor.is_dir())
        {
            return self.context.create_temp_dir_in(parent);
        }
        self.context.create_temp_dir()
    }
}
