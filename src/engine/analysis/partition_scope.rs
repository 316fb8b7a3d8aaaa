//! Decides whether a query combines only rows that give the same partition.
//!
//! The query must be a chain of `SELECT`s over a row-local table. From the outermost down, each one maps the columns
//! that decide the partition to columns of the next, and must not combine rows in which those differ.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::expression::{get_column_name, has_node, is_same_expression, list_clauses, list_nodes};
use super::functions::{FunctionCatalog, list_windows};
use super::row_scope::{find_global_clause, find_table_dependency, is_distinct_modifier};
use super::syntax_tree::{get_string, list_children, list_items};
use crate::engine::result_column::ResultColumn;
use crate::sql::is_same_identifier;

/// The expression classes that read a column without naming it.
const INDIRECT_CLASSES: [&str; 3] = ["STAR", "POSITIONAL_REFERENCE", "SUBQUERY"];

pub(super) struct PartitionAnalyzer<'a> {
    functions: &'a FunctionCatalog,
    /// The lower-case names of the columns of `src`, before any transform.
    source_names: HashSet<String>,
}

impl<'a> PartitionAnalyzer<'a> {
    pub fn new(functions: &'a FunctionCatalog, source_columns: &[ResultColumn]) -> Self {
        let source_names = source_columns
            .iter()
            .map(|column| column.name.to_ascii_lowercase());
        Self {
            functions,
            source_names: source_names.collect(),
        }
    }

    /// Returns whether `select` combines only rows that agree in its result columns `key_names`.
    ///
    /// If so, it removes the clauses that drop a row because of other rows. One input alone then gives every key that
    /// it can affect among all inputs.
    pub fn remove_group_filters(&self, select: &mut Value, key_names: &[String]) -> bool {
        if select["type"] != "SELECT_NODE" || find_global_clause(select, self.functions).is_some() {
            return false;
        }
        let mut keys = Vec::new();
        for name in key_names {
            let Some(expression) = find_output_expression(select, name) else {
                return false;
            };
            // Of two columns with one name, the first keeps it, and a star may come first.
            if has_star(select) && self.may_be_input_column(select, name) {
                keys.push(build_column_reference(name));
            }
            keys.push(expression);
        }
        if !keys
            .iter()
            .all(|key| self.is_constant_in_groups(select, key))
            || self.functions.has_unnest(&select["select_list"])
            || list_items(&select["group_sets"]).len() > 1
        {
            return false;
        }

        select["having"] = Value::Null;
        select["qualify"] = Value::Null;
        select["modifiers"] = json!([]);
        let table = &select["from_table"];
        if find_table_dependency(table, self.functions).is_none() {
            return true;
        }
        if table["type"] != "SUBQUERY" || !list_items(&table["column_name_alias"]).is_empty() {
            return false;
        }
        let Some(input_names) = list_input_names(select, &keys) else {
            return false;
        };
        select["where_clause"] = Value::Null;
        self.remove_group_filters(&mut select["from_table"]["subquery"]["node"], &input_names)
    }

    /// Whether `key` has one value in each group, window partition and `DISTINCT ON` set of `select`.
    fn is_constant_in_groups(&self, select: &Value, key: &Value) -> bool {
        let is_indirect = has_node(key, &|node| {
            INDIRECT_CLASSES.contains(&get_string(&node["class"]))
        });
        // SQL itself requires that an expression with no aggregate is constant in each group.
        if is_indirect || self.functions.has_aggregate(key) || !list_windows(key).is_empty() {
            return false;
        }
        let refers_to_alias = has_node(key, &|node| self.may_refer_to_alias(select, node, key));
        let window_keys = list_clauses(select)
            .flat_map(list_windows)
            .map(|window| &window["partitions"]);
        let distinct_keys = list_items(&select["modifiers"])
            .iter()
            .filter(|modifier| is_distinct_modifier(modifier))
            .map(|modifier| &modifier["distinct_on_targets"])
            .filter(|targets| !list_items(targets).is_empty());
        !refers_to_alias
            && window_keys
                .into_iter()
                .all(|targets| self.is_window_key(select, key, list_items(targets)))
            && distinct_keys
                .into_iter()
                .all(|targets| is_distinct_key(select, key, list_items(targets)))
    }

    /// Whether `node`, which is in `key`, may name another item of the select list in place of an input column.
    fn may_refer_to_alias(&self, select: &Value, node: &Value, key: &Value) -> bool {
        let Some(name) = get_column_name(node) else {
            return false;
        };
        find_aliased_item(select, name).is_some_and(|item| item != key)
            && !(select["from_table"]["type"] == "BASE_TABLE"
                && self.may_be_input_column(select, name))
    }

