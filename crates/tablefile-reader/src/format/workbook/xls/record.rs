//! The records of an xls workbook stream, and the strings in them.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

use crate::error::Result;
use crate::format::text::undecodable_text_error;
use crate::format::workbook::backend::{corrupt_workbook_error, malformed_record_error};
use crate::format::workbook::byte_reader::ByteReader;
use crate::format::workbook::formula::BiffVersion;

pub(super) const BOF: u16 = 0x0809;
const EOF: u16 = 0x000A;
const CONTINUE: u16 = 0x003C;

const WIDE_STRING_FLAG: u8 = 0x01;
const PHONETIC_STRING_FLAG: u8 = 0x04;
const RICH_STRING_FLAG: u8 = 0x08;

pub(super) struct XlsRecord<'a> {
    pub id: u16,
    pub data: ByteReader<'a>,
    /// The stream after `data`, where a long record continues.
    following_bytes: &'a [u8],
}

/// A string as it is stored.
pub(super) enum XlsString<'a> {
    Unicode(String),
    /// Excel 95 stores text in the workbook's code page.
    Encoded(&'a [u8]),
}

/// Calls `on_record` with each record of the substream at the start of `stream`, from its `BOF`
/// on. Nested substreams, which are charts, are skipped. `on_record` returns `None` if the
/// record is malformed.
pub(super) fn visit_records<'a>(
    mut stream: &'a [u8],
    mut on_record: impl FnMut(&mut XlsRecord<'a>) -> Option<()>,
) -> Result<()> {
    let mut depth = 0_usize;
    while let Some(mut record) = XlsRecord::from_stream(stream) {
        stream = record.following_bytes;
        match (record.id, depth) {
            (BOF, _) => depth += 1,
            (_, 0) => return Err(corrupt_workbook_error("a sheet has no BOF record")),
            (EOF, 1) => return Ok(()),
            (EOF, _) => depth -= 1,
            _ => {}
        }
        if depth == 1 && on_record(&mut record).is_none() {
            return Err(malformed_record_error(record.id.into()));
        }
    }
    Err(corrupt_workbook_error("its records end too early"))
}

impl<'a> XlsRecord<'a> {
    fn from_stream(stream: &'a [u8]) -> Option<Self> {
        let mut reader = ByteReader::new(stream);
        let id = reader.read_u16()?;
        let length = reader.read_u16()?;
        Some(Self {
            id,
            data: ByteReader::new(reader.read_bytes(length.into())?),
            following_bytes: reader.rest,
        })
    }

    /// Whether no bytes are left, in this record or in a continuation.
    pub fn is_at_end(&mut self) -> bool {
        self.data.rest.is_empty() && self.enter_continuation().is_none()
    }

    /// Reads a string whose length, in characters, has been read.
    pub fn read_string(&mut self, length: usize, version: BiffVersion) -> Option<XlsString<'a>> {
        match version {
            BiffVersion::Biff5 => self.data.read_bytes(length).map(XlsString::Encoded),
            // Some writers omit the flags of an empty string.
            _ if length == 0 && self.data.rest.is_empty() => Some(XlsString::Encoded(&[])),
            _ => self.read_unicode_string(length).map(XlsString::Unicode),
        }
    }

    /// Reads the flags and the characters of a string, and skips its formatting ([MS-XLS] 2.5.293).
    pub fn read_unicode_string(&mut self, length: usize) -> Option<String> {
        let mut flags = self.data.read_u8()?;
        let mut trailing_length = 0_usize;
        if flags & RICH_STRING_FLAG != 0 {
            trailing_length = 4 * usize::from(self.data.read_u16()?);
        }
        if flags & PHONETIC_STRING_FLAG != 0 {
            trailing_length = trailing_length.checked_add(self.data.read_u32()? as usize)?;
        }
        let mut code_units = Vec::with_capacity(length);
        loop {
            let missing_count = length - code_units.len();
            if flags & WIDE_STRING_FLAG == 0 {
                let bytes = self.read_available(missing_count)?;
                code_units.extend(bytes.iter().map(|byte| u16::from(*byte)));
            } else {
                let (pairs, _) = self.read_available(2 * missing_count)?.as_chunks();
                code_units.extend(pairs.iter().map(|pair| u16::from_le_bytes(*pair)));
            }
            if code_units.len() == length {
                break;
            }
            // Each continuation of the characters has flags of its own.
            self.enter_continuation()?;
            flags = self.data.read_u8()?;
        }
        loop {
            trailing_length -= self.read_available(trailing_length)?.len();
            if trailing_length == 0 {
                return Some(String::from_utf16_lossy(&code_units));
            }
            self.enter_continuation()?;
        }
    }

    fn read_available(&mut self, max_length: usize) -> Option<&'a [u8]> {
        self.data.read_bytes(max_length.min(self.data.rest.len()))
    }

    fn enter_continuation(&mut self) -> Option<()> {
        let next = Self::from_stream(self.following_bytes).filter(|next| next.id == CONTINUE)?;
        *self = Self {
            id: self.id,
            ..next
        };
        Some(())
    }
}

impl XlsString<'_> {
    /// With no `encoding`, the text must be UTF-8, as ASCII is.
    pub fn decode_text(&self, encoding: Option<&'static Encoding>) -> Result<Cow<'_, str>> {
        let bytes = match self {
            Self::Unicode(text) => return Ok(text.into()),
            Self::Encoded(bytes) => bytes,
        };
        let text = encoding
            .unwrap_or(UTF_8)
            .decode_without_bom_handling_and_without_replacement(bytes);
        text.ok_or_else(|| match encoding {
            Some(encoding) => undecodable_text_error(encoding),
            None => undecodable_text_error(UTF_8)
                .with_context("the workbook declares no supported code page"),
        })
    }
}
