//! The rows of one of the tables that stand one below another.

use std::ops::Range;

use super::header_rows::TableTop;

/// The rows of one table, as indexes of all rows.
#[derive(Debug, Clone)]
pub(crate) struct Section {
    /// From the first title to the last note.
    pub rows: Range<usize>,
    /// Its indexes count from `rows.start`.
    pub top: TableTop,
    /// The rows of the body that repeat the titles and the header, as on each printed page.
    pub(super) page_headers: Vec<Range<usize>>,
}

impl Section {
    pub fn header(&self) -> Range<usize> {
        self.rows.start + self.top.header.start..self.rows.start + self.top.header.end
    }

    pub fn titles(&self) -> Range<usize> {
        self.rows.start..self.header().start
    }

    pub fn body(&self) -> Range<usize> {
        self.header().end..self.rows.end
    }

    pub fn has_header(&self) -> bool {
        !self.top.header.is_empty()
    }

    /// Makes the rows from `start` to this section its titles.
    pub(super) fn prepend_titles(&mut self, start: usize) {
        let header = self.header();
        self.rows.start = start;
        self.top.header = header.start - start..header.end - start;
    }
}
