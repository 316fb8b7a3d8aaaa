//! DuckDB's JSON syntax tree of a query, in the forms of versions 1.5 and 2.0.

use indexmap::IndexMap;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::engine::connection::DuckDbConnection;
use crate::sql::{is_same_identifier, quote_literal};

const SOURCE_NAME: &str = "src";

/// A common table expression, or the transform that `src` stands for.
#[derive(Clone)]
pub(super) struct NamedQuery {
    name: String,
    column_aliases: Vec<Value>,
    pub node: Value,
}

impl NamedQuery {
    pub fn from_source(node: Value) -> Self {
        Self {
            name: SOURCE_NAME.to_owned(),
            column_aliases: Vec::new(),
            node,
        }
    }
}

/// The root node of a `SELECT` statement. `None` for any other SQL.
pub(super) fn parse_query(connection: &DuckDbConnection, sql: &str) -> Option<Value> {
    let serialize_sql = format!("SELECT json_serialize_sql({})::VARCHAR", quote_literal(sql));
    let mut tree = parse_json(&connection.query_string(&serialize_sql).ok()?)?;
    Some(tree.pointer_mut("/statements/0/node")?.take())
}

/// The SQL text of a root node.
pub(super) fn format_query(connection: &DuckDbConnection, node: Value) -> Option<String> {
    let tree = json!({"error": false, "statements": [{"node": node}]}).to_string();
    connection
        .query_string(&format!(
            "SELECT json_deserialize_sql({})",
            quote_literal(&tree)
        ))
        .ok()
}

/// A long chain of operators is nested deeper than serde_json parses in one call.
fn parse_json(text: &str) -> Option<Value> {
    if let Ok(value) = serde_json::from_str(text) {
        return Some(value);
    }
    if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(text) {
        return items.iter().map(|item| parse_json(item.get())).collect();
    }
    serde_json::from_str::<IndexMap<String, &RawValue>>(text)
        .ok()?
        .into_iter()
        .map(|(key, member)| Some((key, parse_json(member.get())?)))
        .collect()
}

/// Replaces each reference to one of `tables`, or to a common table expression, with a subquery.
pub(super) fn inline_tables(node: &mut Value, tables: &[NamedQuery]) {
    if node["type"] == "BASE_TABLE" {
        inline_table(node, tables);
        return;
    }
    let definitions = match node.pointer_mut("/cte_map/map") {
        Some(Value::Array(definitions)) => std::mem::take(definitions),
        _ => Vec::new(),
    };
    let mut extended_tables = Vec::new();
    if !definitions.is_empty() {
        extended_tables = tables.to_vec();
    }
    for definition in &definitions {
        let value = &definition["value"];
        let mut query_node = value
            .get("query_node")
            .unwrap_or(&value["query"]["node"])
            .clone();
        inline_tables(&mut query_node, &extended_tables);
        extended_tables.push(NamedQuery {
            name: get_string(&definition["key"]).to_owned(),
            column_aliases: list_items(&value["aliases"]).to_vec(),
            node: query_node,
        });
    }
    let tables = if definitions.is_empty() {
        tables
    } else {
        &extended_tables
    };
    match node {
        Value::Array(items) => {
            for item in items {
                inline_tables(item, tables);
            }
        }
        Value::Object(members) => {
            for member in members.values_mut() {
                inline_tables(member, tables);
            }
        }
        _ => {}
    }
}

fn inline_table(reference: &mut Value, tables: &[NamedQuery]) {
    let name = get_string(&reference["table_name"]);
    let table = tables
        .iter()
        .rfind(|table| is_same_identifier(&table.name, name));
    let Some(table) = table.filter(|_| !is_qualified(reference)) else {
        return;
    };
    let mut column_aliases = list_items(&reference["column_name_alias"]).to_vec();
    column_aliases.extend(
        table
            .column_aliases
            .iter()
            .skip(column_aliases.len())
            .cloned(),
    );
    let alias = match get_string(&reference["alias"]) {
        "" => name,
        alias => alias,
    };
    *reference = json!({
        "type": "SUBQUERY",
        "alias": alias,
        "sample": reference["sample"],
        "subquery": {"node": table.node},
        "column_name_alias": column_aliases,
    });
}

/// Whether a table reference names a schema.
pub(super) fn is_qualified(reference: &Value) -> bool {
    !get_string(&reference["schema_name"]).is_empty()
        || list_items(&reference["qualified_name"]["path"]).len() > 1
}

/// Whether `node` is a reference to the table `src`.
pub(super) fn is_source_table(node: &Value) -> bool {
    node["type"] == "BASE_TABLE" && is_same_identifier(get_string(&node["table_name"]), SOURCE_NAME)
}

/// Whether `text` has `src` as a word.
pub(super) fn has_source_word(text: &str) -> bool {
    text.split(|character: char| !character.is_alphanumeric() && character != '_')
        .any(|word| is_same_identifier(word, SOURCE_NAME))
}

/// The items of an array. Any other value has none.
pub(super) fn list_items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The text of a string. Any other value has an empty one.
pub(super) fn get_string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The items of an array, or the members of an object.
pub(super) fn list_children(node: &Value) -> Vec<&Value> {
    match node {
        Value::Array(items) => items.iter().collect(),
        Value::Object(members) => members.values().collect(),
        _ => Vec::new(),
    }
}
