//! The inputs of one job: which exist, which of them are new, and what is recorded after they are read.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::json;
use tablefile_reader::{
    Diagnostic, DiagnosticCode, ExtractedInput, InputFile, OriginColumn, ReadError, ReadErrorKind,
    ReadOptions, Reader, TypeOverrides,
};

use super::bad_files::{enforce_bad_file_limit, reject_incompatible_inputs};
use super::execute::StagedResult;
use super::input_profiler::{InputProfiler, ProfiledInput, ValueCheck};
use super::output_guard::ReservedLocations;
use super::rejects::Rejects;
use super::staged_job::{StagedJob, StagedOutput};
use crate::commands::read_inputs::{
    configure_reader, extract_inputs, list_report_files, validate_has_files,
};
use crate::config::Job;
use crate::engine::{BackgroundEngine, SourceTable, format_file_list};
use crate::error::{Error, ErrorKind, Result, report_warning};
use crate::incremental::{RunRecorder, StateTracker, find_purgeable_inputs};
use crate::input::{self, InputError, InputListing, InputObject};
use crate::load_result::{DuplicateFile, LoadResult, RowCounts};
use crate::runtime::RunContext;
use crate::sink::{Destination, Sink};

const SOURCE_HAS_NO_FILES: DiagnosticCode = DiagnosticCode::new("source_has_no_files");

pub struct InputSet<'a> {
    job: &'a Job,
    context: &'a RunContext,
    read_options: ReadOptions,
    tracker: Option<StateTracker<'a>>,
    inputs: Vec<InputObject>,
    /// The local file of each of `inputs`, after the download.
    downloads: Vec<InputFile>,
    /// The files in each of `inputs`, after the download.
    extracted_inputs: Vec<ExtractedInput>,
    /// The inputs of which an earlier version has been appended.
    changed_names: Vec<String>,
    /// The table's name, and the bad and the duplicate files.
    report: LoadResult,
}

impl<'a> InputSet<'a> {
    /// Lists the inputs, and excludes those that the state records.
    pub fn list_inputs(
        job: &'a Job,
        context: &'a Arc<RunContext>,
    ) -> Result<(Self, ReservedLocations)> {
        job.validate_outputs()?;
        let listing = list_job_inputs(job, context)?;
        let read_options = job.source.parse_read_options()?;
        let reserved_locations = ReservedLocations::new(job, listing.scope)?;

        let mut inputs = listing.objects;
        let tracker = job
            .to_incremental_job(context)
            .map(|job| StateTracker::open_state(job, &mut inputs))
            .transpose()?;
        let input_set = Self {
            job,
            context,
            read_options,
            tracker,
            inputs,
            downloads: Vec::new(),
            extracted_inputs: Vec::new(),
            changed_names: Vec::new(),
            report: LoadResult::default(),
        };
        Ok((input_set, reserved_locations))
    }

    /// The job with this run's tag in its file names, and its id for a table. With a state, a file is never read
    /// again, so no later run may overwrite this run's rows or rejects.
    pub fn build_tagged_job(&self) -> Job {
        let mut job = self.job.clone();
        if let Some(tracker) = &self.tracker {
            job.tag_outputs(&tracker.file_tag());
            if let Destination::Table(table) = &mut job.destination {
                table.load_id = tracker.load_id().map(str::to_owned);
            }
        }
        job
    }

    /// The reader for a load into `sink`.
    pub fn build_reader(&mut self, sink: &dyn Sink) -> Result<Reader> {
        self.report.table = sink.table_name();
        let needs_text_columns = self.job.query.is_passthrough() && !self.inputs.is_empty();
        let text_columns = if needs_text_columns {
            sink.text_columns()?
        } else {
            Vec::new()
        };
        build_reader(
            self.job,
            self.read_options.clone(),
            text_columns,
            self.context,
        )
    }

    /// Downloads and extracts the inputs that are to be loaded. The list is empty only if the job allows that.
    pub fn download_inputs(
        &mut self,
        reader: &Reader,
        engine: &mut BackgroundEngine,
    ) -> Result<Vec<InputFile>> {
        let source = &self.job.source;
        if self.inputs.iter().any(|input| !input.location.is_local()) {
            // Only DuckDB can validate these settings. Local files are read while it opens; downloads wait for it.
            let engine = engine.wait_until_open()?;
            engine.validate_types(&self.read_options)?;
            engine
                .validate_query(&self.job.query)
                .map_err(|error| error.with_detail(format_file_list(&self.inputs)))?;
        }
        self.downloads = input::download_inputs(&source.input, &self.inputs, self.context)?;
        if let Some(tracker) = &mut self.tracker {
            let is_changed = tracker.find_changed_content(&self.inputs, &self.downloads)?;
            self.retain_inputs(&is_changed);
        }
        if self.job.max_bad_files.is_some() {
            self.exclude_bad_files(reader, engine)?;
        }
        if let Some(tracker) = &mut self.tracker {
            let recorded = tracker.record_inputs(
                &self.inputs,
                self.job.skips_duplicate_files(&self.read_options),
            )?;
            log_duplicates(&recorded.duplicates);
            self.report.duplicate_files = recorded.duplicates;
            self.changed_names = recorded.changed_names;
            self.retain_inputs(&recorded.is_loaded);
        }
        self.extracted_inputs = extract_inputs(source, self.downloads.clone(), self.context)
            .map_err(|error| self.add_other_bad_files(error, reader))?;

        let files = list_report_files(&self.extracted_inputs);
        if !allows_no_input(self.job) {
            validate_has_files(source, &files)?;
        }
        Ok(files)
    }

