//! A streaming scanner for the XML of sheets and shared strings.
//!
//! It accepts any well-formed XML: prefixes, comments, CDATA and both kinds of quote. It rejects
//! a document type declaration, so only XML's predefined entities are ever expanded.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::Read;
use std::str::FromStr;

use memchr::{memchr, memchr2, memmem};

use super::backend::corrupt_workbook_error;
use super::package::fill_buffer;
use crate::error::{ReadError, ReadErrorKind, Result};
use crate::limits::Limit;

const INITIAL_WINDOW_BYTES: usize = 1 << 17;
/// How much is read after the scan finishes, in order to reach the end of the part.
const MAX_TRAILING_BYTES: u64 = 1 << 12;

/// Why a step of a scan did not complete.
pub(super) enum ScanStop {
    /// The window ends inside the element. The step is repeated from its start with more input.
    Incomplete,
    /// The caller needs no more of the document.
    Finished,
    Failed(ReadError),
}

impl ScanStop {
    pub fn from_corruption(reason: impl Display) -> Self {
        Self::Failed(corrupt_workbook_error(reason))
    }
}

impl From<ReadError> for ScanStop {
    fn from(error: ReadError) -> Self {
        Self::Failed(error)
    }
}

/// A position in the current window of a document.
#[derive(Clone)]
pub(super) struct XmlCursor<'a> {
    /// The unread bytes of the window.
    pub rest: &'a [u8],
    /// The offset of the window's end in the document.
    end_offset: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum TagKind {
    /// `<a>`
    Start,
    /// `</a>`
    End,
    /// `<a/>`
    Empty,
}

pub(super) struct XmlTag<'a> {
    /// The local name, without any namespace prefix.
    pub name: &'a [u8],
    pub qualified_name: &'a [u8],
    pub kind: TagKind,
    attributes: &'a [u8],
}

#[derive(Clone, Copy)]
enum TextKind {
    /// Character data, which may contain entity and character references.
    Escaped,
    Cdata,
}

