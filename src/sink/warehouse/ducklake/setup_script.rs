//! The statements that prepare a DuckDB connection for a lake: loading extensions and creating secrets.

use crate::secret::Secret;
use crate::sql::{
    SqlSyntax, TokenKind, quote_identifier, quote_literal, split_statements, tokenize_sql,
};

/// The parameters of `CREATE SECRET` whose values are redacted from error messages.
const REDACTED_PARAMETERS: [&str; 5] = [
    "PASSWORD",
    "SECRET",
    "SESSION_TOKEN",
    "CONNECTION_STRING",
    "BEARER_TOKEN",
];

/// A sequence of statements, with the secret values that they contain.
#[derive(Clone, Default)]
pub(super) struct SetupScript {
    statements: Vec<Secret>,
    secret_values: Vec<Secret>,
}

impl SetupScript {
    pub(super) fn iter_statements(&self) -> impl Iterator<Item = &str> {
        self.statements.iter().map(Secret::expose)
    }

    pub(super) fn load_extension(&mut self, name: &str) {
        self.statements
            .push(format!("LOAD {}", quote_identifier(name)).into());
    }

    /// Adds `CREATE SECRET` with those `parameters` that have a value. An empty `name` creates the type's default secret.
    pub(super) fn create_secret(
        &mut self,
        name: &str,
        secret_type: &str,
        parameters: &[(&str, Option<&str>)],
    ) {
        let mut sql = format!("CREATE OR REPLACE SECRET {name} (TYPE {secret_type}");
        for &(key, value) in parameters {
            let Some(value) = value else { continue };
            sql.push_str(&format!(", {key} {}", quote_literal(value)));
            if REDACTED_PARAMETERS.contains(&key) {
                self.secret_values.push(value.into());
            }
        }
        sql.push(')');
        self.statements.push(sql.into());
    }

    /// Adds the statements of `sql`, except `INSTALL`: a job never downloads an extension.
    pub(super) fn add_user_sql(&mut self, sql: &str) {
        for range in split_statements(sql) {
            let statement = &sql[range];
            if !is_install_statement(statement) {
                self.statements.push(statement.into());
            }
        }
    }

    pub(super) fn append_script(&mut self, other: Self) {
        self.statements.extend(other.statements);
        self.secret_values.extend(other.secret_values);
    }

    /// Replaces each secret value in `message` with `***`.
    pub(super) fn redact_secrets(&self, mut message: String) -> String {
        for value in &self.secret_values {
            message = message.replace(value.expose(), "***");
        }
        message
    }
}

fn is_install_statement(statement: &str) -> bool {
    let first_keyword = tokenize_sql(statement, SqlSyntax::DUCKDB)
        .filter(|token| {
            !matches!(
                token.kind,
                TokenKind::Whitespace | TokenKind::LineComment | TokenKind::BlockComment
            )
        })
        .find(|token| !token.text.eq_ignore_ascii_case("force"));
    first_keyword.is_some_and(|token| token.text.eq_ignore_ascii_case("install"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn install_statements_are_skipped_outside_literals() {
        let mut script = SetupScript::default();
        script.add_user_sql(
            "INSTALL a; /* ; */ force install'b'; -- c\nINSTALL c; SET x = '; INSTALL d';; LOAD a;",
        );
        assert_eq!(
            script.iter_statements().collect::<Vec<_>>(),
            ["SET x = '; INSTALL d'", "LOAD a"]
        );
    }

    #[test]
    fn secret_values_are_quoted_and_redacted() {
        let mut script = SetupScript::default();
        script.create_secret(
            "s",
            "postgres",
            &[
                ("USER", Some("etl")),
                ("PORT", None),
                ("PASSWORD", Some("it's")),
            ],
        );
        assert_eq!(
            script.iter_statements().collect::<Vec<_>>(),
            ["CREATE OR REPLACE SECRET s (TYPE postgres, USER 'etl', PASSWORD 'it''s')"]
        );
        assert_eq!(
            script.redact_secrets("user=etl password=it's".into()),
            "user=etl password=***"
        );
    }
}
