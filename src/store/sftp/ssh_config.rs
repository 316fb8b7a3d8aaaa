//! The keywords of `~/.ssh/config` that say where to connect, as whom, and with which keys. See ssh_config(5).

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use globset::Glob;

use crate::env::read_variable;
use crate::error::{Error, Result};

const MAX_INCLUDE_DEPTH: usize = 16;

/// The lines that apply to one host, in order.
#[derive(Debug, Default)]
pub(super) struct HostSettings {
    /// Each keyword in lower case, with its arguments.
    lines: Vec<(String, Vec<String>)>,
}

impl HostSettings {
    /// Reads `.ssh/config` in `home`, which need not exist.
    pub fn read_user_config(home: &Path, host: &str) -> Result<Self> {
        let mut settings = Self::default();
        settings.add_file(&home.join(".ssh/config"), home, host, 0)?;
        Ok(settings)
    }

    /// The first value of `keyword`, which is the one that OpenSSH uses.
    pub fn find_value(&self, keyword: &'static str) -> Option<&str> {
        self.list_values(keyword).next()
    }

    pub fn list_values(&self, keyword: &'static str) -> impl Iterator<Item = &str> {
        let lines = self.lines.iter().filter(move |(name, _)| name == keyword);
        lines.flat_map(|(_, arguments)| arguments.iter().map(String::as_str))
    }

    fn add_file(&mut self, path: &Path, home: &Path, host: &str, depth: usize) -> Result<()> {
        if depth > MAX_INCLUDE_DEPTH {
            return Err(Error::validation_error(format!(
                "{path:?} is included more than {MAX_INCLUDE_DEPTH} levels deep"
            )));
        }
        let mut is_applicable = true;
        for (keyword, arguments) in read_optional_file(path)?.lines().filter_map(parse_line) {
            match keyword.as_str() {
                "host" => is_applicable = matches_host_patterns(&arguments, host),
                // Other criteria can run commands, and are not evaluated.
                "match" => is_applicable = arguments == ["all"],
                _ if !is_applicable => {}
                "include" => {
                    for pattern in &arguments {
                        for included_path in list_included_files(pattern, home) {
                            self.add_file(&included_path, home, host, depth + 1)?;
                        }
                    }
                }
                _ => self.lines.push((keyword, arguments)),
            }
        }
        Ok(())
    }
}

/// Replaces a leading `~` with the home directory.
pub(super) fn expand_home(path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), read_variable("HOME")) {
        (Some(relative_path), Some(home)) => Path::new(&home).join(relative_path),
        _ => path.into(),
    }
}

/// The content of a file, which is empty if the file does not exist or belongs to another user.
pub(super) fn read_optional_file(path: &Path) -> Result<String> {
    match std::fs::read(path) {
        Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
        Err(source)
            if matches!(
                source.kind(),
                ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::PermissionDenied
            ) =>
        {
            Ok(String::new())
        }
        Err(source) => Err(Error::from_io("read", path, source)),
    }
}

/// Parses `Keyword argument…` or `Keyword=argument`. An argument in double quotes may contain spaces.
fn parse_line(line: &str) -> Option<(String, Vec<String>)> {
    let (keyword, rest) = line.trim().split_once([' ', '\t', '='])?;
    let mut arguments = Vec::new();
    for (index, part) in rest
        .trim_start_matches([' ', '\t', '='])
        .split('"')
        .enumerate()
    {
        if index % 2 == 1 {
            arguments.push(part.to_owned());
        } else {
            arguments.extend(part.split_whitespace().map(str::to_owned));
        }
    }
    if let Some(comment_index) = arguments
        .iter()
        .position(|argument| argument.starts_with('#'))
    {
        arguments.truncate(comment_index);
    }
    Some((keyword.to_lowercase(), arguments))
}

/// The files of an `Include`, whose last segment may have wildcards.
fn list_included_files(pattern: &str, home: &Path) -> Vec<PathBuf> {
    let pattern = match pattern.strip_prefix("~/") {
        Some(relative_path) => home.join(relative_path),
        None => home.join(".ssh").join(pattern),
    };
    let entries = pattern
        .parent()
        .and_then(|directory| directory.read_dir().ok());
    let mut paths: Vec<_> = entries
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    paths.retain(|path| {
        path.is_file() && matches_wildcards(&pattern.to_string_lossy(), &path.to_string_lossy())
    });
    paths.sort();
    paths
}

/// Whether a pattern matches `host`, and no pattern that starts with `!` does.
pub(super) fn matches_host_patterns(patterns: &[String], host: &str) -> bool {
    let mut is_match = false;
    for pattern in patterns.iter().map(|pattern| pattern.to_lowercase()) {
        match pattern.strip_prefix('!') {
            Some(excluded) if matches_wildcards(excluded, host) => return false,
            Some(_) => {}
            None => is_match |= matches_wildcards(&pattern, host),
        }
    }
    is_match
}

/// Only `*` and `?` are wildcards, because `[host]:port` has literal brackets.
fn matches_wildcards(pattern: &str, text: &str) -> bool {
    if !pattern.contains(['*', '?']) {
        return pattern == text;
    }
    let escaped = globset::escape(pattern)
        .replace("[*]", "*")
        .replace("[?]", "?");
    Glob::new(&escaped).is_ok_and(|glob| glob.compile_matcher().is_match(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn first_value_of_matching_blocks_is_used() {
        let home = tempfile::tempdir().unwrap();
        let directory = home.path().join(".ssh");
        std::fs::create_dir_all(directory.join("conf.d")).unwrap();
        std::fs::write(
            directory.join("conf.d/a.conf"),
            "Host vendor\nPort=2222 # comment\n",
        )
        .unwrap();
        let config = "Include conf.d/*.conf\n# Port 1\nHost v* !vendor\n User excluded\nMatch exec true\n User skipped\n\
                      Host VEND?R\n IdentityFile \"my key\"\nHost *\n port 22\n User etl\n IdentityFile b\n";
        std::fs::write(directory.join("config"), config).unwrap();
        let settings = HostSettings::read_user_config(home.path(), "vendor").unwrap();
        assert_eq!(settings.find_value("port"), Some("2222"));
        assert_eq!(settings.find_value("user"), Some("etl"));
        assert!(settings.list_values("identityfile").eq(["my key", "b"]));
    }
}
