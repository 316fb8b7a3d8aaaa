//! The rows that one pass over a source rejects. Each costs four bytes of memory, and its text goes to disk.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::rejected_row::RejectedRow;
use super::row_kind::{RowKind, RowRole};
use super::row_range::RowRange;
use crate::cell::{Row, SourceInfo};
use crate::error::{ReadError, Result};

const REJECTED_ROLE: RowRole = RowRole::new(
    RowKind::Rejected,
    "a malformed line, or a value that breaks a declared type",
);

/// An unnamed temporary file of lines of JSON, to which several threads append.
#[derive(Debug)]
pub(crate) struct RejectSpool {
    file: File,
    length: AtomicU64,
    directory: PathBuf,
}

/// Rejected rows, in ascending order.
#[derive(Debug, Clone, Default)]
pub(crate) struct Rejections {
    row_numbers: Vec<u32>,
    first_rows: Vec<RejectedRow>,
    first_ranges: Vec<RowRange>,
    /// `None` if no rejects file is written.
    spool: Option<Arc<RejectSpool>>,
    /// The byte ranges of `spool` that have the rows' lines.
    spooled_ranges: Vec<Range<u64>>,
    unspooled_lines: Vec<u8>,
}

/// Reads the lines of one pass back, a range of the spool at a time.
struct LineCursor<'a> {
    spool: &'a RejectSpool,
    row_numbers: &'a [u32],
    ranges: &'a [Range<u64>],
    lines: Vec<u8>,
    offset: usize,
}

impl RejectSpool {
    pub fn new(directory: &Path) -> Result<Self> {
        Ok(Self {
            file: tempfile::tempfile_in(directory)
                .map_err(|source| ReadError::from_io("write in", directory, source))?,
            length: AtomicU64::new(0),
            directory: directory.to_owned(),
        })
    }

    fn append_bytes(&self, bytes: &[u8]) -> Result<Range<u64>> {
        let start = self.length.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        self.file
            .write_all_at(bytes, start)
            .map_err(|source| ReadError::from_io("write in", &self.directory, source))?;
        Ok(start..start + bytes.len() as u64)
    }
}

impl Rejections {
    /// This many rows stay in memory, for messages and for `inspect`.
    pub const MAX_RETAINED_ROWS: usize = 20;

    pub fn new(spool: Option<&Arc<RejectSpool>>) -> Self {
        Self {
            spool: spool.cloned(),
            ..Self::default()
        }
    }

    pub fn row_count(&self) -> u64 {
        self.row_numbers.len() as u64
    }

    #[inline]
    pub fn contains_row(&self, row_number: u32) -> bool {
        self.row_numbers.binary_search(&row_number).is_ok()
    }

    pub fn first_rows(&self) -> &[RejectedRow] {
        &self.first_rows
    }

    pub fn first_ranges(&self) -> &[RowRange] {
        &self.first_ranges
    }

    /// Records `row`, unless it is the last one recorded. `previous_row` is the number of the non-blank row above it.
    pub fn reject_row(
        &mut self,
        source: &SourceInfo,
        row: Row<'_>,
        previous_row: u32,
        format_reason: impl FnOnce() -> String,
    ) {
        if self.row_numbers.last() == Some(&row.number) {
            return;
        }
        self.row_numbers.push(row.number);
        self.add_to_ranges(row, previous_row);
        let is_retained = self.first_rows.len() < Self::MAX_RETAINED_ROWS;
        if !is_retained && self.spool.is_none() {
            return;
        }
        let rejected = RejectedRow::new(source, row, format_reason());
        if self.spool.is_some() {
            serde_json::to_writer(&mut self.unspooled_lines, &rejected)
                .expect("a rejected row has only string keys");
            self.unspooled_lines.push(b'\n');
        }
        if is_retained {
            self.first_rows.push(rejected);
        }
    }

    fn add_to_ranges(&mut self, row: Row<'_>, previous_row: u32) {
        let range_count = self.first_ranges.len();
        match self.first_ranges.last_mut() {
            Some(above) if above.last == previous_row => {
                above.last = row.number;
                above.row_count += 1;
            }
            _ if range_count < Self::MAX_RETAINED_ROWS => self
                .first_ranges
                .push(RowRange::from_row(row, REJECTED_ROLE)),
            _ => {}
        }
    }

    /// Appends the rows of a later block, and moves their lines to the spool.
    pub fn append_rejections(&mut self, later: Self) -> Result<()> {
        self.row_numbers.extend(later.row_numbers);
        self.first_rows.extend(later.first_rows);
        self.first_rows.truncate(Self::MAX_RETAINED_ROWS);
        self.first_ranges.extend(later.first_ranges);
        self.first_ranges.truncate(Self::MAX_RETAINED_ROWS);
        if let Some(spool) = later.spool
            && !later.unspooled_lines.is_empty()
        {
            self.spooled_ranges
                .push(spool.append_bytes(&later.unspooled_lines)?);
            self.spool = Some(spool);
        }
        Ok(())
    }
}

impl PartialEq for Rejections {
    fn eq(&self, other: &Self) -> bool {
        self.row_numbers == other.row_numbers && self.first_rows == other.first_rows
    }
}

/// Writes the spooled lines of all `passes` in the order of their rows.
pub(super) fn write_merged_lines(passes: &[Rejections], output: &mut dyn Write) -> io::Result<()> {
    let mut cursors: Vec<_> = passes.iter().filter_map(LineCursor::new).collect();
    while let Some(cursor) = cursors
        .iter_mut()
        .filter(|cursor| !cursor.row_numbers.is_empty())
        .min_by_key(|cursor| cursor.row_numbers[0])
    {
        output.write_all(cursor.read_line()?)?;
    }
    Ok(())
}

impl<'a> LineCursor<'a> {
    fn new(pass: &'a Rejections) -> Option<Self> {
        Some(Self {
            spool: pass.spool.as_ref()?,
            row_numbers: &pass.row_numbers,
            ranges: &pass.spooled_ranges,
            lines: Vec::new(),
            offset: 0,
        })
    }

    fn read_line(&mut self) -> io::Result<&[u8]> {
        if self.offset == self.lines.len()
            && let Some(range) = self.ranges.split_off_first()
        {
            self.lines.resize((range.end - range.start) as usize, 0);
            self.spool
                .file
                .read_exact_at(&mut self.lines, range.start)?;
            self.offset = 0;
        }
        let rest = &self.lines[self.offset..];
        let length = memchr::memchr(b'\n', rest).ok_or(io::ErrorKind::UnexpectedEof)? + 1;
        self.offset += length;
        self.row_numbers.split_off_first();
        Ok(&rest[..length])
    }
}