    fn retain_inputs(&mut self, is_retained: &[bool]) {
        let mut flags = is_retained.iter();
        self.inputs.retain(|_| flags.next() == Some(&true));
        let mut flags = is_retained.iter();
        self.downloads.retain(|_| flags.next() == Some(&true));
    }

    /// For each input, its profile or why it cannot be read alone.
    fn profile_downloads(
        &self,
        profiler: InputProfiler<'_>,
        engine: &mut BackgroundEngine,
    ) -> Result<Vec<Result<ProfiledInput>>> {
        engine
            .wait_until_open()?
            .validate_types(&self.read_options)?;
        let pattern = self.job.source.input.filename_pattern.as_ref();
        let downloads = self
            .downloads
            .iter()
            .map(|file| (file.clone(), pattern))
            .collect();
        profiler.profile_inputs(downloads, ValueCheck::Validate, engine)
    }

    /// For each input, why it cannot be read.
    fn find_read_errors(
        &mut self,
        reader: &Reader,
        engine: &mut BackgroundEngine,
    ) -> Result<Vec<Option<Error>>> {
        let profiler = InputProfiler {
            reader,
            context: self.context,
        };
        let source = &self.job.source;
        let read_settings = json!([source.to_read_options_json(), source.contract]).to_string();
        let mut results = self.profile_downloads(profiler, engine)?;
        for (input, result) in self.inputs.iter().zip(&mut results) {
            if let Some(tracker) = &self.tracker
                && self.job.max_bad_files.is_some()
                && let Some(error) = tracker.find_incompatibility(input, &read_settings)
            {
                *result = Err(Error::read_error(error).with_hint(
                    "an earlier run found that, and the file and the read options have not changed since",
                ));
            }
        }
        let is_readable_alone: Vec<_> = results
            .iter()
            .map(|result| result.as_ref().is_ok_and(|input| !input.needs_other_inputs))
            .collect();
        reject_incompatible_inputs(&mut results, &[], profiler, engine)?;
        for (index, result) in results.iter().enumerate() {
            if let (Some(tracker), Err(error), true) =
                (&mut self.tracker, result, is_readable_alone[index])
            {
                tracker.record_incompatibility(
                    &self.inputs[index],
                    &read_settings,
                    error.to_string(),
                );
            }
        }
        Ok(results.into_iter().map(Result::err).collect())
    }

    fn name_errors(&self, errors: Vec<Option<Error>>) -> Vec<(String, Error)> {
        self.inputs
            .iter()
            .zip(errors)
            .filter_map(|(input, error)| Some((input.to_string(), error?)))
            .collect()
    }

    fn exclude_bad_files(&mut self, reader: &Reader, engine: &mut BackgroundEngine) -> Result<()> {
        let errors = self.find_read_errors(reader, engine)?;
        let is_readable: Vec<_> = errors.iter().map(Option::is_none).collect();
        let total_count = self
            .tracker
            .as_ref()
            .map_or(self.inputs.len(), StateTracker::count_known_inputs);
        // With no state and no readable file, there is no load to save.
        let limit = self
            .job
            .max_bad_files
            .filter(|_| self.tracker.is_some() || is_readable.contains(&true));
        self.report.bad_files =
            enforce_bad_file_limit(self.name_errors(errors), limit, total_count)?;
        self.retain_inputs(&is_readable);
        Ok(())
    }

    /// Reading stops at the first bad file. If that is what `error` is about, this gives the error that names all.
    pub fn add_other_bad_files(&mut self, error: Error, reader: &Reader) -> Error {
        let is_about_file = error.find_source::<ReadError>().is_none_or(|source| {
            source.kind() != ReadErrorKind::InvalidOption || source.location().is_some()
        });
        if error.kind() != ErrorKind::Read
            || !is_about_file
            || self.inputs.len() < 2
            || self.job.max_bad_files.is_some()
        {
            return error;
        }
        let errors = BackgroundEngine::start_opening(self.context)
            .and_then(|mut engine| self.find_read_errors(reader, &mut engine));
        enforce_bad_file_limit(self.name_errors(errors.unwrap_or_default()), None, 0)
            .err()
            .unwrap_or(error)
    }

