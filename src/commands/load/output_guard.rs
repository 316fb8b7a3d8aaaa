//! Keeps a job from writing where it reads, or to one location twice.

use std::collections::HashSet;
use std::sync::Arc;

use crate::config::Job;
use crate::error::{Error, Result};
use crate::input::InputScope;
use crate::runtime::RunContext;
use crate::sink::{
    OutputGuard, Sink, SinkOptions, SyncSink, create_counting_sink, create_sink, create_sync_sink,
};
use crate::store::Location;

/// The locations that a job's result may not use.
pub struct ReservedLocations {
    input_scope: InputScope,
    /// The canonical locations of the rejects, the state and the XCom file.
    side_outputs: HashSet<Location>,
}

/// Creates a job's sink, again if the first one is discarded.
#[derive(Clone, Copy)]
pub struct SinkFactory<'a> {
    pub job: &'a Job,
    pub validate_output: OutputGuard<'a>,
    pub context: &'a Arc<RunContext>,
}

impl ReservedLocations {
    /// Fails if the job's side outputs overlap its inputs or each other.
    pub fn new(job: &Job, input_scope: InputScope) -> Result<Self> {
        let mut reserved = Self {
            input_scope,
            side_outputs: HashSet::new(),
        };
        for output in job.list_side_outputs() {
            reserved.validate_output(output)?;
            reserved.side_outputs.insert(output.canonicalize());
        }
        Ok(reserved)
    }

    pub fn validate_output(&self, output: &Location) -> Result<()> {
        // Canonicalizing reads the file system, and this runs for every partition.
        if !self.side_outputs.is_empty() && self.side_outputs.contains(&output.canonicalize()) {
            return Err(
                Error::validation_error(format!("{output} would be written twice")).with_hint(
                    "give the result, rejects, state and xcom_file each a file of its own",
                ),
            );
        }
        self.input_scope.validate_output(output)
    }
}

impl<'a> SinkFactory<'a> {
    pub fn create_sink(self) -> Result<Box<dyn Sink + 'a>> {
        if self.job.is_offline {
            return Ok(create_counting_sink(self.context));
        }
        create_sink(&self.job.destination, self.build_options(), self.context)
    }

    pub fn create_sync_sink(self) -> Result<Box<dyn SyncSink + 'a>> {
        create_sync_sink(&self.job.destination, self.build_options(), self.context)
    }

    fn build_options(self) -> SinkOptions<'a> {
        SinkOptions {
            credentials: &self.job.output_credentials,
            dry_run: self.job.dry_run,
            is_shard: self.job.shard.is_some(),
            limits: &self.job.source.limits,
            output_guard: self.validate_output,
        }
    }
}
