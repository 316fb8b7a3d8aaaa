//! Logging in to a server of Postgres's wire protocol, and classifying its errors.

use std::error::Error as _;
use std::time::Duration;

use tokio::time::timeout;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::config::PostgresConfig;
use crate::env::read_variable;
use crate::error::{Error, ErrorKind, Result};
use crate::net::{AttemptError, NetworkTimeouts, RetryPolicy, TlsVerifyMode, build_tls_config};
use crate::sink::warehouse::connection_parts::{ConnectionOrigin, resolve_password};

const MAX_LOGIN_ATTEMPTS: u32 = 3;
const KEEPALIVE_RETRY_COUNT: u32 = 4;
/// The SQLSTATE classes that a retry may fix: connection, transaction state, authorization, rollback (a deadlock),
/// resources, object state (a lock), operator intervention (a shutdown) and system errors (the disk).
const RETRYABLE_SQLSTATE_CLASSES: [&str; 8] = ["08", "25", "28", "40", "53", "55", "57", "58"];
/// Redshift reports a serialization failure as an internal error, with this number as its message.
const REDSHIFT_SERIALIZATION_ERROR: &str = "1023";

/// The differences between the databases that use Postgres's wire protocol.
#[derive(Clone, Copy)]
pub struct ServerProfile {
    /// The port of a connection that sets none.
    pub default_port: u16,
    /// The `sslmode` of a connection that sets none.
    pub default_sslmode: &'static str,
    /// Whether the server can detect a client that has gone.
    pub has_client_checks: bool,
    /// Whether a pooler may accept a login, and then block every query until it has a free connection.
    pub allows_pooler: bool,
    /// Builds a query that returns a row while a statement that starts with the given tag is running. The row holds
    /// the processes whose locks block the statement, or an empty string.
    pub build_status_sql: fn(&str) -> String,
}

/// A server, with everything that is needed to log in to it.
pub struct ServerEndpoint {
    /// The database's name in messages.
    pub product_name: &'static str,
    /// `host:port`.
    pub address: String,
    /// What the server supports.
    pub profile: ServerProfile,
    /// The time limit of one login.
    pub login_timeout: Duration,
    /// The run's network timeouts.
    pub timeouts: NetworkTimeouts,
    driver_config: Config,
    tls: MakeRustlsConnect,
}

impl ServerEndpoint {
    /// Completes `config` from libpq's environment variables, and validates it.
    pub fn new(
        config: &PostgresConfig,
        origin: &ConnectionOrigin,
        profile: ServerProfile,
    ) -> Result<Self> {
        let host = config
            .host
            .as_deref()
            .ok_or_else(|| origin.missing_setting_error("host"))?;
        let port = config.port.unwrap_or(profile.default_port);
        let user = resolve_setting(&config.user, "PGUSER")
            .ok_or_else(|| origin.missing_setting_error("user"))?;
        let timeouts = NetworkTimeouts::from_env()?;
        let login_timeout = match config.connect_timeout {
            Some(seconds @ 1..) => Duration::from_secs(seconds),
            _ => timeouts.login_timeout(),
        };
        let (ssl_mode, tls) = build_tls_connector(config, origin, profile.default_sslmode)?;

        let mut driver_config = Config::new();
        // No TCP user timeout: it would end a COPY that the server has stopped reading while it waits for a lock.
        driver_config
            .host(host)
            .port(port)
            .user(&user)
            .dbname(config.database.as_deref().unwrap_or(&user))
            .application_name(config.application_name.as_deref().unwrap_or("tablefile"))
            .ssl_mode(ssl_mode)
            .keepalives_idle(timeouts.keepalive_interval())
            .keepalives_interval(timeouts.keepalive_interval())
            .keepalives_retries(KEEPALIVE_RETRY_COUNT);
        if let Some(password) = resolve_password(config.password.as_ref(), "PGPASSWORD") {
            driver_config.password(password.expose());
        }
        if let Some(options) = &config.options {
            driver_config.options(options);
        }
        Ok(Self {
            product_name: origin.product_name,
            address: format!("{host}:{port}"),
            profile,
            login_timeout,
            timeouts,
            driver_config,
            tls,
        })
    }

    /// Logs in, and retries if the server is unreachable, is starting, or has no free connection.
    pub async fn connect_with_retries(&self) -> Result<Client> {
        RetryPolicy::new(self.timeouts)
            .with_max_attempts(MAX_LOGIN_ATTEMPTS)
            .retry(|_| self.attempt_login())
            .await
            .map_err(|error| error.with_context(format!("cannot connect to {}", self.address)))
    }

    /// Logs in once, with no time limit.
    pub async fn open_connection(&self) -> Result<Client, tokio_postgres::Error> {
        let (client, connection) = self.driver_config.connect(self.tls.clone()).await?;
        tokio::spawn(connection);
        Ok(client)
    }

