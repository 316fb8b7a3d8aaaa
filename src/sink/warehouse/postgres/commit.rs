//! Commits a load. If the response to `COMMIT` is lost, a new connection looks up what became of the transaction.

use std::time::Duration;

use tokio::time::{sleep, timeout};
use tokio_postgres::types::Type;

use super::client::PostgresClient;
use super::connect::ServerEndpoint;
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::RunContext;
use crate::sink::warehouse::error::WarehouseError;

/// A restarted or promoted server may give the id of a lost transaction to another, so its start time is compared.
const SERVER_START_SQL: &str = "extract(epoch FROM pg_postmaster_start_time())::text";
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Identifies a transaction from another connection.
struct TransactionId {
    id: String,
    server_start: String,
}

/// What the server knows about a transaction whose connection has failed.
enum CommitStatus {
    Committed,
    RolledBack,
    Unknown,
}

/// Commits the open transaction of `client`. `COMMIT` is sent once.
pub(super) fn commit_transaction(client: &PostgresClient, context: &RunContext) -> Result<()> {
    let transaction = query_transaction_id(client)?;
    let error = match client.execute_query("COMMIT", &[], 0) {
        Err(error) if error.kind() == ErrorKind::Infrastructure => error,
        result => return result.map(drop),
    };
    tracing::info!("looking up the transaction, because its COMMIT failed: {error}");
    let endpoint = client.endpoint();
    let status = context.block_on(async {
        let lookup = wait_for_status(endpoint, &transaction);
        let result = timeout(endpoint.timeouts.transfer_timeout(), lookup).await;
        Ok(result.unwrap_or(CommitStatus::Unknown))
    })?;
    match status {
        CommitStatus::Committed => Ok(()),
        CommitStatus::RolledBack => Err(error.with_detail("the transaction was rolled back")),
        CommitStatus::Unknown => Err(error
            .with_detail(format!(
                "the transaction {} may have been committed",
                transaction.id
            ))
            .with_source(WarehouseError::OutcomeUnknown)),
    }
}

fn query_transaction_id(client: &PostgresClient) -> Result<TransactionId> {
    let sql = format!("SELECT txid_current(), {SERVER_START_SQL}");
    let row = client.execute_query(&sql, &[], 1)?.rows.concat();
    match <[_; 2]>::try_from(row) {
        Ok([Some(id), Some(server_start)]) => Ok(TransactionId { id, server_start }),
        _ => Err(Error::internal_error("Postgres returned no transaction id")),
    }
}

/// Polls until the transaction has ended, also while the server is unreachable.
async fn wait_for_status(endpoint: &ServerEndpoint, transaction: &TransactionId) -> CommitStatus {
    loop {
        let lookup = query_status(endpoint, transaction);
        if let Ok(Ok(Some(status))) = timeout(endpoint.login_timeout, lookup).await {
            return status;
        }
        sleep(POLL_INTERVAL).await;
    }
}

/// Returns `None` while the transaction is in progress.
async fn query_status(
    endpoint: &ServerEndpoint,
    transaction: &TransactionId,
) -> Result<Option<CommitStatus>, tokio_postgres::Error> {
    let client = endpoint.open_connection().await?;
    let sql = format!("SELECT CASE WHEN {SERVER_START_SQL} = $2 THEN txid_status($1::bigint) END");
    let id = (&transaction.id as _, Type::TEXT);
    let server_start = (&transaction.server_start as _, Type::TEXT);
    let row = client.query_typed_one(&sql, &[id, server_start]).await?;
    Ok(match row.try_get(0)? {
        Some("committed") => Some(CommitStatus::Committed),
        Some("aborted") => Some(CommitStatus::RolledBack),
        Some(_) => {
            // A session that never received the COMMIT would keep its transaction, and the table's lock.
            let sql = "SELECT pg_terminate_backend(pid) FROM pg_catalog.pg_stat_activity \
                       WHERE backend_xid::text = ($1::bigint % 4294967296)::text AND state = 'idle in transaction'";
            client
                .execute_typed(sql, &[(&transaction.id, Type::TEXT)])
                .await?;
            None
        }
        None => Some(CommitStatus::Unknown),
    })
}
