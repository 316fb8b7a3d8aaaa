//! The settings that select a job's input files.

use std::ops::RangeInclusive;

use tablefile_reader::PythonRegex;

use super::glob::Glob;
use super::stdin::is_stdin;
use crate::secret::Secret;
use crate::store::{Location, StoreCredentials};

/// The default of `chunk_size`, in bytes.
pub const DEFAULT_CHUNK_SIZE: u64 = 8 << 20;
/// The valid values of `chunk_size`, in bytes.
pub const CHUNK_SIZE_RANGE: RangeInclusive<u64> = 1 << 10..=1 << 30;

/// Which files to read, and how to download them.
#[derive(Debug, Clone)]
pub struct InputConfig {
    /// The paths to read.
    pub paths: InputPaths,
    /// The globs to read, after `paths`.
    pub globs: Vec<Glob>,
    /// The name of the input `-`.
    pub stdin_name: Option<String>,
    /// Selects files by name.
    pub filename_pattern: Option<PythonRegex>,
    /// Whether a local directory includes its subdirectories.
    pub recursive: bool,
    /// Whether a path with no files is skipped, which `fail_on_missing: false` selects.
    pub allow_missing: bool,
    /// Whether a path that is neither a file nor a directory is a prefix of file names.
    pub allow_name_prefix: bool,
    /// Whether such a prefix may end like a file's name, and also selects the files of directories that start with it.
    pub match_key_prefix: bool,
    /// The number of bytes that one request downloads.
    pub chunk_size: u64,
    /// The password of encrypted workbooks and archives.
    pub password: Option<Secret>,
    /// The credentials for the inputs' stores.
    pub credentials: StoreCredentials,
}

impl InputConfig {
    /// Whether one of the paths is standard input.
    pub fn reads_stdin(&self) -> bool {
        self.paths.locations().iter().any(is_stdin)
    }

    /// The paths and globs, formatted for a message.
    pub fn format_paths(&self) -> Vec<String> {
        let paths = self.paths.locations().iter().map(Location::to_string);
        paths
            .chain(self.globs.iter().map(Glob::to_string))
            .collect()
    }
}

/// The input paths, and how they are interpreted.
#[derive(Debug, Clone)]
pub enum InputPaths {
    /// Each path is one file.
    Exact(Vec<Location>),
    /// Each path is a file, a directory or a prefix of file names.
    Listed(Vec<Location>),
}

impl InputPaths {
    /// The paths, in order.
    pub fn locations(&self) -> &[Location] {
        let (Self::Exact(locations) | Self::Listed(locations)) = self;
        locations
    }
}
