//! Commits a transaction in a catalog server, where the response to `COMMIT` can be lost.

use std::time::{Duration, Instant};

use super::lake::Lake;
use crate::error::{Error, Result};
use crate::net::{NetworkTimeouts, generate_request_id};
use crate::runtime::RunContext;
use crate::sink::warehouse::embedded::EmbeddedClient;
use crate::sink::warehouse::error::WarehouseError;
use crate::sql::{quote_identifier, quote_literal};

/// After any failed commit, DuckLake deletes the transaction's data files. If the catalog had committed, the table
/// could never be read again. So the files are made inaccessible first, which lasts until the connection is closed.
const DISABLE_FILE_ACCESS_SQL: &str = "SET disabled_filesystems = \
     'LocalFileSystem,S3FileSystem,AzureBlobStorageFileSystem,AzureDfsStorageFileSystem'";
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// The source of the error for a `COMMIT` that did not take effect.
#[derive(Debug, thiserror::Error)]
#[error("the catalog has no snapshot of the commit")]
pub(super) struct CommitRejected;

/// Commits the open transaction of `lake`, and closes its connection. `COMMIT` is sent once.
pub(super) fn commit_in_server(lake: &Lake, context: &RunContext) -> Result<()> {
    let lake_name = quote_identifier(lake.catalog().lake_name());
    let commit_id = quote_literal(&generate_request_id().to_string());
    lake.get_or_open_client()?.execute_statement(&format!(
        "CALL {lake_name}.set_commit_message('tablefile', 'tablefile', extra_info => {commit_id})"
    ))?;
    let Some(error) = send_commit(lake)? else {
        return Ok(());
    };

    // The error is usually that of the attempt to delete the files, which hides the cause.
    tracing::debug!("{error}");
    tracing::info!("looking up the snapshot, because its COMMIT failed");
    let sql =
        format!("SELECT 1 FROM {lake_name}.snapshots() WHERE commit_extra_info = {commit_id}");
    let deadline = Instant::now() + NetworkTimeouts::from_env()?.transfer_timeout();
    loop {
        let result = lake.read_lake(|client| client.run_query(&sql, &[], 0));
        lake.close_client();
        match result {
            Ok(snapshots) if snapshots.returned_row_count > 0 => return Ok(()),
            Ok(_) => {
                return Err(Error::infrastructure_error("DuckLake: COMMIT failed, and the catalog has no snapshot of it")
                    .with_hint("run it again: the connection failed, or the catalog rejected the changes, as it does those that conflict with another writer's")
                    .with_source(CommitRejected));
            }
            Err(error) if Instant::now() >= deadline => {
                return Err(Error::infrastructure_error(format!(
                    "COMMIT failed, and may have taken effect; its snapshot cannot be looked up: {error}"
                )).with_source(WarehouseError::OutcomeUnknown));
            }
            Err(_) => {}
        }
        context.sleep(POLL_INTERVAL)?;
    }
}

/// Works like [`commit_in_server`], but keeps the transaction's own commit message, and so has no id to look up.
pub(super) fn commit_without_lookup(lake: &Lake) -> Result<()> {
    let Some(error) = send_commit(lake)? else {
        return Ok(());
    };
    Err(
        Error::infrastructure_error(format!("COMMIT failed, and may have taken effect: {error}"))
            .with_hint("look for the transaction's commit message in the lake's snapshots()")
            .with_source(WarehouseError::OutcomeUnknown),
    )
}

/// Sends `COMMIT` with no access to data files, and closes the connection. Returns the error of `COMMIT` itself.
fn send_commit(lake: &Lake) -> Result<Option<Error>> {
    let client = lake.get_or_open_client()?;
    client.execute_statement(DISABLE_FILE_ACCESS_SQL)?;
    let error = client.execute_statement("COMMIT").err();
    lake.close_client();
    Ok(error)
}
