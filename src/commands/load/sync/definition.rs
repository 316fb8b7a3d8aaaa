//! The settings that decide a job's result. If one changes, every partition is computed again.

use serde_json::json;

use crate::config::Job;
use crate::sha256::compute_digest;
use crate::sink::Destination;

/// A digest of those settings. `check` and `unique` change no row, so they are not among them.
pub fn compute_definition_digest(job: &Job) -> String {
    let output = match &job.destination {
        Destination::Files(layout) => format!(
            "{} {:?} {}",
            layout.filename, layout.encoding, layout.omits_partition_columns
        ),
        Destination::Table(table) => format!("{:?}", table.columns),
        Destination::Stdout(_) => String::new(),
    };
    let query = &job.query;
    let transforms: Vec<_> = query.steps.iter().map(|step| &step.transform).collect();
    let definition = json!({
        "input_format": job.source.format.map(|format| format.to_string()),
        "read_options": job.source.to_read_options_json(),
        "contract": job.source.contract,
        "rejects_bad_rows": job.rejects_bad_rows(),
        "timezone": job.runtime.timezone,
        "transforms": transforms,
        "sql": query.sql,
        "latest_by": query.latest_by,
        "partition_by": query.partition_by,
        "order": query.order,
        "output": output,
    });
    compute_digest(definition.to_string().as_bytes())
}
