//! Paths with wildcards.

use std::fmt;

use globset::{GlobBuilder, GlobMatcher};

use crate::error::{Error, Result};
use crate::store::{ListDepth, Location};

/// `*` and `?` match within one name, `**` matches across directories, and `[a-c]` and `{a,b}` match alternatives.
#[derive(Debug, Clone)]
pub struct Glob {
    pattern: Location,
    prefix: Location,
    depth: ListDepth,
    sheet_number: Option<usize>,
    matcher: GlobMatcher,
}

impl Glob {
    /// Compiles the wildcards in the key of `pattern`.
    pub fn new(pattern: Location) -> Result<Self> {
        if pattern.is_mailbox() {
            return Err(
                Error::validation_error("glob cannot be used on a mailbox").with_hint(
                    "name the mailbox as an input, and select attachments with filename_pattern",
                ),
            );
        }
        if !pattern.capabilities().supports_listing {
            return Err(Error::validation_error(format!(
                "glob: the server of {:?} cannot be listed",
                pattern.to_string()
            ))
            .with_hint("name each URL as an input"));
        }
        let (path, sheet_number) = match pattern.split_sheet_number() {
            Some((path, sheet_number)) => (path, Some(sheet_number)),
            None => (pattern.clone(), None),
        };
        let wildcard_index = path
            .key
            .find(['*', '?', '[', '{'])
            .unwrap_or(path.key.len());
        let prefix = path.with_key(&path.key[..wildcard_index]);
        let relative_pattern = &path.key[prefix.directory_key().len()..];
        let glob = GlobBuilder::new(relative_pattern)
            .literal_separator(true)
            .backslash_escape(false)
            .build()
            .map_err(|source| {
                Error::validation_error(format!(
                    "glob {:?}: {}",
                    pattern.to_string(),
                    source.kind()
                ))
            })?;
        let is_recursive = relative_pattern.contains('/') || relative_pattern.contains("**");
        let depth = if is_recursive {
            ListDepth::Recursive
        } else {
            ListDepth::Shallow
        };
        Ok(Self {
            pattern,
            prefix,
            depth,
            sheet_number,
            matcher: glob.compile_matcher(),
        })
    }

    /// The part before the first wildcard, which is all that has to be listed.
    pub fn prefix(&self) -> &Location {
        &self.prefix
    }

    /// The depth of the listing that contains every match.
    pub(super) fn depth(&self) -> ListDepth {
        self.depth
    }

    /// The number after `#` in `*.xlsx#2`.
    pub(super) fn sheet_number(&self) -> Option<usize> {
        self.sheet_number
    }

    /// Whether the glob matches a path that is relative to the directory of its prefix.
    pub(super) fn is_match(&self, relative_path: &str) -> bool {
        self.matcher.is_match(relative_path)
    }
}

impl fmt::Display for Glob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pattern.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_glob(text: &str) -> Result<Glob> {
        Glob::new(Location::parse("glob", text)?)
    }

    #[test]
    fn glob_splits_prefix_pattern_and_sheet_number() {
        let glob = parse_glob("s3://inbox/in/day-*.xlsx#2").unwrap();
        assert_eq!(glob.prefix().key, "in/day-");
        assert_eq!(glob.depth(), ListDepth::Shallow);
        assert_eq!(glob.sheet_number(), Some(2));
        assert!(glob.is_match("day-1.xlsx"));
        assert!(!glob.is_match("day-1/a.xlsx"));
        assert_eq!(
            parse_glob("in/*/a.csv").unwrap().depth(),
            ListDepth::Recursive
        );
    }

    #[test]
    fn glob_rejects_store_without_listing() {
        assert!(parse_glob("https://reports.example/*.csv").is_err());
    }
}