/// Calls `scan_step` until it returns [`ScanStop::Finished`].
///
/// A step may be repeated, so it must have no side effect before its last read from the cursor.
pub(super) fn scan_document(
    mut xml: impl Read,
    cell_bytes_limit: Limit,
    mut scan_step: impl FnMut(&mut XmlCursor<'_>) -> Result<(), ScanStop>,
) -> Result<()> {
    let mut window = vec![0; INITIAL_WINDOW_BYTES];
    // The length of the incomplete element at the start of the window.
    let mut retained_length = 0;
    let mut end_offset = 0;
    loop {
        let read_length = fill_buffer(&mut xml, &mut window[retained_length..])
            .map_err(corrupt_workbook_error)?;
        if read_length == 0 {
            return Err(corrupt_workbook_error("its XML ends too early"));
        }
        let window_end = retained_length + read_length;
        end_offset += read_length as u64;
        let mut cursor = XmlCursor {
            rest: &window[..window_end],
            end_offset,
        };
        retained_length = loop {
            let unread_length = cursor.rest.len();
            match scan_step(&mut cursor) {
                Ok(()) => {}
                Err(ScanStop::Incomplete) => break unread_length,
                Err(ScanStop::Finished) => {
                    // The zip reader verifies the checksum only when it reaches the end of the part.
                    xml.take(MAX_TRAILING_BYTES)
                        .read_to_end(&mut Vec::new())
                        .map_err(corrupt_workbook_error)?;
                    return Ok(());
                }
                Err(ScanStop::Failed(error)) => return Err(error),
            }
        };
        window.copy_within(window_end - retained_length..window_end, 0);
        cell_bytes_limit.check_count(retained_length as u64, "bytes in one cell")?;
        window.resize(window.len().max(retained_length * 2), 0);
    }
}

impl<'a> XmlCursor<'a> {
    /// Returns the offset of the next byte in the document.
    pub fn get_offset(&self) -> u64 {
        self.end_offset - self.rest.len() as u64
    }

    /// Reads the next tag, skipping any text, comments and processing instructions.
    pub fn read_tag(&mut self) -> Result<XmlTag<'a>, ScanStop> {
        self.advance_to_tag(|_, _| Ok(()))?;
        let is_end_tag = self.rest[1] == b'/';
        let body = &self.rest[1 + usize::from(is_end_tag)..];
        let mut name_start = 0;
        let mut offset = 0;
        loop {
            match body.get(offset).ok_or(ScanStop::Incomplete)? {
                b'>' | b'/' | 0..=b' ' => break,
                b':' => name_start = offset + 1,
                _ => {}
            }
            offset += 1;
        }
        let name_end = offset;
        loop {
            match body.get(offset).ok_or(ScanStop::Incomplete)? {
                b'>' => break,
                quote @ (b'"' | b'\'') => {
                    let value_length = body[offset + 1..]
                        .iter()
                        .position(|byte| byte == quote)
                        .ok_or(ScanStop::Incomplete)?;
                    offset += 1 + value_length;
                }
                _ => {}
            }
            offset += 1;
        }
        self.rest = &body[offset + 1..];
        let kind = if is_end_tag {
            TagKind::End
        } else if body[..offset].ends_with(b"/") {
            TagKind::Empty
        } else {
            TagKind::Start
        };
        Ok(XmlTag {
            name: &body[name_start..name_end],
            qualified_name: &body[..name_end],
            kind,
            attributes: &body[name_end..offset],
        })
    }

    /// Appends the text of the element that `tag` starts to `output`, and moves past its end.
    pub fn read_text(&mut self, tag: &XmlTag<'_>, output: &mut String) -> Result<(), ScanStop> {
        if tag.kind == TagKind::Start {
            self.read_characters(output)?;
        }
        self.skip_element(tag)
    }

    /// Appends the text before the next tag to `output`.
    #[inline]
    pub fn read_characters(&mut self, output: &mut String) -> Result<(), ScanStop> {
        self.advance_to_tag(|bytes, kind| {
            let text = match kind {
                TextKind::Escaped => unescape_text(bytes)?,
                TextKind::Cdata => normalize_line_endings(bytes)?,
            };
            output.push_str(&text);
            Ok(())
        })
    }

    /// Moves past the end of the element that `tag` starts.
    pub fn skip_element(&mut self, tag: &XmlTag<'_>) -> Result<(), ScanStop> {
        let mut depth = usize::from(tag.kind == TagKind::Start);
        while depth > 0 {
            match self.read_tag()?.kind {
                TagKind::Start => depth += 1,
                TagKind::End => depth -= 1,
                TagKind::Empty => {}
            }
        }
        Ok(())
    }

    /// Reads the start tag of the next child of `parent`. Returns `None` after the end of `parent`.
    pub fn read_child(&mut self, parent: &XmlTag<'_>) -> Result<Option<XmlTag<'a>>, ScanStop> {
        if parent.kind != TagKind::Start {
            return Ok(None);
        }
        let tag = self.read_tag()?;
        Ok((tag.kind != TagKind::End).then_some(tag))
    }

    /// Moves to the next tag, and calls `on_text` with each piece of text before it.
    #[inline]
    fn advance_to_tag(
        &mut self,
        mut on_text: impl FnMut(&[u8], TextKind) -> Result<(), ScanStop>,
    ) -> Result<(), ScanStop> {
        loop {
            if self.rest.first() != Some(&b'<') {
                let (text, rest) = self
                    .rest
                    .split_at(memchr(b'<', self.rest).ok_or(ScanStop::Incomplete)?);
                on_text(text, TextKind::Escaped)?;
                self.rest = rest;
            }
            let (opening, closing): (&[u8], &[u8]) = match self.rest {
                [_, b'?', ..] => (b"<?", b"?>"),
                [_, b'!', b'-', ..] => (b"<!--", b"-->"),
                [_, b'!', b'[', ..] => (b"<![CDATA[", b"]]>"),
                [_, b'!', _, ..] => return Err(ScanStop::Failed(document_type_error())),
                [_] | [_, b'!'] => return Err(ScanStop::Incomplete),
                _ => return Ok(()),
            };
            let content = self.rest.get(opening.len()..).ok_or(ScanStop::Incomplete)?;
            let length = memmem::find(content, closing).ok_or(ScanStop::Incomplete)?;
            if closing == b"]]>" {
                on_text(&content[..length], TextKind::Cdata)?;
            }
            self.rest = &content[length + closing.len()..];
        }
    }
}

impl<'a> XmlTag<'a> {
    /// Whether `byte` occurs among the attributes: a quick test before [`Self::find_attribute`].
    pub fn contains_byte(&self, byte: u8) -> bool {
        memchr(byte, self.attributes).is_some()
    }

    /// Parses the attribute `name`. Returns `None` if it is missing or invalid.
    pub fn parse_attribute<T: FromStr>(&self, name: &[u8]) -> Result<Option<T>, ScanStop> {
        Ok(self
            .find_attribute(name)?
            .and_then(|value| value.trim().parse().ok()))
    }

    /// Returns the value of the attribute `name`, which has no namespace prefix.
    pub fn find_attribute(&self, name: &[u8]) -> Result<Option<Cow<'a, str>>, ScanStop> {
        self.qualified_attributes()
            .find(|(key, _)| *key == name)
            .map(|(_, value)| unescape_text(value))
            .transpose()
    }

    /// Returns the value of the attribute whose local name is `name`, with any prefix.
    pub fn find_local_attribute(&self, name: &[u8]) -> Result<Option<Cow<'a, str>>, ScanStop> {
        self.local_attributes()
            .find(|(key, _)| *key == name)
            .map(|(_, value)| unescape_text(value))
            .transpose()
    }

    /// The local name and the escaped value of each attribute.
    #[inline]
    pub fn local_attributes(&self) -> impl Iterator<Item = (&'a [u8], &'a [u8])> + use<'a> {
        self.qualified_attributes().map(|(name, value)| {
            let colon_offset = name.iter().position(|byte| *byte == b':');
            (&name[colon_offset.map_or(0, |offset| offset + 1)..], value)
        })
    }

    #[inline]
    fn qualified_attributes(&self) -> impl Iterator<Item = (&'a [u8], &'a [u8])> + use<'a> {
        let mut rest = self.attributes;
        std::iter::from_fn(move || {
            let equals_offset = rest.iter().position(|byte| *byte == b'=')?;
            let name = rest[..equals_offset].trim_ascii();
            let (quote, value) = rest[equals_offset + 1..].trim_ascii_start().split_first()?;
            let length = value.iter().position(|byte| byte == quote)?;
            rest = &value[length + 1..];
            Some((name, &value[..length]))
        })
    }
}

