//! The settings that every command needs.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::store::StoreCredentials;

/// The valid values of `threads`.
pub const THREAD_COUNT_RANGE: RangeInclusive<usize> = 1..=1024;

/// The settings of a [`RunContext`](super::RunContext).
#[derive(Debug, Clone, Default)]
pub struct RuntimeConfig {
    /// The credentials for a store that has no connection of its own.
    pub credentials: StoreCredentials,
    /// The limits on processors, memory and disk.
    pub resources: ResourceLimits,
    /// An IANA time zone. `None` means UTC.
    pub timezone: Option<String>,
}

/// The processors, memory and disk that a run may use. The defaults follow the container's limits.
#[derive(Debug, Clone)]
pub struct ResourceLimits {
    /// The number of threads for reading, querying and encoding.
    pub thread_count: usize,
    /// DuckDB's memory limit, in its syntax: `2GB`.
    pub memory_limit: Option<String>,
    /// DuckDB's share of the available memory, unless `memory_limit` is set.
    pub memory_plan: Option<MemoryPlan>,
    /// The maximum size that DuckDB may spill to disk.
    pub max_temp_directory_size: Option<String>,
    /// The parent directory of downloads, staged output and DuckDB's spill files.
    pub temp_dir: PathBuf,
}

impl Default for ResourceLimits {
    fn default() -> Self {
        Self {
            thread_count: std::thread::available_parallelism().map_or(1, usize::from),
            memory_limit: None,
            memory_plan: None,
            max_temp_directory_size: None,
            temp_dir: std::env::temp_dir(),
        }
    }
}

/// The fraction of the available memory that DuckDB may use.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum MemoryPlan {
    /// 25%.
    Conservative,
    /// 50%.
    Midtier,
    /// 80%.
    Aggressive,
}

impl MemoryPlan {
    /// The fraction of the available memory, from 0 to 1.
    pub fn memory_fraction(self) -> f64 {
        match self {
            Self::Conservative => 0.25,
            Self::Midtier => 0.5,
            Self::Aggressive => 0.8,
        }
    }
}

/// A derived schema would be a `oneOf` of the documented variants, and not one list of choices.
impl JsonSchema for MemoryPlan {
    fn schema_name() -> Cow<'static, str> {
        "MemoryPlan".into()
    }

    fn json_schema(_generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "enum": [Self::Conservative, Self::Midtier, Self::Aggressive]})
    }
}
