//! The role of each row: titles, headers, totals, group rows and notes.
//!
//! An expected string has one letter for each line: `t` title, `h` header, `d` data, `T` total, `g` group row,
//! `n` note, `r` repeated header, `s` excluded by an option, and `.` blank.

mod groups;
mod headers;
#[path = "../layout_support/mod.rs"]
mod layout_support;
mod notes;
#[path = "../support/mod.rs"]
mod support;
mod totals;

use layout_support::read_with_options;
use serde_json::Value;

/// Checks every case, and reports all that differ. ` / ` separates the lines of a file.
#[track_caller]
fn assert_roles(options: Value, cases: &[(&str, &str)]) {
    let mut differences = Vec::new();
    for (lines, expected) in cases {
        let text = format!("{}\n", lines.replace(" / ", "\n").replace(" // ", "\n\n"));
        let result = read_with_options("in.csv", &text, options.clone());
        let actual = if result.result.is_ok() {
            let kinds = result.format_row_kinds(text.lines().count());
            let letters = text.lines().zip(kinds.chars());
            letters
                .map(|(line, kind)| {
                    if line.trim_matches(',').is_empty() {
                        '.'
                    } else {
                        kind
                    }
                })
                .collect()
        } else {
            result.format_error()
        };
        if actual != *expected {
            differences.push(format!(
                "{lines}\n  expected {expected}\n  actual   {actual}"
            ));
        }
    }
    assert!(differences.is_empty(), "\n{}", differences.join("\n"));
}
