//! The result of a job's query: its columns, which are known before it runs, and the SQL that selects its rows.

use std::ops::ControlFlow;
use std::path::Path;

use duckdb::arrow::array::StructArray;
use duckdb::arrow::datatypes::DataType;

use super::connection::DuckDbConnection;
use super::constraints::{RESULT_TABLE, validate_constraints};
use super::error::{DuckDbError, EngineError, SqlOrigin};
use super::parquet_validation::build_file_scan_sql;
use super::query_config::{QueryConfig, RowOrder};
use super::result_column::ResultColumn;
use super::single_thread_guard::{SingleThreadGuard, is_row_wise_query};
use super::source_table::SourceTable;
use super::source_view::SourceView;
use crate::error::{Error, Result};
use crate::sql::{SqlSyntax, split_query, tokenize_sql};

/// For a table with fewer cells, analyzing the query costs more than it can save.
const MIN_CELLS_FOR_ANALYSIS: u64 = 200_000;

/// Builds the SQL expression that is selected for a column, from a SQL reference to that column.
pub type ColumnExpression<'a> = &'a dyn Fn(&ResultColumn, &str) -> String;

/// A query that is bound to `src`. It runs each time that its rows are read.
#[derive(Clone)]
pub struct BoundQuery<'a> {
    pub(super) connection: &'a DuckDbConnection,
    pub(super) view: &'a SourceView,
    table: &'a SourceTable,
    columns: Vec<ResultColumn>,
    /// The subquery or the table that has the rows.
    relation: String,
    /// The text of the user's query, if it has no setup statements and `relation` is that query.
    standalone_sql: Option<&'a str>,
    order: RowOrder,
}

impl<'a> BoundQuery<'a> {
    /// Binds the job's query, or `rows_sql` in its place, and validates the job's constraints on the result.
    pub(super) fn new(
        connection: &'a DuckDbConnection,
        view: &'a SourceView,
        config: &'a QueryConfig,
        table: &'a SourceTable,
        rows_sql: Option<String>,
    ) -> Result<Self> {
        let statements = split_query(&config.sql)?;
        let user_sql = &config.sql[statements.query];
        let query_sql = rows_sql.as_deref().unwrap_or(user_sql);
        // Constraints must see exactly the rows that are written, so with constraints the query runs once, into a table.
        let has_constraints = !config.checks.is_empty() || !config.unique.is_empty();
        // DuckDB expands a `PIVOT` into several statements, which `COPY` cannot run.
        let is_materialized = has_constraints || has_pivot(query_sql);
        let columns = create_result_table(
            connection,
            view,
            config,
            table,
            rows_sql.as_deref(),
            is_materialized,
        )?;
        if has_constraints {
            validate_constraints(connection, config, &columns)?;
        }
        let is_standalone = statements.setup.is_empty() && rows_sql.is_none() && !is_materialized;
        Ok(Self {
            connection,
            view,
            table,
            columns,
            relation: if is_materialized {
                RESULT_TABLE.to_owned()
            } else {
                format!("({query_sql})")
            },
            standalone_sql: is_standalone.then_some(user_sql),
            order: config.order,
        })
    }

    /// The result's columns, with duplicate names made distinct.
    pub fn columns(&self) -> &[ResultColumn] {
        &self.columns
    }

