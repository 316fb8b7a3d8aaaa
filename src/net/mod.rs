//! The network policy that stores and warehouses share: timeouts, retries, TLS and an HTTP client.

mod http_client;
mod jwt;
mod retry;
mod timeouts;
mod tls;

pub use http_client::{
    HttpClient, HttpResponse, USER_AGENT, generate_request_id, parse_retry_after,
};
pub use jwt::SigningKey;
pub use retry::{AttemptError, MAX_ATTEMPTS, RetryPolicy};
pub use timeouts::NetworkTimeouts;
pub use tls::{TlsVerifyMode, build_tls_config, install_crypto_provider};
