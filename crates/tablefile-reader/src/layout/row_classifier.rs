//! Decides the role of every row of one table. The order of the steps is the precedence of the rules.

use super::adjustments::find_adjustments;
use super::body::Body;
use super::group_starts::list_group_starts;
use super::headings::find_headings;
use super::notes::find_notes;
use super::parent_rows::find_parent_rows;
use super::region::RegionContext;
use super::row_features::{RowFeatures, RowShape};
use super::row_kind::{RowKind, RowRole};
use super::row_report::GroupStart;
use super::section::Section;
use super::totals::find_totals;
use super::trailers::validate_trailers;
use crate::error::{Diagnostic, ReadError};
use crate::options::TableSelector;

/// The roles of the rows of one section.
pub(crate) struct Classification {
    /// One for each row of the section; `None` for data.
    pub roles: Vec<Option<RowRole>>,
    pub group_starts: Vec<GroupStart>,
    pub warnings: Vec<Diagnostic>,
    /// Set if a total or a trailer shows that rows are missing.
    pub error: Option<ReadError>,
}

/// Classifies the rows of `section`, whose header is that of `context`.
pub(crate) fn classify_rows(
    rows: &[RowFeatures],
    section: &Section,
    context: RegionContext<'_>,
) -> Classification {
    let mut body = Body::new(&rows[section.body()], context);
    body.apply_options();
    body.mark_page_rows(section);
    if body.has_multiple_columns {
        find_notes(&mut body);
        find_parent_rows(&mut body);
        find_totals(&mut body);
        find_adjustments(&mut body);
        find_headings(&mut body);
    }
    let error = body.error.take().or(validate_trailers(&body).err());

    let titles = &rows[section.titles()];
    let joins_tables = context.options.layout.table == Some(TableSelector::All);
    let title = titles
        .last()
        .filter(|_| joins_tables)
        .map(RowFeatures::join_texts);
    let group_starts = list_group_starts(&body, title);
    let mut roles = vec![
        Some(RowRole::new(
            RowKind::Title,
            "its position, above the header"
        ));
        titles.len()
    ];
    roles.extend(rows[section.header()].iter().map(|row| match row.shape {
        RowShape::Ruler => Some(RowRole::RULER),
        _ => Some(RowRole::new(RowKind::Header, "labels above the columns")),
    }));
    roles.extend(body.roles);
    Classification {
        roles,
        group_starts,
        warnings: body.warnings,
        error,
    }
}
