//! Line numbers of text files.

use memchr::memchr_iter;

use crate::error::{RowUnit, SourceLocation};
use crate::input_file::InputFile;

/// Counts the line terminators in `bytes`: `line_terminator` if it is set, or else LF, CRLF and CR.
pub(in crate::format) fn count_lines(bytes: &[u8], line_terminator: Option<u8>) -> u32 {
    if let Some(terminator) = line_terminator {
        return memchr_iter(terminator, bytes).count() as u32;
    }
    let line_feed_count = memchr_iter(b'\n', bytes).count();
    let bare_return_count = memchr_iter(b'\r', bytes)
        .filter(|offset| bytes.get(offset + 1) != Some(&b'\n'))
        .count();
    (line_feed_count + bare_return_count) as u32
}

pub(super) fn locate_line(file: &InputFile, line_number: u32) -> SourceLocation {
    SourceLocation {
        row: Some(line_number),
        row_unit: RowUnit::Line,
        ..file.location()
    }
}
