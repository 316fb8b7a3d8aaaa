//! The read options that state explicitly what was detected.

use super::fragment::{TableFragment, count_data_rows};
use super::table_schema::TableSchema;
use crate::layout::{RowKind, RowReport};
use crate::options::{DecimalSeparator, DetectedOptions, ReadOptions};

/// The options for the layout of the first of `fragments`, and for the types of `schema`.
pub(crate) fn detect_explicit_options(
    schema: &TableSchema,
    fragments: &[TableFragment],
    options: &ReadOptions,
) -> DetectedOptions {
    let mut detected = DetectedOptions::default();
    let Some(fragment) = fragments.first() else {
        return detected;
    };
    detected.sheet.clone_from(&fragment.source.info.sheet);
    detected.delim.clone_from(&fragment.source.info.delimiter);
    if fragment.is_grid() && !schema.columns.is_empty() {
        // The position of one of several tables changes with the length of the others.
        if fragment.report.tables().len() == 1 && options.layout.table.is_none() {
            set_header_options(&mut detected, &fragment.report);
        }
        detected.decimal_separator = schema
            .has_decimal_commas()
            .then_some(DecimalSeparator::Comma);
        detected.dateformat = schema.get_slashed_date_format();
    }
    let row_count = count_data_rows(fragments);
    if options.types.columns.is_empty() && row_count > 0 {
        let mut types = Vec::new();
        for (index, column) in schema.columns.iter().enumerate() {
            // A column with no values gives no evidence of its type.
            if column.is_declared || schema.count_nulls(fragments, index) < row_count {
                types.push((column.name.clone(), column.sql_type.clone()));
            }
        }
        detected.types = Some(types);
    }
    detected
}

fn set_header_options(detected: &mut DetectedOptions, report: &RowReport) {
    let ranges = report.ranges();
    let header = ranges.iter().find(|range| range.kind == RowKind::Header);
    detected.header = Some(header.is_some());
    if let Some(header) = header {
        detected.skip = Some(header.first - 1);
        detected.header_rows = (header.row_count > 1).then_some(header.row_count);
    } else {
        let titles = ranges.iter().filter(|range| range.kind == RowKind::Title);
        detected.skip = Some(titles.map(|range| range.last).fold(0, u32::max));
    }
}
