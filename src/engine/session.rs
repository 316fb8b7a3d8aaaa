//! [`Engine`]: one DuckDB database and its view `src`.

use std::path::Path;
use std::sync::Arc;

use tablefile_reader::{InputFile, ReadOptions, SampledTable, Table, TableScan};

use super::bound_query::describe_query;
use super::cell_source::{create_cell_view, validate_declared_types};
use super::connection::DuckDbConnection;
use super::constraints::validate_empty_result;
use super::empty_source::create_empty_view;
use super::file_view::FileViews;
use super::open::open_database;
use super::parquet_source::create_parquet_view;
use super::prepared_query::PreparedQuery;
use super::query_config::{QueryConfig, TransformStep};
use super::result_column::ResultColumn;
use super::source_table::SourceTable;
use super::source_view::SourceView;
use super::transforms::{apply_read_transforms, apply_step};
use super::validate_sql::{validate_query_syntax, validate_step_syntax, validate_type_names};
use crate::error::Result;
use crate::runtime::{RunContext, RuntimeConfig};

/// An in-memory DuckDB that runs a job's SQL, and spills to the run's temporary directory.
///
/// Each `register_` method replaces `src`, and applies `flatten` and `name_case` as its first transforms.
pub struct Engine {
    connection: DuckDbConnection,
    view: SourceView,
}

impl Engine {
    pub(super) fn new(config: &RuntimeConfig, temp_dir: &Path) -> Result<Self> {
        Ok(Self {
            connection: open_database(config, temp_dir)?,
            view: SourceView::default(),
        })
    }

    /// Rejects a declared type that DuckDB does not know.
    pub fn validate_types(&self, options: &ReadOptions) -> Result<()> {
        validate_type_names(&self.connection, options)
    }

    /// Parses the job's SQL without running any of it.
    pub fn validate_query(&self, query: &QueryConfig) -> Result<()> {
        validate_query_syntax(&self.connection, query)
    }

    /// Parses the SQL of transforms without running any of it.
    pub fn validate_steps(&self, steps: &[TransformStep]) -> Result<()> {
        validate_step_syntax(&self.connection, steps)
    }

    /// Validates the declared types on every row, and makes `src` of the rows that remain, if any do.
    pub fn register_table(
        &mut self,
        mut table: Table,
        options: &ReadOptions,
        context: &RunContext,
    ) -> Result<SourceTable> {
        self.validate_table(&mut table, context)?;
        self.register_cells(table.scan(), options, context)?;
        Ok(SourceTable::Scanned(Arc::new(table)))
    }

    /// Makes `src` of a table whose types were inferred from a sample.
    pub fn register_sampled_table(
        &mut self,
        table: SampledTable,
        options: &ReadOptions,
        context: &RunContext,
    ) -> Result<SourceTable> {
        self.register_cells(table.scan(), options, context)?;
        Ok(SourceTable::Sampled(Arc::new(table)))
    }

    /// Validates that Parquet files are within the limits and have compatible schemas, and makes `src` of them.
    pub fn register_parquet(
        &mut self,
        files: &[InputFile],
        options: &ReadOptions,
        context: &RunContext,
    ) -> Result<SourceTable> {
        let link_directory = context.create_run_directory()?;
        let (table, scanned_files) =
            create_parquet_view(&self.connection, files, options, &link_directory)?;
        self.view.parquet_files = scanned_files;
        self.view.parquet_options = options.clone();
        apply_read_transforms(&self.connection, &mut self.view, options)?;
        Ok(SourceTable::Parquet(Arc::new(table)))
    }

    /// Validates the declared types on every row of `table`, before any table is registered.
    pub fn validate_table(&self, table: &mut Table, context: &RunContext) -> Result<()> {
        validate_declared_types(&self.connection, table, context.thread_pool())
    }

    /// Validates Parquet files as [`Engine::register_parquet`] does, before any table is registered.
    pub fn validate_parquet(
        &self,
        files: &[InputFile],
        options: &ReadOptions,
        context: &RunContext,
    ) -> Result<SourceTable> {
        let link_directory = context.create_run_directory()?;
        let (table, _) = create_parquet_view(&self.connection, files, options, &link_directory)?;
        Ok(SourceTable::Parquet(Arc::new(table)))
    }

    /// Applies the query's transforms to `src`, which has the rows of `table`, and runs its setup statements.
    pub fn prepare_query<'a>(
        &'a mut self,
        query: &'a QueryConfig,
        table: &'a SourceTable,
        context: &'a RunContext,
    ) -> Result<PreparedQuery<'a>> {
        for step in &query.steps {
            apply_step(&self.connection, &mut self.view, step, table)?;
        }
        let views = FileViews {
            connection: &self.connection,
            view: &self.view,
            table,
            thread_pool: context.thread_pool(),
        };
        PreparedQuery::new(views, query)
    }

    /// Validates the job's aggregate checks for inputs that have no rows, on which the query does not run.
    pub fn validate_empty_result(&self, query: &QueryConfig) -> Result<()> {
        validate_empty_result(&self.connection, query)
    }

    /// The columns of the job's query for a `table` with no rows. Their types mean nothing. The query is only bound.
    pub fn describe_empty_result(
        &mut self,
        query: &QueryConfig,
        table: &SourceTable,
        options: &ReadOptions,
        context: &RunContext,
    ) -> Result<Vec<ResultColumn>> {
        if let SourceTable::Scanned(cells) = table {
            create_empty_view(&self.connection, cells)?;
            apply_read_transforms(&self.connection, &mut self.view, options)?;
        }
        self.prepare_query(query, table, context)?;
        describe_query(&self.connection, &self.view, query, table)
    }

    /// The first `row_count` rows of `src`, with each value as a string.
    pub fn fetch_first_rows(&self, row_count: usize) -> Result<Vec<Vec<Option<String>>>> {
        self.connection
            .query_strings(&format!(
                "SELECT CAST(COLUMNS(*) AS VARCHAR) FROM src LIMIT {row_count}"
            ))
            .map_err(|error| self.view.find_scan_error().unwrap_or_else(|| error.into()))
    }

    /// The columns of `src`, each with its number of NULLs.
    pub fn count_nulls(&self) -> Result<Vec<(ResultColumn, u64)>> {
        let null_counts = self
            .connection
            .query_counts("SELECT count(*) - count(COLUMNS(*)) FROM src")?;
        Ok(self
            .connection
            .describe_relation("src")?
            .into_iter()
            .zip(null_counts)
            .collect())
    }

    fn register_cells(
        &mut self,
        table: &TableScan,
        options: &ReadOptions,
        context: &RunContext,
    ) -> Result<()> {
        if table.row_count() == 0 {
            return Ok(());
        }
        self.view.scan_partitions =
            create_cell_view(&self.connection, table, context.thread_pool())?;
        apply_read_transforms(&self.connection, &mut self.view, options)
    }
}
