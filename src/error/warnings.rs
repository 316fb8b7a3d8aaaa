//! Logs the warnings of a run, and counts them for its result.

use std::sync::{Mutex, PoisonError};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use tablefile_reader::Diagnostic;

/// A process is one run, and warnings come from any of its threads.
static REPORTED_WARNINGS: Mutex<Vec<WarningSummary>> = Mutex::new(Vec::new());

/// All warnings of one kind, as the result line reports them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WarningSummary {
    /// The stable identifier of the kind.
    pub code: String,
    /// The number of warnings.
    pub count: u64,
    /// The text of the first.
    pub message: String,
}

impl WarningSummary {
    /// Adds these warnings to the entry of `summaries` that has their code.
    pub fn add_to(self, summaries: &mut Vec<Self>) {
        match summaries
            .iter_mut()
            .find(|summary| summary.code == self.code)
        {
            Some(summary) => summary.count += self.count,
            None => summaries.push(self),
        }
    }
}

/// Writes a warning to the log, and counts it.
pub fn report_warning(warning: &Diagnostic) {
    report_warnings([warning]);
}

/// Writes warnings to the log in order, and counts them. Those that repeat for several files share one line.
pub fn report_warnings<'a>(warnings: impl IntoIterator<Item = &'a Diagnostic>) {
    let mut lines = RepeatedLines::default();
    for warning in warnings {
        let summary = WarningSummary {
            code: warning.code.as_str().to_owned(),
            count: 1,
            message: warning.to_string(),
        };
        let file = warning
            .location
            .as_ref()
            .map_or("", |location| &location.file);
        lines.add_line(
            &remove_file_details(&warning.message, file),
            file,
            summary.message.clone(),
        );
        summary.add_to(
            &mut REPORTED_WARNINGS
                .lock()
                .unwrap_or_else(PoisonError::into_inner),
        );
    }
    for line in lines.into_lines() {
        tracing::warn!("{line}");
    }
}

/// The warnings so far, in the order of their first occurrence.
pub fn list_reported_warnings() -> Vec<WarningSummary> {
    REPORTED_WARNINGS
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .clone()
}

/// `message` without what differs when another file has the same problem: its name, and row numbers and counts.
fn remove_file_details(message: &str, file: &str) -> String {
    message
        .replace(file, "")
        .replace(|character: char| character.is_ascii_digit(), "")
}

/// Log lines about files. The lines of the first file that has a key are kept, and later files are counted.
#[derive(Default)]
pub struct RepeatedLines<'a> {
    lines: Vec<String>,
    /// For each key, the index of its first line and the files that have it.
    groups: IndexMap<String, (usize, Vec<&'a str>)>,
}

impl<'a> RepeatedLines<'a> {
    /// Adds a line about `file`. Lines with one `key` say the same.
    pub fn add_line(&mut self, key: &str, file: &'a str, line: String) {
        let (_, files) = self
            .groups
            .entry(key.to_owned())
            .or_insert((self.lines.len(), vec![file]));
        if files[0] == file {
            self.lines.push(line);
            return;
        }
        tracing::debug!("{line}");
        if files.last() != Some(&file) {
            files.push(file);
        }
    }

    /// The lines to log.
    pub fn into_lines(mut self) -> Vec<String> {
        for (line_index, files) in self.groups.into_values() {
            if files.len() > 1 {
                self.lines[line_index] += &format!(
                    " (likewise in {} files in all, which --log-level debug lists)",
                    files.len()
                );
            }
        }
        self.lines
    }
}
