//! Regular expressions in Python's syntax.

use std::fmt;

use crate::error::{ReadError, ReadErrorKind, Result, invalid_option_error};
use crate::limits::Limit;

const BACKTRACKING_HINT: &str = "do not put one repetition inside another, or raise limits.backtracking: --limit backtracking=N";

/// An unanchored regular expression, which matches as Python's `re.search` does.
#[derive(Debug, Clone)]
pub struct PythonRegex {
    setting: &'static str,
    source: String,
    regex: fancy_regex::Regex,
}

impl PythonRegex {
    /// Compiles `source`. Errors name `setting`, the key whose value it is.
    pub fn new(setting: &'static str, source: &str, backtracking: Limit) -> Result<Self> {
        if source.is_empty() {
            return Err(invalid_option_error(setting, "is empty")
                .with_hint("omit the setting to match every name"));
        }
        let regex = fancy_regex::RegexBuilder::new(&translate_python_syntax(source))
            .backtrack_limit(backtracking.max() as usize)
            .build()
            .map_err(|error| {
                invalid_option_error(
                    setting,
                    format!("'{source}' is not a valid pattern: {error}"),
                )
            })?;
        Ok(Self {
            setting,
            source: source.to_owned(),
            regex,
        })
    }

    /// Compiles `source` as [`PythonRegex::new`] does, and fails if it has no named group.
    pub fn with_named_groups(
        setting: &'static str,
        source: &str,
        backtracking: Limit,
    ) -> Result<Self> {
        let regex = Self::new(setting, source, backtracking)?;
        if regex.named_groups().next().is_none() {
            return Err(
                invalid_option_error(setting, format!("'{source}' has no named group"))
                    .with_hint(r"each named group becomes a column: (?P<level>\w+)"),
            );
        }
        Ok(regex)
    }

    /// The expression in Python's syntax.
    pub fn as_str(&self) -> &str {
        &self.source
    }

    /// The index and the name of each named group.
    pub fn named_groups(&self) -> impl Iterator<Item = (usize, &str)> {
        self.regex
            .capture_names()
            .enumerate()
            .filter_map(|(index, name)| Some((index, name?)))
    }

    /// Returns the groups of the first match in `line`. Fails if the search exceeds `limits.backtracking`.
    pub fn capture_groups<'t>(
        &self,
        line: &'t str,
    ) -> Result<Option<fancy_regex::Captures<'t, str>>> {
        self.regex.captures(line).map_err(|error| {
            let message = format!("{self} cannot be evaluated on the line: {error}");
            ReadError::new(ReadErrorKind::LimitExceeded, message).with_hint(BACKTRACKING_HINT)
        })
    }

    /// Whether the expression matches anywhere in `name`. Fails if the search exceeds `limits.backtracking`.
    pub fn is_match(&self, name: &str) -> Result<bool> {
        self.regex.is_match(name).map_err(|error| {
            let message = format!("{self} cannot be evaluated on {name:?}: {error}");
            ReadError::new(ReadErrorKind::NameMatchFailed, message).with_hint(BACKTRACKING_HINT)
        })
    }
}

/// Formats as `setting 'source'`.
impl fmt::Display for PythonRegex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} '{}'", self.setting, self.source)
    }
}

/// Rewrites the constructs that Python and `fancy_regex` parse differently.
fn translate_python_syntax(source: &str) -> String {
    let (flags, body) = split_inline_flags(source);
    let is_ascii_only = flags.contains('a');
    let mut output: String = flags
        .chars()
        .filter(|flag| !"au".contains(*flag))
        .map(|flag| format!("(?{flag})"))
        .collect();
    let mut is_in_class = false;
    let mut characters = body.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\\' => match characters.next() {
                Some('Z') => output.push_str(r"\z"),
                Some(literal @ ('<' | '>')) => output.push(literal),
                Some(class) if is_ascii_only && "dDwWsS".contains(class) => {
                    output.push_str(&format_ascii_class(class))
                }
                Some(other) => output.extend(['\\', other]),
                None => output.push('\\'),
            },
            '[' if !is_in_class => {
                is_in_class = true;
                output.push('[');
                if characters.next_if_eq(&'^').is_some() {
                    output.push('^');
                }
                if characters.next_if_eq(&']').is_some() {
                    output.push_str(r"\]");
                }
            }
            // Rust parses these as nested classes and set operations.
            '[' | '&' | '~' if is_in_class => output.extend(['\\', character]),
            ']' => {
                is_in_class = false;
                output.push(']');
            }
            '{' if !is_in_class && characters.peek() == Some(&',') => output.push_str("{0"),
            other => output.push(other),
        }
    }
    output
}

/// Splits `(?ai)body` into `ai` and `body`. The flags are empty if `source` does not start with any.
fn split_inline_flags(source: &str) -> (&str, &str) {
    if let Some(group) = source.strip_prefix("(?")
        && let Some((flags, body)) = group.split_once(')')
        && flags.chars().all(|flag| "aimsux".contains(flag))
    {
        return (flags, body);
    }
    ("", source)
}

/// Formats the ASCII-only equivalent of `\d`, `\w`, `\s` or their negations.
fn format_ascii_class(letter: char) -> String {
    let name = match letter.to_ascii_lowercase() {
        'd' => "digit",
        'w' => "word",
        _ => "space",
    };
    let negation = if letter.is_ascii_uppercase() { "^" } else { "" };
    format!("[[:{negation}{name}:]]")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limits::Limits;

    #[test]
    fn python_syntax_matches_as_in_python() {
        for (source, matching, non_matching) in [
            (r"\.csv\Z", "a.csv", "a.csv.bak"),
            (r"(?i)^(?!old_).*ACME", "acme.csv", "old_acme.csv"),
            (r"(?<=_)\d{,2}\.", "r_12.csv", "r_123.csv"),
            (r"(?P<n>\d)-(?P=n)", "1-1", "1-2"),
            (r"^[[\]&&]+$", "[&]", "a"),
            (r"^[]a]$", "]", "b"),
            (r"(?a)^\w+$", "report", "отчёт"),
            (r"^\w+$", "отчёт", "a b"),
            (r"\<x\>", "<x>", "x"),
            (r"^a{b}\ \-$", "a{b} -", "ab -"),
        ] {
            let regex =
                PythonRegex::new("filename_pattern", source, Limits::default().backtracking)
                    .unwrap();
            assert!(regex.is_match(matching).unwrap(), "{source}");
            assert!(!regex.is_match(non_matching).unwrap(), "{source}");
        }
    }

    #[test]
    fn with_named_groups_rejects_invalid_sources() {
        for source in ["", "(", r"(\w+)"] {
            let error =
                PythonRegex::with_named_groups("pattern", source, Limits::default().backtracking)
                    .unwrap_err();
            assert_eq!(error.kind(), ReadErrorKind::InvalidOption, "{source}");
            assert_eq!(error.setting(), Some("pattern"), "{source}");
        }
    }

    #[test]
    fn search_fails_when_backtracking_exceeds_limit() {
        let backtracking = Limits::default().backtracking.with_max(10).unwrap();
        let regex = PythonRegex::new("pattern", r"^(a+)+\1$", backtracking).unwrap();
        let text = "aaaaaaaaaaaaaaaaaaaab";
        assert_eq!(
            regex.is_match(text).unwrap_err().kind(),
            ReadErrorKind::NameMatchFailed
        );
        assert_eq!(
            regex.capture_groups(text).unwrap_err().kind(),
            ReadErrorKind::LimitExceeded
        );
    }
}
