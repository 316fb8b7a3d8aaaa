//! Counts how consistently a dialect parses rows. Tallies merge, so chunks are counted in parallel.

use std::collections::BTreeMap;

use memchr::memmem;

use super::dialect::CsvDialect;
use crate::cell::Row;

#[derive(Debug, Default)]
pub(super) struct RowTally {
    row_count: u64,
    /// The well-formed rows of two or more fields, by their number of fields.
    groups: BTreeMap<u32, RowGroup>,
}

#[derive(Debug, Clone, Copy)]
struct RowGroup {
    row_count: u64,
    first_spacing: Spacing,
    min_spacing: Spacing,
}

/// What follows the delimiters of a row.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Spacing {
    Unspaced,
    SpacesOrQuotes,
    Spaces,
}

impl RowTally {
    pub fn from_rows<'a>(rows: impl IntoIterator<Item = Row<'a>>, dialect: &CsvDialect) -> Self {
        let mut tally = Self::default();
        for row in rows {
            tally.row_count += 1;
            if row.line.field_count >= 2 && row.parse_error().is_none() {
                let spacing = detect_spacing(row, dialect);
                let group = RowGroup {
                    row_count: 1,
                    first_spacing: spacing,
                    min_spacing: spacing,
                };
                tally.add_group(row.line.field_count, group);
            }
        }
        tally
    }

    /// Adds the tally of rows that come after those counted so far.
    pub fn with_later_rows(mut self, later: Self) -> Self {
        self.row_count += later.row_count;
        for (field_count, group) in later.groups {
            self.add_group(field_count, group);
        }
        self
    }

    /// The most common number of fields among well-formed rows, if it is two or more.
    pub fn common_field_count(&self) -> Option<u32> {
        self.find_largest_group()
            .map(|(field_count, _)| *field_count)
    }

    /// The number of well-formed rows that have [`RowTally::common_field_count`].
    pub fn consistent_row_count(&self) -> u64 {
        self.find_largest_group()
            .map_or(0, |(_, group)| group.row_count)
    }

    pub fn inconsistent_row_count(&self) -> u64 {
        self.row_count - self.consistent_row_count()
    }

    /// Whether a space follows every delimiter of the consistent rows. After the first row, a quote
    /// counts as one.
    pub fn is_spaced(&self) -> bool {
        self.find_largest_group().is_some_and(|(_, group)| {
            group.first_spacing == Spacing::Spaces && group.min_spacing > Spacing::Unspaced
        })
    }

    fn find_largest_group(&self) -> Option<(&u32, &RowGroup)> {
        self.groups.iter().max_by_key(|(_, group)| group.row_count)
    }

    fn add_group(&mut self, field_count: u32, later: RowGroup) {
        let group = self.groups.entry(field_count).or_insert(RowGroup {
            row_count: 0,
            ..later
        });
        group.row_count += later.row_count;
        group.min_spacing = group.min_spacing.min(later.min_spacing);
    }
}

/// Whether `row` can be a row of the table: not blank, a comment, a skipped line or a ruler.
pub(super) fn is_candidate_row(row: Row<'_>, dialect: &CsvDialect) -> bool {
    let is_ruler = row
        .raw_text()
        .is_some_and(|text| text.bytes().all(|byte| b"-=_+| ".contains(&byte)));
    row.number > dialect.skipped_line_count && !row.line.is_comment && !row.is_blank() && !is_ruler
}

fn detect_spacing(row: Row<'_>, dialect: &CsvDialect) -> Spacing {
    if !dialect.has_space_after_delimiter {
        return Spacing::Unspaced;
    }
    let bytes = row.raw_text().unwrap_or_default().as_bytes();
    let delimiter = memmem::Finder::new(&dialect.delimiter);
    let mut spacing = Spacing::Spaces;
    let mut offset = 0;
    loop {
        if dialect.is_quote_at(bytes, offset) {
            offset = dialect
                .find_closing_quote(bytes, offset)
                .map_or(offset, |(end, _)| end);
        }
        let Some(distance) = delimiter.find(&bytes[offset..]) else {
            return spacing;
        };
        offset += distance + dialect.delimiter.len();
        match bytes.get(offset) {
            None => return spacing,
            Some(b' ') => offset += 1,
            Some(_) if dialect.is_quote_at(bytes, offset) => spacing = Spacing::SpacesOrQuotes,
            Some(_) => return Spacing::Unspaced,
        }
    }
}
