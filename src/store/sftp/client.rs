//! Shares one session among concurrent operations, and repeats an operation on a new one if the connection fails.

use std::sync::Arc;
use std::time::Instant;

use russh_sftp::protocol::StatusCode;
use tokio::sync::Mutex;

use super::endpoint::Endpoint;
use super::error::SftpError;
use super::session::Session;
use crate::error::{Error, Result};
use crate::net::{AttemptError, NetworkTimeouts, RetryPolicy};
use crate::store::address::StoreAddress;
use crate::store::error::{StoreError, StoreOperation};

pub(super) struct SftpClient {
    address: StoreAddress,
    endpoint: Endpoint,
    timeouts: NetworkTimeouts,
    state: Mutex<ConnectionState>,
}

enum ConnectionState {
    Unconnected,
    Connected(Arc<Session>),
    /// Every attempt to connect failed. The operations that were waiting then share the error.
    Unreachable {
        error: Error,
        failed_at: Instant,
    },
    /// The host key or the login was rejected. Another login could lock the account.
    Rejected(Error),
}

impl SftpClient {
    pub fn new(address: StoreAddress, endpoint: Endpoint, timeouts: NetworkTimeouts) -> Self {
        Self {
            address,
            endpoint,
            timeouts,
            state: Mutex::new(ConnectionState::Unconnected),
        }
    }

    pub fn format_uri(&self, key: &str) -> String {
        self.address.format_uri(key)
    }

    /// Runs `attempt`, which must be safe to repeat, as part of `operation` on `key`.
    pub async fn run_operation<T, F>(
        &self,
        operation: StoreOperation,
        key: &str,
        attempt: impl Fn(Arc<Session>) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T, SftpError>>,
    {
        let attempt = &attempt;
        let run_attempt = |_| async move {
            let session = self.get_session().await?;
            attempt(session.clone()).await.map_err(|source| {
                let is_transient = source.is_connection_failure();
                if is_transient {
                    session.mark_failed();
                }
                AttemptError::new(self.convert_error(operation, key, source), is_transient)
            })
        };
        RetryPolicy::new(self.timeouts).retry(run_attempt).await
    }

    async fn get_session(&self) -> Result<Arc<Session>> {
        let requested_at = Instant::now();
        let mut state = self.state.lock().await;
        match &*state {
            ConnectionState::Connected(session) if session.is_usable() => {
                return Ok(session.clone());
            }
            ConnectionState::Unreachable { error, failed_at } if *failed_at > requested_at => {
                return Err(error.clone());
            }
            ConnectionState::Rejected(error) => return Err(error.clone()),
            _ => {}
        }
        let error = match RetryPolicy::new(self.timeouts)
            .retry(|_| self.connect_once())
            .await
        {
            Ok(session) => {
                *state = ConnectionState::Connected(session.clone());
                return Ok(session);
            }
            Err(SftpError::Permanent(error)) => {
                *state = ConnectionState::Rejected(error.clone());
                return Err(error);
            }
            Err(SftpError::TimedOut) => self.timeouts.timeout_error(&self.endpoint.format_server()),
            Err(source) => Error::infrastructure_error(format!(
                "cannot open an SFTP session on {}: {source}",
                self.endpoint.format_server()
            )),
        };
        *state = ConnectionState::Unreachable {
            error: error.clone(),
            failed_at: Instant::now(),
        };
        Err(error)
    }

    async fn connect_once(&self) -> Result<Arc<Session>, AttemptError<SftpError>> {
        tracing::debug!(
            "connecting to the SFTP server {}",
            self.endpoint.format_server()
        );
        let connect = Session::from_endpoint(&self.endpoint, self.timeouts);
        let result = tokio::time::timeout(self.timeouts.login_timeout(), connect).await;
        result
            .unwrap_or(Err(SftpError::TimedOut))
            .map(Arc::new)
            .map_err(|error| {
                let is_transient = error.is_connection_failure();
                AttemptError::new(error, is_transient)
            })
    }

    fn convert_error(&self, operation: StoreOperation, key: &str, source: SftpError) -> Error {
        let uri = self.format_uri(key);
        match source {
            SftpError::Permanent(error) => error,
            SftpError::TimedOut => self.timeouts.timeout_error(&uri),
            _ if source.has_status(StatusCode::PermissionDenied) => operation
                .request_error(&uri, source)
                .with_hint("check the permissions; a path is absolute, unless it starts with /~/ for the home directory")
                .with_source(StoreError::PermissionDenied),
            _ => operation.request_error(&uri, source),
        }
    }
}
