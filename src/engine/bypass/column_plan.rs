//! Decides which columns of the table go through DuckDB, and which bypass it.

use tablefile_reader::{SqlType, TableScan, to_physical_type};

use super::column_usage::ColumnUsage;

/// Where a column of the result comes from.
#[derive(Clone, Copy)]
pub(super) enum OutputSource {
    /// The converted column at this index, which bypasses DuckDB.
    Table(usize),
    /// The column at this index of DuckDB's output, whose first column has the row ids.
    Query(usize),
}

/// The route of each column.
pub(super) struct ColumnPlan {
    /// The indexes of the table's columns to convert: first DuckDB's inputs, then those that bypass it.
    pub converted_columns: Vec<usize>,
    /// How many of `converted_columns` are DuckDB's inputs.
    pub input_count: usize,
    /// The index of a result column that bypasses DuckDB, and so has the row ids in DuckDB's output.
    pub row_id_index: usize,
    /// The source of each result column.
    pub outputs: Vec<OutputSource>,
}

impl ColumnPlan {
    /// Returns `None` if no column can bypass DuckDB.
    pub fn new(usage: &ColumnUsage, table: &TableScan) -> Option<Self> {
        let mut can_bypass = Vec::new();
        let mut converted_columns = Vec::new();
        for (index, column) in table.columns().iter().enumerate() {
            can_bypass.push(!usage.is_used[index] && is_passed_through(column.sql_type()));
            let is_needed =
                usage.is_used[index] || usage.passthrough_sources.contains(&Some(index));
            if is_needed && !can_bypass[index] {
                converted_columns.push(index);
            }
        }
        let input_count = converted_columns.len();
        let mut outputs = Vec::new();
        let mut computed_count = 0;
        for source in &usage.passthrough_sources {
            match *source {
                Some(column_index) if can_bypass[column_index] => {
                    outputs.push(OutputSource::Table(converted_columns.len()));
                    converted_columns.push(column_index);
                }
                _ => {
                    computed_count += 1;
                    outputs.push(OutputSource::Query(computed_count));
                }
            }
        }
        let row_id_index = outputs
            .iter()
            .position(|source| matches!(source, OutputSource::Table(_)))?;
        Some(Self {
            converted_columns,
            input_count,
            row_id_index,
            outputs,
        })
    }

    /// The indexes of the table's columns that DuckDB gets.
    pub fn input_columns(&self) -> &[usize] {
        &self.converted_columns[..self.input_count]
    }
}

/// Whether the reader's array for `sql_type` is exactly what the encoders would get from DuckDB.
pub fn is_passed_through(sql_type: &SqlType) -> bool {
    to_physical_type(sql_type) == *sql_type && *sql_type != SqlType::Time && !sql_type.is_nested()
}
