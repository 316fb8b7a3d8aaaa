//! Decides which input rows a result row can depend on. Shards and `mode: sync` both rely on the answer.
//!
//! The transforms and the query become one syntax tree, whose shape gives the [`QueryScope`]. The analysis is
//! conservative: SQL that it does not understand is global.

mod expression;
mod functions;
mod partition_scope;
mod row_scope;
mod run_time;
mod syntax_tree;
mod table_references;
#[cfg(test)]
mod tests;

use serde_json::Value;

pub use run_time::find_run_time_function;

use super::connection::DuckDbConnection;
use super::query_config::QueryConfig;
use super::source_view::{SourceView, wrap_source_query};
use crate::error::Result;
use crate::sql::{SqlSyntax, split_query, tokenize_sql};
use expression::{has_node, list_column_names};
use functions::FunctionCatalog;
use partition_scope::PartitionAnalyzer;
use row_scope::find_row_dependency;
use syntax_tree::{format_query, inline_tables, parse_query};
use table_references::reads_other_data;

/// Which rows of `src` one row of the result can depend on. The text completes "the query …".
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum QueryScope {
    /// One row.
    RowLocal,
    /// The rows that give its partition.
    WithinPartition(&'static str),
    /// Any rows.
    Global(&'static str),
}

/// What is known about a job's SQL without running it.
#[derive(Debug, Clone)]
pub struct QueryAnalysis {
    /// Which rows of `src` one row of the result can depend on.
    pub scope: QueryScope,
    /// Whether the result may change although `src` does not, as with a join to another file.
    pub reads_other_data: bool,
    /// Whether a function such as `random` gives each execution another result.
    pub is_volatile: bool,
    /// A query with a row in every partition that the rows of `src` can affect. `None` if the scope is global.
    pub(super) reach_sql: Option<String>,
}

/// What a `check` is evaluated on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum CheckScope {
    /// Each row alone.
    Row,
    /// Each row, with a subquery over other rows.
    RowWithSubquery,
    /// All rows at once. It has the names of the columns that the condition refers to.
    Aggregate(Vec<String>),
}

/// Analyzes the view's transforms followed by the query, whose setup statements have run.
pub(super) fn analyze_query(
    connection: &DuckDbConnection,
    view: &SourceView,
    query: &QueryConfig,
) -> Result<QueryAnalysis> {
    let statements = split_query(&query.sql)?;
    if mentions_source(&query.sql[..statements.query.start]) {
        return Ok(QueryAnalysis::from_unknown_sql(
            "has a setup statement that refers to src",
        ));
    }
    let query_sql = &query.sql[statements.query];
    let Some(mut tree) = parse_pipeline(connection, view, query_sql) else {
        return Ok(QueryAnalysis::from_unknown_sql(
            "has PIVOT, or another statement that is not a SELECT",
        ));
    };
    let functions = FunctionCatalog::from_tree(connection, &tree)?;
    let mut analysis = QueryAnalysis {
        scope: QueryScope::RowLocal,
        reads_other_data: reads_other_data(&tree) || functions.reads_other_data,
        is_volatile: functions.is_volatile,
        reach_sql: None,
    };
    let Some(dependency) = find_row_dependency(&tree, &functions) else {
        analysis.reach_sql = Some(query_sql.to_owned());
        return Ok(analysis);
    };

    let analyzer = PartitionAnalyzer::new(
        &functions,
        &connection.describe_relation(&view.base_view_name())?,
    );
    if analyzer.remove_group_filters(&mut tree, &query.partition_by) {
        // The tree has the transforms in it, so it reads the view below them.
        let source_query = format!("FROM main.{}", view.base_view_name());
        analysis.reach_sql =
            format_query(connection, tree).map(|sql| wrap_source_query(&source_query, &sql));
    }
    analysis.scope = match analysis.reach_sql {
        Some(_) => QueryScope::WithinPartition(dependency),
        None => QueryScope::Global(dependency),
    };
    Ok(analysis)
}

/// Analyzes the condition of a `check`. One that does not parse is left for DuckDB to reject.
pub(super) fn analyze_check(connection: &DuckDbConnection, condition: &str) -> Result<CheckScope> {
    let Some(tree) = parse_query(connection, &format!("SELECT ({condition}\n)")) else {
        return Ok(CheckScope::Row);
    };
    let expression = &tree["select_list"];
    if FunctionCatalog::from_tree(connection, &tree)?.has_aggregate(expression) {
        return Ok(CheckScope::Aggregate(list_column_names(expression)));
    }
    if has_node(expression, &|node| node["class"] == "SUBQUERY") {
        return Ok(CheckScope::RowWithSubquery);
    }
    Ok(CheckScope::Row)
}

impl QueryAnalysis {
    fn from_unknown_sql(reason: &'static str) -> Self {
        Self {
            scope: QueryScope::Global(reason),
            reads_other_data: true,
            is_volatile: false,
            reach_sql: None,
        }
    }
}

/// Whether `sql` has the name `src` anywhere but in a comment.
pub(super) fn mentions_source(sql: &str) -> bool {
    tokenize_sql(sql, SqlSyntax::DUCKDB)
        .filter(|token| !token.kind.is_trivia())
        .any(|token| syntax_tree::has_source_word(token.text))
}

/// One tree for the transforms and the query, in which `src` is the table that the first transform reads.
fn parse_pipeline(
    connection: &DuckDbConnection,
    view: &SourceView,
    query_sql: &str,
) -> Option<Value> {
    let mut tables = Vec::new();
    let transforms = view.transform_queries().iter().map(String::as_str);
    for sql in transforms.chain([query_sql]) {
        let mut tree = parse_query(connection, sql)?;
        inline_tables(&mut tree, &tables);
        tables = vec![syntax_tree::NamedQuery::from_source(tree)];
    }
    tables.pop().map(|table| table.node)
}
