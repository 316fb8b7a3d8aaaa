//! The partitions of a query's result, in SQL: which it has, and the rows of some of them.

use std::collections::BTreeSet;

use super::connection::DuckDbConnection;
use super::result_column::{ResultColumn, find_result_column};
use crate::error::{Error, Result};
use crate::sql::{quote_identifier, quote_literal};

/// The value of each partition column, outermost first, as text.
pub type PartitionValues = Vec<String>;

/// The expressions that give the [`PartitionValues`] of a result row `r`.
pub(super) struct PartitionKeys<'a> {
    names: &'a [String],
    expressions: Vec<String>,
}

impl<'a> PartitionKeys<'a> {
    /// Finds the columns `names` among a result's `columns`. A timestamp is partitioned by its date.
    pub fn new(names: &'a [String], columns: &[ResultColumn]) -> Result<Self> {
        let mut expressions = Vec::new();
        for name in names {
            let column = &columns[find_result_column(columns, "partition_by", name)?];
            let mut value = format!("r.{}", quote_identifier(&column.name));
            if column.sql_type.is_timestamp() {
                value = format!("CAST({value} AS DATE)");
            }
            expressions.push(format!("CAST({value} AS VARCHAR)"));
        }
        Ok(Self { names, expressions })
    }

    /// Runs the query `sql`, and returns its partitions.
    pub fn query_partitions(
        &self,
        connection: &DuckDbConnection,
        sql: &str,
    ) -> Result<BTreeSet<PartitionValues>> {
        // The constant gives an unpartitioned result a column too.
        let select_list: String = self
            .expressions
            .iter()
            .map(|key| format!("{key}, "))
            .collect();
        let rows = connection.query_strings(&format!(
            "SELECT DISTINCT {select_list}'' FROM ({sql}\n) AS r"
        ))?;
        let mut partitions = BTreeSet::new();
        for row in rows {
            let values = self.names.iter().zip(row);
            let values =
                values.map(|(name, value)| value.ok_or_else(|| null_partition_error(name)));
            partitions.insert(values.collect::<Result<_>>()?);
        }
        Ok(partitions)
    }

    /// The query for those rows of the query `sql` that are in `partitions`.
    pub fn build_filter_sql(&self, sql: &str, partitions: &BTreeSet<PartitionValues>) -> String {
        let select = format!("SELECT r.* FROM ({sql}\n) AS r");
        if partitions.is_empty() {
            return format!("{select} LIMIT 0");
        }
        if self.expressions.is_empty() {
            return select;
        }
        let mut rows = Vec::new();
        for values in partitions {
            let literals: Vec<_> = values.iter().map(|value| quote_literal(value)).collect();
            rows.push(format!("({})", literals.join(", ")));
        }
        let mut conditions = Vec::new();
        for (index, key) in self.expressions.iter().enumerate() {
            conditions.push(format!("{key} = selected.col{index}"));
        }
        format!(
            "{select} SEMI JOIN (VALUES {}) AS selected ON {}",
            rows.join(", "),
            conditions.join(" AND ")
        )
    }
}

/// The error for rows whose partition column `column_name` has `value`, which no partition can be named after.
#[cold]
pub fn invalid_partition_error(column_name: &str, value: &str) -> Error {
    Error::validation_error(format!(
        "the partition_by column {column_name:?} is {value} in some rows"
    ))
    .with_hint("give those rows a value in the query, or exclude them with WHERE")
}

/// The source of [`null_partition_error`].
#[derive(Debug, thiserror::Error)]
#[error("the partition_by column {column_name:?} is NULL")]
pub struct NullPartitionValue {
    /// The name of the `partition_by` column.
    pub column_name: String,
}

/// The error for rows whose partition column `column_name` is NULL.
#[cold]
pub fn null_partition_error(column_name: &str) -> Error {
    invalid_partition_error(column_name, "NULL")
        .with_hint(
            "if an input lacks the column, as a saved error response does, get that file again; \
             otherwise give those rows a value in the query, or exclude them with WHERE",
        )
        .with_source(NullPartitionValue {
            column_name: column_name.to_owned(),
        })
}
