//! Tells a mail message from an MHTML page, and from a report that starts with lines such as `From: 2026-07-01`.

pub(super) const MESSAGE_SUFFIX: &str = ".eml";
/// The length of the prefix in which header fields are examined.
pub(super) const MAX_HEADER_BYTES: u64 = 1 << 18;

/// Fields that only a mail system writes.
const TRANSPORT_FIELDS: [&str; 4] = [
    "message-id",
    "return-path",
    "delivered-to",
    "dkim-signature",
];

/// Whether `name` has the suffix of a mail message, in any letter case.
pub(crate) fn is_message_name(name: &str) -> bool {
    name.to_lowercase().ends_with(MESSAGE_SUFFIX)
}

pub(super) fn strip_byte_order_mark(bytes: &[u8]) -> &[u8] {
    bytes.trim_prefix(b"\xEF\xBB\xBF")
}

/// Whether `bytes` starts with the name of a header field and its colon.
pub(super) fn starts_with_field(bytes: &[u8]) -> bool {
    let is_name_byte = |byte: &&u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte);
    let name_length = bytes.iter().take_while(is_name_byte).count();
    name_length > 0 && bytes.get(name_length) == Some(&b':')
}

/// Whether the header fields at the start of `bytes` are those of a mail message.
pub(super) fn has_message_headers(bytes: &[u8]) -> bool {
    let fields = parse_fields(bytes);
    let has_value = |expected_name: &str, fragment: &str| {
        fields
            .iter()
            .any(|(name, value)| name == expected_name && value.contains(fragment))
    };
    let was_sent = TRANSPORT_FIELDS.iter().any(|name| has_value(name, "@"))
        || (has_value("received", "by ") && has_value("received", ";"))
        || (has_value("from", "@") && has_value("to", "@") && has_value("subject", ""));
    let is_page =
        has_value("content-type", "multipart/related") || has_value("content-type", "text/html");
    let is_mime_message = has_value("content-type", "multipart/")
        || (has_value("mime-version", "") && has_value("from", "@"));
    was_sent || (is_mime_message && !is_page)
}

/// Returns the name and the unfolded value of each leading field, in lower case.
fn parse_fields(bytes: &[u8]) -> Vec<(String, String)> {
    let mut fields: Vec<(String, String)> = Vec::new();
    for line in bytes.split(|byte| *byte == b'\n') {
        let text = String::from_utf8_lossy(line).to_ascii_lowercase();
        if let Some((name, value)) = text.split_once(':')
            && starts_with_field(line)
        {
            fields.push((name.to_owned(), value.to_owned()));
        } else if let Some((_, value)) = fields.last_mut()
            && text.starts_with([' ', '\t'])
        {
            value.push_str(&text);
        } else {
            break;
        }
    }
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_are_recognized_by_their_fields() {
        for text in [
            "Received: from a\r\n\tby b; 1 Jul 2026 06:00 +0000\r\nX-Spam: no",
            "From: a@example.com\nTo: b@example.com\nSubject: July\n\nHello",
            "MIME-Version: 1.0\nContent-Type:\n multipart/mixed; boundary=b\n\n",
            "Message-ID: <1@example.com>\nContent-Type: multipart/related; boundary=b\n\n",
        ] {
            assert!(has_message_headers(text.as_bytes()), "{text}");
        }
    }

    #[test]
    fn reports_and_saved_pages_are_not_messages() {
        for text in [
            "From: 2026-07-01\nTo: 2026-07-31\nSubject: Sales\nReceived: by post\n\nid,cost\n",
            "Report: bounces\n\nMessage-ID: <1@example.com>\n",
            "MIME-Version: 1.0\nX-Document-Type: Workbook\nContent-Type: multipart/related; boundary=b\n\n",
            "From: <Saved by Blink>\nSubject: Sales\nMIME-Version: 1.0\nContent-Type: multipart/related;\n\n",
        ] {
            assert!(!has_message_headers(text.as_bytes()), "{text}");
        }
    }
}
