//! Collects every difference between files and their contract, for one error.

use indexmap::IndexMap;

use crate::error::{ReadError, ReadErrorKind, SourceLocation};
use crate::text_format::format_count;

/// Further differences are only counted.
const MAX_LISTED_DIFFERENCES: usize = 100;

/// The differences so far, in the order in which each first occurred.
#[derive(Debug, Clone, Default)]
pub(crate) struct ContractDifferences {
    /// Keyed by what differs, so that the same difference in many rows or files is listed once.
    entries: IndexMap<String, Occurrences>,
}

/// One difference at one location.
#[derive(Debug, Clone)]
pub(crate) struct ContractDifference {
    pub kind: ReadErrorKind,
    pub location: SourceLocation,
    pub message: String,
    /// The change to the contract that accepts the difference.
    pub remedy: String,
}

#[derive(Debug, Clone)]
struct Occurrences {
    first: ContractDifference,
    count: u64,
}

impl ContractDifferences {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Counts an occurrence of the difference `key`. `describe` is called for the first one.
    pub fn add_occurrence(&mut self, key: String, describe: impl FnOnce() -> ContractDifference) {
        self.entries
            .entry(key)
            .or_insert_with(|| Occurrences {
                first: describe(),
                count: 0,
            })
            .count += 1;
    }

    /// Adds a difference that its message identifies.
    pub fn add_difference(&mut self, difference: ContractDifference) {
        self.add_occurrence(difference.message.clone(), || difference);
    }

    pub fn merge_from(&mut self, later: Self) {
        for (key, occurrences) in later.entries {
            self.entries
                .entry(key)
                .and_modify(|earlier| earlier.count += occurrences.count)
                .or_insert(occurrences);
        }
    }

    /// The error that lists all differences, if there are any.
    pub fn to_error(&self) -> Option<ReadError> {
        let first = &self.entries.values().next()?.first;
        let mut error = ReadError::new(
            first.kind,
            format!(
                "the input has {} from its contract:",
                format_count(self.entries.len() as u64, "difference")
            ),
        );
        for Occurrences { first, count } in self.entries.values().take(MAX_LISTED_DIFFERENCES) {
            let others = match (count - 1, first.kind) {
                (0, _) => String::new(),
                (other_count, ReadErrorKind::InvalidValue) => {
                    format!(" (and {})", format_count(other_count, "other value"))
                }
                (other_count, _) => format!(" (and {})", format_count(other_count, "other file")),
            };
            error = error.with_detail(format!(
                "{}{others}: {}; {}",
                first.location, first.message, first.remedy
            ));
        }
        if self.entries.len() > MAX_LISTED_DIFFERENCES {
            error = error.with_detail(format!(
                "and {} more",
                self.entries.len() - MAX_LISTED_DIFFERENCES
            ));
        }
        let has_invalid_values = self
            .entries
            .values()
            .any(|entry| entry.first.kind == ReadErrorKind::InvalidValue);
        let rejects_hint = if has_invalid_values {
            "; --rejects sets rows with invalid values aside"
        } else {
            ""
        };
        Some(error.with_hint(format!("if the report has changed for good, change the contract as each line says{rejects_hint}")))
    }
}
