//! How long a store or a warehouse client waits for a server.

use std::ops::RangeInclusive;
use std::time::Duration;

use crate::env::read_variable;
use crate::error::{Error, Result};

const TIMEOUT_VARIABLE: &str = "TABLEFILE_NETWORK_TIMEOUT";
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(60);
const IDLE_SECONDS_RANGE: RangeInclusive<f64> = 0.01..=86_400.0;

/// The network timeouts of a run. All are derived from the idle timeout.
#[derive(Debug, Clone, Copy)]
pub struct NetworkTimeouts {
    idle_timeout: Duration,
}

impl NetworkTimeouts {
    pub(super) fn new(idle_timeout: Duration) -> Self {
        Self { idle_timeout }
    }

    /// Reads the idle timeout from `TABLEFILE_NETWORK_TIMEOUT`.
    pub fn from_env() -> Result<Self> {
        match read_variable(TIMEOUT_VARIABLE) {
            Some(seconds) => Self::parse_seconds(&seconds),
            None => Ok(Self::new(DEFAULT_IDLE_TIMEOUT)),
        }
    }

    fn parse_seconds(value: &str) -> Result<Self> {
        match value.parse() {
            Ok(seconds) if IDLE_SECONDS_RANGE.contains(&seconds) => {
                Ok(Self::new(Duration::from_secs_f64(seconds)))
            }
            _ => Err(Error::validation_error(format!(
                "{TIMEOUT_VARIABLE} must be a number of seconds, from 0.01 to 86400"
            ))),
        }
    }

    /// The longest wait for a response, or for the next bytes of one.
    pub fn idle_timeout(self) -> Duration {
        self.idle_timeout
    }

    /// The timeout for opening a TCP connection.
    pub fn connect_timeout(self) -> Duration {
        self.idle_timeout
            .min(Duration::from_secs(10))
            .max(self.idle_timeout / 6)
    }

    /// The timeout for opening a database connection, including its handshake and authentication.
    pub fn login_timeout(self) -> Duration {
        self.connect_timeout().max(self.idle_timeout / 2)
    }

    /// The interval between TCP keepalives, within the range that the kernel accepts.
    pub fn keepalive_interval(self) -> Duration {
        self.idle_timeout
            .clamp(Duration::from_secs(5), Duration::from_secs(3600))
    }

    /// The timeout for transferring one part over a slow link that concurrent requests share.
    pub fn transfer_timeout(self) -> Duration {
        self.idle_timeout * 5
    }

    /// How long a client keeps asking for the outcome of a statement while its server is unavailable.
    pub fn outage_timeout(self) -> Duration {
        self.idle_timeout * 10
    }

    /// The error for a request to `server` that timed out.
    pub fn timeout_error(self, server: &str) -> Error {
        let seconds = self.idle_timeout.as_secs_f64();
        Error::infrastructure_error(format!("request to {server} timed out")).with_hint(format!(
            "if the server is only slow, raise {TIMEOUT_VARIABLE}, which is {seconds} seconds"
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn default_timeouts_match_documentation() {
        let timeouts = NetworkTimeouts::new(DEFAULT_IDLE_TIMEOUT);
        assert_eq!(timeouts.connect_timeout().as_secs(), 10);
        assert_eq!(timeouts.login_timeout().as_secs(), 30);
        assert_eq!(timeouts.transfer_timeout().as_secs(), 300);
        assert_eq!(timeouts.outage_timeout().as_secs(), 600);
    }

    #[test]
    fn parse_seconds_rejects_values_outside_range() {
        for value in ["0", "86401", "NaN", "-1", "1m"] {
            assert!(NetworkTimeouts::parse_seconds(value).is_err(), "{value}");
        }
        assert_eq!(
            NetworkTimeouts::parse_seconds("0.5")
                .unwrap()
                .idle_timeout()
                .as_millis(),
            500
        );
    }
}
