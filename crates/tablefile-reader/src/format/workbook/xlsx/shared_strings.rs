//! Strings in an xlsx: shared or inline, simple or rich text.

use std::borrow::Cow;
use std::io::Read;

use crate::cell::SharedStrings;
use crate::error::Result;
use crate::format::workbook::xml_scanner::{
    ScanStop, TagKind, XmlCursor, XmlTag, scan_document, strip_literal,
};
use crate::limits::Limit;

/// The length of an escape sequence such as `_x000D_`.
const ESCAPE_LENGTH: usize = 7;

pub(super) fn read_shared_strings(
    xml: impl Read,
    cell_bytes_limit: Limit,
) -> Result<SharedStrings> {
    let mut strings = SharedStrings::default();
    let mut text = String::new();
    scan_document(xml, cell_bytes_limit, |cursor| {
        if let Some((simple_text, rest)) = parse_simple_text(cursor.rest, b"<si><t>", b"</t></si>")
        {
            cursor.rest = rest;
            strings.push_string(simple_text);
            return Ok(());
        }
        let tag = cursor.read_tag()?;
        match (tag.name, tag.kind) {
            (b"sst", TagKind::End | TagKind::Empty) => return Err(ScanStop::Finished),
            (b"si", _) => {
                text.clear();
                read_rich_text(cursor, &tag, &mut text)?;
                strings.push_string(&decode_xstring(&text));
            }
            _ => {}
        }
        Ok(())
    })?;
    Ok(strings)
}

/// The fast path for text that needs no decoding and is enclosed in exactly `prefix` and `suffix`.
/// Returns the text and the bytes after `suffix`.
#[inline]
pub(super) fn parse_simple_text<'a, const PREFIX_LENGTH: usize, const SUFFIX_LENGTH: usize>(
    xml: &'a [u8],
    prefix: &[u8; PREFIX_LENGTH],
    suffix: &[u8; SUFFIX_LENGTH],
) -> Option<(&'a str, &'a [u8])> {
    let content = strip_literal(xml, prefix)?;
    let (text, rest) = content.split_at(memchr::memchr3(b'<', b'&', b'\r', content)?);
    let text = std::str::from_utf8(text).ok()?;
    let rest = strip_literal(rest, suffix)?;
    // The byte search is cheaper than the substring search, and usually makes it unnecessary.
    if text.bytes().any(|byte| byte == b'_') && text.contains("_x") {
        return None;
    }
    Some((text, rest))
}

/// Appends the text runs of an `<si>` or `<is>` element to `output`, without their phonetic guides.
pub(super) fn read_rich_text(
    cursor: &mut XmlCursor<'_>,
    tag: &XmlTag<'_>,
    output: &mut String,
) -> Result<(), ScanStop> {
    while let Some(child) = cursor.read_child(tag)? {
        match child.name {
            b"t" => cursor.read_text(&child, output)?,
            // Runs do not nest, which bounds the recursion.
            b"r" if tag.name != b"r" => read_rich_text(cursor, &child, output)?,
            _ => cursor.skip_element(&child)?,
        }
    }
    Ok(())
}

/// Decodes escape sequences such as `_x000D_`, which encode UTF-16 code units that XML cannot
/// contain. Returns `text` unchanged if the result would not be valid UTF-16.
pub(super) fn decode_xstring(text: &str) -> Cow<'_, str> {
    if !text.contains("_x") {
        return text.into();
    }
    let mut code_units = Vec::new();
    let mut rest = text;
    while let Some(character) = rest.chars().next() {
        if let Some(code_unit) = parse_escape_sequence(rest) {
            code_units.push(code_unit);
            rest = &rest[ESCAPE_LENGTH..];
        } else {
            code_units.extend_from_slice(character.encode_utf16(&mut [0; 2]));
            rest = &rest[character.len_utf8()..];
        }
    }
    String::from_utf16(&code_units).map_or(text.into(), Cow::from)
}

/// Parses the escape sequence at the start of `text`.
fn parse_escape_sequence(text: &str) -> Option<u16> {
    let digits = text
        .get(..ESCAPE_LENGTH)?
        .strip_prefix("_x")?
        .strip_suffix('_')?;
    // `from_str_radix` would accept a sign.
    if digits.starts_with('+') {
        return None;
    }
    u16::from_str_radix(digits, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_valid_escape_sequences_are_decoded() {
        assert_eq!(decode_xstring("a_x000D_é_xD83D__xDE00_"), "a\ré😀");
        assert_eq!(decode_xstring("_x005F_x000D_"), "_x000D_");
        for text in ["_x00D_", "_x+00D_", "_xD83D_", "a_x"] {
            assert_eq!(decode_xstring(text), text);
        }
    }
}
