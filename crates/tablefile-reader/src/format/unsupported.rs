//! Signatures of file types that cannot be read, and that must not be mistaken for CSV.

use super::markup::{MarkupKind, detect_markup};

/// If `head` is the start of an unsupported file, returns the words that complete "the file is …".
pub(super) fn describe_unsupported_file(head: &[u8]) -> Option<&'static str> {
    match head {
        [b'%', b'P', b'D', b'F', b'-', ..] => Some("a PDF document"),
        [b'P', b'A', b'R', b'E', 0..0x20, ..] => Some("an encrypted Parquet file"),
        [b'R', b'a', b'r', b'!', 0x1A, ..] => Some("a RAR archive"),
        [0x89, b'P', b'N', b'G', ..] | [0xFF, 0xD8, 0xFF, ..] => Some("an image"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("an image"),
        // The first record of BIFF2 to BIFF4, with its length.
        [9, 0 | 2 | 4, 4 | 6, 0, ..] => Some("a worksheet of Excel 4 or older"),
        _ if head.starts_with(b"SQLite format 3\0") => Some("an SQLite database"),
        _ if head.starts_with(b"ARROW1\0") => Some("an Arrow IPC file"),
        _ if head.starts_with(b"{\\rtf") => Some("an RTF document"),
        _ if is_dbase_file(head) => Some("a dBASE (DBF) table"),
        _ => describe_unsupported_text(head),
    }
}

/// Whether `head` has a version, a date and a first field descriptor where dBASE and FoxPro store them.
fn is_dbase_file(head: &[u8]) -> bool {
    let Some(header) = head.first_chunk::<44>() else {
        return false;
    };
    matches!(
        header,
        [
            2..=5 | 0x30..=0x32 | 0x83 | 0x8B | 0xF5,
            _,
            0..=12,
            0..=31,
            ..,
        ]
    ) && header[12..14] == [0, 0]
        && header[43].is_ascii_uppercase()
}

fn describe_unsupported_text(head: &[u8]) -> Option<&'static str> {
    let starts_with = |prefix: &[u8]| {
        head.get(..prefix.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(prefix))
    };
    match detect_markup(head) {
        Some(kind) => (kind == MarkupKind::OtherXml).then_some(kind.description()),
        None => starts_with(b"mime-version:").then_some("a mail message"),
    }
}
