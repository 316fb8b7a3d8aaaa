//! Splits DuckDB SQL into statements, and tells a job's setup statements from its query.

use std::ops::Range;

use super::tokenizer::{SqlSyntax, TokenKind, tokenize_sql};
use crate::error::{Error, Result};

/// The tokens that a query can start with.
const QUERY_KEYWORDS: [&str; 13] = [
    "select",
    "with",
    "from",
    "values",
    "table",
    "pivot",
    "unpivot",
    "pivot_wider",
    "pivot_longer",
    "describe",
    "summarize",
    "show",
    "(",
];

/// The byte ranges of a job's statements, without their semicolons.
#[derive(Debug, PartialEq)]
pub struct QueryStatements {
    /// The statements before the query, such as `SET` and `CREATE MACRO`.
    pub setup: Vec<Range<usize>>,
    /// The query, which is the last statement.
    pub query: Range<usize>,
}

/// The byte range of each statement, from its first token to its last. Empty statements are omitted.
pub fn split_statements(sql: &str) -> Vec<Range<usize>> {
    let mut statements = Vec::new();
    let mut current: Option<Range<usize>> = None;
    for token in tokenize_sql(sql, SqlSyntax::DUCKDB) {
        if token.kind == TokenKind::Semicolon {
            statements.extend(current.take());
        } else if !token.kind.is_trivia() {
            current.get_or_insert(token.range()).end = token.range().end;
        }
    }
    statements.extend(current);
    statements
}

/// Splits `sql` into setup statements and one query. Fails if there is no query, or a statement follows it.
pub fn split_query(sql: &str) -> Result<QueryStatements> {
    let mut statements = split_statements(sql);
    let Some(query_index) = statements
        .iter()
        .position(|range| is_query(&sql[range.clone()]))
    else {
        return Err(Error::query_error("the SQL holds no query")
            .with_hint("end it with one, such as SELECT * FROM src"));
    };
    if let Some(extra) = statements.get(query_index + 1) {
        let line_number = sql[..extra.start].matches('\n').count() + 1;
        let message = format!("line {line_number} of the SQL starts a statement after the query");
        return Err(Error::query_error(message).with_hint(
            "only set-up statements, such as SET and CREATE MACRO, may accompany the query, and they come first",
        ));
    }
    let query = statements.remove(query_index);
    Ok(QueryStatements {
        setup: statements,
        query,
    })
}

/// Whether `sql` is a query with no setup statements, which has no side effects and so may run twice.
pub fn is_single_query(sql: &str) -> bool {
    split_query(sql).is_ok_and(|statements| statements.setup.is_empty())
}

fn is_query(statement: &str) -> bool {
    tokenize_sql(statement, SqlSyntax::DUCKDB)
        .next()
        .is_some_and(|token| {
            QUERY_KEYWORDS
                .iter()
                .any(|keyword| keyword.eq_ignore_ascii_case(token.text))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn split_ignores_semicolons_in_quotes_and_comments() {
        let query = r#"(SELECT ';', 'it''s;', "a;b", E'\';', $$;$$, $x$ $$; $x$, a$b /* ; /* ; */ ; */ FROM src)"#;
        let sql = format!(
            "-- first;\nSET x = 1;; /* y */ CREATE MACRO m() AS ';';\n{query} ; -- done; really"
        );
        let statements = split_query(&sql).unwrap();
        assert_eq!(&sql[statements.query], query);
        let setup: Vec<_> = statements
            .setup
            .into_iter()
            .map(|range| &sql[range])
            .collect();
        assert_eq!(setup, ["SET x = 1", "CREATE MACRO m() AS ';'"]);
    }

    #[test]
    fn split_requires_one_query_as_last_statement() {
        let error = split_query("FROM src;\nDELETE FROM src").unwrap_err();
        assert!(error.to_string().contains("line 2"));
        assert!(split_query("-- todo").is_err());
        assert!(split_query("SET x = 1").is_err());
    }

    #[test]
    fn single_query_excludes_setup_statements() {
        assert!(is_single_query("-- note\nfrom src;"));
        assert!(!is_single_query("SET x = 1; FROM src"));
    }
}
