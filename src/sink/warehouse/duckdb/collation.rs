//! Finds the collations of a table's columns, which DuckDB reports only in the table's `CREATE` statement.

use crate::sink::warehouse::load_plan::TableColumn;
use crate::sql::{SqlSyntax, quote_identifier, tokenize_sql};

/// Appends to the type of each of `columns` the `COLLATE` clause that it has in `create_sql`.
pub(super) fn add_collations(columns: &mut [TableColumn], create_sql: &str) {
    let tokens: Vec<_> = tokenize_sql(create_sql, SqlSyntax::DUCKDB)
        .filter(|token| !token.kind.is_trivia())
        .map(|token| token.text)
        .collect();
    for index in 0..tokens.len() {
        let [name, "VARCHAR", "COLLATE", first_part, rest @ ..] = &tokens[index..] else {
            continue;
        };
        // Collations are combined with dots, as in `nocase.noaccent`.
        let other_parts = rest
            .as_chunks::<2>()
            .0
            .iter()
            .take_while(|[dot, _]| *dot == ".");
        let other_parts: String = other_parts.flatten().copied().collect();
        if let Some(column) = columns.iter_mut().find(|column| {
            column.type_name == "VARCHAR"
                && (column.name == *name || quote_identifier(&column.name) == *name)
        }) {
            column.type_name += &format!(" COLLATE {first_part}{other_parts}");
        }
    }
}
