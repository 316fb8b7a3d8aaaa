//! Gives the statements on a catalog server a timeout.
//!
//! DuckDB cannot interrupt its Postgres or MySQL driver, so each statement runs on a thread that can be abandoned. A
//! statement that reads or writes data files is making progress, however long it takes; DuckDB's log shows that.

use std::cell::RefCell;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::thread;

use serde_json::Value;

use crate::engine::RawConnection;
use crate::error::{Error, Result};
use crate::net::{MAX_ATTEMPTS, NetworkTimeouts};
use crate::sink::warehouse::embedded::EmbeddedClient;
use crate::sink::warehouse::query_result::QueryResult;
use crate::sink::warehouse::typed_result::TypedResult;

/// DuckDB's limit on the depth of an expression assumes the stack of a main thread.
const STACK_BYTES: usize = 8 << 20;

/// A connection whose statements fail if they make no progress.
pub(super) struct WatchedConnection {
    /// `None` while a statement runs, and after one has timed out.
    connection: RefCell<Option<RawConnection>>,
    log_connection: RawConnection,
    timeouts: NetworkTimeouts,
}

impl WatchedConnection {
    pub(super) fn new(connection: RawConnection) -> Result<Self> {
        connection.execute_statement("CALL enable_logging('FileSystem', storage = 'memory')")?;
        Ok(Self {
            log_connection: connection.try_clone()?,
            connection: RefCell::new(Some(connection)),
            timeouts: NetworkTimeouts::from_env()?,
        })
    }

    fn run_on_thread<T: Send + 'static>(
        &self,
        execute: impl FnOnce(&RawConnection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let connection = self.connection.take().ok_or_else(|| self.timeout_error())?;
        let (sender, receiver) = channel();
        let task = move || {
            let result = execute(&connection);
            // After a timeout the connection may have an open transaction, so it must not be closed.
            if let Err(unsent) = sender.send((connection, result)) {
                std::mem::forget(unsent);
            }
        };
        thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn(task)
            .map_err(Error::infrastructure_error)?;
        let (connection, result) = self.wait_for_result(&receiver)?;
        self.connection.replace(Some(connection));
        result
    }

    /// Waits for `receiver`, until [`MAX_ATTEMPTS`] consecutive idle timeouts have passed with no file access.
    fn wait_for_result<T>(&self, receiver: &Receiver<T>) -> Result<T> {
        let mut idle_count = 0;
        while idle_count < MAX_ATTEMPTS {
            match receiver.recv_timeout(self.timeouts.idle_timeout()) {
                Ok(result) => return Ok(result),
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::internal_error(
                        "the thread of a DuckLake statement panicked",
                    ));
                }
                Err(RecvTimeoutError::Timeout) if self.drain_file_log()? => idle_count = 0,
                Err(RecvTimeoutError::Timeout) => idle_count += 1,
            }
        }
        Err(self.timeout_error())
    }

    /// Empties the log, and returns whether a file was accessed since the previous call.
    fn drain_file_log(&self) -> Result<bool> {
        let entries = self
            .log_connection
            .run_query("SELECT 1 FROM duckdb_logs LIMIT 1", &[], 0)?;
        self.log_connection
            .execute_statement("CALL truncate_duckdb_logs()")?;
        Ok(entries.returned_row_count > 0)
    }

    fn timeout_error(&self) -> Error {
        self.timeouts.timeout_error("the catalog")
    }
}

impl EmbeddedClient for WatchedConnection {
    fn run_query(&self, sql: &str, parameters: &[Value], max_rows: usize) -> Result<QueryResult> {
        let (sql, parameters) = (sql.to_owned(), parameters.to_vec());
        self.run_on_thread(move |connection| connection.run_query(&sql, &parameters, max_rows))
    }

    fn run_typed_query(&self, sql: &str, parameters: &[Value]) -> Result<TypedResult> {
        let (sql, parameters) = (sql.to_owned(), parameters.to_vec());
        self.run_on_thread(move |connection| connection.run_typed_query(&sql, &parameters))
    }
}

impl Drop for WatchedConnection {
    /// DuckDB would roll an open transaction back in a destructor, where a stalled catalog blocks the run and a failed
    /// connection aborts the process. With no transaction, the statement only fails.
    fn drop(&mut self) {
        let _ = self.execute_statement("ROLLBACK");
    }
}
