//! Checks the notes that show that a table is incomplete.

use super::body::Body;
use super::note_text::{is_error_message, parse_row_count};
use super::row_kind::RowKind;
use crate::error::{ReadErrorKind, Result};

/// Fails if a note is an error message, or states another number of rows than the table has.
pub(super) fn validate_trailers(body: &Body<'_>) -> Result<()> {
    let actual = count_rows(body, &[None]);
    // The query that wrote the file counted its own totals and group rows.
    let with_totals = count_rows(body, &[None, Some(RowKind::Total), Some(RowKind::Group)]);
    for (index, row) in body.rows.iter().enumerate().skip(body.data_end) {
        if !body.has_kind(index, RowKind::Note) {
            continue;
        }
        let problem = match parse_row_count(row) {
            Some(stated) if ![actual, with_totals].contains(&stated) => {
                format!("states {stated} rows, but the table has {actual}")
            }
            None if is_error_message(&row.first_text()) => {
                "is an error message, so the export may be incomplete".to_owned()
            }
            _ => continue,
        };
        let message = format!("{} {problem}", row.as_row().to_excerpt());
        let footer_count = body.count_footer_rows(index);
        let hint = format!(
            "check that no rows are missing; read_options.skip_footer: {footer_count} drops this line and those below it"
        );
        return Err(body
            .source
            .info
            .row_error(ReadErrorKind::AmbiguousLayout, row.number, message)
            .with_hint(hint));
    }
    Ok(())
}

fn count_rows(body: &Body<'_>, kinds: &[Option<RowKind>]) -> u64 {
    let rows = body.rows.iter().zip(&body.roles);
    rows.filter(|(_, role)| kinds.contains(&role.map(|role| role.kind)))
        .map(|(row, _)| row.row_count)
        .sum()
}
