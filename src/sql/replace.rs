//! Text replacement that leaves strings, quoted identifiers and comments unchanged.

use super::tokenizer::{SqlSyntax, tokenize_sql};

/// Replaces each `pattern` in DuckDB SQL that is outside quotes and comments.
pub fn replace_in_code(sql: &str, pattern: &str, replacement: &str) -> String {
    let mut replaced = String::with_capacity(sql.len());
    let mut code_start = 0;
    for token in tokenize_sql(sql, SqlSyntax::DUCKDB).filter(|token| !token.kind.is_code()) {
        replaced.push_str(&sql[code_start..token.offset].replace(pattern, replacement));
        replaced.push_str(token.text);
        code_start = token.range().end;
    }
    replaced.push_str(&sql[code_start..].replace(pattern, replacement));
    replaced
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replacement_skips_quotes_and_comments() {
        let quoted = r#"'<t>', E'\'<t>', $$<t>$$, "<t>" /* <t> */ -- it's <t>"#;
        assert_eq!(
            replace_in_code(&format!("SELECT <t>.a, {quoted}\nFROM <t>"), "<t>", "src"),
            format!("SELECT src.a, {quoted}\nFROM src")
        );
    }
}
