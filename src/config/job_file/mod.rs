//! Job files: named sources, targets, transforms and actions, in YAML or JSON.
//!
//! The file is parsed into an untyped tree, because overrides, `${VAR}` and templates apply before the types are known,
//! and only to the entries that a run selects. Each such entry is then validated against the schema, deserialized, and
//! converted to the option structs that flags also fill.

mod entries;
mod interpolate;
mod model;
mod origin;
mod overrides;
mod redirect;
mod resolve;
mod target_summary;
#[cfg(test)]
mod tests;
mod to_options;
mod validate;

pub use entries::JobFile;
pub use model::{Section, build_job_file_schema};
pub use overrides::OverrideSet;
pub use resolve::JobResolver;
pub use target_summary::summarize_targets;
pub use validate::{JobFileSummary, validate_job_file};
