//! The settings of an incremental load.

use std::sync::Arc;

use jiff::Timestamp;

use super::forget_pattern::ForgetPattern;
use crate::error::Error;
use crate::input::InputConfig;
use crate::runtime::RunContext;
use crate::sink::Destination;
use crate::store::{Location, StoreCredentials};

/// The limit on concurrent delete requests, for inputs and for outputs.
pub const MAX_CONCURRENT_DELETES: usize = 32;

/// How a job records what it has loaded.
#[derive(Debug, Clone)]
pub struct IncrementalConfig {
    /// The state file.
    pub state: Location,
    /// Files older than this are never loaded. The state keeps the first run's value.
    pub modified_since: Option<Timestamp>,
    /// Whether inputs are deleted after they are loaded.
    pub purge: bool,
    /// Whether a workbook is deleted although some of its sheets are not read.
    pub purges_unread_sheets: bool,
    /// Whether a file is loaded although another with the same bytes is.
    pub allow_duplicate_files: bool,
    /// Set in the mode `sync`.
    pub sync: Option<SyncConfig>,
}

/// The settings that only `mode: sync` has.
#[derive(Debug, Clone)]
pub struct SyncConfig {
    /// Whether everything is rebuilt, and other data in the way is replaced.
    pub is_reload: bool,
    /// The inputs that are dropped, with their rows.
    pub forget_patterns: Vec<ForgetPattern>,
}

/// The mode that a state belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum StateMode {
    Append,
    Merge,
    Sync,
}

/// The parts of a job that incremental loading uses.
#[derive(Clone, Copy)]
pub struct IncrementalJob<'a> {
    pub config: &'a IncrementalConfig,
    pub input: &'a InputConfig,
    pub destination: &'a Destination,
    /// The credentials for the destination and the state.
    pub credentials: &'a StoreCredentials,
    pub dry_run: bool,
    pub context: &'a Arc<RunContext>,
}

impl StateMode {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Append => "append",
            Self::Merge => "merge",
            Self::Sync => "sync",
        }
    }
}

impl IncrementalJob<'_> {
    pub(super) fn get_mode(&self) -> StateMode {
        match self.destination {
            _ if self.config.sync.is_some() => StateMode::Sync,
            Destination::Table(_) if !self.destination.is_append() => StateMode::Merge,
            _ => StateMode::Append,
        }
    }

    /// Prefixes `error` with the state's location.
    pub(super) fn add_state_context(&self, error: Error) -> Error {
        error.with_context(format!("state {:?}", self.config.state.to_string()))
    }
}

impl IncrementalConfig {
    /// `modified_since` as a state records it.
    pub(super) fn format_modified_since(&self) -> Option<String> {
        self.modified_since.map(|cutoff| cutoff.to_string())
    }

    /// The location of a hidden file beside the state: `.<state's name>.<suffix>`.
    pub(super) fn locate_hidden_file(&self, suffix: &str) -> Location {
        let directory = self.state.directory_key();
        let state_name = self.state.file_name();
        self.state
            .with_key(format!("{directory}.{state_name}.{suffix}"))
    }
}
