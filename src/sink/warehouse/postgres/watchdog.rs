//! Tells a server that is executing a long statement from one that has stalled.
//!
//! Neither sends any data. So after each idle timeout, a second connection asks the server for the statement's status.

use std::pin::pin;

use tokio::time::{sleep, timeout};
use tokio_postgres::SimpleQueryMessage;

use super::connect::ServerEndpoint;
use crate::error::Result;
use crate::net::{MAX_ATTEMPTS, generate_request_id};

/// Monitors the statements of one connection.
pub struct Watchdog {
    endpoint: ServerEndpoint,
    /// A comment that starts each monitored statement. Behind a pooler, a process id would not identify them.
    tag: String,
}

/// What the server reports about a statement that has sent no data.
#[derive(PartialEq)]
enum StatementStatus {
    /// The statement is running, or the server is up and does not report a status.
    Running,
    /// The statement is waiting for a lock that these server processes hold.
    Blocked(String),
    /// The server is unreachable, does not have the statement, or is waiting for this client.
    Missing,
}

impl Watchdog {
    /// A watchdog that probes `endpoint`.
    pub fn new(endpoint: ServerEndpoint) -> Self {
        Self {
            endpoint,
            tag: format!("/* tablefile {} */ ", generate_request_id()),
        }
    }

    /// The monitored server.
    pub fn endpoint(&self) -> &ServerEndpoint {
        &self.endpoint
    }

    /// The statement as it must be sent for [`Watchdog::watch_request`] to find it.
    pub fn tag_statement(&self, sql: &str) -> String {
        format!("{}{sql}", self.tag)
    }

    /// Waits for `request` for as long as the server shows that it is executing a tagged statement.
    pub async fn watch_request<T>(
        &self,
        request: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T> {
        let endpoint = &self.endpoint;
        tokio::select! {
            biased;
            result = pin!(request) => result.map_err(|source| endpoint.convert_error(&source)),
            () = self.wait_until_stalled() => {
                let server = format!("{} at {}", endpoint.product_name, endpoint.address);
                Err(endpoint.timeouts.timeout_error(&server))
            }
        }
    }

    async fn wait_until_stalled(&self) {
        let mut missing_count = 0;
        let mut previous_status = StatementStatus::Running;
        while missing_count < MAX_ATTEMPTS {
            sleep(self.endpoint.timeouts.idle_timeout()).await;
            // Boxed to keep this future small, because nearly every request ends before the first probe.
            let status = Box::pin(self.probe_status()).await;
            missing_count = if status == StatementStatus::Missing {
                missing_count + 1
            } else {
                0
            };
            if let StatementStatus::Blocked(holders) = &status
                && status != previous_status
            {
                tracing::info!("waiting for a lock of the server's process {holders}");
            }
            previous_status = status;
        }
    }

    async fn probe_status(&self) -> StatementStatus {
        let endpoint = &self.endpoint;
        let client = match timeout(endpoint.login_timeout, endpoint.open_connection()).await {
            Ok(Ok(client)) => client,
            Ok(Err(source)) if source.as_db_error().is_some() => return StatementStatus::Running,
            _ => return StatementStatus::Missing,
        };
        if timeout(endpoint.login_timeout, client.simple_query("SELECT 1"))
            .await
            .is_err()
        {
            return if endpoint.profile.allows_pooler {
                StatementStatus::Running
            } else {
                StatementStatus::Missing
            };
        }
        let sql = (endpoint.profile.build_status_sql)(&self.tag);
        // A busy server may queue this query, and a role may lack access to its view.
        let Ok(Ok(messages)) = timeout(endpoint.login_timeout, client.simple_query(&sql)).await
        else {
            return StatementStatus::Running;
        };
        let holders = messages.iter().find_map(|message| match message {
            SimpleQueryMessage::Row(row) => row.get(0),
            _ => None,
        });
        match holders {
            None => StatementStatus::Missing,
            Some("") => StatementStatus::Running,
            Some(holders) => StatementStatus::Blocked(holders.to_owned()),
        }
    }
}
