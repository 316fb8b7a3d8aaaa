//! The values of one Arrow array as slices, and the encoding of a single value.

use duckdb::arrow::array::{Array, ArrayRef, AsArray, StringArray};
use duckdb::arrow::buffer::BooleanBuffer;
use duckdb::arrow::datatypes::{
    DataType, Date32Type, Float64Type, Int64Type, TimeUnit, TimestampMicrosecondType,
    TimestampNanosecondType, UInt64Type,
};
use tablefile_reader::calendar::{MICROS_PER_DAY, NANOS_PER_DAY, write_date, write_timestamp};

use super::json;
use crate::error::{Error, Result};

/// The values of a column of a flat type.
pub enum ColumnValues<'a> {
    Bool(&'a BooleanBuffer),
    Signed(&'a [i64]),
    Unsigned(&'a [u64]),
    Double(&'a [f64]),
    Date(&'a [i32]),
    TimestampMicros(&'a [i64]),
    TimestampNanos(&'a [i64]),
    Text {
        strings: &'a StringArray,
        /// Whether any of the strings has a quote, a backslash or a control character.
        needs_escapes: bool,
    },
    /// Values that DuckDB has formatted as JSON.
    Json(&'a StringArray),
}

impl<'a> ColumnValues<'a> {
    pub(super) fn new(array: &'a ArrayRef, is_json: bool) -> Result<Self> {
        Ok(match array.data_type() {
            DataType::Boolean => Self::Bool(array.as_boolean().values()),
            DataType::Int64 => Self::Signed(array.as_primitive::<Int64Type>().values()),
            DataType::UInt64 => Self::Unsigned(array.as_primitive::<UInt64Type>().values()),
            DataType::Float64 => Self::Double(array.as_primitive::<Float64Type>().values()),
            DataType::Date32 => Self::Date(array.as_primitive::<Date32Type>().values()),
            DataType::Timestamp(TimeUnit::Microsecond, _) => {
                Self::TimestampMicros(array.as_primitive::<TimestampMicrosecondType>().values())
            }
            DataType::Timestamp(TimeUnit::Nanosecond, _) => {
                Self::TimestampNanos(array.as_primitive::<TimestampNanosecondType>().values())
            }
            DataType::Utf8 if is_json => Self::Json(array.as_string()),
            DataType::Utf8 => {
                let strings: &StringArray = array.as_string();
                Self::Text {
                    strings,
                    needs_escapes: json::needs_escapes(strings.value_data()),
                }
            }
            data_type => {
                return Err(Error::query_error(format!(
                    "DuckDB returned the Arrow type {data_type}; the SQL must not change DuckDB's Arrow settings"
                )));
            }
        })
    }

    /// Writes one value as JSON, and returns how many NaNs and infinities became `null`.
    #[inline(always)]
    pub(super) fn write_json(&self, row_index: usize, output: &mut Vec<u8>) -> u64 {
        match self {
            Self::Bool(values) => {
                let bit = usize::from(values.value(row_index));
                json::write_prefix(output, [b"false", b"true "][bit], 5 - bit);
            }
            Self::Signed(values) => json::write_integer(output, values[row_index]),
            Self::Unsigned(values) => {
                output.extend_from_slice(itoa::Buffer::new().format(values[row_index]).as_bytes());
            }
            Self::Double(values) => return json::write_double(output, values[row_index]),
            Self::Json(values) => {
                return json::write_normalized_json(output, values.value(row_index).as_bytes());
            }
            Self::Text {
                strings,
                needs_escapes: true,
            } => {
                json::write_string(output, strings.value(row_index).as_bytes());
            }
            Self::Text {
                strings,
                needs_escapes: false,
            } => {
                output.push(b'"');
                copy_string(output, strings, row_index);
                output.push(b'"');
            }
            Self::Date(_) | Self::TimestampMicros(_) | Self::TimestampNanos(_) => {
                output.push(b'"');
                self.write_datetime(row_index, output);
                output.push(b'"');
            }
        }
        0
    }

    /// Writes a value that is no string as DuckDB casts it to VARCHAR.
    #[inline]
    pub(super) fn write_plain(&self, row_index: usize, output: &mut Vec<u8>) {
        match self {
            Self::Double(values) if !values[row_index].is_finite() => {
                output.extend_from_slice(zmij::Buffer::new().format(values[row_index]).as_bytes());
            }
            Self::Date(_) | Self::TimestampMicros(_) | Self::TimestampNanos(_) => {
                self.write_datetime(row_index, output);
            }
            // Booleans and finite numbers are written as in JSON.
            _ => {
                self.write_json(row_index, output);
            }
        }
    }

    /// Writes a date or a timestamp, without quotes.
    #[inline]
    pub(super) fn write_datetime(&self, row_index: usize, output: &mut Vec<u8>) {
        match self.split_datetime(row_index) {
            Ok((day, None)) => write_date(output, day),
            Ok((day, Some(nanoseconds))) => write_timestamp(output, day, nanoseconds),
            Err(infinity) => output.extend_from_slice(infinity.as_bytes()),
        }
    }

    /// The days since 1970 and, for a timestamp, the nanoseconds since midnight.
    ///
    /// The error is the text of a value that has no day, such as `infinity`.
    #[inline]
    pub fn split_datetime(&self, row_index: usize) -> Result<(i64, Option<i64>), &'static str> {
        let (value, infinity) = match self {
            Self::Date(values) => (i64::from(values[row_index]), i64::from(i32::MAX)),
            Self::TimestampMicros(values) | Self::TimestampNanos(values) => {
                (values[row_index], i64::MAX)
            }
            _ => return Err("not a date"),
        };
        if value == infinity {
            return Err("infinity");
        }
        if value == -infinity {
            return Err("-infinity");
        }
        Ok(match self {
            Self::TimestampMicros(_) => (
                value.div_euclid(MICROS_PER_DAY),
                Some(value.rem_euclid(MICROS_PER_DAY) * 1000),
            ),
            Self::TimestampNanos(_) => (
                value.div_euclid(NANOS_PER_DAY),
                Some(value.rem_euclid(NANOS_PER_DAY)),
            ),
            _ => (value, None),
        })
    }
}

/// One value of a flat array as DuckDB casts it to VARCHAR; `None` for NULL.
pub fn format_flat_value(array: &ArrayRef, row_index: usize) -> Result<Option<String>> {
    if array.is_null(row_index) {
        return Ok(None);
    }
    let mut output = Vec::new();
    match ColumnValues::new(array, false)? {
        ColumnValues::Text { strings, .. } => return Ok(Some(strings.value(row_index).to_owned())),
        values => values.write_plain(row_index, &mut output),
    }
    Ok(Some(String::from_utf8_lossy_owned(output)))
}

/// Appends a string's bytes. A short string is copied with a fixed size.
#[inline(always)]
pub(super) fn copy_string(output: &mut Vec<u8>, strings: &StringArray, row_index: usize) {
    let start = strings.value_offsets()[row_index] as usize;
    let end = strings.value_offsets()[row_index + 1] as usize;
    match strings.value_data()[start..].first_chunk::<32>() {
        Some(padded) if end - start <= 32 => json::write_prefix(output, padded, end - start),
        _ => output.extend_from_slice(&strings.value_data()[start..end]),
    }
}