    /// Converts a driver error, and classifies it by its SQLSTATE.
    pub fn convert_error(&self, source: &tokio_postgres::Error) -> Error {
        let product_name = self.product_name;
        let Some(server_error) = source.as_db_error() else {
            let cause = source
                .source()
                .map(|cause| format!(": {cause}"))
                .unwrap_or_default();
            let error = Error::infrastructure_error(format!("{product_name}: {source}{cause}"));
            if is_certificate_error(source) {
                return error.with_hint(
                    "set sslrootcert to the file of the server's CA. For a host name that the certificate lacks, set sslmode to verify-ca",
                );
            }
            return error;
        };
        let state = server_error.code();
        let is_retryable = *state == SqlState::INSUFFICIENT_PRIVILEGE
            || (*state == SqlState::INTERNAL_ERROR
                && server_error.message() == REDSHIFT_SERIALIZATION_ERROR)
            || RETRYABLE_SQLSTATE_CLASSES
                .iter()
                .any(|class| state.code().starts_with(class));
        let kind = if is_retryable {
            ErrorKind::Infrastructure
        } else {
            ErrorKind::Query
        };
        let mut error = Error::new(
            kind,
            format!(
                "{product_name}: {} ({})",
                server_error.message(),
                state.code()
            ),
        );
        if let Some(detail) = server_error.detail() {
            error = error.with_detail(detail);
        }
        if *state == SqlState::DEPENDENT_OBJECTS_STILL_EXIST {
            error = error.with_hint("a table is kept if the result has its columns and types: cast or rename in the query");
        }
        error
    }

    async fn attempt_login(&self) -> Result<Client, AttemptError> {
        match timeout(self.login_timeout, self.open_connection()).await {
            Ok(Ok(client)) => Ok(client),
            Ok(Err(source)) => {
                let transient_states =
                    [SqlState::CANNOT_CONNECT_NOW, SqlState::TOO_MANY_CONNECTIONS];
                let is_transient = source
                    .code()
                    .is_none_or(|state| transient_states.contains(state));
                Err(AttemptError::new(self.convert_error(&source), is_transient))
            }
            Err(_) => Err(AttemptError::transient(Error::infrastructure_error(
                format!(
                    "login to {} timed out after {} s",
                    self.product_name,
                    self.login_timeout.as_secs_f64()
                ),
            ))),
        }
    }
}

fn is_certificate_error(error: &tokio_postgres::Error) -> bool {
    let io_error = error
        .source()
        .and_then(|cause| cause.downcast_ref::<std::io::Error>());
    let tls_error = io_error.and_then(|io_error| io_error.get_ref()?.downcast_ref());
    matches!(tls_error, Some(rustls::Error::InvalidCertificate(_)))
}

fn build_tls_connector(
    config: &PostgresConfig,
    origin: &ConnectionOrigin,
    default_mode: &str,
) -> Result<(SslMode, MakeRustlsConnect)> {
    let root_certificate = resolve_setting(&config.sslrootcert, "PGSSLROOTCERT");
    let mode_name = resolve_setting(&config.sslmode, "PGSSLMODE");
    let (ssl_mode, verify_mode) = select_tls_mode(
        mode_name.as_deref().unwrap_or(default_mode),
        root_certificate.as_deref(),
    )
    .ok_or_else(|| {
        origin.invalid_setting_error(
            "sslmode",
            "disable, prefer, require, verify-ca or verify-full",
        )
    })?;
    let ca_bundle = root_certificate.as_deref().filter(|path| *path != "system");
    let client_certificate = resolve_setting(&config.sslcert, "PGSSLCERT");
    let client_key = resolve_setting(&config.sslkey, "PGSSLKEY");
    let client_identity = client_certificate.as_deref().zip(client_key.as_deref());
    let tls_config = build_tls_config(verify_mode, ca_bundle, client_identity)?;
    Ok((ssl_mode, MakeRustlsConnect::new(tls_config)))
}

/// Interprets `sslmode` and `sslrootcert` as libpq does. Returns `None` for an invalid `sslmode`.
fn select_tls_mode(
    mode_name: &str,
    root_certificate: Option<&str>,
) -> Option<(SslMode, TlsVerifyMode)> {
    Some(match mode_name {
        "disable" => (SslMode::Disable, TlsVerifyMode::Disabled),
        "verify-full" => (SslMode::Require, TlsVerifyMode::VerifyFull),
        _ if root_certificate == Some("system") => (SslMode::Require, TlsVerifyMode::VerifyFull),
        "verify-ca" => (SslMode::Require, TlsVerifyMode::VerifyCa),
        "allow" | "prefer" | "require" if root_certificate.is_some() => {
            (SslMode::Require, TlsVerifyMode::VerifyCa)
        }
        "allow" | "prefer" => (SslMode::Prefer, TlsVerifyMode::Disabled),
        "require" => (SslMode::Require, TlsVerifyMode::Disabled),
        _ => return None,
    })
}

/// `configured`, or else the value of the environment variable `variable`.
fn resolve_setting(configured: &Option<String>, variable: &str) -> Option<String> {
    configured.clone().or_else(|| read_variable(variable))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn root_certificate_makes_tls_required_and_verified() {
        assert!(matches!(
            select_tls_mode("prefer", None),
            Some((SslMode::Prefer, TlsVerifyMode::Disabled))
        ));
        assert!(matches!(
            select_tls_mode("prefer", Some("ca.pem")),
            Some((SslMode::Require, TlsVerifyMode::VerifyCa))
        ));
        assert!(matches!(
            select_tls_mode("require", Some("system")),
            Some((SslMode::Require, TlsVerifyMode::VerifyFull))
        ));
        assert!(matches!(
            select_tls_mode("disable", Some("ca.pem")),
            Some((SslMode::Disable, _))
        ));
        assert!(select_tls_mode("required", None).is_none());
    }
}
