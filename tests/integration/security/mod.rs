//! Untrusted input stays data, and secrets stay out of messages.

mod injection;
mod secret_redaction;
