//! Runs the statements of an action, and protects their commits from a lost response.
//!
//! A protected commit closes the connection. The next statement gets a new one, in which the script's settings are
//! repeated. A commit is not protected if later statements may need state that cannot be repeated.

use std::rc::Rc;

use serde_json::Value;

use super::client::DuckLakeClient;
use super::commit::{commit_in_server, commit_without_lookup};
use super::lake::Lake;
use super::statement_kind::{SessionEffect, StatementKind, classify_statement};
use crate::error::{Error, Result};
use crate::runtime::RunContext;
use crate::sink::warehouse::embedded::EmbeddedClient;
use crate::sink::warehouse::session::open_transaction_error;
use crate::sql::{quote_literal, split_statements};

/// The functions that DuckLake's `CHECKPOINT` calls, in its order. It cannot run in a transaction, and each of them can.
const CHECKPOINT_FUNCTIONS: [&str; 6] = [
    "ducklake_flush_inlined_data",
    "ducklake_expire_snapshots",
    "ducklake_merge_adjacent_files",
    "ducklake_rewrite_data_files",
    "ducklake_cleanup_old_files",
    "ducklake_delete_orphaned_files",
];

/// Runs each item of `script` with `execute`, and returns the result of each item's last statement, which also gets
/// the item's parameters. A `COMMIT` or a `CHECKPOINT` may have no result. Creates the lake unless it exists.
pub(super) fn run_script<T>(
    lake: &Lake,
    context: &RunContext,
    script: &[(&str, &[Value])],
    execute: impl Fn(&DuckLakeClient, &str, &[Value]) -> Result<T>,
) -> Result<Vec<Option<T>>> {
    let mut session = ScriptSession {
        lake,
        context,
        settings: Vec::new(),
        has_state: false,
        can_protect: lake.catalog().engine().is_server(),
        is_in_transaction: false,
        has_commit_message: false,
    };
    lake.write_lake(|| {
        let mut results = Vec::new();
        for (item_index, &(sql, parameters)) in script.iter().enumerate() {
            let ranges = split_statements(sql);
            if ranges.len() > 1 {
                validate_syntax(&*session.get_or_restore_client()?, sql)?;
            }
            let mut result = None;
            for (index, range) in ranges.iter().enumerate() {
                let ends_item = index + 1 == ranges.len();
                let statement = &sql[range.clone()];
                let parameters = if ends_item { parameters } else { &[] };
                let is_last = ends_item && item_index + 1 == script.len();
                result = session.run_statement(statement, is_last, |client| {
                    execute(client, statement, parameters)
                })?;
            }
            results.push(result);
        }
        if session.is_in_transaction {
            return Err(open_transaction_error());
        }
        Ok(results)
    })
}

/// Fails if any statement of `sql` has a syntax error, so that those before it are not committed.
fn validate_syntax(client: &DuckLakeClient, sql: &str) -> Result<()> {
    let query = "SELECT json_extract_string(tree, 'error_message') FROM (SELECT json_serialize_sql(?::VARCHAR) AS tree) \
                 WHERE json_extract_string(tree, 'error_type') = 'parser'";
    let messages = client.run_query(query, &[sql.into()], 1)?;
    match messages.into_first_column().first() {
        Some(message) => Err(Error::query_error(format!(
            "DuckLake: Parser Error: {message}"
        ))),
        None => Ok(()),
    }
}

/// What a script's statements have left in their session.
struct ScriptSession<'a> {
    lake: &'a Lake,
    context: &'a RunContext,
    settings: Vec<&'a str>,
    has_state: bool,
    /// False for a catalog file, which loses no response, and once a commit may be that of another database.
    can_protect: bool,
    is_in_transaction: bool,
    /// Whether the open transaction has its own commit message, which a commit's id must not overwrite.
    has_commit_message: bool,
}

impl<'a> ScriptSession<'a> {
    fn run_statement<T>(
        &mut self,
        sql: &'a str,
        is_last: bool,
        execute: impl FnOnce(&DuckLakeClient) -> Result<T>,
    ) -> Result<Option<T>> {
        // The statement's own setting is not yet among those that a new connection repeats.
        self.get_or_restore_client()?;
        let (kind, effect) = classify_statement(sql, self.lake.catalog().lake_name());
        match effect {
            SessionEffect::None => {}
            SessionEffect::Setting => self.settings.push(sql),
            SessionEffect::State => self.has_state = true,
            SessionEffect::OtherDatabase => self.can_protect = false,
        }
        let is_protected = self.can_protect && (is_last || !self.has_state);
        let was_in_transaction = self.is_in_transaction;
        match kind {
            StatementKind::Begin => {
                (self.is_in_transaction, self.has_commit_message) = (true, false)
            }
            StatementKind::Commit | StatementKind::Rollback => self.is_in_transaction = false,
            _ => self.has_commit_message |= sql.to_ascii_lowercase().contains("set_commit_message"),
        }
        match kind {
            StatementKind::Commit if is_protected && was_in_transaction => {
                if self.has_commit_message {
                    commit_without_lookup(self.lake)?;
                } else {
                    commit_in_server(self.lake, self.context)?;
                }
                Ok(None)
            }
            StatementKind::Write if is_protected && !was_in_transaction => {
                self.write_in_transaction(execute).map(Some)
            }
            StatementKind::Checkpoint if is_protected && !was_in_transaction => {
                let lake_name = quote_literal(self.lake.catalog().lake_name());
                for function in CHECKPOINT_FUNCTIONS {
                    self.write_in_transaction(|client| {
                        client.execute_statement(&format!("CALL {function}({lake_name})"))
                    })?;
                }
                Ok(None)
            }
            _ => execute(&*self.get_or_restore_client()?).map(Some),
        }
    }

    fn write_in_transaction<T>(
        &self,
        write: impl FnOnce(&DuckLakeClient) -> Result<T>,
    ) -> Result<T> {
        let client = self.get_or_restore_client()?;
        client.execute_statement("BEGIN")?;
        let output = write(&client)?;
        drop(client);
        commit_in_server(self.lake, self.context)?;
        Ok(output)
    }

    /// The connection, with the lake attached and the settings applied.
    fn get_or_restore_client(&self) -> Result<Rc<DuckLakeClient>> {
        let is_closed = self.lake.is_client_closed();
        let client = self.lake.get_or_open_client()?;
        if is_closed {
            self.lake.attach_or_create_lake(&client)?;
            for sql in &self.settings {
                client.execute_statement(sql)?;
            }
        }
        Ok(client)
    }
}