    /// The table that `src` reads.
    pub fn source_table(&self) -> &'a SourceTable {
        self.table
    }

    /// The order in which the rows are streamed.
    pub fn order(&self) -> RowOrder {
        self.order
    }

    /// The same rows in the query's own order, for a caller that sorts them itself.
    pub fn to_unsorted(&self) -> Self {
        Self {
            order: RowOrder::Query,
            ..self.clone()
        }
    }

    /// The query with each of `columns` computed by its expression, in which `c0`, `c1`, … are this query's columns.
    pub fn map_columns(&self, columns: Vec<(ResultColumn, String)>) -> Self {
        let (columns, expressions): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        let relation = format!(
            "(SELECT {} FROM {})",
            expressions.join(", "),
            self.build_from_item()
        );
        Self {
            order: self.order,
            ..self.with_relation(relation, columns)
        }
    }

    /// The Arrow type of each column when it is selected with `column_expression`.
    pub fn describe_arrow_types(
        &self,
        column_expression: ColumnExpression<'_>,
    ) -> Result<Vec<DataType>> {
        let sql = self.to_unsorted().build_select_sql(|index, reference| {
            column_expression(&self.columns[index], reference)
        });
        let schema = self
            .connection
            .describe_arrow_schema(&sql)
            .map_err(|error| self.convert_error(error, None))?;
        Ok(schema
            .fields()
            .iter()
            .map(|field| field.data_type().clone())
            .collect())
    }

    /// The columns of a local Parquet file, whose footer has been validated.
    pub fn describe_parquet_file(&self, path: &Path) -> Result<Vec<ResultColumn>> {
        let scan = build_file_scan_sql(&path.to_string_lossy());
        Ok(self.connection.describe_relation(&format!("FROM {scan}"))?)
    }

    /// The rows of another relation in the same database, in its own order.
    pub(super) fn with_relation(&self, relation: String, columns: Vec<ResultColumn>) -> Self {
        Self {
            columns,
            relation,
            standalone_sql: None,
            order: RowOrder::Query,
            ..*self
        }
    }

    pub(super) fn standalone_sql(&self) -> Option<&'a str> {
        self.standalone_sql
    }

    pub(super) fn is_worth_analyzing(&self) -> bool {
        self.table.cell_count() >= MIN_CELLS_FOR_ANALYSIS
    }

    /// The `FROM` item that has the rows as `r`, with the columns `c0`, `c1`, ….
    pub(super) fn build_from_item(&self) -> String {
        format!(
            "{} AS r({})",
            self.relation,
            format_positional_names(self.columns.len())
        )
    }

    /// The sort keys of [`RowOrder::All`].
    pub(super) fn build_sort_keys(&self) -> String {
        let keys: Vec<_> = (0..self.columns.len())
            .map(|index| format!("r.c{index} ASC NULLS LAST"))
            .collect();
        keys.join(", ")
    }

    /// The query for the rows in order. `build_item` gets each column's index and a SQL reference to the column.
    pub(super) fn build_select_sql(&self, build_item: impl Fn(usize, &str) -> String) -> String {
        let items: Vec<_> = (0..self.columns.len())
            .map(|index| build_item(index, &format!("r.c{index}")))
            .collect();
        let select = format!(
            "SELECT {} FROM {}",
            items.join(", "),
            self.build_from_item()
        );
        match self.order {
            RowOrder::All => format!("{select} ORDER BY {}", self.build_sort_keys()),
            RowOrder::Query => select,
        }
    }

    /// Runs `sql`, which selects from this query's rows, and passes its rows to `on_batch` until that breaks.
    pub(super) fn stream_sql(
        &self,
        sql: &str,
        on_batch: impl FnMut(StructArray) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let _guard = self.restrict_to_single_thread(sql)?;
        self.connection
            .stream_batches(sql, |error| self.convert_error(error, None), on_batch)
    }

    /// Restricts DuckDB to one thread if the table is large and `sql` is row-wise. Otherwise returns `None`.
    pub(super) fn restrict_to_single_thread(
        &self,
        sql: &str,
    ) -> Result<Option<SingleThreadGuard<'a>>> {
        if self.is_worth_analyzing() && is_row_wise_query(self.connection, sql) {
            return SingleThreadGuard::new(self.connection).map(Some);
        }
        Ok(None)
    }

    /// Converts the error of a statement that read `src`. An error in an input file takes precedence.
    pub(super) fn convert_error(&self, error: DuckDbError, origin: Option<SqlOrigin<'_>>) -> Error {
        convert_query_error(self.connection, self.view, self.table, error, origin)
    }
}

/// The columns of the job's query.
pub(super) fn describe_query(
    connection: &DuckDbConnection,
    view: &SourceView,
    config: &QueryConfig,
    table: &SourceTable,
) -> Result<Vec<ResultColumn>> {
    create_result_table(connection, view, config, table, None, false)
}

/// Creates [`RESULT_TABLE`] from the job's query or from `rows_sql`, with or without its rows. Returns its columns.
fn create_result_table(
    connection: &DuckDbConnection,
    view: &SourceView,
    config: &QueryConfig,
    table: &SourceTable,
    rows_sql: Option<&str>,
    has_rows: bool,
) -> Result<Vec<ResultColumn>> {
    let query_range = split_query(&config.sql)?.query;
    let prefix = format!("CREATE OR REPLACE TEMP TABLE {RESULT_TABLE} AS SELECT * FROM (");
    let origin = rows_sql.is_none().then_some(SqlOrigin {
        user_sql: &config.sql,
        user_offset: query_range.start,
        statement_offset: prefix.len(),
    });
    let query_sql = rows_sql.unwrap_or(&config.sql[query_range]);
    let limit = if has_rows { "" } else { " LIMIT 0" };
    connection
        .execute_sql(&format!("{prefix}{query_sql}){limit}"))
        .map_err(|error| convert_query_error(connection, view, table, error, origin))?;
    Ok(connection.describe_relation(RESULT_TABLE)?)
}

/// Converts the error of a statement that read `src`. An error in an input file takes precedence.
pub(super) fn convert_query_error(
    connection: &DuckDbConnection,
    view: &SourceView,
    table: &SourceTable,
    error: DuckDbError,
    origin: Option<SqlOrigin<'_>>,
) -> Error {
    if let Some(input_error) = view.find_input_error(connection, &error) {
        return input_error;
    }
    build_query_error(
        error,
        origin,
        table,
        &view.format_details(connection, table),
    )
}

fn has_pivot(sql: &str) -> bool {
    tokenize_sql(sql, SqlSyntax::DUCKDB).any(|token| {
        token.text.eq_ignore_ascii_case("pivot") || token.text.eq_ignore_ascii_case("pivot_wider")
    })
}

/// Adds the line number, the `details` of `src` and the hint on inferred types to an error in the user's query.
pub(super) fn build_query_error(
    source: DuckDbError,
    origin: Option<SqlOrigin<'_>>,
    table: &SourceTable,
    details: &str,
) -> Error {
    // These two are not errors in the query, and their messages are complete.
    if matches!(
        source.kind,
        EngineError::ValueRejected { .. } | EngineError::ExtensionNotInstalled { .. }
    ) {
        return source.into();
    }
    let may_depend_on_types = source.kind.may_depend_on_types();
    let error = match origin {
        Some(origin) => source.into_located_error(origin),
        None => source.into(),
    };
    let error = error.with_context("the query fails").with_detail(details);
    if may_depend_on_types && let Some(hint) = table.format_types_hint() {
        return error.with_hint(hint);
    }
    error
}

/// `c0, c1, …` for `column_count` columns.
pub(super) fn format_positional_names(column_count: usize) -> String {
    let names: Vec<_> = (0..column_count).map(|index| format!("c{index}")).collect();
    names.join(", ")
}
