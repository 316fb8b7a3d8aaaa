//! Finds the partition that a row belongs to.

use std::fmt;

use tablefile_reader::calendar::write_date;
use tablefile_reader::{SqlType, suggest_name};

use super::key_layout::{FileLayout, PartitionColumn};
use crate::engine::{BoundQuery, ResultColumn, invalid_partition_error, null_partition_error};
use crate::error::{Error, Result};
use crate::sink::encode::{ColumnValues, RowEncoder};

/// A partition column's value in its canonical form. The values of one column sort as they do in SQL.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum PartitionValue {
    /// Days since 1970.
    Day(i64),
    Integer(i128),
    /// A UHUGEINT that is greater than every `Integer`.
    LargeUnsigned(u128),
    Text(String),
}

/// The value of each partition column, outermost first.
pub(super) type PartitionKey = Vec<PartitionValue>;

/// Reads the partition key of result rows.
pub(super) struct Partitioner<'a> {
    /// The index in the result, and the name, of each partition column.
    columns: Vec<(usize, &'a str)>,
}

impl<'a> Partitioner<'a> {
    /// Finds the columns and validates their types, whether or not the result has rows.
    pub fn new(partition_by: &'a [PartitionColumn], query: &BoundQuery<'_>) -> Result<Self> {
        let mut columns = Vec::new();
        for column in partition_by {
            let index = find_partition_column(&column.name, query.columns())?;
            validate_partition_type(&query.columns()[index], column.allows_text, query)?;
            columns.push((index, column.name.as_str()));
        }
        Ok(Self { columns })
    }

    /// The indexes of the partition columns in the result.
    pub fn column_indexes(&self) -> Vec<usize> {
        self.columns.iter().map(|(index, _)| *index).collect()
    }

    /// The indexes of the `columns` whose values can differ within a partition.
    pub fn find_varying_columns(&self, columns: &[ResultColumn]) -> Vec<usize> {
        let key_indexes = self.column_indexes();
        (0..columns.len())
            .filter(|index| !key_indexes.contains(index) || columns[*index].sql_type.is_timestamp())
            .collect()
    }

    /// Replaces `key` with the partition key of a row.
    #[inline]
    pub fn read_key(
        &self,
        encoder: &RowEncoder<'_>,
        row_index: usize,
        key: &mut PartitionKey,
    ) -> Result<()> {
        key.clear();
        for (column_index, name) in &self.columns {
            let Some(values) = encoder.get_values(*column_index, row_index) else {
                return Err(null_partition_error(name));
            };
            key.push(match values {
                ColumnValues::Signed(values) => PartitionValue::Integer(values[row_index].into()),
                ColumnValues::Unsigned(values) => PartitionValue::Integer(values[row_index].into()),
                ColumnValues::Text { strings, .. } => {
                    PartitionValue::Text(strings.value(row_index).to_owned())
                }
                ColumnValues::Json(strings) => parse_huge_integer(name, strings.value(row_index))?,
                _ => match values.split_datetime(row_index) {
                    Ok((day, _)) => PartitionValue::Day(day),
                    Err(value) => return Err(invalid_partition_error(name, value)),
                },
            });
        }
        Ok(())
    }
}

impl fmt::Display for PartitionValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Day(day) => {
                let mut bytes = Vec::new();
                write_date(&mut bytes, *day);
                f.write_str(&String::from_utf8_lossy(&bytes))
            }
            Self::Integer(number) => number.fmt(f),
            Self::LargeUnsigned(number) => number.fmt(f),
            Self::Text(string) => f.write_str(string),
        }
    }
}

/// The indexes of the result's columns that the files have, in ascending order.
pub(super) fn list_stored_columns(
    layout: &FileLayout,
    query: &BoundQuery<'_>,
) -> Result<Vec<usize>> {
    let columns = query.columns();
    let mut indexes: Vec<_> = (0..columns.len()).collect();
    if !layout.omits_partition_columns {
        return Ok(indexes);
    }
    for key_index in Partitioner::new(&layout.partition_by, query)?.column_indexes() {
        let column = &columns[key_index];
        if column.sql_type.is_timestamp() {
            let message = format!("omit_partition_columns would lose the time of day in {column}");
            return Err(Error::validation_error(message)
                .with_hint("partition by a column of its own, as in CAST(… AS DATE) AS dt"));
        }
        indexes.retain(|index| *index != key_index);
    }
    if indexes.is_empty() {
        return Err(Error::validation_error(
            "omit_partition_columns leaves no column in the files",
        ));
    }
    Ok(indexes)
}

/// The items of `items` at `indexes`.
pub(super) fn select_items<T: Clone>(items: &[T], indexes: &[usize]) -> Vec<T> {
    indexes.iter().map(|index| items[*index].clone()).collect()
}

/// The name must match exactly, because it is written into keys, where letter case is significant.
fn find_partition_column(name: &str, columns: &[ResultColumn]) -> Result<usize> {
    let valid_names: Vec<&str> = columns.iter().map(|column| column.name.as_str()).collect();
    valid_names
        .iter()
        .position(|valid_name| *valid_name == name)
        .ok_or_else(|| {
            let hint = suggest_name(name, valid_names.iter().copied()).unwrap_or_else(|| {
                format!("give a column that name in the query: SELECT … AS {name}")
            });
            Error::validation_error(format!(
                "partition_by {name:?} is not a column of the result, which has {valid_names:?}"
            ))
            .with_hint(hint)
        })
}

fn validate_partition_type(
    column: &ResultColumn,
    allows_text: bool,
    query: &BoundQuery<'_>,
) -> Result<()> {
    let name = &column.name;
    let mut hint = match column.sql_type {
        SqlType::Date | SqlType::Timestamp { .. } | SqlType::Integer { .. } | SqlType::UHugeInt => {
            return Ok(());
        }
        SqlType::Text if allows_text => return Ok(()),
        // A cast would misread dates such as 10/11/12, for which the note gives a format.
        SqlType::Text if let Some(note) = query.source_table().find_inference_note(name) => {
            format!("{note}\nto put the text in the keys instead, write {name}:text")
        }
        SqlType::Text => format!(
            "cast it in the query, as in CAST({name} AS DATE), or write {name}:text to put its text in the keys"
        ),
        SqlType::TimestampTz => {
            format!("its day depends on a zone: write CAST({name} AS DATE), and set timezone")
        }
        _ => format!("cast it in the query, as in CAST({name} AS DATE) or CAST({name} AS BIGINT)"),
    };
    if let Some(types_hint) = query.source_table().format_types_hint() {
        hint = format!("{hint}\n{types_hint}");
    }
    Err(Error::validation_error(format!(
        "the partition_by column {name:?} is {}, and must be a date, a timestamp or an integer",
        column.type_name()
    ))
    .with_hint(hint))
}

/// Parses a HUGEINT or a UHUGEINT, which DuckDB has formatted.
fn parse_huge_integer(column_name: &str, digits: &str) -> Result<PartitionValue> {
    if let Ok(number) = digits.parse() {
        return Ok(PartitionValue::Integer(number));
    }
    digits
        .parse()
        .map(PartitionValue::LargeUnsigned)
        .map_err(|_| invalid_partition_error(column_name, digits))
}
