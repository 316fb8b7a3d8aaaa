//! Quoting of identifiers and string literals in standard SQL, and DuckDB's rule for matching identifiers.

pub use tablefile_reader::quote_identifier;

/// Whether DuckDB resolves two identifiers to the same object. It ignores the case of ASCII letters only.
pub fn is_same_identifier(left: &str, right: &str) -> bool {
    left.eq_ignore_ascii_case(right)
}

/// Quotes any string as a SQL string literal.
pub fn quote_literal(value: &str) -> String {
    format!("'{}'", value.replace('\'', "''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoting_doubles_only_its_own_quote_character() {
        assert_eq!(quote_identifier(r#"a"b'c"#), r#""a""b'c""#);
        assert_eq!(quote_literal(r#"a"b'c\"#), r#"'a"b''c\'"#);
    }
}
