//! Resolves the settings that every command has.

use std::path::PathBuf;

use super::options::RuntimeOptions;
use super::values::{parse_choice, parse_connection_id, parse_in_range};
use crate::error::Result;
use crate::runtime::{MemoryPlan, ResourceLimits, RuntimeConfig, THREAD_COUNT_RANGE};
use crate::store::StoreCredentials;

const MEMORY_PLANS: [(&str, MemoryPlan); 3] = [
    ("conservative", MemoryPlan::Conservative),
    ("midtier", MemoryPlan::Midtier),
    ("aggressive", MemoryPlan::Aggressive),
];

/// Validates `options` and applies their defaults.
pub fn resolve_runtime(options: &RuntimeOptions) -> Result<RuntimeConfig> {
    let aws_connection = parse_connection_id("aws_conn_id", options.aws_conn_id.as_deref())?;
    let defaults = ResourceLimits::default();
    let resources = ResourceLimits {
        thread_count: parse_in_range("threads", options.threads, THREAD_COUNT_RANGE)?
            .unwrap_or(defaults.thread_count),
        memory_limit: options.memory_limit.clone(),
        memory_plan: parse_choice("memory_plan", options.memory_plan.as_deref(), &MEMORY_PLANS)?,
        max_temp_directory_size: options.max_temp_directory_size.clone(),
        temp_dir: options
            .temp_dir
            .as_ref()
            .map_or(defaults.temp_dir, PathBuf::from),
    };
    Ok(RuntimeConfig {
        credentials: StoreCredentials::new(aws_connection),
        resources,
        timezone: options.timezone.clone(),
    })
}
