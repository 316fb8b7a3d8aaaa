//! Random access to a text file as UTF-8.

use std::cell::Cell;
use std::os::unix::fs::FileExt;

use encoding_rs::{Encoding, UTF_8};

use super::encoding::{invalid_encoding_error, transcode_to_utf8};
use super::lines::{count_lines, locate_line};
use super::transcoding::apply_transcoding;
use crate::error::{ReadErrorKind, Result, SourceLocation};
use crate::format::traits::ReadContext;
use crate::input_file::InputFile;
use crate::limits::Limit;

/// The default size of a chunk: small enough for its text and cells to stay in a core's cache.
pub(in crate::format) const CHUNK_BYTES: usize = 1 << 18;
/// The size that a chunk with very many columns may grow to, so that it has more than a few rows.
pub(in crate::format) const MAX_WIDE_CHUNK_BYTES: usize = 1 << 22;

const MAX_BOM_BYTES: usize = 3;
/// How many bytes are checked for the zero bytes of binary data or undeclared UTF-16.
const BINARY_CHECK_BYTES: usize = 256;

/// A file of UTF-8 text. The encoding is validated chunk by chunk.
pub(in crate::format) struct TextFile {
    /// The input, or its transcoded copy.
    pub file: InputFile,
    /// The offset of the text, which is after any byte order mark.
    pub(super) start_offset: u64,
    pub(super) end_offset: u64,
    /// The byte that ends a line, if it is not LF, CRLF or CR.
    pub(super) line_terminator: Option<u8>,
    pub(super) row_bytes_limit: Limit,
}

/// A byte range of a [`TextFile`] that holds complete records.
#[derive(Debug, Clone, Copy)]
pub(in crate::format) struct TextChunk {
    pub(super) offset: u64,
    pub(super) length: usize,
    /// The number of the chunk's first line, from 1.
    pub first_line: u32,
    /// How many records precede the chunk, if the splitter counts records.
    pub preceding_record_count: u32,
}

impl TextFile {
    /// Opens `file`, and transcodes it if a byte order mark or the options give another encoding.
    pub fn open_file(file: &InputFile, context: ReadContext<'_>) -> Result<Self> {
        let options = context.options;
        let mut text = Self::from_utf8_file(file.clone(), options.limits.row_bytes)?;
        let declared_encoding = options.text.encoding.unwrap_or(UTF_8);
        let (encoding, bom_length) =
            Encoding::for_bom(&text.read_head(MAX_BOM_BYTES)?).unwrap_or((declared_encoding, 0));
        if let Some(transcoding) = &options.transcoding.encoding {
            let copy = apply_transcoding(file, transcoding, context.temp_dir)?;
            text = Self::from_utf8_file(copy, options.limits.row_bytes)?;
        } else if encoding == UTF_8 {
            text.start_offset = bom_length as u64;
        } else {
            let copy = transcode_to_utf8(file, encoding, options.csv.new_line, context.temp_dir)?;
            text = Self::from_utf8_file(copy, options.limits.row_bytes)?;
        }
        text.line_terminator = options.csv.new_line;

        let head = text.read_head(BINARY_CHECK_BYTES)?;
        let zero_count = head.iter().filter(|byte| **byte == 0).count();
        if zero_count * 8 > head.len() {
            return Err(file
                .create_error(
                    ReadErrorKind::CorruptInput,
                    "line 1 is full of zero bytes, so this is not UTF-8 text",
                )
                .with_hint("if it is text, set read_options.encoding, such as \"utf-16le\""));
        }
        Ok(text)
    }

    /// Opens a file that is UTF-8 with no byte order mark.
    pub fn from_utf8_file(file: InputFile, row_bytes_limit: Limit) -> Result<Self> {
        Ok(Self {
            start_offset: 0,
            end_offset: file.read_size()?,
            file,
            line_terminator: None,
            row_bytes_limit,
        })
    }

    /// Returns the first `max_bytes` of the text, or all of it if it is shorter.
    pub fn read_head(&self, max_bytes: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.read_range(&mut bytes, self.start_offset, max_bytes)?;
        Ok(bytes)
    }

