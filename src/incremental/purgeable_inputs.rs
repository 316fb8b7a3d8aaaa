//! The conditions under which an input may be deleted.

use std::collections::HashMap;

use tablefile_reader::{
    ActualColumn, DataLoss, Diagnostic, DiagnosticCode, ExtraColumns, ExtractedInput, InputFile,
    OriginColumn, Reader, ReaderBuilder, SourceLocation, SqlType, Table, TableFragment,
    diff_schema, find_column_index,
};

use crate::error::{Result, report_warnings};
use crate::input::InputObject;

const INPUT_NOT_FULLY_LOADED: DiagnosticCode = DiagnosticCode::new("purge_skipped_partial_input");

/// What was read from each file, by file name.
#[derive(Default)]
struct ReadCoverage<'a> {
    data_loss: HashMap<&'a str, DataLoss>,
    fragments: HashMap<&'a str, Vec<&'a TableFragment>>,
    is_json: bool,
}

/// The inputs whose whole content was loaded. Each other input gets a warning.
///
/// `table` is `None` for Parquet, of which every row is read.
pub fn find_purgeable_inputs<'a>(
    inputs: impl Iterator<Item = (&'a InputObject, &'a ExtractedInput)>,
    table: Option<&Table>,
    reader: &Reader,
    allows_unread_sheets: bool,
) -> Result<Vec<&'a InputObject>> {
    let coverage = table.map(ReadCoverage::from_table).unwrap_or_default();
    let mut purgeable = Vec::new();
    let mut warnings = Vec::new();
    for (input, extracted) in inputs {
        let Some(reason) =
            coverage.describe_unloaded_content(input, extracted, reader, allows_unread_sheets)?
        else {
            purgeable.push(input);
            continue;
        };
        let name = input.to_string();
        let warning = Diagnostic::new(
            INPUT_NOT_FULLY_LOADED,
            format!("{name:?} will not be purged: it has {reason}"),
        );
        warnings.push(warning.with_location(SourceLocation::from_file(name)));
    }
    report_warnings(&warnings);
    Ok(purgeable)
}

impl<'a> ReadCoverage<'a> {
    fn from_table(table: &'a Table) -> Self {
        let mut fragments = HashMap::<_, Vec<_>>::new();
        for fragment in table.fragments() {
            fragments
                .entry(fragment.source().info.file.as_str())
                .or_default()
                .push(fragment);
        }
        Self {
            data_loss: table.find_data_loss(),
            fragments,
            is_json: table.is_json(),
        }
    }

    /// Completes "the input has …", or is `None` if everything in the input was loaded.
    fn describe_unloaded_content(
        &self,
        input: &InputObject,
        extracted: &ExtractedInput,
        reader: &Reader,
        allows_unread_sheets: bool,
    ) -> Result<Option<String>> {
        if !extracted.is_complete {
            return Ok(Some("members that were not read".to_owned()));
        }
        for file in &extracted.files {
            if let Some(data_loss) = self.data_loss.get(file.name.as_str()) {
                return Ok(Some(data_loss.to_string()));
            }
            if input.metadata.size == 0 {
                return Ok(Some("no bytes, so its upload may be unfinished".to_owned()));
            }
            let fragments = self
                .fragments
                .get(file.name.as_str())
                .map_or(&[][..], Vec::as_slice);
            if !fragments.is_empty() && fragments.iter().all(|fragment| fragment.holds_no_table()) {
                return Ok(Some("content, but no table".to_owned()));
            }
            if !reader.options().parquet.columns.is_empty() && fragments.is_empty() {
                return Ok(Some(
                    "columns that read_options.columns may omit".to_owned(),
                ));
            }
            if fragments
                .iter()
                .any(|fragment| has_ignored_columns(fragment, reader))
            {
                return Ok(Some("columns that the contract ignores".to_owned()));
            }
            if self.is_json && has_undeclared_keys(file, reader)? {
                return Ok(Some("keys that read_options.columns omits".to_owned()));
            }
            let read_sheets: Vec<_> = fragments
                .iter()
                .filter_map(|fragment| fragment.source().info.sheet.as_deref())
                .collect();
            if !allows_unread_sheets && reader.has_unread_sheets(file, &read_sheets)? {
                return Ok(Some(
                    "sheets that were not read, which purge_unread_sheets allows".to_owned(),
                ));
            }
        }
        Ok(None)
    }
}

/// Whether the reader's contract drops a column of `fragment`.
fn has_ignored_columns(fragment: &TableFragment, reader: &Reader) -> bool {
    let contract = reader.options().contract();
    let Some(contract) = contract.filter(|contract| contract.extra_columns == ExtraColumns::Ignore)
    else {
        return false;
    };
    let is_origin = |name: &&str| {
        OriginColumn::ALL
            .iter()
            .any(|column| column.name() == *name)
    };
    let actual: Vec<_> = fragment
        .column_names()
        .filter(|name| !is_origin(name))
        .map(ActualColumn::from_name)
        .collect();
    !diff_schema(&contract.columns, &actual).extra.is_empty()
}

/// Whether `read_options.columns` is set, and the records of `file` have a key that it does not select.
fn has_undeclared_keys(file: &InputFile, reader: &Reader) -> Result<bool> {
    let mut options = reader.options().clone();
    let declared = std::mem::take(&mut options.types.columns);
    if declared.is_empty() {
        return Ok(false);
    }
    options.columns.row_origin = false;
    options.columns.file_column = None;
    options.columns.hive_partitioning = false;
    let full_reader = ReaderBuilder::new(options)
        .with_format(Some(reader.detect_format(file)?))
        .build()?;
    // What cannot be read without the declaration is not known to be complete.
    let Ok(table) = full_reader.read_table(std::slice::from_ref(file)) else {
        return Ok(true);
    };
    Ok(!table.columns().iter().all(|column| {
        find_column_index(declared.iter().map(|(name, _)| name), column.name())
            .is_some_and(|index| has_all_members(&declared[index].1, column.sql_type()))
    }))
}

/// Whether a value of the `declared` type keeps every member that one of the `actual` type has.
fn has_all_members(declared: &SqlType, actual: &SqlType) -> bool {
    match (declared, actual) {
        (SqlType::List(declared), SqlType::List(actual)) => has_all_members(declared, actual),
        (SqlType::Struct(declared), SqlType::Struct(actual)) => actual.iter().all(|field| {
            find_column_index(declared.iter().map(|declared| &declared.name), &field.name)
                .is_some_and(|index| has_all_members(&declared[index].sql_type, &field.sql_type))
        }),
        (SqlType::Struct(_), _) => false,
        _ => true,
    }
}
