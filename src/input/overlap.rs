//! Prevents a job from reading its own output.

use std::collections::HashSet;

use tablefile_reader::{PythonRegex, is_ignored_file_name};

use super::glob::Glob;
use crate::error::{Error, Result};
use crate::store::{ListDepth, Location};

/// The suffixes that SFTP clients and browsers give a file until its transfer is complete.
const UNFINISHED_SUFFIXES: [&str; 4] = [".filepart", ".part", ".tmp", ".crdownload"];

/// The files that a job reads, and the prefixes that its next run will list. All locations are canonical.
#[derive(Default)]
pub struct InputScope {
    files: HashSet<Location>,
    prefixes: Vec<ListedPrefix>,
    filename_pattern: Option<PythonRegex>,
}

/// A prefix that was listed.
pub(super) struct ListedPrefix {
    /// The canonical location of the prefix.
    pub prefix: Location,
    pub depth: ListDepth,
    /// The glob that filtered the listing.
    pub glob: Option<Glob>,
}

impl ListedPrefix {
    /// Whether the same listing would select a file at the canonical `location`.
    fn contains_file(&self, location: &Location) -> bool {
        let Some(remainder) = location.key.strip_prefix(&self.prefix.key) else {
            return false;
        };
        let relative_path = &location.key[self.prefix.directory_key().len()..];
        location.is_same_store(&self.prefix)
            && (self.depth == ListDepth::Recursive || !remainder.contains('/'))
            && !is_ignored_path(relative_path)
            && self
                .glob
                .as_ref()
                .is_none_or(|glob| glob.is_match(relative_path))
    }
}

impl InputScope {
    pub(super) fn new(filename_pattern: Option<PythonRegex>) -> Self {
        Self {
            filename_pattern,
            ..Self::default()
        }
    }

    pub(super) fn add_file(&mut self, location: &Location) {
        self.files.insert(location.canonicalize());
    }

    pub(super) fn add_prefix(&mut self, prefix: ListedPrefix) {
        self.prefixes.push(prefix);
    }

    /// Rejects an output that is an input, or that the next run would read as one.
    pub fn validate_output(&self, output: &Location) -> Result<()> {
        let canonical_output = output.canonicalize();
        let reason = if self.files.contains(&canonical_output) {
            "is one of the inputs"
        } else if self.would_list_file(&canonical_output)? {
            "would be read as an input by the next run"
        } else {
            return Ok(());
        };
        Err(Error::validation_error(format!("the output {:?} {reason}", output.to_string()))
            .with_hint("write outside input_paths, or set a filename_pattern that the output does not match"))
    }

    fn would_list_file(&self, location: &Location) -> Result<bool> {
        if !self
            .prefixes
            .iter()
            .any(|prefix| prefix.contains_file(location))
        {
            return Ok(false);
        }
        match &self.filename_pattern {
            Some(pattern) => Ok(pattern.is_match(location.file_name())?),
            None => Ok(true),
        }
    }
}

/// Whether a listing skips a path relative to the listed directory: an unfinished upload, or one with a segment that is a
/// hidden, lock or marker name.
pub(super) fn is_ignored_path(relative_path: &str) -> bool {
    relative_path.split('/').any(is_ignored_file_name)
        || UNFINISHED_SUFFIXES
            .iter()
            .any(|suffix| relative_path.ends_with(suffix))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_location(uri: &str) -> Location {
        Location::parse("dest", uri).unwrap()
    }

    #[test]
    fn validate_output_rejects_only_what_next_listing_selects() {
        let mut scope = InputScope::default();
        scope.add_file(&parse_location("abfss://lake@acct.example/one.csv"));
        let prefix = parse_location("az://lake/in/sales_");
        scope.add_prefix(ListedPrefix {
            prefix,
            depth: ListDepth::Shallow,
            glob: None,
        });
        let prefix = parse_location("az://lake/all/");
        scope.add_prefix(ListedPrefix {
            prefix,
            depth: ListDepth::Recursive,
            glob: None,
        });

        for uri in [
            "az://lake/one.csv",
            "wasb://lake/in/sales_1.csv",
            "az://lake/all/a/b.csv",
        ] {
            assert!(
                scope.validate_output(&parse_location(uri)).is_err(),
                "{uri}"
            );
        }
        for uri in [
            "s3://lake/all/a.csv",
            "az://lake/in/a.csv",
            "az://lake/in/sales_1/a.csv",
            "az://lake/all/.a/b.csv",
        ] {
            assert!(scope.validate_output(&parse_location(uri)).is_ok(), "{uri}");
        }
    }
}
