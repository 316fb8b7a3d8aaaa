//! Searches and comparisons in the expressions of a syntax tree.

use serde_json::Value;

use super::syntax_tree::{get_string, list_children, list_items};
use crate::sql::is_same_identifier;

/// The members that do not change an expression's value.
const IGNORED_KEYS: [&str; 3] = ["alias", "query_location", "query_location_length"];

/// Whether `predicate` holds for `node`, or for a node at any depth in it.
pub(super) fn has_node(node: &Value, predicate: &dyn Fn(&Value) -> bool) -> bool {
    predicate(node)
        || list_children(node)
            .into_iter()
            .any(|child| has_node(child, predicate))
}

/// The nodes, at any depth in `node`, for which `predicate` holds.
pub(super) fn list_nodes<'a>(
    node: &'a Value,
    predicate: &dyn Fn(&Value) -> bool,
) -> Vec<&'a Value> {
    let mut nodes = Vec::from_iter(predicate(node).then_some(node));
    for child in list_children(node) {
        nodes.extend(list_nodes(child, predicate));
    }
    nodes
}

/// The clauses of a `SELECT` node that hold its own expressions: all but `FROM`.
pub(super) fn list_clauses(select: &Value) -> impl Iterator<Item = &Value> {
    let members = select.as_object().into_iter().flatten();
    members
        .filter(|(key, _)| *key != "from_table")
        .map(|(_, clause)| clause)
}

/// The lower-case name of the function that `node` calls.
pub(super) fn get_function_name(node: &Value) -> Option<String> {
    (node["class"] == "FUNCTION").then(|| get_string(&node["function_name"]).to_ascii_lowercase())
}

/// The last name of a column reference, such as `b` of `a.b`.
pub(super) fn get_column_name(node: &Value) -> Option<&str> {
    list_items(&node["column_names"]).last()?.as_str()
}

/// The distinct last names of the column references in `expression`.
pub(super) fn list_column_names(expression: &Value) -> Vec<String> {
    let references = list_nodes(expression, &|node| node["class"] == "COLUMN_REF");
    let mut names: Vec<_> = references
        .into_iter()
        .filter_map(get_column_name)
        .map(str::to_ascii_lowercase)
        .collect();
    names.sort();
    names.dedup();
    names
}

/// Whether two expressions are written alike, apart from aliases and the letter case of column names.
pub(super) fn is_same_expression(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Object(left), Value::Object(right)) => {
            left.len() == right.len()
                && left.iter().all(|(key, member)| {
                    let other = right.get(key).unwrap_or(&Value::Null);
                    match key.as_str() {
                        key if IGNORED_KEYS.contains(&key) => true,
                        "column_names" => {
                            is_same_identifier(&member.to_string(), &other.to_string())
                        }
                        _ => is_same_expression(member, other),
                    }
                })
        }
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len()
                && left
                    .iter()
                    .zip(right)
                    .all(|(left, right)| is_same_expression(left, right))
        }
        _ => left == right,
    }
}
