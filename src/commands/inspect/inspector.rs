//! Reads each file on its own, and then all of them together.

use std::sync::Arc;

use rayon::prelude::*;
use tablefile_reader::{
    DetectedOptions, FileProfile, InputFile, InputFormat, Reader, TableFragment,
};

use super::failure::describe_failure;
use super::first_rows::has_only_flat_columns;
use super::report::{
    ColumnReport, Inspection, TableReport, describe_scanned_columns, describe_source_columns,
};
use crate::commands::read_inputs::{configure_reader, download_reports};
use crate::config::SourceConfig;
use crate::engine::{BackgroundEngine, SourceTable};
use crate::error::Result;
use crate::input::list_inputs;
use crate::runtime::{ProgressStage, RunContext};

struct Inspector<'a> {
    reader: &'a Reader,
    engine: BackgroundEngine,
    context: &'a RunContext,
    /// The fragments of the files inspected so far. Parquet files have none.
    fragments: Vec<TableFragment>,
    inspection: Inspection,
}

/// Reads each of a source's files as `load` would.
pub fn inspect_source(source: &SourceConfig, context: &RunContext) -> Result<Inspection> {
    let engine = BackgroundEngine::start_opening(context)?;
    let (files, reader) = open_source(source, context)?;
    let mut inspector = Inspector {
        reader: &reader,
        engine,
        context,
        fragments: Vec::new(),
        inspection: Inspection::default(),
    };

    context
        .progress()
        .begin_stage(ProgressStage::Read, Some(files.len() as u64));
    let profiles: Vec<_> = context.thread_pool().install(|| {
        let profiles = files.par_iter().map(|file| profile_file(&reader, file));
        profiles
            .inspect(|_| context.progress().advance(1))
            .collect()
    });
    for (file, profile) in files.iter().zip(profiles) {
        let result =
            profile.and_then(|(format, profile)| inspector.inspect_file(file, format, profile));
        if let Err(error) = result {
            inspector
                .inspection
                .tables
                .push(describe_failure(file, &error, source, &reader, context)?);
            inspector.inspection.first_error.get_or_insert(error);
        }
    }
    if inspector.inspection.first_error.is_none() {
        inspector.inspect_union(&files);
    }

    let mut configured_options = source.to_read_options_json();
    configured_options.retain(|key, _| !DetectedOptions::replaces_option(key));
    for table in &mut inspector.inspection.tables {
        table.read_options.extend(configured_options.clone());
    }
    Ok(inspector.inspection)
}

/// Lists and downloads a source's files, and builds their reader.
pub fn open_source(
    source: &SourceConfig,
    context: &RunContext,
) -> Result<(Vec<InputFile>, Reader)> {
    let listing = list_inputs(&source.input, false, context)?;
    let options = source.parse_read_options()?;
    let files = download_reports(source, &listing.objects, context)?;
    let reader = configure_reader(source, options, context)?.build()?;
    Ok((files, reader))
}

/// A Parquet file has no profile, since DuckDB reads it.
fn profile_file(reader: &Reader, file: &InputFile) -> Result<(InputFormat, Option<FileProfile>)> {
    let format = reader.detect_format(file)?;
    if format == InputFormat::Parquet {
        return Ok((format, None));
    }
    Ok((format, Some(reader.profile_file(file)?)))
}

impl Inspector<'_> {
    fn inspect_file(
        &mut self,
        file: &InputFile,
        format: InputFormat,
        profile: Option<FileProfile>,
    ) -> Result<()> {
        let options = self.reader.options();
        let engine = self.engine.wait_until_open()?;
        let Some(profile) = profile else {
            let table =
                engine.register_parquet(std::slice::from_ref(file), options, self.context)?;
            self.inspection
                .tables
                .push(TableReport::new(file, format, &table, engine)?);
            return Ok(());
        };

        engine.validate_types(options)?;
        for fragment in profile.fragments {
            self.fragments.push(fragment.clone());
            let mut table = self.reader.combine_fragments(vec![fragment])?;
            let table = if has_only_flat_columns(&table) {
                engine.validate_table(&mut table, self.context)?;
                SourceTable::Scanned(Arc::new(table))
            } else {
                engine.register_table(table, options, self.context)?
            };
            let mut report = TableReport::new(file, format, &table, engine)?;
            report.sheets = profile.sheets.clone();
            self.inspection.tables.push(report);
        }
        Ok(())
    }

    /// Records the columns of all tables together, or why the tables do not combine.
    fn inspect_union(&mut self, files: &[InputFile]) {
        let [first_table, other_tables @ ..] = self.inspection.tables.as_slice() else {
            return;
        };
        if other_tables.is_empty() {
            return;
        }
        if other_tables
            .iter()
            .any(|table| table.format != first_table.format)
        {
            self.inspection.conflict =
                Some("the files are of several formats, and one run reads one".to_owned());
            return;
        }
        match self.describe_union(files) {
            Ok(columns) => self.inspection.columns = Some(columns),
            Err(error) => {
                let hint = error
                    .hint()
                    .map(|hint| format!("; {hint}"))
                    .unwrap_or_default();
                self.inspection.conflict = Some(format!("{error}{hint}"));
            }
        }
    }

    fn describe_union(&mut self, files: &[InputFile]) -> Result<Vec<ColumnReport>> {
        let options = self.reader.options();
        let engine = self.engine.wait_until_open()?;
        if self.fragments.is_empty() {
            let table = engine.register_parquet(files, options, self.context)?;
            return describe_source_columns(&table, engine);
        }
        let table = self
            .reader
            .combine_fragments(std::mem::take(&mut self.fragments))?;
        if !options.columns.has_transforms() {
            return Ok(describe_scanned_columns(&table));
        }
        let table = engine.register_table(table, options, self.context)?;
        describe_source_columns(&table, engine)
    }
}
