//! What can still be shown of a file that cannot be read.

use tablefile_reader::{InputFile, ReadError, Reader, SheetSelector, TableSelector};

use super::preview::Preview;
use super::report::TableReport;
use crate::commands::read_inputs::configure_reader;
use crate::config::SourceConfig;
use crate::error::{Error, Result};
use crate::runtime::RunContext;

/// Each table that is drawn is read on its own.
const MAX_DRAWN_TABLES: usize = 10;

/// Lists the tables of `file`, and draws them or its first rows. Further errors are ignored, since `error` is reported.
pub(super) fn describe_failure(
    file: &InputFile,
    error: &Error,
    source: &SourceConfig,
    reader: &Reader,
    context: &RunContext,
) -> Result<TableReport> {
    let sheet = error
        .find_source::<ReadError>()
        .and_then(|error| error.location()?.sheet.clone());
    let mut options = reader.options().clone();
    if let Some(sheet) = &sheet {
        options.workbook.sheets = vec![SheetSelector::Name(sheet.clone())];
    }
    let sheet_reader = configure_reader(source, options.clone(), context)?.build()?;
    let mut report = TableReport {
        path: file.name.clone(),
        containers: file.containers.clone(),
        format: reader
            .detect_format(file)
            .map_or("unknown", |format| format.as_str()),
        sheet,
        all_tables: context
            .thread_pool()
            .install(|| sheet_reader.list_tables(file))
            .unwrap_or_default(),
        error: Some(error.to_string()),
        hint: error.hint().map(str::to_owned),
        ..TableReport::default()
    };
    if report.all_tables.len() < 2 {
        let row_source = sheet_reader.open_row_source(file).ok();
        report.preview =
            row_source.and_then(|row_source| Preview::from_first_rows(&row_source).ok()?);
        return Ok(report);
    }
    for position in 1..=report.all_tables.len().min(MAX_DRAWN_TABLES) {
        options.layout.table = Some(TableSelector::Position(position));
        let table_reader = configure_reader(source, options.clone(), context)?.build()?;
        let profile = context
            .thread_pool()
            .install(|| table_reader.profile_file(file))
            .ok();
        report.table_previews.push(
            profile.and_then(|profile| Preview::from_fragment(profile.fragments.first()?).ok()?),
        );
    }
    Ok(report)
}