/// Parses the value of the attribute `name`, which positions cells and so must be valid.
pub(super) fn parse_count(name: &[u8], value: &[u8]) -> Result<u32, ScanStop> {
    let text = decode_utf8(value)?;
    match text.trim().parse::<u64>() {
        Ok(count) => Ok(count.try_into().unwrap_or(u32::MAX)),
        Err(_) => Err(ScanStop::from_corruption(format!(
            "the attribute {} must be a whole number, not {text:?}",
            name.escape_ascii()
        ))),
    }
}

/// `strip_prefix` for a fixed length, which compiles to integer comparisons and not a `memcmp` call.
#[inline(always)]
pub(super) fn strip_literal<'a, const LENGTH: usize>(
    bytes: &'a [u8],
    literal: &[u8; LENGTH],
) -> Option<&'a [u8]> {
    let (prefix, rest) = bytes.split_first_chunk()?;
    (prefix == literal).then_some(rest)
}

#[inline]
pub(super) fn decode_utf8(bytes: &[u8]) -> Result<&str, ScanStop> {
    std::str::from_utf8(bytes).map_err(|_| ScanStop::from_corruption("its XML is not UTF-8"))
}

fn document_type_error() -> ReadError {
    ReadError::new(
        ReadErrorKind::CorruptInput,
        "the workbook's XML has a document type declaration, which no spreadsheet writes",
    )
}

/// Converts CRLF and CR to LF, as XML requires.
fn normalize_line_endings(bytes: &[u8]) -> Result<Cow<'_, str>, ScanStop> {
    let text = decode_utf8(bytes)?;
    if !text.contains('\r') {
        return Ok(text.into());
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n").into())
}

#[inline]
pub(super) fn unescape_text(bytes: &[u8]) -> Result<Cow<'_, str>, ScanStop> {
    if memchr2(b'&', b'\r', bytes).is_none() {
        return decode_utf8(bytes).map(Cow::from);
    }
    let text = normalize_line_endings(bytes)?;
    let unescaped = quick_xml::escape::unescape(&text).map_err(ScanStop::from_corruption)?;
    Ok(unescaped.into_owned().into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limits::Limits;

    /// Returns the text of the root element.
    fn read_root_text(xml: &str, cell_bytes_limit: Limit) -> Result<String> {
        let mut text = String::new();
        scan_document(xml.as_bytes(), cell_bytes_limit, |cursor| {
            text.clear();
            let root = cursor.read_tag()?;
            cursor.read_text(&root, &mut text)?;
            Err(ScanStop::Finished)
        })?;
        Ok(text)
    }

    #[test]
    fn text_is_unescaped_outside_cdata() {
        let xml = "<?xml?><x:t a='>'>&lt;\r\n<!-- c --><![CDATA[&lt;]]></x:t>";
        assert_eq!(
            read_root_text(xml, Limits::default().cell_bytes).unwrap(),
            "<\n&lt;"
        );
    }

    #[test]
    fn scanner_rejects_document_types_and_truncated_xml() {
        for (xml, fragment) in [
            ("<!DOCTYPE t><t/>", "document type"),
            ("<t>a", "ends too early"),
        ] {
            let error = read_root_text(xml, Limits::default().cell_bytes).unwrap_err();
            assert!(error.to_string().contains(fragment), "{error}");
        }
    }

    #[test]
    fn window_grows_up_to_the_cell_size_limit() {
        let text = "a".repeat(3 * INITIAL_WINDOW_BYTES);
        let xml = format!("<t>{text}</t>");
        let limit = Limits::default().cell_bytes;
        assert_eq!(read_root_text(&xml, limit).unwrap(), text);
        let error = read_root_text(&xml, limit.with_max(1000).unwrap()).unwrap_err();
        assert_eq!(error.kind(), ReadErrorKind::LimitExceeded);
    }
}
