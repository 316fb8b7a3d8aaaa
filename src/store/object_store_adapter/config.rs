//! The run's network policy as settings of the `object_store` crate.

use object_store::{BackoffConfig, ClientConfigKey, RetryConfig};

use crate::net::{MAX_ATTEMPTS, NetworkTimeouts, RetryPolicy};

/// The crate's timeout settings. It has one timeout for all requests, so that is the transfer timeout.
pub(in crate::store) fn build_timeout_settings(
    timeouts: NetworkTimeouts,
) -> [(ClientConfigKey, String); 2] {
    [
        (ClientConfigKey::Timeout, timeouts.transfer_timeout()),
        (ClientConfigKey::ConnectTimeout, timeouts.connect_timeout()),
    ]
    .map(|(key, timeout)| (key, format!("{}ms", timeout.as_millis())))
}

/// The run's retry policy in the crate's terms.
pub(in crate::store) fn build_retry_config(timeouts: NetworkTimeouts) -> RetryConfig {
    let policy = RetryPolicy::new(timeouts);
    RetryConfig {
        backoff: BackoffConfig {
            init_backoff: policy.compute_backoff(1),
            max_backoff: policy.max_backoff(),
            base: 2.0,
        },
        max_retries: MAX_ATTEMPTS as usize - 1,
        retry_timeout: timeouts.transfer_timeout() * MAX_ATTEMPTS,
    }
}