    /// The job, when no input is left to load.
    pub fn finish_without_output(self, job: Job) -> Result<StagedJob<'a>> {
        self.reject_changed_files(false)?;
        StagedJob::from_no_input(job, self.report, self.tracker.map(box_tracker))
    }

    /// Records what was read from each input, and fails if one has changed meanwhile.
    pub fn finish_with_output(
        mut self,
        job: Job,
        result: StagedResult,
        reader: &Reader,
        engine: BackgroundEngine,
    ) -> Result<StagedJob<'a>> {
        let StagedResult {
            table,
            staged,
            columns,
        } = result;
        let has_file_column = match &columns {
            Some(columns) => columns
                .iter()
                .any(|column| column.name == OriginColumn::File.name()),
            None => self.read_options.columns.row_origin,
        };
        self.reject_changed_files(has_file_column)?;
        self.record_reading(&table, reader)?;
        input::verify_inputs_unchanged(&self.inputs, self.context)?;

        let inputs = self.inputs.iter().zip(&self.extracted_inputs);
        let rejects = Rejects::from_table(&table);
        let output = StagedOutput {
            source_files: inputs
                .filter(|(_, extracted)| !extracted.files.is_empty())
                .map(|(input, _)| input.to_string())
                .collect(),
            rows: RowCounts {
                read: table.source_row_count(),
                skipped: table.skipped_row_count(),
                rejected: rejects.row_count(),
                written: staged.row_count(),
            },
            replaced_partitions: staged.replaced_partitions(),
            deleted_partitions: Vec::new(),
            columns: columns.filter(|_| job.shard.is_some()),
            staged,
            rejects,
            _engine: engine,
        };
        StagedJob::from_output(job, self.report, output, self.tracker.map(box_tracker))
    }

    fn record_reading(&mut self, table: &SourceTable, reader: &Reader) -> Result<()> {
        let Some(tracker) = &mut self.tracker else {
            return Ok(());
        };
        let inputs = self.inputs.iter().zip(&self.extracted_inputs);
        let names_with_rows: HashSet<_> = table
            .reports()
            .iter()
            .filter(|report| report.row_count > 0)
            .map(|report| report.file)
            .collect();
        for (input, extracted) in inputs.clone() {
            if !extracted
                .files
                .iter()
                .any(|file| names_with_rows.contains(file.name.as_str()))
            {
                tracker.record_empty_input(input);
            }
        }
        if self.job.purges_inputs() {
            for input in find_purgeable_inputs(
                inputs,
                table.as_scanned(),
                reader,
                self.job.purges_unread_sheets(),
            )? {
                tracker.allow_purge(input);
            }
        }
        Ok(())
    }

    /// Without `_file`, nobody could tell the rows of a file's two versions apart.
    fn reject_changed_files(&self, has_file_column: bool) -> Result<()> {
        if self.changed_names.is_empty() || has_file_column || !self.job.destination.is_append() {
            return Ok(());
        }
        let message = "a file has changed since it was appended, so its rows would be added to those of its earlier version";
        Err(Error::validation_error(message).with_detail(format_file_list(&self.changed_names)).with_hint(
            "mode: sync replaces a corrected file's rows; to keep both versions, set read_options.row_origin and select _file",
        ))
    }
}

fn box_tracker<'a>(tracker: StateTracker<'a>) -> Box<dyn RunRecorder + 'a> {
    Box::new(tracker)
}

/// A reader with the job's read options, and the schema that its plan and its sink expect.
pub fn build_reader(
    job: &Job,
    options: ReadOptions,
    text_columns: Vec<String>,
    context: &RunContext,
) -> Result<Reader> {
    let mut builder = configure_reader(&job.source, options.clone(), context)?
        .with_rejects(job.rejects_bad_rows())
        .with_reject_lines(job.rejects.is_some())
        .with_text_columns(text_columns);
    if job.shard.is_some()
        && let Some(TypeOverrides::ByName(planned_columns)) = options.overrides.types
    {
        builder = builder.with_expected_schema(planned_columns);
    }
    Ok(builder.build()?)
}

pub fn log_duplicates(duplicates: &[DuplicateFile]) {
    for DuplicateFile { path, duplicate_of } in duplicates {
        tracing::info!(
            "{path:?} is a duplicate of {duplicate_of:?}, and is not loaded; allow_duplicate_files loads it"
        );
    }
}

/// With a state, an empty directory is normal.
fn allows_no_input(job: &Job) -> bool {
    job.source.input.allow_missing || job.incremental.is_some()
}

pub fn list_job_inputs(job: &Job, context: &RunContext) -> Result<InputListing> {
    let error = match input::list_inputs(
        &job.source.input,
        job.skip_on_empty || allows_no_input(job),
        context,
    ) {
        Ok(listing) => return Ok(listing),
        Err(error) => error,
    };
    let has_no_files = error.find_source() == Some(&InputError::NoFiles);
    if !has_no_files || !allows_no_input(job) || job.fail_on_empty {
        return Err(error);
    }
    if job.incremental.is_none() {
        let message = format!("the source has no data, so the run is skipped: {error}");
        report_warning(&Diagnostic::new(SOURCE_HAS_NO_FILES, message));
    }
    Ok(InputListing::default())
}
