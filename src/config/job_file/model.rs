//! The structure of a job file. The schema is generated from these types, and their doc comments are its descriptions.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::config::document::schema::build_schema;
use crate::config::json::JsonObject;
use crate::config::options::{
    CommonOutputOptions, FileOutputOptions, InputOptions, InputPolicyOptions, QueryOptions,
    ResultOptions, RuntimeOptions, TableOptions, VariableOptions,
};
use crate::engine::Transform;
use crate::secret::Secret;
use crate::sink::warehouse::{ActionEntry, WarehouseTarget};
use crate::store::{StoreKind, StoreOptions};

// This type only defines the schema, because entries are deserialized one at a time.
/// Named sources, targets and transforms. A run selects one source, one target and any groups of transforms.
#[derive(Default, JsonSchema)]
#[schemars(default, deny_unknown_fields, title = "tablefile job")]
struct JobFileRoot {
    /// The location of this schema, for editors.
    #[schemars(rename = "$schema")]
    schema: Option<String>,
    /// A name for logs.
    name: Option<String>,
    /// The inputs that a run can read.
    sources: BTreeMap<String, SourceEntry>,
    /// The destinations that a run can write.
    targets: BTreeMap<String, TargetEntry>,
    /// Groups of steps, which run in the order in which --transform names them.
    transforms: BTreeMap<String, Vec<Transform>>,
    /// Statements for a database, which `tablefile action` runs.
    actions: BTreeMap<String, ActionEntry>,
    /// The settings of every run of this file.
    settings: SettingsEntry,
}

/// A top-level key whose value is a mapping of named entries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Sources,
    Targets,
    Transforms,
    Actions,
}

impl Section {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Sources => "sources",
            Self::Targets => "targets",
            Self::Transforms => "transforms",
            Self::Actions => "actions",
        }
    }

    /// The flag that selects an entry of this section.
    pub fn selection_flag(self) -> &'static str {
        match self {
            Self::Sources => "--source",
            Self::Targets => "--target",
            Self::Transforms => "--transform",
            Self::Actions => "--action",
        }
    }
}

/// Files to read.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct SourceEntry {
    /// The store. It must match the path's scheme.
    pub kind: Option<StoreKind>,
    /// A file, a directory, or a glob such as data/*.csv; report.xlsx#2 is a workbook's second sheet.
    pub path: Option<String>,
    /// Several paths, read as one table. An entry with its own target is loaded separately, in the same run.
    #[serde(default)]
    pub paths: Vec<PathEntry>,
    /// csv, jsonl, json, xlsx, parquet, avro or log [default: detected for each file]
    pub format: Option<String>,
    /// delimiter, header, null_values, compression, columns, hive_partitioning, or any other read option.
    #[serde(default)]
    pub format_options: JsonObject,
    /// The password of encrypted files. In an SFTP or IMAP source with no conn_id, the password of the login instead.
    pub password: Option<Secret>,
    /// The password of encrypted files, in any source [default: TABLEFILE_INPUT_PASSWORD]
    pub input_password: Option<Secret>,
    #[serde(flatten)]
    pub store: StoreOptions,
    #[serde(flatten)]
    pub input: InputOptions,
    #[serde(flatten)]
    pub input_policy: InputPolicyOptions,
}

/// One of a source's paths.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum PathEntry {
    /// A path for the run's target.
    Unrouted(String),
    /// A path for a target of its own.
    Routed(Box<RoutedPath>),
}

/// A path or a sheet with its own target.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct RoutedPath {
    /// A file, a directory or a glob.
    pub path: String,
    /// The name of a target.
    pub target: String,
    /// Groups of transforms, which run after those of the run.
    #[serde(default)]
    #[schemars(extend("type" = ["array", "string"]))]
    pub transform: Vec<String>,
    /// Added to the source's format_options.
    #[serde(default)]
    pub format_options: JsonObject,
    #[serde(flatten)]
    pub input_policy: InputPolicyOptions,
}

/// The destination of a result.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum TargetEntry {
    /// Files.
    Files(Box<FileTargetEntry>),
    /// A table.
    Table(Box<WarehouseTarget<TableTargetOptions>>),
}

/// One file, or a directory of partitions.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct FileTargetEntry {
    /// The store. It must match the path's scheme.
    pub kind: Option<StoreKind>,
    /// One file; or a directory, if it ends with / or if partition_by or filename is set.
    pub path: Option<String>,
    /// parquet, csv or jsonl [default: by the path's suffix]
    pub format: Option<String>,
    #[serde(flatten)]
    pub store: StoreOptions,
    #[serde(flatten)]
    pub common: CommonOutputOptions,
    #[serde(flatten)]
    pub files: FileOutputOptions,
}

/// How to load a table.
#[derive(Deserialize, JsonSchema)]
pub struct TableTargetOptions {
    /// sync, replace, append, merge (by merge_keys) or replace_partitions (by partition_by).
    pub mode: Option<String>,
    /// The columns that identify a partition.
    #[schemars(extend("type" = ["array", "string"]))]
    pub partition_by: Option<Vec<String>>,
    /// Let a run that adds a partition also shrink another to under half.
    pub allow_shrink: Option<bool>,
    /// Add the result columns that the table lacks.
    pub evolve_schema: Option<bool>,
    #[serde(flatten)]
    pub table: TableOptions,
}

/// The flags of `load` that belong to neither a source nor a target.
#[derive(Default, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct SettingsEntry {
    #[serde(flatten)]
    pub query: QueryOptions,
    #[serde(flatten)]
    #[expect(
        dead_code,
        reason = "the variables are read before the other settings, which can refer to them"
    )]
    variables: VariableOptions,
    #[serde(flatten)]
    pub result: ResultOptions,
    #[serde(flatten)]
    pub runtime: RuntimeOptions,
}

/// Generates the JSON Schema of a job file.
pub fn build_job_file_schema() -> Value {
    build_schema::<JobFileRoot>()
}
