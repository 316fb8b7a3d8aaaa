//! Combines a URI, the job's settings and the user's SSH files into what a connection needs.

use std::path::{Path, PathBuf};

use super::config::{AlgorithmFilter, SftpConfig};
use super::credentials::Credentials;
use super::host_keys::TrustedHostKeys;
use super::ssh_config::{HostSettings, expand_home};
use super::uri::{Authority, DEFAULT_PORT};
use crate::env::read_variable;
use crate::error::{Error, Result};

const DEFAULT_KEY_FILES: [&str; 3] = ["~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"];

/// One user on one server.
pub(super) struct Endpoint {
    pub host: String,
    pub port: u16,
    pub host_keys: TrustedHostKeys,
    pub credentials: Credentials,
    pub algorithm_filter: AlgorithmFilter,
}

impl Endpoint {
    /// The URI takes precedence over the connection, and that over `~/.ssh/config`. It sends no request.
    pub fn from_config(config: &SftpConfig, authority: Authority) -> Result<Self> {
        let home = read_variable("HOME");
        let alias = authority.host;
        let settings = match &home {
            Some(home) => HostSettings::read_user_config(Path::new(home), &alias)?,
            None => HostSettings::default(),
        };
        reject_proxy(&settings, &alias)?;
        let host = settings
            .find_value("hostname")
            .unwrap_or("%h")
            .replace("%h", &alias)
            .to_lowercase();
        let port = match authority.port.or(config.port) {
            Some(port) => port,
            None => parse_port(&settings, &alias)?,
        };
        let user = (authority.user)
            .or_else(|| config.user.clone())
            .or_else(|| settings.find_value("user").map(str::to_owned))
            .or_else(|| read_variable("USER"))
            .ok_or_else(|| {
                Error::validation_error(format!("no user is set for the SFTP server {alias}"))
                    .with_hint(format!("write the URI as sftp://user@{alias}/path"))
            })?;

        let list_paths = |keyword, defaults: &[&str]| -> Vec<PathBuf> {
            let mut paths: Vec<_> = settings.list_values(keyword).collect();
            if paths.is_empty() {
                paths = defaults.to_vec();
            }
            let paths = paths.iter().map(|path| {
                path.replace("%d", "~")
                    .replace("%h", &host)
                    .replace("%r", &user)
            });
            paths.map(|path| expand_home(&path)).collect()
        };
        let known_name = match settings.find_value("hostkeyalias") {
            Some(name) => name.to_lowercase(),
            None if port == DEFAULT_PORT => host.clone(),
            None => format!("[{host}]:{port}"),
        };
        let known_hosts_paths = list_paths("userknownhostsfile", &["~/.ssh/known_hosts"]);
        let key_paths = list_paths("identityfile", &DEFAULT_KEY_FILES);
        Ok(Self {
            host_keys: TrustedHostKeys::from_config(config, known_name, &known_hosts_paths)?,
            credentials: Credentials::from_config(config, user, &key_paths)?,
            algorithm_filter: config.algorithm_filter.clone(),
            host,
            port,
        })
    }

    /// `host:port`, for messages.
    pub fn format_server(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }
}

fn parse_port(settings: &HostSettings, alias: &str) -> Result<u16> {
    let Some(port) = settings.find_value("port") else {
        return Ok(DEFAULT_PORT);
    };
    port.parse().map_err(|_| {
        Error::validation_error(format!(
            "~/.ssh/config: the Port of {alias} must be a number, not {port:?}"
        ))
    })
}

/// Behind a proxy, the host's name may belong to another server than it does here.
fn reject_proxy(settings: &HostSettings, alias: &str) -> Result<()> {
    let is_set = |keyword| {
        settings
            .find_value(keyword)
            .is_some_and(|value| value != "none")
    };
    if is_set("proxyjump") || is_set("proxycommand") {
        return Err(Error::validation_error(format!(
            "~/.ssh/config sets ProxyJump or ProxyCommand for {alias}, and neither is supported"
        ))
        .with_hint("forward a local port with ssh -L, and name that port in the URI"));
    }
    Ok(())
}
