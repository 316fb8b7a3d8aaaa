//! Reads sample files, and infers their contract.

use serde_json::{Map, Value};

use super::inferred_column::InferredColumn;
use super::number_range::measure_numbers;
use crate::error::{ReadError, ReadErrorKind, Result};
use crate::input_file::InputFile;
use crate::options::ReadOptions;
use crate::profile::ValueFlags;
use crate::reader::Reader;
use crate::schema::OriginColumn;
use crate::table::Table;
use crate::value::contains_month_name;

/// A contract that was inferred from samples, with the choices that they leave open.
///
/// ```
/// use tablefile_reader::{InferredContract, InputFile, ReadOptions, ReaderBuilder};
///
/// # let directory = tempfile::tempdir()?;
/// # let path = directory.path().join("sales.csv");
/// std::fs::write(&path, "zip,cost\n10001,10\n")?;
/// let files = [InputFile::from_path(path)?];
/// let reader = ReaderBuilder::new(InferredContract::prepare_options(ReadOptions::default())).build()?;
///
/// let inferred = InferredContract::from_table(&reader.read_table(&files)?, Default::default())?;
/// assert!(inferred.to_yaml().contains("{ name: zip, type: VARCHAR }"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct InferredContract {
    pub(super) read_options: Map<String, Value>,
    pub(super) columns: Vec<InferredColumn>,
    /// A number that the samples allow to be read with either decimal separator.
    pub(super) ambiguous_number: Option<String>,
}

impl InferredContract {
    /// Returns the options to read samples with: their columns may differ, and their numbers may be ambiguous.
    pub fn prepare_options(mut options: ReadOptions) -> ReadOptions {
        options.columns.union_by_name = true;
        options.numbers.allows_ambiguous_separator = true;
        options
    }

    /// Infers the contract of a validated table. `read_options` are those that the user provided for it.
    ///
    /// # Errors
    ///
    /// Fails if the table has no columns, or cannot be converted.
    pub fn from_table(table: &Table, mut read_options: Map<String, Value>) -> Result<Self> {
        let ranges = measure_numbers(table)?;
        let mut columns = Vec::new();
        for (index, (column, range)) in table.columns().iter().zip(ranges).enumerate() {
            let is_origin = OriginColumn::ALL
                .iter()
                .any(|origin| origin.name() == column.name());
            if !(is_origin && table.options().columns.row_origin) {
                let mut inferred = InferredColumn::from_column(column, range);
                // A key that some records omit may be in no record of a later file.
                inferred.column.required = column.is_in_every_fragment
                    && !(table.is_json() && table.count_nulls(index) > 0);
                columns.push(inferred);
            }
        }
        if columns.is_empty() {
            return Err(ReadError::new(
                ReadErrorKind::SchemaMismatch,
                "the samples have no columns",
            )
            .with_hint("name a file that has rows"));
        }

        // The contract's columns state all that these do.
        read_options.retain(|key, _| {
            !matches!(
                key.as_str(),
                "types" | "columns" | "union_by_name" | "all_varchar"
            )
        });
        let ambiguous_column = table
            .columns()
            .iter()
            .find(|column| column.has_ambiguous_separator);
        let ambiguous_number = ambiguous_column
            .and_then(|column| column.stats.first_ambiguous.as_ref())
            .map(ToString::to_string);
        if ambiguous_number.is_none()
            && let Some(separator) = detect_decimal_separator(table)
        {
            read_options
                .entry("decimal_separator")
                .or_insert(separator.into());
        }
        Ok(Self {
            read_options,
            columns,
            ambiguous_number,
        })
    }

    /// Replaces a sheet name that holds a number or a month, and so changes, with the sheet's position in `sample`.
    ///
    /// # Errors
    ///
    /// Fails if `sample` cannot be read.
    pub fn generalize_sheet_name(&mut self, reader: &Reader, sample: &InputFile) -> Result<()> {
        let Some(name) = self.read_options.get("sheet").and_then(Value::as_str) else {
            return Ok(());
        };
        if name.contains(char::is_numeric) || contains_month_name(name) {
            let sheets = reader.profile_file(sample)?.sheets;
            if let Some(index) = sheets.iter().position(|sheet| sheet.name == name) {
                self.read_options
                    .insert("sheet".to_owned(), (index + 1).into());
            }
        }
        Ok(())
    }

    /// Describes each choice that the user must make in the contract.
    pub fn list_open_choices(&self) -> Vec<String> {
        let columns = self
            .columns
            .iter()
            .filter(|inferred| !inferred.format_choices.is_empty());
        let separator = self
            .ambiguous_number
            .as_ref()
            .map(|_| "read_options.decimal_separator".to_owned());
        separator
            .into_iter()
            .chain(
                columns.map(|inferred| format!("the format of column {:?}", inferred.column.name)),
            )
            .collect()
    }
}

/// The separator that the samples' numbers were read with, if they depend on one and all have the same.
fn detect_decimal_separator(table: &Table) -> Option<&'static str> {
    if !table.fragments().iter().all(|fragment| fragment.is_grid()) {
        return None;
    }
    let numbers = table
        .columns()
        .iter()
        .filter(|column| column.sql_type().is_number());
    let flags = numbers.fold(ValueFlags::empty(), |flags, column| {
        flags | column.stats.flags
    });
    if table.has_decimal_commas() {
        Some(",")
    } else if flags.contains(ValueFlags::ONLY_COMMA) {
        None
    } else {
        flags
            .intersects(ValueFlags::ONLY_DOT | ValueFlags::AMBIGUOUS_SEPARATOR)
            .then_some(".")
    }
}
