//! The cells of a line. Each is a tag byte and a value in native byte order, which only this process reads.

use std::io::{self, Read};

use crate::sink::encode::column_values::ColumnValues;

const NULL_TAG: u8 = 0;
const BOOL_TAG: u8 = 1;
const INTEGER_TAG: u8 = 2;
const DOUBLE_TAG: u8 = 3;
const DATETIME_TAG: u8 = 4;
const TEXT_TAG: u8 = 5;

/// One value of a result.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum LineCell<'a> {
    Null,
    Bool(bool),
    Integer(i64),
    Double(f64),
    /// The days since 1970, and the nanoseconds since midnight.
    DateTime {
        day: i64,
        nanoseconds: i64,
    },
    /// A string, or DuckDB's text of a value that has no other variant.
    Text(&'a str),
}

/// Appends the value at `row_index` of `values`, or NULL if there are no `values`.
pub(in crate::sink::encode) fn write_line_cell(
    values: Option<&ColumnValues<'_>>,
    row_index: usize,
    output: &mut Vec<u8>,
) {
    match values {
        None => output.push(NULL_TAG),
        Some(ColumnValues::Bool(values)) => {
            output.extend([BOOL_TAG, values.value(row_index).into()])
        }
        Some(ColumnValues::Signed(values)) => {
            write_word(INTEGER_TAG, values[row_index].to_ne_bytes(), output)
        }
        Some(ColumnValues::Unsigned(values)) => write_text(&values[row_index].to_string(), output),
        Some(ColumnValues::Double(values)) => {
            write_word(DOUBLE_TAG, values[row_index].to_ne_bytes(), output)
        }
        Some(ColumnValues::Text { strings, .. } | ColumnValues::Json(strings)) => {
            write_text(strings.value(row_index), output);
        }
        Some(values) => match values.split_datetime(row_index) {
            Ok((day, nanoseconds)) => {
                write_word(DATETIME_TAG, day.to_ne_bytes(), output);
                output.extend_from_slice(&nanoseconds.unwrap_or(0).to_ne_bytes());
            }
            Err(infinity) => write_text(infinity, output),
        },
    }
}

/// Reads the next cell. `text_buffer` holds its text.
pub(super) fn read_line_cell<'a>(
    input: &mut impl Read,
    text_buffer: &'a mut Vec<u8>,
) -> io::Result<LineCell<'a>> {
    Ok(match read_bytes(input)? {
        [NULL_TAG] => LineCell::Null,
        [BOOL_TAG] => LineCell::Bool(read_bytes(input)? != [0]),
        [INTEGER_TAG] => LineCell::Integer(i64::from_ne_bytes(read_bytes(input)?)),
        [DOUBLE_TAG] => LineCell::Double(f64::from_ne_bytes(read_bytes(input)?)),
        [DATETIME_TAG] => LineCell::DateTime {
            day: i64::from_ne_bytes(read_bytes(input)?),
            nanoseconds: i64::from_ne_bytes(read_bytes(input)?),
        },
        _ => {
            text_buffer.resize(u64::from_ne_bytes(read_bytes(input)?) as usize, 0);
            input.read_exact(text_buffer)?;
            LineCell::Text(str::from_utf8(text_buffer).map_err(io::Error::other)?)
        }
    })
}

fn write_word(tag: u8, word: [u8; 8], output: &mut Vec<u8>) {
    output.push(tag);
    output.extend_from_slice(&word);
}

fn write_text(text: &str, output: &mut Vec<u8>) {
    write_word(TEXT_TAG, (text.len() as u64).to_ne_bytes(), output);
    output.extend_from_slice(text.as_bytes());
}

fn read_bytes<const LENGTH: usize>(input: &mut impl Read) -> io::Result<[u8; LENGTH]> {
    let mut bytes = [0; LENGTH];
    input.read_exact(&mut bytes)?;
    Ok(bytes)
}
