//! Which tables and files a part of a syntax tree reads.

use serde_json::Value;

use super::expression::{get_function_name, has_node};
use super::syntax_tree::is_source_table;

/// The table functions whose rows depend only on their arguments.
const PURE_TABLE_FUNCTIONS: [&str; 5] = [
    "unnest",
    "range",
    "generate_series",
    "json_each",
    "json_tree",
];
/// The table functions that take a table or a query as a string, which may name `src`.
const DYNAMIC_TABLE_FUNCTIONS: [&str; 2] = ["query", "query_table"];

/// Whether `node` may read `src`.
pub(super) fn reads_source(node: &Value) -> bool {
    has_node(node, &|node| {
        is_source_table(node)
            || get_table_function_name(node)
                .is_some_and(|name| DYNAMIC_TABLE_FUNCTIONS.contains(&name.as_str()))
    })
}

/// Whether `node` reads a table or a file other than `src`.
pub(super) fn reads_other_data(node: &Value) -> bool {
    has_node(node, &|node| {
        (node["type"] == "BASE_TABLE" && !is_source_table(node))
            || get_table_function_name(node)
                .is_some_and(|name| !PURE_TABLE_FUNCTIONS.contains(&name.as_str()))
    })
}

fn get_table_function_name(node: &Value) -> Option<String> {
    get_function_name(&node["function"]).filter(|_| node["type"] == "TABLE_FUNCTION")
}
