//! The setting `forget`.

use std::fmt;

use globset::{GlobBuilder, GlobMatcher};

use crate::error::{Error, Result};

/// A glob that selects inputs by the last segments of their path, such as `a.csv` or `2026-07/*`.
#[derive(Debug, Clone)]
pub struct ForgetPattern {
    text: String,
    matcher: GlobMatcher,
}

impl ForgetPattern {
    /// Parses `text`, in which `*` matches no `/`.
    pub fn new(text: &str) -> Result<Self> {
        let glob = GlobBuilder::new(text)
            .literal_separator(true)
            .build()
            .map_err(|source| {
                Error::validation_error(format!("forget: {source}")).with_setting("forget")
            })?;
        Ok(Self {
            text: text.to_owned(),
            matcher: glob.compile_matcher(),
        })
    }

    /// Whether `path`, or its part after any `/`, matches. A name that is written out matches, whatever it contains.
    pub(super) fn is_match(&self, path: &str) -> bool {
        let tails = path.match_indices('/').map(|(index, _)| &path[index + 1..]);
        tails
            .chain([path])
            .any(|tail| tail == self.text || self.matcher.is_match(tail))
    }
}

impl fmt::Display for ForgetPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pattern_matches_whole_trailing_segments() {
        let is_match = |pattern| {
            ForgetPattern::new(pattern)
                .unwrap()
                .is_match("s3://inbox/2026-07/data[1].csv")
        };
        for pattern in ["data[1].csv", "*.csv", "2026-0?/*", "s3://inbox/**"] {
            assert!(is_match(pattern), "{pattern}");
        }
        for pattern in ["a[1].csv", "data", "inbox/*.csv", ""] {
            assert!(!is_match(pattern), "{pattern}");
        }
    }
}
