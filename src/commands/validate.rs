//! The part of `validate` that needs DuckDB.

use crate::config::JobFileSummary;
use crate::engine::{BackgroundEngine, Engine};
use crate::error::{ErrorKind, Result};
use crate::runtime::RunContext;

/// Parses all SQL of a job file, and runs none of it.
pub fn validate_job_sql(summary: &JobFileSummary, context: &RunContext) -> Result<()> {
    let mut engine = BackgroundEngine::start_opening(context)?;
    parse_job_sql(summary, engine.wait_until_open()?)
        .map_err(|error| error.with_kind(ErrorKind::Validation))
}

fn parse_job_sql(summary: &JobFileSummary, engine: &Engine) -> Result<()> {
    engine.validate_steps(&summary.steps)?;
    for job in &summary.jobs {
        engine.validate_query(&job.query)?;
    }
    Ok(())
}
