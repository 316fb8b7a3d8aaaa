//! Decides whether a query is row-local: whether its result is the union of its results for each row of `src`.

use serde_json::Value;

use super::expression::list_clauses;
use super::functions::{FunctionCatalog, list_windows};
use super::syntax_tree::{get_string, is_qualified, list_items};
use super::table_references::reads_source;

/// What makes a row of `query` depend on several rows of `src`, or on none. The text completes "the query …".
pub(super) fn find_row_dependency(
    query: &Value,
    functions: &FunctionCatalog,
) -> Option<&'static str> {
    if !reads_source(query) {
        return Some("has rows that do not come from src");
    }
    if let Some(dependency) = find_global_clause(query, functions) {
        return Some(dependency);
    }
    match get_string(&query["type"]) {
        "SELECT_NODE" => find_grouping(query, functions)
            .or_else(|| find_table_dependency(&query["from_table"], functions)),
        "SET_OPERATION_NODE" => find_set_operation_dependency(query, functions),
        _ => Some("is recursive"),
    }
}

/// A clause of `query` itself that makes it depend on any rows of `src`.
pub(super) fn find_global_clause(
    query: &Value,
    functions: &FunctionCatalog,
) -> Option<&'static str> {
    let has_limit = list_items(&query["modifiers"])
        .iter()
        .any(|modifier| get_string(&modifier["type"]).starts_with("LIMIT"));
    if has_limit {
        return Some("has LIMIT or OFFSET");
    }
    if query["type"] != "SELECT_NODE" {
        return None;
    }
    if !query["sample"].is_null() || !query["from_table"]["sample"].is_null() {
        Some("takes a sample")
    } else if list_clauses(query).any(reads_source) {
        Some("has a subquery over src")
    } else if list_clauses(query).any(|clause| functions.has_hidden_window(clause)) {
        Some("has a window function")
    } else {
        None
    }
}

/// A clause of the `SELECT` node itself that combines rows.
fn find_grouping(select: &Value, functions: &FunctionCatalog) -> Option<&'static str> {
    if !list_items(&select["group_sets"]).is_empty()
        || select["aggregate_handling"] == "FORCE_AGGREGATES"
    {
        Some("has GROUP BY")
    } else if !select["having"].is_null()
        || list_clauses(select).any(|clause| functions.has_aggregate(clause))
    {
        Some("has an aggregate function")
    } else if list_clauses(select).any(|clause| !list_windows(clause).is_empty()) {
        Some("has a window function")
    } else if list_items(&select["modifiers"])
        .iter()
        .any(is_distinct_modifier)
    {
        Some("has DISTINCT")
    } else {
        None
    }
}

pub(super) fn is_distinct_modifier(modifier: &Value) -> bool {
    modifier["type"] == "DISTINCT_MODIFIER"
}

fn find_set_operation_dependency(
    query: &Value,
    functions: &FunctionCatalog,
) -> Option<&'static str> {
    if query["setop_all"] != true || !get_string(&query["setop_type"]).starts_with("UNION") {
        return Some("has UNION without ALL, EXCEPT or INTERSECT");
    }
    let pair = [&query["left"], &query["right"]];
    let mut operands = list_items(&query["children"]).iter().chain(pair);
    operands.find_map(|operand| match operand {
        Value::Null => None,
        operand => find_row_dependency(operand, functions),
    })
}

/// [`find_row_dependency`] for an item of `FROM` that reads `src`.
pub(super) fn find_table_dependency(
    table: &Value,
    functions: &FunctionCatalog,
) -> Option<&'static str> {
    if !table["sample"].is_null() {
        return Some("takes a sample");
    }
    match get_string(&table["type"]) {
        "BASE_TABLE" if !is_qualified(table) => None,
        "SUBQUERY" => find_row_dependency(&table["subquery"]["node"], functions),
        "JOIN" => find_join_dependency(table, functions),
        "PIVOT" if list_items(&table["aggregates"]).is_empty() => {
            find_table_dependency(&table["source"], functions)
        }
        "PIVOT" => Some("has PIVOT"),
        _ => Some("reads src indirectly"),
    }
}

/// A join is row-local if only one side reads `src`, and no row of the other side is kept for lack of a match.
fn find_join_dependency(join: &Value, functions: &FunctionCatalog) -> Option<&'static str> {
    let join_type = get_string(&join["join_type"]);
    let is_symmetric = ["REGULAR", "NATURAL", "CROSS"].contains(&get_string(&join["ref_type"]));
    let source_sides = (reads_source(&join["left"]), reads_source(&join["right"]));
    match source_sides {
        _ if reads_source(&join["condition"]) => Some("has a subquery over src"),
        (true, true) => Some("joins src to itself"),
        (true, false)
            if ["INNER", "LEFT", "SEMI", "ANTI"].contains(&join_type)
                && (is_symmetric || join["ref_type"] == "ASOF") =>
        {
            find_table_dependency(&join["left"], functions)
        }
        (false, true) if ["INNER", "RIGHT"].contains(&join_type) && is_symmetric => {
            find_table_dependency(&join["right"], functions)
        }
        _ => Some("has a join that depends on all rows of src"),
    }
}