    /// Calls `parse` with the text of `chunk`.
    pub fn parse_chunk<T>(
        &self,
        chunk: TextChunk,
        parse: impl FnOnce(&str) -> Result<T>,
    ) -> Result<T> {
        // A new buffer would have to be zeroed for each chunk.
        thread_local!(static BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });
        let mut bytes = BUFFER.take();
        self.read_range(&mut bytes, chunk.offset, chunk.length)?;
        let result = match simdutf8::compat::from_utf8(&bytes) {
            Ok(text) => parse(text),
            Err(error) => {
                let line_number =
                    chunk.first_line + self.count_lines(&bytes[..error.valid_up_to()]);
                Err(invalid_encoding_error(&self.file, UTF_8, line_number))
            }
        };
        if bytes.len() <= MAX_WIDE_CHUNK_BYTES {
            BUFFER.set(bytes);
        }
        result
    }

    /// Counts this file's line terminators in `bytes`.
    pub fn count_lines(&self, bytes: &[u8]) -> u32 {
        count_lines(bytes, self.line_terminator)
    }

    pub fn locate_line(&self, line_number: u32) -> SourceLocation {
        locate_line(&self.file, line_number)
    }

    /// Replaces the content of `buffer` with up to `max_bytes` from `offset`.
    pub(super) fn read_range(
        &self,
        buffer: &mut Vec<u8>,
        offset: u64,
        max_bytes: usize,
    ) -> Result<()> {
        buffer.resize(max_bytes.min((self.end_offset - offset) as usize), 0);
        self.file
            .open_handle()?
            .read_exact_at(buffer, offset)
            .map_err(|source| self.file.io_error(&source))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::format::test_support::TestFile;

    fn read_text(content: &[u8], options: Value) -> Result<String> {
        let input = TestFile::new("a.csv", content, options);
        let text = TextFile::open_file(&input.file, input.context())?;
        let chunk = TextChunk {
            offset: text.start_offset,
            length: CHUNK_BYTES,
            first_line: 1,
            preceding_record_count: 0,
        };
        text.parse_chunk(chunk, |text| Ok(text.to_owned()))
    }

    #[test]
    fn byte_order_mark_overrides_declared_encoding() {
        let options = json!({"encoding": "windows-1251"});
        assert_eq!(read_text(b"\xC6", options.clone()).unwrap(), "Ж");
        assert_eq!(
            read_text(b"\xEF\xBB\xBF\xD0\x96", options.clone()).unwrap(),
            "Ж"
        );
        assert_eq!(read_text(b"\xFF\xFE\x16\x04", options).unwrap(), "Ж");
    }

    #[test]
    fn ebcdic_is_decoded_by_its_code_page() {
        for (encoding, expected) in [
            ("cp037", "A1,¢\n¤"),
            ("IBM-500", "A1,[\n¤"),
            ("cp1140", "A1,¢\n€"),
        ] {
            let text = read_text(b"\xC1\xF1\x6B\x4A\x15\x9F", json!({"encoding": encoding}));
            assert_eq!(text.unwrap(), expected);
        }
    }

    #[test]
    fn lossy_utf8_replaces_only_invalid_bytes() {
        let valid = format!("a{}", "Ж".repeat(40_000));
        let content = [valid.as_bytes(), b"\xFFb\xD0"].concat();
        let text = read_text(&content, json!({"encoding": "utf8-lossy"})).unwrap();
        assert_eq!(text, valid + "\u{fffd}b\u{fffd}");
    }

    #[test]
    fn invalid_utf8_error_has_the_line_number() {
        let error = read_text(b"a\r\nb\r\xFF", json!({})).unwrap_err();
        assert_eq!(error.to_string(), "a.csv, line 3: the bytes are not UTF-8");
    }

    #[test]
    fn undeclared_utf16_is_rejected() {
        let error = read_text(b"a\0,\0b\0", json!({})).unwrap_err();
        assert!(error.hint().unwrap().contains("utf-16le"));
    }
}
