//! Has DuckDB write a result as Parquet, entire or one partition at a time.

use std::ops::Range;
use std::path::Path;

use super::bound_query::{BoundQuery, format_positional_names};
use super::parquet_values::build_lossless_sql;
use super::query_config::RowOrder;
use crate::error::Result;
use crate::sql::{quote_identifier, quote_literal};

const GROUPED_TABLE: &str = "_grouped";

/// A result that is stored in a temporary table, in which rows with equal keys are adjacent.
pub struct GroupedRows<'a> {
    query: &'a BoundQuery<'a>,
    key_indexes: Vec<usize>,
}

impl<'a> GroupedRows<'a> {
    /// Runs the query and groups its rows by the columns at `key_indexes`. A timestamp is grouped by its date.
    pub fn new(query: &'a BoundQuery<'a>, key_indexes: Vec<usize>) -> Result<Self> {
        let mut sort_keys = Vec::new();
        for &index in &key_indexes {
            if query.columns()[index].sql_type.is_timestamp() {
                sort_keys.push(format!("CAST(r.c{index} AS DATE)"));
            } else {
                sort_keys.push(format!("r.c{index}"));
            }
        }
        let mut select_list = "*".to_owned();
        match query.order() {
            RowOrder::All => sort_keys.push(query.build_sort_keys()),
            RowOrder::Query => {
                select_list += ", row_number() OVER () AS ordinal";
                sort_keys.push("r.ordinal".to_owned());
            }
        }
        let sql = format!(
            "CREATE OR REPLACE TEMP TABLE {GROUPED_TABLE} AS SELECT {} FROM (SELECT {select_list} FROM {}) AS r ORDER BY {}",
            format_positional_names(query.columns().len()),
            query.build_from_item(),
            sort_keys.join(", ")
        );
        query
            .connection
            .execute_sql(&sql)
            .map_err(|error| query.convert_error(error, None))?;
        Ok(Self { query, key_indexes })
    }

    /// The key columns of all rows.
    pub fn select_keys(&self) -> BoundQuery<'a> {
        self.select_columns(&self.key_indexes, "")
    }

    /// The columns at `column_indexes` of the rows in `row_range`, which counts from 0.
    pub fn select_rows(&self, column_indexes: &[usize], row_range: Range<u64>) -> BoundQuery<'a> {
        let Range { start, end } = row_range;
        self.select_columns(
            column_indexes,
            &format!(" WHERE rowid >= {start} AND rowid < {end}"),
        )
    }

    fn select_columns(&self, column_indexes: &[usize], filter_clause: &str) -> BoundQuery<'a> {
        let names: Vec<_> = column_indexes
            .iter()
            .map(|index| format!("c{index}"))
            .collect();
        let columns = column_indexes
            .iter()
            .map(|index| self.query.columns()[*index].clone())
            .collect();
        self.query.with_relation(
            format!(
                "(SELECT {} FROM {GROUPED_TABLE}{filter_clause})",
                names.join(", ")
            ),
            columns,
        )
    }
}

/// Runs the query into one Parquet file, and returns its row count. `codec` is a value of DuckDB's `COMPRESSION`.
pub fn copy_to_parquet(query: &BoundQuery<'_>, path: &Path, codec: &'static str) -> Result<u64> {
    let select = query.build_select_sql(|index, reference| {
        let column = &query.columns()[index];
        format!(
            "{} AS {}",
            build_lossless_sql(column, reference),
            quote_identifier(&column.name)
        )
    });
    let sql = format!(
        "COPY ({select}) TO {} (FORMAT parquet, COMPRESSION {codec}, USE_TMP_FILE false)",
        quote_literal(&path.to_string_lossy())
    );
    let counts = query
        .connection
        .query_counts(&sql)
        .map_err(|error| query.convert_error(error, None))?;
    Ok(counts[0])
}
