//! Transcodes text files to UTF-8.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;

use encoding_rs::{DecoderResult, Encoding, UTF_8};

use super::lines::{count_lines, locate_line};
use crate::error::{ReadError, ReadErrorKind, Result};
use crate::input_file::{InputFile, create_temp_file};

const INPUT_BUFFER_BYTES: usize = 1 << 16;
const OUTPUT_BUFFER_BYTES: usize = 1 << 18;

/// Writes a UTF-8 copy of `file`, without a byte order mark, to `temp_dir`.
pub(super) fn transcode_to_utf8(
    file: &InputFile,
    encoding: &'static Encoding,
    line_terminator: Option<u8>,
    temp_dir: &Path,
) -> Result<InputFile> {
    let (mut output, path) = create_temp_file(temp_dir)?;
    decode_file(file, encoding, line_terminator, |text| {
        output
            .write_all(text.as_bytes())
            .map_err(|source| ReadError::from_io("write", &path, source))
    })?;
    Ok(file.with_path(path))
}

/// Returns `file` if it is UTF-8, or else a UTF-8 copy. Fails if any of its bytes are invalid.
///
/// A byte order mark overrides `encoding`, and may remain.
pub(in crate::format) fn ensure_utf8(
    file: &InputFile,
    encoding: &'static Encoding,
    temp_dir: &Path,
) -> Result<InputFile> {
    let encoding = Encoding::for_bom(&file.read_head()?).map_or(encoding, |(actual, _)| actual);
    if encoding != UTF_8 {
        return transcode_to_utf8(file, encoding, None, temp_dir);
    }
    decode_file(file, UTF_8, None, |_| Ok(()))?;
    Ok(file.clone())
}

/// Calls `on_text` with each consecutive piece of the decoded text.
fn decode_file(
    file: &InputFile,
    encoding: &'static Encoding,
    line_terminator: Option<u8>,
    mut on_text: impl FnMut(&str) -> Result<()>,
) -> Result<()> {
    let mut input = BufReader::with_capacity(INPUT_BUFFER_BYTES, file.open_handle()?);
    let mut decoder = encoding.new_decoder_with_bom_removal();
    let mut text = String::with_capacity(OUTPUT_BUFFER_BYTES);
    let mut line_number = 1;
    loop {
        let bytes = input.fill_buf().map_err(|source| file.io_error(&source))?;
        let is_last = bytes.is_empty();
        let follows_carriage_return = text.ends_with('\r');
        text.clear();
        let (result, consumed_bytes) =
            decoder.decode_to_string_without_replacement(bytes, &mut text, is_last);
        line_number += count_lines(text.as_bytes(), line_terminator);
        // A CRLF that spans two buffers was counted in both.
        if follows_carriage_return && text.starts_with('\n') && line_terminator.is_none() {
            line_number -= 1;
        }
        if let DecoderResult::Malformed(..) = result {
            return Err(invalid_encoding_error(file, encoding, line_number));
        }
        on_text(&text)?;
        input.consume(consumed_bytes);
        if is_last {
            return Ok(());
        }
    }
}

pub(super) fn invalid_encoding_error(
    file: &InputFile,
    encoding: &'static Encoding,
    line_number: u32,
) -> ReadError {
    undecodable_text_error(encoding).with_location(locate_line(file, line_number))
}

pub(in crate::format) fn undecodable_text_error(encoding: &'static Encoding) -> ReadError {
    ReadError::new(
        ReadErrorKind::CorruptInput,
        format!("the bytes are not {}", encoding.name()),
    )
    .with_hint(
        "set read_options.encoding to the file's, such as \"windows-1251\" or \"windows-1252\"",
    )
}
