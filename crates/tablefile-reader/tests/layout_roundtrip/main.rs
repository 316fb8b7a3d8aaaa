//! Random tables in random layouts and locales read back exactly, as CSV and xlsx.

// Clippy's exemption for tests does not cover helper functions outside a `#[test]`.
#![allow(clippy::unwrap_used)]

mod cells;
#[path = "../layout_support/mod.rs"]
mod layout_support;
mod report;
#[path = "../support/mod.rs"]
mod support;

use std::ops::Range;

use cells::{LOCALES, ReportCell};
use layout_support::read_with_options;
use rayon::prelude::*;
use report::{Report, generate_report};
use rust_xlsxwriter::Worksheet;
use serde_json::Value;
use support::{SeededRng, build_workbook, write_row};

fn format_csv(report: &Report, rng: &mut SeededRng) -> String {
    let locale = rng.choose_item(&LOCALES);
    let terminator = rng.choose_item(&["\n", "\r\n", "\r"]);
    let field_count = report.saved_rows.iter().map(Vec::len).fold(0, usize::max);
    let has_other_table = report.read_options.get("table").is_some();
    let is_padded = has_other_table || rng.is_one_in(2);
    let quotes_all_fields = rng.is_one_in(4);
    let mut text = rng.choose_item(&["", "\u{feff}"]).to_owned();
    for row in &report.saved_rows {
        let mut fields: Vec<_> = row.iter().map(|cell| cell.to_field(locale)).collect();
        for field in &mut fields {
            if quotes_all_fields || field.contains(locale.delimiter) || field.contains(['"', '\n'])
            {
                *field = format!("\"{}\"", field.replace('"', "\"\""));
            }
        }
        if is_padded {
            fields.resize(field_count, String::new());
        }
        text += &fields.join(locale.delimiter);
        text += terminator;
    }
    text
}

fn build_xlsx(report: &Report, rng: &mut SeededRng) -> Vec<u8> {
    let mut sheet = Worksheet::new();
    let first_row = rng.next_in_range(0..3);
    let first_column = rng.next_in_range(0..3);
    for (index, row) in report.saved_rows.iter().enumerate() {
        let cells: Vec<_> = row.iter().map(ReportCell::to_worksheet_cell).collect();
        write_row(&mut sheet, first_row + index, first_column, &cells);
    }
    build_workbook([sheet])
}

fn assert_reads_back(report: &Report, name: &str, content: &[u8], seed: u64) {
    let result = read_with_options(name, content, report.read_options.clone());
    let start = String::from_utf8_lossy(&content[..content.len().min(1500)]);
    let context = if name == "in.csv" {
        format!("seed {seed}:\n{start}")
    } else {
        format!("seed {seed}, {name}")
    };
    assert!(
        result.result.is_ok(),
        "{context}: {}",
        result.format_error()
    );
    let table = result.table();
    let row_count = report.data_rows.len();
    let non_blank_count = report
        .saved_rows
        .iter()
        .filter(|row| !row.is_empty())
        .count();
    assert_eq!(table.row_count(), row_count as u64, "{context}");
    assert_eq!(
        table.skipped_row_count(),
        (non_blank_count - report.header_row_count - row_count) as u64,
        "{context}"
    );
    assert_eq!(table.rejected_row_count(), 0, "{context}");
    let names: Vec<_> = table.columns().iter().map(|column| column.name()).collect();
    assert_eq!(names, report.column_names, "{context}");

    let actual_rows = result.to_rows();
    assert_eq!(actual_rows.len(), row_count, "{context}");
    for (actual, row) in actual_rows.iter().zip(&report.data_rows) {
        let expected: Value = row
            .iter()
            .map(|cell| cell.to_expected_value(name == "in.xlsx"))
            .collect();
        assert_eq!(*actual, expected, "{context}");
    }
}

fn check_round_trip(seed: u64, row_counts: Range<usize>) {
    let mut rng = SeededRng::new(seed);
    let row_count = rng.next_in_range(row_counts);
    let report = generate_report(&mut rng, row_count);
    assert_reads_back(
        &report,
        "in.csv",
        format_csv(&report, &mut rng).as_bytes(),
        seed,
    );
    assert_reads_back(&report, "in.xlsx", &build_xlsx(&report, &mut rng), seed);
}

/// `TABLEFILE_TEST_SEEDS` sets the number of seeds, for a longer search.
#[test]
fn short_reports_read_back_exactly() {
    let seed_count =
        std::env::var("TABLEFILE_TEST_SEEDS").map_or(200, |count| count.parse().unwrap());
    (0..seed_count).into_par_iter().for_each(|seed| {
        check_round_trip(seed, if seed % 5 == 0 { 100..400 } else { 1..20 });
    });
}

#[test]
fn reports_of_several_blocks_read_back_exactly() {
    (0..3)
        .into_par_iter()
        .for_each(|seed| check_round_trip(seed, 20_000..22_000));
}
