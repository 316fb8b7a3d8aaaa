//! Finds the columns that a query passes through without using them, from DuckDB's JSON syntax tree.

use std::collections::HashSet;

use serde_json::{Map, Value};

use crate::engine::connection::DuckDbConnection;
use crate::engine::source_view::{SourceView, format_input_view_name};
use crate::sql::{is_same_identifier, quote_literal};

/// The keys of a syntax tree node that do not change what the query does.
const IGNORED_KEYS: [&str; 3] = ["type", "query_location", "query_location_length"];

/// The node types and names with which an expression can read a column without naming it.
const IMPLICIT_REFERENCES: [&str; 4] = ["star", "positional_reference", "subquery", "src"];

/// What queries of the form `SELECT … FROM src WHERE …` do with their input columns.
#[derive(Debug, PartialEq)]
pub(super) struct ColumnUsage {
    /// For each result column, the index of the input column that it repeats unchanged, if any.
    pub passthrough_sources: Vec<Option<usize>>,
    /// For each input column, whether an expression may read it.
    pub is_used: Vec<bool>,
}

/// The usage of the table's `column_count` columns by the transforms and then `query_sql`.
///
/// Returns `None` if one of those queries has another form.
pub(super) fn analyze_column_usage(
    connection: &DuckDbConnection,
    view: &SourceView,
    query_sql: &str,
    column_count: usize,
) -> Option<ColumnUsage> {
    let mut usage = ColumnUsage {
        passthrough_sources: (0..column_count).map(Some).collect(),
        is_used: vec![false; column_count],
    };
    for (index, transform_sql) in view.transform_queries().iter().enumerate() {
        usage = usage.compose_with(&analyze_query(
            connection,
            transform_sql,
            &format_input_view_name(index),
        )?)?;
    }
    usage.compose_with(&analyze_query(connection, query_sql, "src")?)
}

impl ColumnUsage {
    /// The usage of this query followed by `next`, which reads its result.
    fn compose_with(mut self, next: &Self) -> Option<Self> {
        if next.is_used.len() != self.passthrough_sources.len() {
            return None;
        }
        for (source, is_used) in self.passthrough_sources.iter().zip(&next.is_used) {
            if let Some(column_index) = source {
                self.is_used[*column_index] |= is_used;
            }
        }
        let passthrough_sources = next
            .passthrough_sources
            .iter()
            .map(|source| self.passthrough_sources[(*source)?])
            .collect();
        Some(Self {
            passthrough_sources,
            is_used: self.is_used,
        })
    }
}

fn analyze_query(
    connection: &DuckDbConnection,
    sql: &str,
    input_view: &str,
) -> Option<ColumnUsage> {
    let columns = connection.describe_relation(input_view).ok()?;
    let column_names: Vec<_> = columns.into_iter().map(|column| column.name).collect();
    let serialize_sql = format!(
        "SELECT json_serialize_sql({}, skip_null := true, skip_empty := true)::VARCHAR",
        quote_literal(sql)
    );
    let tree: Value = serde_json::from_str(&connection.query_string(&serialize_sql).ok()?).ok()?;
    analyze_select(&tree["statements"][0]["node"], &column_names)
}

/// The analysis is conservative: a column that might be read counts as used.
fn analyze_select(node: &Value, column_names: &[String]) -> Option<ColumnUsage> {
    let select = match_node(
        node,
        &[
            "select_list",
            "from_table",
            "where_clause",
            "aggregate_handling",
        ],
    )?;
    let from_table = match_node(select.get("from_table")?, &["table_name", "qualified_name"])?;
    if !is_source_name(from_table.get("table_name")?) {
        return None;
    }
    let mut passthrough_sources = Vec::new();
    let mut aliases = Vec::new();
    let mut referenced_names = HashSet::new();
    if let Some(condition) = select.get("where_clause") {
        collect_names(condition, column_names, &mut referenced_names);
    }
    for item in select.get("select_list")?.as_array()? {
        if item["class"] == "STAR" && item["columns"] == false {
            passthrough_sources.extend(expand_star(item, column_names)?.into_iter().map(Some));
        } else if let Some([name]) = get_reference_path(item, column_names)
            && let Some(column_index) = resolve_column(name, column_names)
        {
            passthrough_sources.push(Some(column_index));
            if let Some(alias) = item["alias"].as_str() {
                aliases.push((alias, column_index));
            }
        } else {
            passthrough_sources.push(None);
            collect_names(item, column_names, &mut referenced_names);
        }
    }

    let is_referenced = |name: &str| referenced_names.contains(&name.to_ascii_lowercase());
    if IMPLICIT_REFERENCES.into_iter().any(is_referenced) {
        return None;
    }
    let mut is_used: Vec<_> = column_names
        .iter()
        .map(|name| is_referenced(name))
        .collect();
    for (alias, column_index) in aliases {
        is_used[column_index] |= is_referenced(alias);
    }
    Some(ColumnUsage {
        passthrough_sources,
        is_used,
    })
}

