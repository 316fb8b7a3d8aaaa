//! `sftp://user@host:port/path`. The path is absolute, unless it starts with `/~/`, the user's home directory.

use percent_encoding::percent_decode_str;

use crate::error::{Error, Result};
use crate::store::address::{StoreAddress, StoreUri, is_line_break_or_control};

pub(super) const DEFAULT_PORT: u16 = 22;

/// The part of a URI before its path.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Authority {
    pub user: Option<String>,
    /// In lower case, and with no brackets around an IPv6 address.
    pub host: String,
    pub port: Option<u16>,
}

impl Authority {
    /// The authority of an address that `parse_uri` returned.
    pub fn from_address(address: &StoreAddress) -> Self {
        let authority = address.uri_prefix["sftp://".len()..].trim_end_matches('/');
        Self::parse(authority).expect("parse_uri validated the authority")
    }

    fn parse(authority: &str) -> Option<Self> {
        // A user name can be an email address.
        let (user, host_and_port) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (host, port) = match host_and_port.rsplit_once(':') {
            Some((host, port)) if !port.contains(']') => (host, Some(port.parse().ok()?)),
            _ => (host_and_port, None),
        };
        url::Host::parse(host).ok()?;
        let user = percent_decode_str(user).decode_utf8().ok()?;
        if user.contains(is_line_break_or_control) {
            return None;
        }
        Some(Self {
            user: (!user.is_empty()).then(|| user.into_owned()),
            host: normalize_host(host),
            port,
        })
    }
}

pub(super) fn normalize_host(host: &str) -> String {
    host.trim_matches(['[', ']']).to_lowercase()
}

/// No error quotes the URI, which may contain a password.
pub(super) fn parse_uri(uri: &StoreUri<'_>) -> Result<(StoreAddress, String)> {
    let setting = uri.setting;
    let (authority, path) = uri.split_authority();
    if let Some((user_info, _)) = authority.rsplit_once('@')
        && user_info.contains(':')
    {
        return Err(Error::validation_error(format!(
            "{setting} contains a password, which other users of the machine could see"
        ))
        .with_hint(
            "put it in TABLEFILE_SFTP_PASSWORD, a job file's password, or an Airflow connection",
        ));
    }
    if Authority::parse(authority).is_none() {
        return Err(Error::validation_error(format!(
            "{setting} must have the form sftp://user@host:port/path, where user and port are optional"
        )));
    }
    if path.split('/').any(|segment| segment == "..") || path.contains(is_line_break_or_control) {
        return Err(Error::validation_error(format!(
            "the path of {setting} may not contain \"..\" or a control character"
        )));
    }
    let address = StoreAddress {
        uri_prefix: format!("sftp://{authority}/"),
        ..StoreAddress::default()
    };
    Ok((address, normalize_key(path)))
}

/// Removes empty and `.` segments, so that a file has one key.
fn normalize_key(path: &str) -> String {
    path.split_inclusive('/')
        .filter(|segment| !matches!(*segment, "/" | "./" | "."))
        .collect()
}

/// The path of `key` on the server, which resolves a relative path against the home directory.
pub(super) fn to_server_path(key: &str) -> String {
    let key = key.trim_end_matches('/');
    match key.strip_prefix("~/") {
        Some(relative_path) => relative_path.to_owned(),
        None if key == "~" => ".".to_owned(),
        None => format!("/{key}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Location;

    #[test]
    fn uri_gives_authority_and_server_path() {
        for (text, user, host, port, path) in [
            ("sftp://Host", None, "host", None, "/"),
            (
                "sftp://etl@h:2222//a/./b%20c",
                Some("etl"),
                "h",
                Some(2222),
                "/a/b%20c",
            ),
            (
                "sftp://a@b.example@[::1]/~/in/",
                Some("a@b.example"),
                "::1",
                None,
                "in",
            ),
            (
                "sftp://corp%5Cetl@h/C:/in",
                Some("corp\\etl"),
                "h",
                None,
                "/C:/in",
            ),
            ("sftp://h/~", None, "h", None, "."),
        ] {
            let location = Location::parse("input", text).unwrap();
            let expected = Authority {
                user: user.map(Into::into),
                host: host.into(),
                port,
            };
            assert_eq!(Authority::from_address(location.address()), expected);
            assert_eq!(to_server_path(&location.key), path);
        }
    }

    #[test]
    fn invalid_uri_is_rejected_without_quoting_passwords() {
        for text in [
            "sftp://",
            "sftp://u:dummy@h/a",
            "sftp://u:dummy/x@h/a",
            "sftp://u@h:in/a",
            "sftp://h/a/../b",
        ] {
            let error = Location::parse("input", text).unwrap_err();
            assert!(!format!("{error:?}").contains("dummy"), "{error}");
        }
    }
}
