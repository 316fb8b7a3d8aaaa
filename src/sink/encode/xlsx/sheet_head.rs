//! Reads the header and the row count of a stored workbook from its first bytes, so that it need not be downloaded.

use std::io::Read;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use tablefile_reader::SqlType;

use crate::engine::ResultColumn;

const SHEET_PATH: &[u8] = b"xl/worksheets/sheet1.xml";
const LOCAL_HEADER_SIGNATURE: &[u8] = b"PK\x03\x04";
/// The size of a zip entry's local header, up to its name. It ends with the length of the field that follows the name.
const LOCAL_HEADER_BYTES: usize = 30;

static DIMENSION: LazyLock<Regex> =
    LazyLock::new(|| compile_pattern(r#"<dimension ref="(?:A1:)?[A-Z]+([0-9]+)""#));
static INLINE_TEXT: LazyLock<Regex> = LazyLock::new(|| compile_pattern("<is><t[^>]*>([^<]*)</t>"));
static ESCAPED_CHARACTER: LazyLock<Regex> =
    LazyLock::new(|| compile_pattern("_x([0-9A-Fa-f]{4})_"));

/// A reader of the first sheet's XML, if `head` is the start of a workbook and has the start of that sheet.
pub fn inflate_sheet_head(head: &[u8]) -> Option<impl Read> {
    if !head.starts_with(LOCAL_HEADER_SIGNATURE) {
        return None;
    }
    let name_offset = memchr::memmem::find(head, SHEET_PATH)?;
    let header = &head[name_offset.checked_sub(LOCAL_HEADER_BYTES)?..name_offset];
    let extra_bytes =
        u16::from_le_bytes(*header.strip_prefix(LOCAL_HEADER_SIGNATURE)?.last_chunk()?);
    let data = head.get(name_offset + SHEET_PATH.len() + usize::from(extra_bytes)..)?;
    Some(flate2::read::DeflateDecoder::new(data))
}

/// The number of rows below the header of the sheet whose XML starts with `xml`.
pub fn count_sheet_rows(xml: &str) -> Option<u64> {
    let last_row: u64 = DIMENSION.captures(xml)?[1].parse().ok()?;
    last_row.checked_sub(1)
}

/// The columns that the first row names. There are none if another program has saved the sheet with shared strings.
pub fn list_sheet_columns(xml: &str) -> Vec<ResultColumn> {
    let (header_xml, _) = xml.split_once("</row>").unwrap_or_default();
    INLINE_TEXT
        .captures_iter(header_xml)
        .map(|captures| ResultColumn::new(unescape_text(&captures[1]), SqlType::Text))
        .collect()
}

fn unescape_text(xml: &str) -> String {
    let text = quick_xml::escape::unescape(xml).unwrap_or(xml.into());
    let decode_character = |captures: &Captures<'_>| {
        let code = u32::from_str_radix(&captures[1], 16).ok();
        String::from_iter(code.and_then(char::from_u32))
    };
    ESCAPED_CHARACTER
        .replace_all(&text, decode_character)
        .into_owned()
}

fn compile_pattern(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}
