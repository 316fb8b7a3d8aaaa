//! Encodes the rows of one batch as lines, and as sort keys.

use std::sync::atomic::Ordering;

use duckdb::arrow::array::{Array, ArrayRef, StringArray, StructArray};
use duckdb::arrow::buffer::NullBuffer;

use super::column_encoding::ColumnEncoding;
use super::column_values::{ColumnValues, copy_string};
use super::csv;
use super::format::{CsvStyle, OutputFormat};
use super::xlsx::write_line_cell;
use crate::error::Result;

const SIGN_BIT: u64 = 1 << 63;

/// One batch of result rows, prepared for encoding row by row.
pub struct RowEncoder<'a> {
    columns: Vec<BatchColumn<'a>>,
    arrays: &'a [ArrayRef],
    row_count: usize,
    format: OutputFormat,
}

struct BatchColumn<'a> {
    encoding: &'a ColumnEncoding,
    nulls: Option<&'a NullBuffer>,
    values: ColumnValues<'a>,
}

impl<'a> RowEncoder<'a> {
    pub(super) fn new(
        batch: &'a StructArray,
        encodings: &'a [ColumnEncoding],
        format: OutputFormat,
    ) -> Result<Self> {
        let mut columns = Vec::with_capacity(encodings.len());
        for (array, encoding) in batch.columns().iter().zip(encodings) {
            columns.push(BatchColumn {
                encoding,
                nulls: array.nulls().filter(|nulls| nulls.null_count() > 0),
                values: ColumnValues::new(array, encoding.is_json)?,
            });
        }
        Ok(Self {
            columns,
            arrays: batch.columns(),
            row_count: batch.len(),
            format,
        })
    }

    pub fn row_count(&self) -> usize {
        self.row_count
    }

    pub fn arrays(&self) -> &'a [ArrayRef] {
        self.arrays
    }

    /// The approximate size of all lines.
    pub fn estimate_line_bytes(&self) -> usize {
        let mut byte_count = 0;
        for column in &self.columns {
            byte_count += column.encoding.json_key.len() * self.row_count;
            byte_count += match column.values {
                ColumnValues::Text { strings, .. } | ColumnValues::Json(strings) => {
                    strings.value_data().len() + 4 * self.row_count
                }
                _ => 16 * self.row_count,
            };
        }
        byte_count
    }

    /// The values of a column, or `None` if its value at `row_index` is NULL.
    #[inline]
    pub fn get_values(&self, column_index: usize, row_index: usize) -> Option<&ColumnValues<'a>> {
        let column = &self.columns[column_index];
        column
            .nulls
            .is_none_or(|nulls| nulls.is_valid(row_index))
            .then_some(&column.values)
    }

    /// Writes a row as one line of CSV, of JSON, or of the cells of a sheet.
    #[inline]
    pub fn write_line(&self, row_index: usize, output: &mut Vec<u8>) {
        match self.format {
            OutputFormat::Csv(style) => self.write_csv_line(row_index, style, output),
            OutputFormat::Xlsx => self.write_sheet_line(row_index, output),
            OutputFormat::Jsonl | OutputFormat::Parquet => self.write_json_line(row_index, output),
        }
    }

    fn write_sheet_line(&self, row_index: usize, output: &mut Vec<u8>) {
        for (column_index, column) in self.columns.iter().enumerate() {
            if !column.encoding.is_omitted {
                write_line_cell(self.get_values(column_index, row_index), row_index, output);
            }
        }
    }

    #[inline]
    fn write_json_line(&self, row_index: usize, output: &mut Vec<u8>) {
        for BatchColumn {
            encoding,
            nulls,
            values,
        } in &self.columns
        {
            if encoding.is_omitted {
                continue;
            }
            encoding.write_json_key(output);
            if nulls.is_some_and(|nulls| nulls.is_null(row_index)) {
                output.extend_from_slice(b"null");
                continue;
            }
            let non_finite_count = values.write_json(row_index, output);
            if non_finite_count > 0 {
                encoding
                    .non_finite_count
                    .fetch_add(non_finite_count, Ordering::Relaxed);
            }
        }
        output.extend_from_slice(b"}\n");
    }

    /// Writes bytes that compare as the row's values at `column_indexes` do in SQL: ascending, with NULL last.
    #[inline]
    pub fn write_sort_key(&self, row_index: usize, column_indexes: &[usize], output: &mut Vec<u8>) {
        for column_index in column_indexes {
            let ordered_bits = match self.get_values(*column_index, row_index) {
                None => {
                    output.push(u8::MAX);
                    continue;
                }
                Some(ColumnValues::Text {
                    strings,
                    needs_escapes,
                }) => {
                    write_string_key(output, strings, row_index, *needs_escapes);
                    continue;
                }
                Some(ColumnValues::Json(_)) => continue,
                Some(ColumnValues::Bool(values)) => values.value(row_index).into(),
                Some(ColumnValues::Unsigned(values)) => values[row_index],
                Some(ColumnValues::Date(values)) => i64::from(values[row_index]) as u64 ^ SIGN_BIT,
                Some(
                    ColumnValues::Signed(values)
                    | ColumnValues::TimestampMicros(values)
                    | ColumnValues::TimestampNanos(values),
                ) => values[row_index] as u64 ^ SIGN_BIT,
                Some(ColumnValues::Double(values)) => to_ordered_bits(values[row_index]),
            };
            // The leading zero sorts before the marker of NULL.
            let mut bytes = [0; 9];
            bytes[1..].copy_from_slice(&ordered_bits.to_be_bytes());
            output.extend_from_slice(&bytes);
        }
    }

    fn write_csv_line(&self, row_index: usize, style: CsvStyle, output: &mut Vec<u8>) {
        let line_start = output.len();
        for (column_index, column) in self.columns.iter().enumerate() {
            if column.encoding.is_omitted {
                continue;
            }
            match self.get_values(column_index, row_index) {
                None => {}
                Some(ColumnValues::Text { strings, .. } | ColumnValues::Json(strings)) => {
                    let escapes_formulas = style.escapes_formulas && column.encoding.is_string;
                    csv::write_string(
                        output,
                        strings.value(row_index),
                        CsvStyle {
                            escapes_formulas,
                            ..style
                        },
                    );
                }
                Some(values) => values.write_plain(row_index, output),
            }
            output.push(style.delimiter);
        }
        csv::end_line(output, line_start);
    }
}

