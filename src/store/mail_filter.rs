//! The conditions that select the messages of a mailbox.

use jiff::Timestamp;

/// The conditions that a message must all meet. The default selects every message.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct MailFilter {
    /// Alternatives, each an address, a domain as `@example.com`, or a part of an address or a display name.
    pub senders: Vec<String>,
    /// A part of the subject.
    pub subject: Option<String>,
    /// The earliest time of arrival.
    pub since: Option<Timestamp>,
    /// The time of arrival from which messages are excluded.
    pub before: Option<Timestamp>,
}
