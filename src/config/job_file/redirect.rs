//! A run whose flags send a job file's rows to another kind of destination, as a test in CI does.
//!
//! Such a run must not record or delete the inputs of the production job, so it uses neither its state nor `purge`.

use std::path::Path;

use super::to_options::{SourceLayer, TargetLayer};
use crate::config::options::{
    CommonOutputOptions, DestinationOptions, FileOutputOptions, InputPolicyOptions, LoadOptions,
};
use crate::sink::warehouse::WarehouseConnection;
use crate::store::split_scheme;

/// The kind of a destination that is not a table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OutputKind {
    Stdout,
    LocalFiles,
    RemoteFiles,
}

impl OutputKind {
    /// `None` if `options` name a table, or no destination.
    pub fn from_options(options: &DestinationOptions) -> Option<Self> {
        let uri = options.common.dest.as_deref();
        match uri.or(options.files.dest_file.as_deref()) {
            _ if options.table.table.is_some() => None,
            None => options
                .files
                .dest_bucket
                .as_ref()
                .map(|_| Self::RemoteFiles),
            Some("-") => Some(Self::Stdout),
            Some(uri) if WarehouseConnection::is_url(uri) => None,
            Some(uri) => match split_scheme(uri) {
                None | Some(("file", _)) => Some(Self::LocalFiles),
                Some(_) => Some(Self::RemoteFiles),
            },
        }
    }

    /// Whether a run that writes to this kind redirects the file target `target`.
    pub fn is_redirect_of(self, target: &TargetLayer) -> bool {
        let target_kind = Self::from_options(&target.options);
        self != Self::RemoteFiles && target_kind.is_some_and(|kind| kind != self)
    }
}

/// The settings of the file target `target` that still apply when `run` redirects it.
pub fn redirect_target(target: TargetLayer, run: &DestinationOptions) -> TargetLayer {
    let DestinationOptions { common, files, .. } = target.options;
    let mut options = DestinationOptions::default();
    if OutputKind::from_options(run) == Some(OutputKind::Stdout) {
        if files.output_format.as_deref() == Some("csv") {
            options.files = FileOutputOptions {
                output_format: files.output_format,
                csv_delimiter: files.csv_delimiter,
                escape_formulas: files.escape_formulas,
                ..FileOutputOptions::default()
            };
        }
    } else if run.files.dest_file.is_none() {
        options.files = files;
        options.common = CommonOutputOptions {
            dest_conn_id: None,
            mode: None,
            ..common
        };
    }
    TargetLayer {
        options,
        ..TargetLayer::default()
    }
}

/// Leaves the settings of a job file that decide the rows of a first load. Without its state, a source is all of its
/// files, and must have some.
pub fn remove_side_effects(file_options: &mut LoadOptions) {
    let policy = std::mem::take(&mut file_options.input_policy);
    // `rejects` also lets a load continue after an invalid row.
    let unlimited_rejects = policy.rejects.map(|_| "100%".to_owned());
    file_options.input_policy = InputPolicyOptions {
        max_rejects: policy.max_rejects.or(unlimited_rejects),
        max_bad_files: policy.max_bad_files,
        ..InputPolicyOptions::default()
    };
    file_options.result.xcom_file = None;
}

/// If `run` names local inputs, removes the store from `source`, and returns true.
pub fn redirect_source(source: &mut SourceLayer, run: &LoadOptions) -> bool {
    let inputs = run.source.input.inputs.as_deref().unwrap_or_default();
    if inputs.is_empty() || !inputs.iter().all(|path| Path::new(path).exists()) {
        return false;
    }
    source.options.input.base_path = None;
    source.options.input.input_conn_id = None;
    source.entry.connection = None;
    true
}
