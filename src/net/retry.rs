//! The one retry policy: a bounded number of attempts with exponential backoff.

use std::time::{Duration, Instant};

use backon::Retryable;

use super::timeouts::NetworkTimeouts;
use crate::error::{Error, Result};

/// The default number of attempts for one request.
pub const MAX_ATTEMPTS: u32 = 5;
/// More attempts than fit in the outage timeout, so that the timeout ends the retries.
const MAX_OUTAGE_ATTEMPTS: u32 = 100;

/// The error of one attempt. `?` converts any error into a permanent one.
#[derive(Debug)]
pub enum AttemptError<E = Error> {
    /// Another attempt may succeed.
    Transient {
        /// The error to return if no attempt is left.
        error: E,
        /// The delay that the server requested.
        retry_after: Option<Duration>,
    },
    /// Another attempt would fail in the same way.
    Permanent(E),
}

impl<E> AttemptError<E> {
    /// A transient or a permanent error.
    pub fn new(error: E, is_transient: bool) -> Self {
        if is_transient {
            Self::transient(error)
        } else {
            Self::Permanent(error)
        }
    }

    /// A transient error with no requested delay.
    pub fn transient(error: E) -> Self {
        Self::Transient {
            error,
            retry_after: None,
        }
    }

    fn into_inner(self) -> E {
        let (Self::Transient { error, .. } | Self::Permanent(error)) = self;
        error
    }
}

impl<E> From<E> for AttemptError<E> {
    fn from(error: E) -> Self {
        Self::Permanent(error)
    }
}

/// How often an operation is attempted, and the backoff between attempts, which doubles each time.
#[derive(Debug, Clone, Copy)]
pub struct RetryPolicy {
    max_attempts: u32,
    initial_backoff: Duration,
    max_backoff: Duration,
    max_retry_after: Duration,
    /// The time from the first attempt after which no failure is retried.
    outage_timeout: Option<Duration>,
}

impl RetryPolicy {
    /// The default policy, whose delays scale with the idle timeout.
    pub fn new(timeouts: NetworkTimeouts) -> Self {
        let idle_timeout = timeouts.idle_timeout();
        Self {
            max_attempts: MAX_ATTEMPTS,
            initial_backoff: idle_timeout.min(Duration::from_secs(60)) / 240,
            max_backoff: idle_timeout / 3,
            max_retry_after: idle_timeout,
            outage_timeout: None,
        }
    }

    /// The policy for requests about a statement that may be running: it retries until the outage timeout.
    pub fn for_outage(timeouts: NetworkTimeouts) -> Self {
        Self {
            max_attempts: MAX_OUTAGE_ATTEMPTS,
            outage_timeout: Some(timeouts.outage_timeout()),
            ..Self::new(timeouts)
        }
    }

    /// Whether this is the policy of [`Self::for_outage`].
    pub fn is_for_outage(self) -> bool {
        self.outage_timeout.is_some()
    }

    /// Sets the number of attempts, including the first.
    #[must_use]
    pub fn with_max_attempts(self, max_attempts: u32) -> Self {
        Self {
            max_attempts,
            ..self
        }
    }

    /// Sets the backoff after the first attempt.
    #[must_use]
    pub fn with_initial_backoff(self, initial_backoff: Duration) -> Self {
        Self {
            initial_backoff,
            ..self
        }
    }

    /// The upper limit of the backoff, for libraries that run their own retry loop.
    pub fn max_backoff(self) -> Duration {
        self.max_backoff
    }

    /// The backoff after `attempt`, which counts from 1.
    pub fn compute_backoff(self, attempt: u32) -> Duration {
        let factor = 2_u32.saturating_pow(attempt.saturating_sub(1));
        self.initial_backoff
            .saturating_mul(factor)
            .min(self.max_backoff)
    }

    /// Runs `operation` until it succeeds, fails permanently, or has no attempt left. It receives the attempt number.
    pub async fn retry<T, E, F>(self, mut operation: impl FnMut(u32) -> F) -> Result<T, E>
    where
        F: Future<Output = Result<T, AttemptError<E>>>,
    {
        let start_time = Instant::now();
        let mut attempt = 0;
        let run_attempt = move || {
            attempt += 1;
            operation(attempt)
        };
        run_attempt
            .retry(self.list_backoffs().into_iter())
            .sleep(tokio::time::sleep)
            .adjust(move |error, backoff| self.compute_delay(error, backoff, start_time.elapsed()))
            .await
            .map_err(AttemptError::into_inner)
    }

