//! Converts a text file to UTF-8 by a [`Transcoding`].

use std::io::{BufRead, BufReader, Write};
use std::path::Path;

use encoding_rs::UTF_8;

use crate::error::{ReadError, Result};
use crate::input_file::{InputFile, create_temp_file};
use crate::options::Transcoding;

const INPUT_BUFFER_BYTES: usize = 1 << 16;

/// Writes a UTF-8 copy of `file`, without a byte order mark, to `temp_dir`.
pub(super) fn apply_transcoding(
    file: &InputFile,
    transcoding: &Transcoding,
    temp_dir: &Path,
) -> Result<InputFile> {
    let (mut output, path) = create_temp_file(temp_dir)?;
    let mut input = BufReader::with_capacity(INPUT_BUFFER_BYTES, file.open_handle()?);
    let mut lossy_decoder = UTF_8.new_decoder();
    // An input byte becomes at most three, so the decoder consumes each buffer entirely.
    let mut text = String::with_capacity(4 * INPUT_BUFFER_BYTES);
    loop {
        let bytes = input.fill_buf().map_err(|source| file.io_error(&source))?;
        let byte_count = bytes.len();
        text.clear();
        match transcoding {
            Transcoding::LossyUtf8 => {
                let _ = lossy_decoder.decode_to_string(bytes, &mut text, byte_count == 0);
            }
            Transcoding::SingleByte(characters) => {
                text.extend(bytes.iter().map(|byte| characters[usize::from(*byte)]));
            }
        }
        output
            .write_all(text.as_bytes())
            .map_err(|source| ReadError::from_io("write", &path, source))?;
        if byte_count == 0 {
            return Ok(file.with_path(path));
        }
        input.consume(byte_count);
    }
}