/// The column indexes of `*` or `* EXCLUDE (…)`, or `None` if the star has another modifier.
fn expand_star(star: &Value, column_names: &[String]) -> Option<Vec<usize>> {
    let members = match_node(star, &["class", "columns", "exclude_list"])?;
    let mut column_indexes: Vec<_> = (0..column_names.len()).collect();
    if let Some(Value::Array(excluded_names)) = members.get("exclude_list") {
        for name in excluded_names {
            let excluded_index = resolve_column(name, column_names)?;
            column_indexes.retain(|index| *index != excluded_index);
        }
    }
    Some(column_indexes)
}

/// The node's members, if every member that affects the query is in `allowed_keys`.
fn match_node<'a>(node: &'a Value, allowed_keys: &[&str]) -> Option<&'a Map<String, Value>> {
    let members = node.as_object()?;
    for (key, value) in members {
        // DuckDB 2 keeps some empty members, such as `cte_map`, in spite of `skip_empty`.
        let is_empty = value.as_object().is_some_and(Map::is_empty)
            || value.as_array().is_some_and(Vec::is_empty);
        if !is_empty
            && !IGNORED_KEYS.contains(&key.as_str())
            && !allowed_keys.contains(&key.as_str())
        {
            return None;
        }
    }
    Some(members)
}

/// The dotted names of a column reference, without a `src.` qualifier before a column of `src`.
fn get_reference_path<'a>(node: &'a Value, column_names: &[String]) -> Option<&'a [Value]> {
    let path = node["column_names"].as_array()?.as_slice();
    match path {
        [table, column, ..]
            if is_source_name(table) && resolve_column(column, column_names).is_some() =>
        {
            Some(&path[1..])
        }
        _ => Some(path),
    }
}

fn resolve_column(name: &Value, column_names: &[String]) -> Option<usize> {
    let name = name.as_str()?;
    column_names
        .iter()
        .position(|column_name| is_same_identifier(column_name, name))
}

fn is_source_name(name: &Value) -> bool {
    name.as_str()
        .is_some_and(|name| is_same_identifier(name, "src"))
}

/// Collects every string in an expression, whatever its role: in `name.upper()`, the parser calls the column a schema.
fn collect_names(node: &Value, column_names: &[String], names: &mut HashSet<String>) {
    if let Some(path) = get_reference_path(node, column_names) {
        names.extend(
            path.iter()
                .filter_map(Value::as_str)
                .map(str::to_ascii_lowercase),
        );
        return;
    }
    match node {
        Value::String(name) => {
            names.insert(name.to_ascii_lowercase());
        }
        Value::Array(items) => {
            for item in items {
                collect_names(item, column_names, names);
            }
        }
        Value::Object(members) => {
            for member in members.values() {
                collect_names(member, column_names, names);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::open::open_database;
    use crate::runtime::RuntimeConfig;

    /// Analyzes `transforms` and then `sql` over the columns `a`, `b` and `c`.
    fn analyze_sql(transforms: &[&str], sql: &str) -> Option<ColumnUsage> {
        let temp_dir = tempfile::tempdir().unwrap();
        let connection = open_database(&RuntimeConfig::default(), temp_dir.path()).unwrap();
        connection
            .execute_sql("CREATE VIEW src AS SELECT 1 AS a, 'x' AS b, 3 AS c")
            .unwrap();
        let mut view = SourceView::default();
        for transform in transforms {
            view.push_transform(&connection, transform.to_string())
                .unwrap();
        }
        analyze_column_usage(&connection, &view, sql, 3)
    }

    #[test]
    fn usage_follows_columns_through_transforms() {
        let usage = analyze_sql(
            &["SELECT c AS d, src.b, a FROM src WHERE a > 0"],
            "SELECT * EXCLUDE (a), b.upper() FROM src",
        );
        let expected = ColumnUsage {
            passthrough_sources: vec![Some(2), Some(1), None],
            is_used: vec![true, true, false],
        };
        assert_eq!(usage, Some(expected));
    }

    #[test]
    fn reference_to_alias_counts_as_use() {
        let usage = analyze_sql(&[], "SELECT a AS x, b FROM src WHERE x > 0").unwrap();
        assert_eq!(usage.is_used, [true, false, false]);
    }

    #[test]
    fn analysis_rejects_other_query_forms() {
        for sql in [
            "SELECT DISTINCT a FROM src",
            "SELECT a FROM src LIMIT 1",
            "SELECT a, to_json(src) FROM src",
            "SELECT a FROM src WHERE #3 > 0",
            "SELECT * REPLACE (a + 1 AS a) FROM src",
        ] {
            assert_eq!(analyze_sql(&[], sql), None, "{sql}");
        }
    }
}
