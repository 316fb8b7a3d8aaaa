//! Classifies a statement of an action by its effect on the lake and on the session.

use crate::sql::{SqlSyntax, TokenKind, tokenize_sql};

/// What a statement does to the lake's transaction and data files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum StatementKind {
    Begin,
    Commit,
    Rollback,
    /// `CHECKPOINT` of the current database, or of the lake by its name.
    Checkpoint,
    /// It can write data files, and can run in a transaction.
    Write,
    Other,
}

/// What a statement leaves in the session for later statements.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum SessionEffect {
    None,
    /// Repeating the statement restores it in a new session.
    Setting,
    /// It is lost when the connection is closed, as a temporary table is.
    State,
    /// Later statements may use another database than the lake.
    OtherDatabase,
}

/// Classifies the single statement `sql`.
pub(super) fn classify_statement(sql: &str, lake_name: &str) -> (StatementKind, SessionEffect) {
    // The words before the first expression or column list name the command and its object.
    let words: Vec<_> = tokenize_sql(sql, SqlSyntax::DUCKDB)
        .take_while(|token| token.text != "(" && !token.text.eq_ignore_ascii_case("as"))
        .filter(|token| matches!(token.kind, TokenKind::Word | TokenKind::QuotedIdentifier))
        .map(|token| token.text.trim_matches('"').to_ascii_lowercase())
        .collect();
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    (select_kind(&words, lake_name), select_effect(&words))
}

fn select_kind(words: &[&str], lake_name: &str) -> StatementKind {
    match words {
        ["begin" | "start", ..] => StatementKind::Begin,
        ["commit" | "end", ..] => StatementKind::Commit,
        ["rollback" | "abort", ..] => StatementKind::Rollback,
        ["checkpoint", database @ ..] | ["force", "checkpoint", database @ ..]
            if database
                .iter()
                .all(|name| name.eq_ignore_ascii_case(lake_name)) =>
        {
            StatementKind::Checkpoint
        }
        [
            "call" | "copy" | "create" | "delete" | "execute" | "explain" | "import" | "insert"
            | "merge" | "update" | "with",
            ..,
        ] => StatementKind::Write,
        // The maintenance functions are table functions, so a query can call them too.
        ["select" | "from", .., function]
            if [
                "merge_adjacent_files",
                "rewrite_data_files",
                "flush_inlined_data",
            ]
            .contains(&function.trim_start_matches("ducklake_")) =>
        {
            StatementKind::Write
        }
        _ => StatementKind::Other,
    }
}

fn select_effect(words: &[&str]) -> SessionEffect {
    let has_any = |names: &[&str]| words.iter().any(|word| names.contains(word));
    match words {
        ["attach" | "detach", ..] | ["use", "memory" | "temp", ..] => SessionEffect::OtherDatabase,
        ["create", ..] if has_any(&["temp", "temporary", "memory", "secret"]) => {
            SessionEffect::State
        }
        ["set", "variable", ..] | ["prepare" | "pragma", ..] => SessionEffect::State,
        ["set" | "reset" | "use" | "load", ..] => SessionEffect::Setting,
        _ => SessionEffect::None,
    }
}

#[cfg(test)]
mod tests {
    use super::{SessionEffect as Effect, StatementKind as Kind, *};

    #[test]
    fn classification_uses_only_command_and_object_name() {
        for (sql, kind, effect) in [
            (
                "/* a */ Insert INTO t VALUES (1)",
                Kind::Write,
                Effect::None,
            ),
            ("CREATE TABLE t (temp INT)", Kind::Write, Effect::None),
            (
                "CREATE TABLE t AS SELECT temp FROM u",
                Kind::Write,
                Effect::None,
            ),
            (
                "CREATE OR REPLACE TEMP TABLE t AS FROM u",
                Kind::Write,
                Effect::State,
            ),
            (
                "FROM ducklake_merge_adjacent_files('lake')",
                Kind::Write,
                Effect::None,
            ),
            ("FORCE CHECKPOINT \"Lake\"", Kind::Checkpoint, Effect::None),
            ("CHECKPOINT other", Kind::Other, Effect::None),
            ("SET VARIABLE v = 1", Kind::Other, Effect::State),
            ("USE lake.raw", Kind::Other, Effect::Setting),
            ("ATTACH 'other.duckdb'", Kind::Other, Effect::OtherDatabase),
        ] {
            assert_eq!(classify_statement(sql, "lake"), (kind, effect), "{sql}");
        }
    }
}