    /// In `PARTITION BY`, a name is an input column if there is one, and else an alias.
    fn is_window_key(&self, select: &Value, key: &Value, targets: &[Value]) -> bool {
        let alias = get_string(&key["alias"]);
        let has_alias = targets
            .iter()
            .any(|target| is_unqualified_reference(target, alias));
        (has_alias && !self.may_be_input_column(select, alias)) || is_function_of(key, targets)
    }

    fn may_be_input_column(&self, select: &Value, name: &str) -> bool {
        let table = &select["from_table"];
        self.source_names.contains(&name.to_ascii_lowercase())
            || has_node(table, &|node| {
                is_same_identifier(get_string(node), name)
                    || node["type"] == "JOIN"
                    || node["type"] == "PIVOT"
                    || node["columns"] == true
            })
    }
}

/// In `DISTINCT ON`, a name is an alias if there is one, and else an input column.
fn is_distinct_key(select: &Value, key: &Value, targets: &[Value]) -> bool {
    let mut resolved_targets = Vec::new();
    for target in targets {
        let item = get_column_name(target)
            .filter(|name| is_unqualified_reference(target, name))
            .and_then(|name| find_aliased_item(select, name));
        resolved_targets.push(item.unwrap_or(target).clone());
    }
    is_function_of(key, &resolved_targets)
}

/// Whether `expression` reads columns only through `arguments`.
fn is_function_of(expression: &Value, arguments: &[Value]) -> bool {
    let is_argument = arguments.iter().any(|argument| {
        is_same_expression(argument, expression)
            || get_column_name(expression).is_some_and(|name| {
                is_unqualified_reference(expression, name)
                    && is_unqualified_reference(argument, name)
            })
    });
    is_argument
        || (expression["class"] != "COLUMN_REF"
            && !has_method_receiver(expression)
            && list_children(expression)
                .into_iter()
                .all(|child| is_function_of(child, arguments)))
}

/// In `name.upper()`, the parser takes the column for the function's schema.
fn has_method_receiver(node: &Value) -> bool {
    let schema = get_string(&node["schema"]);
    let path = list_items(&node["qualified_name"]["path"]);
    node["class"] == "FUNCTION"
        && ((!schema.is_empty() && schema != "main") || (path.len() > 1 && path[0] != "main"))
}

fn is_unqualified_reference(node: &Value, name: &str) -> bool {
    matches!(list_items(&node["column_names"]), [only] if is_same_identifier(get_string(only), name))
}

fn find_aliased_item<'a>(select: &'a Value, name: &str) -> Option<&'a Value> {
    list_items(&select["select_list"])
        .iter()
        .find(|item| is_same_identifier(get_string(&item["alias"]), name))
}

/// The expression of the result column `name`. `None` if that is not certain.
fn find_output_expression(select: &Value, name: &str) -> Option<Value> {
    let has_name = |item: &&Value| match get_string(&item["alias"]) {
        "" => get_column_name(item).is_some_and(|column| is_same_identifier(column, name)),
        alias => is_same_identifier(alias, name),
    };
    let items = list_items(&select["select_list"]);
    let mut stars = items
        .iter()
        .filter(|item| has_node(item, &|node| node["class"] == "STAR"));
    // A star that renames, replaces or selects by pattern may give the name to any column.
    if stars.any(|star| {
        star["class"] != "STAR"
            || star["columns"] == true
            || has_node(&star["replace_list"], &|node| {
                is_same_identifier(get_string(node), name)
            })
            || has_node(&star["rename_list"], &|node| {
                is_same_identifier(get_string(node), name)
            })
    }) {
        return None;
    }
    let item = items.iter().find(has_name).cloned();
    Some(item.unwrap_or_else(|| build_column_reference(name)))
}

fn build_column_reference(name: &str) -> Value {
    json!({"class": "COLUMN_REF", "column_names": [name]})
}

fn has_star(select: &Value) -> bool {
    list_items(&select["select_list"])
        .iter()
        .any(|item| item["class"] == "STAR")
}

/// The columns of the subquery in `FROM` that `keys` read. `None` if a reference may be to a member of a struct.
fn list_input_names(select: &Value, keys: &[Value]) -> Option<Vec<String>> {
    let table_alias = get_string(&select["from_table"]["alias"]);
    let mut names = Vec::new();
    for key in keys {
        if has_node(key, &has_method_receiver) {
            return None;
        }
        for reference in list_nodes(key, &|node| node["class"] == "COLUMN_REF") {
            match list_items(&reference["column_names"]) {
                [name] => names.push(get_string(name).to_owned()),
                [table, name] if is_same_identifier(get_string(table), table_alias) => {
                    names.push(get_string(name).to_owned());
                }
                _ => return None,
            }
        }
    }
    Some(names)
}
