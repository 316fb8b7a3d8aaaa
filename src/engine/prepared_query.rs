//! A job's query after its transforms and setup statements have run: what can be asked of it before it is bound.

use std::collections::{BTreeSet, HashMap};

use super::analysis::{CheckScope, QueryAnalysis, analyze_check, analyze_query, mentions_source};
use super::bound_query::{BoundQuery, convert_query_error, describe_query};
use super::error::SqlOrigin;
use super::file_view::FileViews;
use super::latest_by::select_latest_rows;
use super::partition_keys::{PartitionKeys, PartitionValues};
use super::query_config::QueryConfig;
use crate::error::{Error, Result};
use crate::sql::split_query;

/// A query that is ready to be analyzed, and to be bound once.
pub struct PreparedQuery<'a> {
    views: FileViews<'a>,
    config: &'a QueryConfig,
    /// The last statement of the job's SQL.
    query_sql: &'a str,
}

impl<'a> PreparedQuery<'a> {
    /// Runs the setup statements.
    pub(super) fn new(views: FileViews<'a>, config: &'a QueryConfig) -> Result<Self> {
        let statements = split_query(&config.sql)?;
        if config.latest_by.is_some() && mentions_source(&config.sql[..statements.query.start]) {
            return Err(Error::validation_error(
                "latest_by runs the query on each file alone, and a setup statement refers to src",
            )
            .with_hint("move that statement into the query, with WITH"));
        }
        for range in statements.setup {
            let origin = SqlOrigin {
                user_sql: &config.sql,
                user_offset: range.start,
                statement_offset: 0,
            };
            views
                .connection
                .execute_sql(&config.sql[range])
                .map_err(|error| {
                    convert_query_error(
                        views.connection,
                        views.view,
                        views.table,
                        error,
                        Some(origin),
                    )
                })?;
        }
        Ok(Self {
            views,
            config,
            query_sql: &config.sql[statements.query],
        })
    }

    /// Which rows of `src` a result row can depend on, whatever `latest_by` is.
    pub fn analyze_query(&self) -> Result<QueryAnalysis> {
        analyze_query(self.views.connection, self.views.view, self.config)
    }

    /// The first `check` that cannot be evaluated on a part of the result.
    pub fn find_global_check(&self) -> Result<Option<&'a str>> {
        for condition in &self.config.checks {
            if analyze_check(self.views.connection, condition)? != CheckScope::Row {
                return Ok(Some(condition));
            }
        }
        Ok(None)
    }

    /// The partitions that each file's rows can affect, for the files that have rows and that `is_selected` accepts.
    ///
    /// Fails if the scope is global and the job has no `latest_by`.
    pub fn find_file_partitions(
        &self,
        analysis: &QueryAnalysis,
        is_selected: impl Fn(&str) -> bool,
    ) -> Result<HashMap<String, BTreeSet<PartitionValues>>> {
        let reach_sql = match (&self.config.latest_by, &analysis.reach_sql) {
            (Some(_), _) => self.query_sql,
            (None, Some(sql)) => sql,
            (None, None) => return Err(Error::internal_error("any row can affect any partition")),
        };
        let keys = self.find_partition_keys()?;
        let mut files = self.views.list_files();
        files.retain(|file| is_selected(file.name));
        let mut partitions = HashMap::new();
        self.views.visit_files(&files, |index| {
            let file_partitions = keys.query_partitions(self.views.connection, reach_sql)?;
            partitions.insert(files[index].name.to_owned(), file_partitions);
            Ok(())
        })?;
        Ok(partitions)
    }

    /// Binds the query, and validates the job's constraints on its result. With `partitions`, it has only their rows.
    pub fn bind_query(
        self,
        partitions: Option<&BTreeSet<PartitionValues>>,
    ) -> Result<BoundQuery<'a>> {
        let mut rows_sql = None;
        if self.config.latest_by.is_some() || partitions.is_some() {
            let keys = self.find_partition_keys()?;
            let mut sql = self.query_sql.to_owned();
            if let Some(latest_by) = &self.config.latest_by {
                let is_partitioned = !self.config.partition_by.is_empty();
                sql = select_latest_rows(self.views, &sql, latest_by, &keys, is_partitioned)?;
            }
            if let Some(partitions) = partitions {
                sql = keys.build_filter_sql(&sql, partitions);
            }
            rows_sql = Some(sql);
        }
        let FileViews {
            connection,
            view,
            table,
            ..
        } = self.views;
        BoundQuery::new(connection, view, self.config, table, rows_sql)
    }

    fn find_partition_keys(&self) -> Result<PartitionKeys<'a>> {
        let FileViews {
            connection,
            view,
            table,
            ..
        } = self.views;
        let columns = describe_query(connection, view, self.config, table)?;
        PartitionKeys::new(&self.config.partition_by, &columns)
    }
}
