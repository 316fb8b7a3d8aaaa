//! Splits rows into the tables that stand one below another.

use std::ops::Range;

use super::column_classes::ColumnClasses;
use super::header_builder::resolve_top;
use super::metadata::is_metadata;
use super::next_header::BodyAbove;
use super::note_text::is_page_number;
use super::row_features::{RowFeatures, RowShape};
use super::section::Section;
use crate::cell::RowSource;
use crate::options::{ReadOptions, TableSelector};

/// Returns the tables of `rows` from the top. Every row is in one of them.
pub(crate) fn split_stacked_tables(
    rows: &[RowFeatures],
    source: &RowSource,
    options: &ReadOptions,
) -> Vec<Section> {
    let mut sections: Vec<Section> = Vec::new();
    let mut start = 0;
    while start < rows.len() {
        let mut section = Section {
            rows: start..rows.len(),
            top: resolve_top(&rows[start..], source, options, start == 0),
            page_headers: Vec::new(),
        };
        find_section_end(rows, &mut section, options);
        start = section.rows.end;
        while let Some(above) = sections.pop_if(|above| is_metadata(rows, above, &section)) {
            section.prepend_titles(above.rows.start);
        }
        sections.push(section);
    }
    sections
}

/// Ends `section` above the next table, and records the page headers on the way.
fn find_section_end(rows: &[RowFeatures], section: &mut Section, options: &ReadOptions) {
    let layout = &options.layout;
    // Where no row is a header, none starts another table.
    let is_one_table =
        layout.is_one_table() || (layout.header == Some(false) && layout.table.is_none());
    let joins_titled_pages = is_one_table || layout.table == Some(TableSelector::All);
    let mut classes = ColumnClasses::default();
    let mut has_bold_rows = false;
    let mut page_start = section
        .body()
        .start
        .saturating_add(layout.skip_after_header);
    let mut index = page_start;
    while let Some(row) = rows.get(index) {
        if layout.stop_at_empty && row.is_after_blank_row && index > section.body().start {
            return;
        }
        let body = BodyAbove {
            rows,
            section,
            start: page_start,
            classes: &classes,
            has_bold_rows,
        };
        let is_repeated = row.cell_count() > 1 && repeats_header_row(rows, section, row);
        if !is_repeated && (is_one_table || !body.is_ended_by(index)) {
            classes.add_row(row);
            has_bold_rows |= row.format.is_bold && row.is_wide();
            index += 1;
            continue;
        }

        let boundary = body.find_first_title(index);
        let page_header = find_page_header(rows, section, boundary, index);
        // Under a title of its own, the same header is that of another table.
        let has_own_title = page_header.start > boundary;
        let wide_level_count = rows[section.header()]
            .iter()
            .filter(|level| level.is_wide())
            .count();
        let is_next_page = is_repeated
            && (joins_titled_pages || (!has_own_title && page_header.len() >= wide_level_count));
        if !is_next_page {
            section.rows.end = boundary.max(section.rows.start + 1);
            return;
        }
        index = page_header.end;
        page_start = index;
        section.page_headers.push(page_header);
    }
}

fn repeats_header_row(rows: &[RowFeatures], section: &Section, row: &RowFeatures) -> bool {
    !row.is_ordinary
        && rows[section.header()]
            .iter()
            .any(|level| level.has_same_texts(row))
}

/// The rows around `rows[index]`, from `boundary` on, that every page has: titles, page numbers and the header.
fn find_page_header(
    rows: &[RowFeatures],
    section: &Section,
    boundary: usize,
    index: usize,
) -> Range<usize> {
    let top_rows = &rows[section.rows.start..section.header().end];
    let is_page_title = |row: &&RowFeatures| {
        row.shape == RowShape::Ruler
            || is_page_number(&row.join_texts())
            || top_rows.iter().any(|top| top.has_same_texts(row))
    };
    let title_count = rows[boundary..index]
        .iter()
        .rev()
        .take_while(is_page_title)
        .count();
    let level_count = rows[index..]
        .iter()
        .take_while(|row| repeats_header_row(rows, section, row))
        .count();
    index - title_count..index + level_count
}
