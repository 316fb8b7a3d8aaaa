//! Selects messages. The server searches, and its result is checked, because servers match in different ways.

use jiff::{SignedDuration, Timestamp};
use tablefile_reader::MailHeaders;

use super::command::ImapCommand;
use crate::store::mail_filter::MailFilter;

/// A search has dates in the server's time zone, so its range is widened by this much.
const TIME_ZONE_MARGIN: SignedDuration = SignedDuration::from_hours(48);

impl MailFilter {
    /// Builds a search for a superset of the messages. Without `supports_utf8`, conditions that are not ASCII are omitted.
    pub(super) fn build_search(&self, supports_utf8: bool) -> ImapCommand {
        let is_supported = |text: &String| supports_utf8 || text.is_ascii();
        let senders = if self.senders.iter().all(is_supported) {
            &self.senders[..]
        } else {
            &[]
        };
        let subject = self
            .subject
            .as_ref()
            .filter(|subject| is_supported(subject));

        let mut command = ImapCommand::new("UID SEARCH");
        // Exchange rejects this argument even if all text is ASCII.
        if !senders.iter().chain(subject).all(|text| text.is_ascii()) {
            command = command.with_syntax("CHARSET UTF-8");
        }
        command = command.with_syntax("UNDELETED");
        for (key, time, margin) in [
            ("SINCE", self.since, -TIME_ZONE_MARGIN),
            ("BEFORE", self.before, TIME_ZONE_MARGIN),
        ] {
            if let Some(time) = time.and_then(|time| time.checked_add(margin).ok()) {
                command = command.with_syntax(&format!("{key} {}", time.strftime("%d-%b-%Y")));
            }
        }
        for (index, sender) in senders.iter().enumerate() {
            let key = if index + 1 < senders.len() {
                "OR FROM"
            } else {
                "FROM"
            };
            command = command
                .with_syntax(key)
                .with_string(sender.trim_prefix('@'));
        }
        if let Some(subject) = subject {
            command = command.with_syntax("SUBJECT").with_string(subject);
        }
        command
    }

    pub(super) fn is_match(&self, headers: &MailHeaders, arrival_time: Timestamp) -> bool {
        let is_sender_match = |sender: &String| is_sender_match(sender, headers);
        (self.senders.is_empty() || self.senders.iter().any(is_sender_match))
            && self
                .subject
                .as_ref()
                .is_none_or(|subject| contains_text(headers.subject.as_deref(), subject))
            && self.since.is_none_or(|since| arrival_time >= since)
            && self.before.is_none_or(|before| arrival_time < before)
    }
}

/// An address or a domain must match entirely: `a@example.com` is not `data@example.com`.
fn is_sender_match(sender: &str, headers: &MailHeaders) -> bool {
    let address = headers.sender_address.as_deref();
    let lowercase_address = address.unwrap_or_default().to_lowercase();
    if sender.starts_with('@') {
        lowercase_address.ends_with(&sender.to_lowercase())
    } else if sender.ends_with('@') {
        lowercase_address.starts_with(&sender.to_lowercase())
    } else if sender.contains('@') {
        lowercase_address == sender.to_lowercase()
    } else {
        contains_text(address, sender) || contains_text(headers.sender_name.as_deref(), sender)
    }
}

/// Ignores letter case and the amount of white space, which line folding changes.
fn contains_text(field: Option<&str>, expected: &str) -> bool {
    let normalize = |text: &str| {
        text.split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .to_lowercase()
    };
    normalize(field.unwrap_or_default()).contains(&normalize(expected))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn search_omits_text_that_the_server_cannot_decode() {
        let filter = MailFilter {
            senders: vec!["a@example.com".to_owned(), "@example.org".to_owned()],
            subject: Some("Отчёт".to_owned()),
            since: "2026-07-01T06:00:00Z".parse().ok(),
            before: None,
        };
        let conditions =
            r#"UNDELETED SINCE 29-Jun-2026 OR FROM "a@example.com" FROM "example.org""#;
        assert_eq!(
            filter.build_search(true).lines(),
            [
                format!("UID SEARCH CHARSET UTF-8 {conditions} SUBJECT {{10}}"),
                "Отчёт".to_owned()
            ]
        );
        assert_eq!(
            filter.build_search(false).lines(),
            [format!("UID SEARCH {conditions}")]
        );
    }

    #[test]
    fn address_and_domain_match_entirely() {
        let headers = MailHeaders {
            sender_address: Some("Data@Example.com".to_owned()),
            sender_name: Some("Daily b@example.com".to_owned()),
            ..MailHeaders::default()
        };
        for sender in [
            "data@example.COM",
            "@example.com",
            "data@",
            "daily",
            "example",
        ] {
            assert!(is_sender_match(sender, &headers), "{sender}");
        }
        for sender in ["a@example.com", "@example.co", "b@example.com", "weekly"] {
            assert!(!is_sender_match(sender, &headers), "{sender}");
        }
    }
}
