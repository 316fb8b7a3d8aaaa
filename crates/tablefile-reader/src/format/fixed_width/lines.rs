//! The lines of fixed-width text, and the spaces in them.

use std::borrow::Cow;

use crate::error::Result;
use crate::format::text::TextFile;

const NO_BREAK_SPACE: char = '\u{A0}';
pub(super) const PAGE_BREAK: char = '\x0C';

/// Returns the lines that end within the first `max_bytes` of `text`.
pub(super) fn read_complete_lines(text: &TextFile, max_bytes: usize) -> Result<String> {
    let mut bytes = text.read_head(max_bytes)?;
    if bytes.len() == max_bytes {
        bytes.truncate(memchr::memrchr2(b'\n', b'\r', &bytes).unwrap_or(0));
    }
    Ok(normalize_padding(&String::from_utf8_lossy(&bytes)).into_owned())
}

/// Replaces the no-break spaces that pad fields with spaces. A single one is part of a value.
pub(super) fn normalize_padding(text: &str) -> Cow<'_, str> {
    if !text.contains(NO_BREAK_SPACE) {
        return text.into();
    }
    let spaces = [' ', NO_BREAK_SPACE];
    let convert_character = |(offset, character): (usize, char)| {
        let is_padding = character == NO_BREAK_SPACE
            && (text[..offset].ends_with(spaces)
                || text[offset + character.len_utf8()..].starts_with(spaces));
        if is_padding { ' ' } else { character }
    };
    text.char_indices().map(convert_character).collect()
}

/// Returns each line with its offset. A line ends with LF, CRLF or CR, and a page break before it is dropped.
pub(super) fn split_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut next_start = 0;
    std::iter::from_fn(move || {
        let rest = text.get(next_start..).filter(|rest| !rest.is_empty())?;
        let length = memchr::memchr2(b'\n', b'\r', rest.as_bytes()).unwrap_or(rest.len());
        let line_end = next_start + length;
        next_start = line_end + 1 + usize::from(rest[length..].starts_with("\r\n"));
        let line = rest[..length].trim_start_matches(PAGE_BREAK);
        Some((line_end - line.len(), line))
    })
}

/// Whether `line` is blank, or only underlines another.
pub(super) fn is_ruler(line: &str) -> bool {
    line.bytes().all(|byte| b" -=_+*".contains(&byte))
}

/// Whether two or more spaces separate some words of `line`.
pub(super) fn has_wide_gap(line: &str) -> bool {
    line.trim_ascii().contains("  ")
}
