//! Infers a contract from sample files.

use std::fs::OpenOptions;
use std::io::{ErrorKind as IoErrorKind, Write};
use std::path::Path;

use tablefile_reader::{Diagnostic, DiagnosticCode, InferredContract, format_count};

use super::read_inputs::{InferenceMode, configure_reader, download_reports, infer_table};
use crate::config::SourceConfig;
use crate::engine::BackgroundEngine;
use crate::error::{Error, Result, report_warning, report_warnings};
use crate::input::list_inputs;
use crate::runtime::RunContext;

const CONTRACT_NEEDS_CHOICE: DiagnosticCode = DiagnosticCode::new("contract_needs_choice");

/// Reads all of a source's files, and returns their contract as YAML.
pub fn infer_contract(source: &SourceConfig, context: &RunContext) -> Result<String> {
    if source.contract.is_some() {
        return Err(
            Error::validation_error("init writes a contract, and does not read one")
                .with_hint("name the new contract with --out"),
        );
    }
    let mut engine = BackgroundEngine::start_opening(context)?;
    let inputs = list_inputs(&source.input, false, context)?.objects;
    let options = InferredContract::prepare_options(source.parse_read_options()?);
    let files = download_reports(source, &inputs, context)?;
    let reader = configure_reader(source, options, context)?.build()?;
    let source_table = infer_table(
        &files,
        &reader,
        InferenceMode::AllRows,
        &mut engine,
        context,
    )?;
    let Some(table) = source_table.as_scanned() else {
        return Err(Error::validation_error(
            "a contract does not apply to Parquet files, which have a schema of their own",
        ));
    };
    // The contract answers the warnings about types.
    report_warnings(
        table
            .fragments()
            .iter()
            .flat_map(|fragment| fragment.report().warnings()),
    );

    let mut inferred = InferredContract::from_table(table, source.to_read_options_json())?;
    if let Some(first_file) = files.first() {
        inferred.generalize_sheet_name(&reader, first_file)?;
    }
    for choice in inferred.list_open_choices() {
        let warning = Diagnostic::new(
            CONTRACT_NEEDS_CHOICE,
            format!("the samples leave {choice} ambiguous"),
        );
        report_warning(&warning.with_hint("uncomment one line below CHOOSE in the contract"));
    }
    tracing::info!(
        "the contract is from {} of {}",
        format_count(table.row_count(), "row"),
        format_count(files.len() as u64, "file")
    );
    Ok(inferred.to_yaml())
}

/// Writes `yaml` to `path`. An existing file may hold a reviewed contract, and is replaced only if `allows_overwrite`.
pub fn write_contract_file(path: &Path, yaml: &str, allows_overwrite: bool) -> Result<()> {
    let directory = path.parent().unwrap_or(Path::new(""));
    std::fs::create_dir_all(directory)
        .map_err(|source| Error::from_io("create", directory, source))?;
    OpenOptions::new()
        .write(true)
        .create(true)
        .truncate(true)
        .create_new(!allows_overwrite)
        .open(path)
        .and_then(|mut file| file.write_all(yaml.as_bytes()))
        .map_err(|source| match source.kind() {
            IoErrorKind::AlreadyExists => {
                Error::validation_error(format!("{path:?} exists already"))
                    .with_hint("add --force to replace it")
            }
            _ => Error::from_io("write", path, source),
        })
}
