//! The statements that a server would continue to execute after the run has ended.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::future::{BoxFuture, join_all};
use tablefile_reader::{Diagnostic, DiagnosticCode};

use crate::error::{Error, Result, report_warning};

const STATEMENT_NOT_CANCELLED: DiagnosticCode = DiagnosticCode::new("statement_not_cancelled");

/// Shorter than the time that a signal leaves for the entire shutdown.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(3);

/// A future that sends the request that cancels a statement.
type CancelRequest = BoxFuture<'static, Result<()>>;

/// The request that cancels each running statement, by the statement's name in messages.
#[derive(Default)]
pub struct RunningStatements(Mutex<BTreeMap<String, CancelRequest>>);

impl RunningStatements {
    /// Sets the request that cancels the statement `name` if the run ends before [`Self::remove`] is called.
    pub fn insert(&self, name: &str, cancel_request: CancelRequest) {
        self.lock_requests().insert(name.to_owned(), cancel_request);
    }

    /// Records that the statement `name` has ended.
    pub fn remove(&self, name: &str) {
        self.lock_requests().remove(name);
    }

    /// Sends every request, and warns of each that fails.
    pub(super) async fn cancel_all(&self) {
        let requests = std::mem::take(&mut *self.lock_requests());
        join_all(requests.into_iter().map(cancel_statement)).await;
    }

    fn lock_requests(&self) -> MutexGuard<'_, BTreeMap<String, CancelRequest>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn cancel_statement((name, request): (String, CancelRequest)) {
    let result = tokio::time::timeout(CANCEL_TIMEOUT, request)
        .await
        .unwrap_or_else(|_| Err(Error::infrastructure_error("the request timed out")));
    if let Err(error) = result {
        let message = format!("{name} was not cancelled, and may still be running: {error}");
        report_warning(&Diagnostic::new(STATEMENT_NOT_CANCELLED, message));
    }
}
