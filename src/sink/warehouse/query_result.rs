//! The result of a statement.

/// The type of a column whose values a database returns as text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum WireType {
    Boolean,
    Integer,
    Float,
    /// The scale is that of the value with the most fraction digits.
    Decimal,
    Date,
    Time,
    Timestamp,
    TimestampTz,
    /// Postgres's `1 day 02:03:04`.
    PostgresInterval,
    /// Trino's `1 02:03:04.000`.
    TrinoInterval,
    /// Hexadecimal digits, with or without the prefix `\x`.
    HexBinary,
    Base64Binary,
    Text,
}

/// The result of a statement, with its first rows as strings.
#[derive(Debug, Default)]
pub struct QueryResult {
    /// The column names.
    pub columns: Vec<String>,
    /// The type of each column. Empty if the database does not report them with the rows.
    pub(super) column_types: Vec<WireType>,
    /// The retained rows.
    pub rows: Vec<Vec<Option<String>>>,
    /// The number of rows in the result, retained or not.
    pub returned_row_count: u64,
    /// The number of rows that the statement changed, if the database reports it.
    pub affected_row_count: Option<u64>,
}

impl QueryResult {
    /// Counts a row, and retains it if fewer than `max_rows` rows are retained.
    pub(super) fn push_row(
        &mut self,
        max_rows: usize,
        read_row: impl FnOnce() -> Vec<Option<String>>,
    ) {
        self.returned_row_count += 1;
        if self.rows.len() < max_rows {
            self.rows.push(read_row());
        }
    }

    /// The values of the first column that are not NULL.
    pub(super) fn into_first_column(self) -> Vec<String> {
        self.rows
            .into_iter()
            .filter_map(|row| row.into_iter().next()?)
            .collect()
    }
}