/// An integer that compares as `value` does in SQL, where NaN is the greatest.
#[inline(always)]
fn to_ordered_bits(value: f64) -> u64 {
    if value.is_nan() {
        return u64::MAX;
    }
    // Adding zero makes -0 equal to 0.
    match (value + 0.0).to_bits() {
        positive @ ..SIGN_BIT => positive | SIGN_BIT,
        negative => !negative,
    }
}

/// A string's key ends with a 0, so a 0 or 1 inside it takes two bytes. UTF-8 never has the 255 that marks NULL.
#[inline]
fn write_string_key(
    output: &mut Vec<u8>,
    strings: &StringArray,
    row_index: usize,
    may_have_controls: bool,
) {
    let bytes = strings.value(row_index).as_bytes();
    if may_have_controls && bytes.iter().any(|byte| *byte <= 1) {
        for &byte in bytes {
            match byte {
                0 | 1 => output.extend_from_slice(&[1, byte + 1]),
                _ => output.push(byte),
            }
        }
    } else {
        copy_string(output, strings, row_index);
    }
    output.push(0);
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use duckdb::arrow::array::Float64Array;
    use tablefile_reader::SqlType;

    use super::*;
    use crate::engine::ResultColumn;

    fn build_sort_keys(array: ArrayRef, sql_type: SqlType) -> Vec<Vec<u8>> {
        let batch = StructArray::try_from(vec![("a", array)]).unwrap();
        let encodings = [ColumnEncoding::new(
            Some(0),
            &ResultColumn::new("a".to_owned(), sql_type),
            OutputFormat::Jsonl,
        )];
        let encoder = RowEncoder::new(&batch, &encodings, OutputFormat::Jsonl).unwrap();
        let mut keys = vec![Vec::new(); encoder.row_count()];
        for (row_index, key) in keys.iter_mut().enumerate() {
            encoder.write_sort_key(row_index, &[0], key);
        }
        keys
    }

    #[test]
    fn double_sort_keys_put_nan_then_null_last() {
        let numbers = [
            f64::NEG_INFINITY,
            -2.0,
            -1.0,
            -0.0,
            0.5,
            f64::INFINITY,
            f64::NAN,
        ];
        let array: Float64Array = numbers.into_iter().map(Some).chain([None]).collect();
        assert!(
            build_sort_keys(Arc::new(array), SqlType::Double)
                .is_sorted_by(|left, right| left < right)
        );
        assert_eq!(to_ordered_bits(-0.0), to_ordered_bits(0.0));
    }

    #[test]
    fn string_sort_keys_order_prefixes_and_control_bytes() {
        let strings = ["", "a", "a\0", "a\0b", "a\u{1}", "a\u{2}", "ab", "я"];
        let array: StringArray = strings.into_iter().map(Some).chain([None]).collect();
        assert!(
            build_sort_keys(Arc::new(array), SqlType::Text)
                .is_sorted_by(|left, right| left < right)
        );
    }
}
