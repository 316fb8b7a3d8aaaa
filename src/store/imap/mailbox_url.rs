//! Parses `imaps://user@host:port/MAILBOX`.

use percent_encoding::percent_decode_str;

use super::listing::is_message_file_name;
use crate::error::{Error, Result};
use crate::store::address::{StoreAddress, StoreUri, is_line_break_or_control};

const DEFAULT_MAILBOX: &str = "INBOX";
pub(super) const CREDENTIALS_HINT: &str = "set TABLEFILE_IMAP_PASSWORD or TABLEFILE_IMAP_TOKEN, or name an imap connection with input_conn_id";

/// The parts of `user@host:port`. A connection provides those that are missing.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct MailAuthority {
    pub user: Option<String>,
    pub host: Option<String>,
    pub port: Option<u16>,
}

impl MailAuthority {
    /// Splits at the last `@`, because a user name is often an address. `None` if `text` is invalid.
    pub fn parse_text(text: &str) -> Option<Self> {
        let (user, server) = text.rsplit_once('@').unwrap_or(("", text));
        let url = url::Url::parse(&format!("imaps://{server}")).ok()?;
        let decoded_user = percent_decode_str(user).decode_utf8().ok()?;
        if user.contains(':')
            || server.contains(['?', '#'])
            || decoded_user.contains(is_line_break_or_control)
        {
            return None;
        }
        Some(Self {
            user: (!user.is_empty()).then(|| decoded_user.into_owned()),
            host: url
                .host_str()
                .map(|host| host.trim_matches(['[', ']']).to_owned()),
            port: url.port(),
        })
    }
}

/// The key of a mailbox ends with `/`. Like any key, it is used as written.
pub(super) fn parse_url(uri: &StoreUri<'_>) -> Result<(StoreAddress, String)> {
    let (authority, path) = uri.split_authority();
    if MailAuthority::parse_text(authority).is_none() || path.contains(is_line_break_or_control) {
        // The URL is omitted, because it may contain a password.
        let message = format!(
            "{} must be like imaps://user@host:993/INBOX, with no password",
            uri.setting
        );
        return Err(Error::validation_error(message).with_hint(CREDENTIALS_HINT));
    }
    let key = match path.rsplit_once('/') {
        Some((_, name)) if is_message_file_name(name) => path.to_owned(),
        _ => match path.trim_end_matches('/') {
            "" => format!("{DEFAULT_MAILBOX}/"),
            mailbox if mailbox.eq_ignore_ascii_case(DEFAULT_MAILBOX) => {
                format!("{DEFAULT_MAILBOX}/")
            }
            mailbox => format!("{mailbox}/"),
        },
    };
    let address = StoreAddress {
        uri_prefix: format!("imaps://{authority}/"),
        host: Some(authority.to_owned()),
        ..StoreAddress::default()
    };
    Ok((address, key))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Location;

    #[test]
    fn authority_accepts_an_address_as_the_user() {
        for text in [
            "reports@example.com@[::1]:1993",
            "reports%40example.com@[::1]:1993",
        ] {
            let expected = MailAuthority {
                user: Some("reports@example.com".to_owned()),
                host: Some("::1".to_owned()),
                port: Some(1993),
            };
            assert_eq!(MailAuthority::parse_text(text), Some(expected));
        }
    }

    #[test]
    fn mailbox_key_has_one_form() {
        for (url, expected) in [
            ("imaps://host", "INBOX/"),
            ("imaps:///inbox/", "INBOX/"),
            ("imaps://host/[Gmail]/All Mail", "[Gmail]/All Mail/"),
        ] {
            assert_eq!(Location::parse("inputs", url).unwrap().key, expected);
        }
    }

    #[test]
    fn url_with_password_is_rejected_without_showing_it() {
        for url in [
            "imaps://user:dummy@host/INBOX",
            "imaps://user:dummy/x@host/INBOX",
        ] {
            let message = Location::parse("inputs", url).unwrap_err().to_string();
            assert!(
                message.contains("no password") && !message.contains("dummy"),
                "{message}"
            );
        }
    }
}
