//! Commits a load. If the response to `COMMIT` is lost, a new connection looks up the transaction's status.

use std::time::{Duration, Instant};

use crate::error::{ErrorKind, Result};
use crate::net::{NetworkTimeouts, generate_request_id};
use crate::runtime::RunContext;
use crate::sink::warehouse::error::unknown_outcome_error;
use crate::sink::warehouse::postgres::PostgresClient;

const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Sends `COMMIT` once. `log_in` opens another connection.
pub(super) fn commit_transaction(
    client: &PostgresClient,
    log_in: impl Fn() -> Result<PostgresClient>,
    context: &RunContext,
) -> Result<()> {
    let commit_id = generate_request_id();
    let error = match client.execute_query(&format!("/* {commit_id} */ COMMIT"), &[], 0) {
        Err(error) if error.kind() == ErrorKind::Infrastructure => error,
        result => return result.map(drop),
    };
    tracing::info!("looking up the transaction, because its COMMIT failed: {error}");
    match log_in().and_then(|client| wait_for_status(&client, &commit_id, context)) {
        Ok(Some(status)) if status == "committed" => Ok(()),
        Ok(Some(status)) if status == "rolledback" => {
            Err(error.with_detail("the transaction was rolled back"))
        }
        _ => Err(unknown_outcome_error(error, "COMMIT")),
    }
}

/// The history views have a transaction only some time after its end. Returns `None` after the idle timeout.
fn wait_for_status(
    client: &PostgresClient,
    commit_id: &str,
    context: &RunContext,
) -> Result<Option<String>> {
    // The literal is split, so that this query does not find itself.
    let sql = format!(
        "SELECT trim(t.status) FROM sys_query_history q JOIN sys_transaction_history t ON t.transaction_id = q.transaction_id \
         WHERE position('{commit_id}' || ' */ COMMIT' IN q.query_text) > 0"
    );
    let deadline = Instant::now() + NetworkTimeouts::from_env()?.idle_timeout();
    loop {
        let status = client
            .execute_query(&sql, &[], 1)?
            .into_first_column()
            .pop();
        if status.is_some() || Instant::now() >= deadline {
            return Ok(status);
        }
        context.sleep(POLL_INTERVAL)?;
    }
}
