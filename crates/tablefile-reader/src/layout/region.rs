//! The bounds of one table, and the row rules that do not depend on neighbouring rows.

use std::sync::Arc;

use super::header::Header;
use super::ordinary_shape::OrdinaryShape;
use super::rejections::RejectSpool;
use super::row_kind::RowKind;
use crate::cell::{CellRange, Row, RowSource};
use crate::options::ReadOptions;
use crate::profile::ProfileContext;
use crate::text_format::format_count;

/// The part of a source that one table occupies.
#[derive(Debug, Clone)]
pub(crate) struct TableRegion {
    /// Cells outside this range are not part of the table.
    pub range: CellRange,
    /// Whether the user set `range`, which then also fixes the table's first column.
    pub is_range_explicit: bool,
    pub header: Header,
    /// The first row that `skip_footer` excludes; `u32::MAX` if it excludes none.
    pub footer_start: u32,
    pub ordinary_shape: OrdinaryShape,
}

/// A region, with everything else that is constant while its rows are read.
#[derive(Clone, Copy)]
pub(crate) struct RegionContext<'a> {
    pub source: &'a RowSource,
    pub region: &'a TableRegion,
    pub options: &'a ReadOptions,
    /// Whether a malformed row is rejected, where it would otherwise be an error.
    pub rejects_malformed_rows: bool,
    pub reject_spool: Option<&'a Arc<RejectSpool>>,
}

/// Why a line of text cannot be a row of the table.
pub(crate) struct Malformation {
    pub message: String,
    pub hint: &'static str,
}

impl<'a> RegionContext<'a> {
    #[inline]
    pub fn to_profile_context(self) -> ProfileContext<'a> {
        ProfileContext {
            source: &self.source.info,
            options: self.options,
        }
    }

    /// The kind of a row that its position or a comment mark excludes. `row` is clipped to the range.
    #[inline]
    pub fn classify_by_position(&self, row: Row<'_>) -> Option<RowKind> {
        if self
            .options
            .layout
            .skip
            .is_some_and(|skip| row.number <= skip)
        {
            Some(RowKind::Skip)
        } else if row.line.is_comment {
            Some(RowKind::Comment)
        } else if row.is_blank() {
            Some(RowKind::OutsideRange)
        } else if row.number >= self.region.footer_start {
            Some(RowKind::SkipFooter)
        } else {
            None
        }
    }

    /// Checks that a grid row was parsed, and that it has the table's number of fields.
    #[inline]
    pub fn find_malformation(&self, row: Row<'_>) -> Option<Malformation> {
        if let Some(message) = row.parse_error() {
            return Some(Malformation {
                message: message.to_owned(),
                hint: row.parse_error_hint(),
            });
        }
        let header = &self.region.header;
        let expected = header.field_count;
        let actual = row.line.field_count;
        if actual == 0 || actual == expected {
            return None;
        }
        let csv = &self.options.csv;
        let has_extra_value = || {
            row.cells()
                .rev()
                .take_while(|(column, _)| *column >= header.min_field_count)
                .any(|(_, cell)| !cell.to_text().trim().is_empty())
        };
        let hint = if actual > expected && has_extra_value() && !csv.truncate_rows {
            if row.number == header.body_start {
                "if the header lacks a name, set read_options.header to false, skip to the header's line number, and names to all names; otherwise quote the value that holds the delimiter"
            } else {
                "correct the line: quote the value that holds the delimiter, or remove the extra field"
            }
        } else if actual >= header.min_field_count || csv.null_padding {
            return None;
        } else if row.line.is_unterminated {
            "the file may be cut off, so get it again; if it is complete, read_options.skip_footer: 1 drops this line"
        } else {
            "correct the line; only if the file omits its empty last fields, set read_options.null_padding"
        };
        let fields = format_count(actual.into(), "field");
        let message = format!(
            "{} has {fields}, and the table has {expected}",
            row.to_excerpt()
        );
        Some(Malformation { message, hint })
    }
}
