//! From listed inputs to `src`: the stages that `load`, `inspect` and `plan` share.

use rayon::prelude::*;
use tablefile_reader::{
    ExtractedInput, InferredTable, InputFile, InputFormat, ReadOptions, Reader, ReaderBuilder,
    extract_input,
};

use crate::config::SourceConfig;
use crate::engine::{BackgroundEngine, SourceTable};
use crate::error::{Error, ErrorKind, Result};
use crate::input::{InputObject, download_inputs};
use crate::runtime::{ProgressStage, RunContext};

/// Which rows decide the types of `src`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InferenceMode {
    AllRows,
    /// A large text file may be sampled. The caller must then finalize the [`SourceTable::Sampled`].
    AllowSampling,
}

/// Downloads inputs and extracts their report files, of which there is at least one.
pub fn download_reports(
    source: &SourceConfig,
    inputs: &[InputObject],
    context: &RunContext,
) -> Result<Vec<InputFile>> {
    let downloads = download_inputs(&source.input, inputs, context)?;
    let files = list_report_files(&extract_inputs(source, downloads, context)?);
    validate_has_files(source, &files)?;
    Ok(files)
}

/// Decompresses each download, and extracts the members of archives.
pub fn extract_inputs(
    source: &SourceConfig,
    downloads: Vec<InputFile>,
    context: &RunContext,
) -> Result<Vec<ExtractedInput>> {
    let temp_dir = context.temp_dir()?;
    let pattern = source.input.filename_pattern.as_ref();
    let results: Vec<_> = context.thread_pool().install(|| {
        downloads
            .into_par_iter()
            .map(|file| extract_input(file, pattern, &source.limits, temp_dir))
            .collect()
    });
    // Collected in sequence, so that the first file's error is the one reported.
    Ok(results.into_iter().collect::<Result<_, _>>()?)
}

pub fn list_report_files(extracted_inputs: &[ExtractedInput]) -> Vec<InputFile> {
    extracted_inputs
        .iter()
        .flat_map(|input| input.files.iter().cloned())
        .collect()
}

/// Fails if `filename_pattern` excluded every member of the archives, or no message has a report.
pub fn validate_has_files(source: &SourceConfig, files: &[InputFile]) -> Result<()> {
    if !files.is_empty() {
        return Ok(());
    }
    let message = match &source.input.filename_pattern {
        Some(pattern) => format!("{pattern} matches no file, and none inside an archive"),
        None => "no mail message among the inputs has a report attached".to_owned(),
    };
    Err(Error::new(ErrorKind::Empty, message))
}

/// A builder with the source's format and the run's temporary directory.
pub fn configure_reader(
    source: &SourceConfig,
    options: ReadOptions,
    context: &RunContext,
) -> Result<ReaderBuilder> {
    Ok(ReaderBuilder::new(options)
        .with_format(source.format)
        .with_temp_dir(context.temp_dir()?))
}

/// Reads the files into one table, and registers it as `src`.
pub fn infer_table(
    files: &[InputFile],
    reader: &Reader,
    mode: InferenceMode,
    engine: &mut BackgroundEngine,
    context: &RunContext,
) -> Result<SourceTable> {
    let options = reader.options();
    context
        .progress()
        .begin_stage(ProgressStage::Read, Some(files.len() as u64));
    let format = context
        .thread_pool()
        .install(|| reader.detect_common_format(files))?;
    if format == InputFormat::Parquet {
        return engine
            .wait_until_open()?
            .register_parquet(files, options, context);
    }

    let on_file = || context.progress().advance(1);
    let inferred = context.thread_pool().install(|| match mode {
        InferenceMode::AllRows => reader
            .infer_table(files, format, &on_file)
            .map(InferredTable::Complete),
        InferenceMode::AllowSampling => reader.sample_table(files, format, &on_file),
    })?;
    let engine = engine.wait_until_open()?;
    engine.validate_types(options)?;
    match inferred {
        InferredTable::Complete(table) => engine.register_table(table, options, context),
        InferredTable::Sampled(table) => engine.register_sampled_table(table, options, context),
    }
}
