//! The result of `inspect`. The serialized keys are those of `inspect --json`.

use serde::Serialize;
use tablefile_reader::{
    InputFile, InputFormat, RowRange, SheetInfo, SqlType, Table, TableSummary, Unpivot,
};

use super::first_rows::{FIRST_ROW_COUNT, format_first_rows, has_only_flat_columns};
use super::preview::Preview;
use crate::config::JsonObject;
use crate::engine::{Engine, SourceTable};
use crate::error::{Error, Result};

#[derive(Default, Serialize)]
pub struct Inspection {
    /// One entry for each file, or for each sheet that was read.
    #[serde(rename = "files")]
    pub tables: Vec<TableReport>,
    /// The columns of `src`, if there are several tables and they combine into one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub columns: Option<Vec<ColumnReport>>,
    /// The mismatch that prevents the files from forming one table.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conflict: Option<String>,
    /// The error of the first file that could not be read.
    #[serde(skip)]
    pub first_error: Option<Error>,
}

/// The table of one file or sheet, or the reason why it cannot be read.
#[derive(Default, Serialize)]
pub struct TableReport {
    pub path: String,
    pub format: &'static str,
    /// The containers that the file was extracted from, outermost first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub containers: Vec<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sheet: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sheets: Vec<SheetInfo>,
    #[serde(rename = "rows")]
    pub data_row_count: u64,
    #[serde(rename = "rejected")]
    pub rejected_row_count: u64,
    pub columns: Vec<ColumnReport>,
    /// Every table of the sheet or the file, selected or not.
    #[serde(rename = "tables")]
    pub all_tables: Vec<TableSummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// What to set to resolve `error`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// The value of the option `unpivot` that suits a crosstab.
    #[serde(rename = "unpivot", skip_serializing_if = "Option::is_none")]
    pub suggested_unpivot: Option<Unpivot>,
    /// The header and all other rows that are not data.
    #[serde(rename = "left_out")]
    pub excluded_rows: Vec<RowRange>,
    pub warnings: Vec<String>,
    /// The values as DuckDB formats them.
    pub first_rows: Vec<Vec<Option<String>>>,
    /// The options that state explicitly what was detected.
    pub read_options: JsonObject,
    #[serde(skip)]
    pub preview: Option<Preview>,
    /// The layout of the first of `all_tables`, if there are several and none is selected.
    #[serde(skip)]
    pub table_previews: Vec<Option<Preview>>,
}

#[derive(Serialize)]
pub struct ColumnReport {
    pub name: String,
    #[serde(skip)]
    pub sql_type: SqlType,
    #[serde(rename = "type")]
    pub type_name: String,
    #[serde(rename = "nulls")]
    pub null_count: u64,
    /// The symbol or the code that was removed from the amounts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub currency: Option<&'static str>,
    /// Why the column is text although most of its values have another type.
    #[serde(rename = "doubt", skip_serializing_if = "Option::is_none")]
    pub inference_note: Option<String>,
}

impl TableReport {
    /// Describes a table of one file or sheet. Unless it has only flat columns, it must be `src` in `engine`.
    pub fn new(
        file: &InputFile,
        format: InputFormat,
        table: &SourceTable,
        engine: &Engine,
    ) -> Result<Self> {
        let mut report = Self {
            path: file.name.clone(),
            containers: file.containers.clone(),
            format: format.as_str(),
            data_row_count: table.row_count(),
            columns: describe_source_columns(table, engine)?,
            ..Self::default()
        };
        report.first_rows = match table.as_scanned() {
            _ if table.row_count() == 0 => Vec::new(),
            Some(table) if has_only_flat_columns(table) => format_first_rows(table)?,
            _ => engine.fetch_first_rows(FIRST_ROW_COUNT)?,
        };
        let Some(scanned_table) = table.as_scanned() else {
            report.warnings = table.warnings().iter().map(ToString::to_string).collect();
            return Ok(report);
        };
        let fragment = &scanned_table.fragments()[0];
        report.sheet = fragment.source().info.sheet.clone();
        report.rejected_row_count = fragment.report().rejected_row_count();
        report.excluded_rows = fragment.report().ranges().to_vec();
        report.all_tables = fragment.report().tables().to_vec();
        report.suggested_unpivot = scanned_table.suggest_unpivot();
        report.warnings = scanned_table.warnings().map(ToString::to_string).collect();
        report.read_options = scanned_table.to_explicit_options();
        report.preview = Preview::from_fragment(fragment)?;
        Ok(report)
    }
}

/// Describes the columns of `table`, which must be registered as `src` in `engine`.
pub fn describe_source_columns(table: &SourceTable, engine: &Engine) -> Result<Vec<ColumnReport>> {
    if let Some(scanned_table) = table.as_scanned()
        && (table.row_count() == 0 || !scanned_table.options().columns.has_transforms())
    {
        return Ok(describe_scanned_columns(scanned_table));
    }
    // Only DuckDB knows the null counts of Parquet files and of flattened or renamed columns.
    let null_counts = if table.row_count() > 0 {
        engine.count_nulls()?
    } else {
        table
            .columns()
            .into_iter()
            .map(|column| (column, 0))
            .collect()
    };
    let mut reports = Vec::new();
    for (column, null_count) in null_counts {
        reports.push(ColumnReport {
            type_name: column.type_name().to_owned(),
            name: column.name,
            sql_type: column.sql_type,
            null_count,
            currency: None,
            inference_note: None,
        });
    }
    Ok(reports)
}

/// Describes the columns from the reader's statistics, without a query.
pub fn describe_scanned_columns(table: &Table) -> Vec<ColumnReport> {
    let mut reports = Vec::new();
    for (column_index, column) in table.columns().iter().enumerate() {
        reports.push(ColumnReport {
            name: column.name().to_owned(),
            sql_type: column.sql_type().clone(),
            type_name: column.sql_type().to_string(),
            null_count: table.count_nulls(column_index),
            currency: column.currency(),
            inference_note: table.get_inference_note(column_index).map(str::to_owned),
        });
    }
    reports
}
