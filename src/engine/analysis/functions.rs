//! What the functions of a query do, from DuckDB's catalog. A macro does what its definition does.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::expression::{get_function_name, has_node, list_nodes};
use super::syntax_tree::{list_children, parse_query};
use super::table_references::reads_other_data;
use crate::engine::connection::DuckDbConnection;
use crate::error::Result;
use crate::sql::quote_literal;

/// DuckDB marks `error` as volatile only to keep it from being evaluated early.
const ERROR_FUNCTION: &str = "error";
/// The functions whose values come from outside the job's SQL and its inputs.
const ENVIRONMENT_FUNCTIONS: [&str; 2] = ["getenv", "getvariable"];
/// The functions that turn one row into any number of rows.
const UNNEST_FUNCTIONS: [&str; 2] = ["unnest", "unlist"];

/// The functions that one syntax tree calls.
#[derive(Default)]
pub(super) struct FunctionCatalog {
    aggregates: HashSet<String>,
    unnest_macros: HashSet<String>,
    window_macros: HashSet<String>,
    visited_names: HashSet<String>,
    pub is_volatile: bool,
    pub reads_other_data: bool,
}

impl FunctionCatalog {
    pub fn from_tree(connection: &DuckDbConnection, tree: &Value) -> Result<Self> {
        let mut catalog = Self::default();
        catalog.add_functions(connection, tree)?;
        Ok(catalog)
    }

    /// Whether `expression` aggregates the rows of the query that it is in.
    pub fn has_aggregate(&self, expression: &Value) -> bool {
        // An aggregate in a subquery belongs to that subquery, unless the subquery has no rows of its own.
        let from_type = &expression["from_table"]["type"];
        if from_type.is_string() && from_type != "EMPTY" {
            return false;
        }
        get_function_name(expression).is_some_and(|name| self.aggregates.contains(&name))
            || list_children(expression)
                .into_iter()
                .any(|child| self.has_aggregate(child))
    }

    /// Whether `expression` may turn one row into any number of rows.
    pub fn has_unnest(&self, expression: &Value) -> bool {
        has_node(expression, &|node| {
            get_function_name(node).is_some_and(|name| {
                UNNEST_FUNCTIONS.contains(&name.as_str()) || self.unnest_macros.contains(&name)
            })
        })
    }

    /// Whether `expression` hides a window function in a macro.
    pub fn has_hidden_window(&self, expression: &Value) -> bool {
        has_node(expression, &|node| {
            get_function_name(node).is_some_and(|name| self.window_macros.contains(&name))
        })
    }

    fn add_functions(&mut self, connection: &DuckDbConnection, tree: &Value) -> Result<()> {
        let calls = list_nodes(tree, &|node| node["class"] == "FUNCTION");
        let mut names: BTreeSet<_> = calls.into_iter().filter_map(get_function_name).collect();
        names.retain(|name| self.visited_names.insert(name.clone()));
        if names.is_empty() {
            return Ok(());
        }
        let literals: Vec<_> = names.iter().map(|name| quote_literal(name)).collect();
        let rows = connection.query_strings(&format!(
            "SELECT DISTINCT lower(function_name), function_type, stability, macro_definition \
             FROM duckdb_functions() WHERE lower(function_name) IN ({})",
            literals.join(", ")
        ))?;

        let mut macros = Vec::new();
        for row in rows {
            let [name, kind, stability, definition] =
                std::array::from_fn(|index| row[index].clone().unwrap_or_default());
            self.is_volatile |= stability == "VOLATILE" && name != ERROR_FUNCTION;
            self.reads_other_data |= ENVIRONMENT_FUNCTIONS.contains(&name.as_str());
            if kind == "aggregate" {
                self.aggregates.insert(name);
            } else if kind == "macro" {
                let tree = parse_query(connection, &format!("SELECT {definition}"));
                macros.push((name, tree.unwrap_or_default()));
            }
        }
        let definitions = macros.iter().map(|(_, tree)| tree.clone()).collect();
        self.add_functions(connection, &definitions)?;
        // A macro may call one that comes later in the list.
        for _ in 0..macros.len() {
            for (name, tree) in &macros {
                self.add_macro(name, tree);
            }
        }
        Ok(())
    }

    fn add_macro(&mut self, name: &str, tree: &Value) {
        let body = &tree["select_list"];
        self.reads_other_data |= reads_other_data(body);
        if self.has_aggregate(body) {
            self.aggregates.insert(name.to_owned());
        }
        if self.has_unnest(body) {
            self.unnest_macros.insert(name.to_owned());
        }
        if self.has_hidden_window(body) || !list_windows(body).is_empty() {
            self.window_macros.insert(name.to_owned());
        }
    }
}

/// The window functions in `expression`, apart from those of its subqueries.
pub(super) fn list_windows(expression: &Value) -> Vec<&Value> {
    if expression["type"] == "SELECT_NODE" {
        return Vec::new();
    }
    let mut windows = Vec::from_iter((expression["class"] == "WINDOW").then_some(expression));
    for child in list_children(expression) {
        windows.extend(list_windows(child));
    }
    windows
}