    /// The blocking form of [`Self::retry`]. An error from `sleep`, such as a cancellation, ends the retries.
    pub fn retry_blocking<T>(
        self,
        sleep: impl Fn(Duration) -> Result<()>,
        mut operation: impl FnMut(u32) -> Result<T, AttemptError>,
    ) -> Result<T> {
        let mut backoffs = self.list_backoffs().into_iter();
        let start_time = Instant::now();
        let mut attempt = 1;
        loop {
            let error = match operation(attempt) {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            let Some(delay) = self.compute_delay(&error, backoffs.next(), start_time.elapsed())
            else {
                return Err(error.into_inner());
            };
            sleep(delay)?;
            attempt += 1;
        }
    }

    /// The backoff after each attempt but the last.
    fn list_backoffs(self) -> Vec<Duration> {
        (1..self.max_attempts)
            .map(|attempt| self.compute_backoff(attempt))
            .collect()
    }

    /// The delay before the next attempt, or `None` if the error is permanent, or no `backoff` or time is left.
    fn compute_delay<E>(
        self,
        error: &AttemptError<E>,
        backoff: Option<Duration>,
        elapsed: Duration,
    ) -> Option<Duration> {
        if self
            .outage_timeout
            .is_some_and(|timeout| elapsed >= timeout)
        {
            return None;
        }
        let AttemptError::Transient { retry_after, .. } = error else {
            return None;
        };
        let requested_delay = retry_after.unwrap_or_default().min(self.max_retry_after);
        Some(backoff?.max(requested_delay))
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    fn create_policy(idle_timeout_millis: u64) -> RetryPolicy {
        RetryPolicy::new(NetworkTimeouts::new(Duration::from_millis(
            idle_timeout_millis,
        )))
    }

    /// The delays in milliseconds of an operation that always fails with a transient error.
    fn record_delays(policy: RetryPolicy, retry_after: Option<Duration>) -> Vec<u128> {
        let delays = RefCell::new(Vec::new());
        let sleep = |delay: Duration| {
            delays.borrow_mut().push(delay.as_millis());
            Ok(())
        };
        let result: Result<()> = policy.retry_blocking(sleep, |attempt| {
            Err(AttemptError::Transient {
                error: Error::infrastructure_error(attempt),
                retry_after,
            })
        });
        assert_eq!(
            result.unwrap_err().to_string(),
            policy.max_attempts.to_string()
        );
        delays.into_inner()
    }

    #[test]
    fn backoff_doubles_up_to_maximum() {
        let policy = create_policy(60_000);
        assert_eq!(record_delays(policy, None), [250, 500, 1000, 2000]);
        assert_eq!(
            record_delays(policy.with_initial_backoff(Duration::from_secs(8)), None),
            [8000, 16_000, 20_000, 20_000]
        );
    }

    #[test]
    fn outage_policy_retries_until_outage_timeout() {
        let error = AttemptError::transient(());
        for idle_seconds in [1, 60, 86_400] {
            let timeouts = NetworkTimeouts::new(Duration::from_secs(idle_seconds));
            let policy = RetryPolicy::for_outage(timeouts);
            let mut backoffs = policy.list_backoffs().into_iter();
            let mut elapsed = Duration::ZERO;
            while let Some(delay) = policy.compute_delay(&error, backoffs.next(), elapsed) {
                elapsed += delay;
            }
            assert_eq!(elapsed.as_secs() / idle_seconds, 10);
        }
    }

    #[test]
    fn retry_after_is_capped_at_idle_timeout() {
        let policy = create_policy(60_000).with_max_attempts(2);
        assert_eq!(record_delays(policy, Some(Duration::from_secs(7))), [7000]);
        assert_eq!(
            record_delays(policy, Some(Duration::from_secs(3600))),
            [60_000]
        );
    }

    #[test]
    fn retry_blocking_stops_when_sleep_fails() {
        let result: Result<()> = create_policy(10).retry_blocking(
            |_| Err(Error::infrastructure_error("cancelled")),
            |_| Err(AttemptError::transient(Error::infrastructure_error("busy"))),
        );
        assert_eq!(result.unwrap_err().to_string(), "cancelled");
    }

    #[tokio::test]
    async fn retry_stops_at_permanent_error_or_last_attempt() {
        let policy = create_policy(10);
        for (permanent_attempt, expected) in [(1, 1), (3, 3), (99, MAX_ATTEMPTS)] {
            let result: Result<(), u32> = policy
                .retry(|attempt| async move {
                    Err(AttemptError::new(attempt, attempt < permanent_attempt))
                })
                .await;
            assert_eq!(result, Err(expected));
        }
    }
}
