//! Encodes Arrow batches in the binary format of `COPY`.

use duckdb::arrow::array::{Array, AsArray, BinaryArray, BooleanArray, StringArray, StructArray};
use duckdb::arrow::datatypes::{
    Date32Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type, IntervalMonthDayNano,
    IntervalMonthDayNanoType, Time64MicrosecondType, TimestampMicrosecondType,
};
use tablefile_reader::SqlType;

use crate::error::{Error, Result};
use crate::sink::warehouse::load_plan::TableColumn;

/// The signature, flags and empty header extension that start a stream.
pub const COPY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
/// The field count of -1 that ends a stream.
pub const COPY_TRAILER: &[u8] = &[0xff, 0xff];

/// The days from Arrow's epoch, 1970-01-01, to Postgres's, 2000-01-01.
const EPOCH_OFFSET_DAYS: i32 = 10_957;
const EPOCH_OFFSET_MICROS: i64 = EPOCH_OFFSET_DAYS as i64 * 86_400_000_000;
const NULL_FIELD_LENGTH: i32 = -1;
const JSONB_VERSION: u8 = 1;

const NUMERIC_POSITIVE: u16 = 0;
const NUMERIC_NEGATIVE: u16 = 0x4000;
const NUMERIC_NAN: u16 = 0xC000;
const NUMERIC_INFINITY: u16 = 0xD000;
const NUMERIC_NEGATIVE_INFINITY: u16 = 0xF000;

/// The values of one column, tagged with their wire format.
enum CopyColumn<'a> {
    Boolean(&'a BooleanArray),
    Int16(&'a [i16]),
    Int32(&'a [i32]),
    Int64(&'a [i64]),
    Float(&'a [f32]),
    Double(&'a [f64]),
    Date(&'a [i32]),
    Timestamp(&'a [i64]),
    Interval(&'a [IntervalMonthDayNano]),
    Binary(&'a BinaryArray),
    Uuid(&'a StringArray),
    Numeric(&'a StringArray),
    Jsonb(&'a StringArray),
    Text(&'a StringArray),
}

/// Encodes `batch`, whose arrays have the staging types of `columns`.
pub fn encode_rows(batch: &StructArray, columns: &[TableColumn]) -> Result<Vec<u8>> {
    let mut fields = Vec::new();
    for (array, column) in batch.columns().iter().zip(columns) {
        let values = CopyColumn::from_array(array, column).ok_or_else(|| {
            Error::internal_error(format!(
                "a {} column has the Arrow type {}",
                column.type_name,
                array.data_type()
            ))
        })?;
        fields.push((values, array.nulls().filter(|nulls| nulls.null_count() > 0)));
    }
    let mut output = Vec::with_capacity(batch.len() * (2 + 16 * fields.len()));
    for row_index in 0..batch.len() {
        output.extend_from_slice(&(fields.len() as u16).to_be_bytes());
        for (values, nulls) in &fields {
            match nulls {
                Some(nulls) if nulls.is_null(row_index) => {
                    output.extend_from_slice(&NULL_FIELD_LENGTH.to_be_bytes())
                }
                _ => values.write_value(row_index, &mut output),
            }
        }
    }
    Ok(output)
}

impl<'a> CopyColumn<'a> {
    /// Returns `None` if `array` does not have the staging type of `column`.
    fn from_array(array: &'a dyn Array, column: &TableColumn) -> Option<Self> {
        Some(match column.column_type.sql_type {
            SqlType::Boolean => Self::Boolean(array.as_boolean_opt()?),
            SqlType::TINYINT | SqlType::SMALLINT => {
                Self::Int16(array.as_primitive_opt::<Int16Type>()?.values())
            }
            SqlType::INTEGER => Self::Int32(array.as_primitive_opt::<Int32Type>()?.values()),
            SqlType::Integer { .. } => Self::Int64(array.as_primitive_opt::<Int64Type>()?.values()),
            SqlType::Float => Self::Float(array.as_primitive_opt::<Float32Type>()?.values()),
            SqlType::Double => Self::Double(array.as_primitive_opt::<Float64Type>()?.values()),
            SqlType::Date => Self::Date(array.as_primitive_opt::<Date32Type>()?.values()),
            SqlType::Time => {
                Self::Int64(array.as_primitive_opt::<Time64MicrosecondType>()?.values())
            }
            SqlType::Timestamp { .. } | SqlType::TimestampTz => Self::Timestamp(
                array
                    .as_primitive_opt::<TimestampMicrosecondType>()?
                    .values(),
            ),
            SqlType::Interval => Self::Interval(
                array
                    .as_primitive_opt::<IntervalMonthDayNanoType>()?
                    .values(),
            ),
            SqlType::Blob => Self::Binary(array.as_binary_opt()?),
            SqlType::Uuid => Self::Uuid(array.as_string_opt()?),
            SqlType::Decimal { .. } | SqlType::BigNum => Self::Numeric(array.as_string_opt()?),
            SqlType::Json if column.type_name == "jsonb" => Self::Jsonb(array.as_string_opt()?),
            _ => Self::Text(array.as_string_opt()?),
        })
    }

    #[inline]
    fn write_value(&self, row_index: usize, output: &mut Vec<u8>) {
        match *self {
            Self::Boolean(values) => write_field(output, &[values.value(row_index).into()]),
            Self::Int16(values) => write_field(output, &values[row_index].to_be_bytes()),
            Self::Int32(values) => write_field(output, &values[row_index].to_be_bytes()),
            Self::Int64(values) => write_field(output, &values[row_index].to_be_bytes()),
            Self::Float(values) => write_field(output, &values[row_index].to_be_bytes()),
            Self::Double(values) => write_field(output, &values[row_index].to_be_bytes()),
            // In both systems the maximum is infinity. DuckDB's -infinity is its negation, which saturates to Postgres's.
            Self::Date(days) if days[row_index] == i32::MAX => {
                write_field(output, &i32::MAX.to_be_bytes())
            }
            Self::Date(days) => write_field(
                output,
                &days[row_index]
                    .saturating_sub(EPOCH_OFFSET_DAYS)
                    .to_be_bytes(),
            ),
            Self::Timestamp(micros) if micros[row_index] == i64::MAX => {
                write_field(output, &i64::MAX.to_be_bytes())
            }
            Self::Timestamp(micros) => {
                write_field(
                    output,
                    &micros[row_index]
                        .saturating_sub(EPOCH_OFFSET_MICROS)
                        .to_be_bytes(),
                );
            }
            Self::Interval(values) => {
                let IntervalMonthDayNano {
                    months,
                    days,
                    nanoseconds,
                } = values[row_index];
                let micros = nanoseconds / 1000;
                write_field_parts(
                    output,
                    &[
                        &micros.to_be_bytes(),
                        &days.to_be_bytes(),
                        &months.to_be_bytes(),
                    ],
                );
            }
            Self::Binary(values) => write_field(output, values.value(row_index)),
            Self::Uuid(strings) => {
                let digits = strings
                    .value(row_index)
                    .chars()
                    .filter_map(|digit| digit.to_digit(16));
                let bits = digits.fold(0, |bits, digit| bits << 4 | u128::from(digit));
                write_field(output, &bits.to_be_bytes());
            }
            Self::Numeric(strings) => write_numeric(output, strings.value(row_index)),
            Self::Jsonb(strings) => write_field_parts(
                output,
                &[&[JSONB_VERSION], strings.value(row_index).as_bytes()],
            ),
            Self::Text(strings) => write_field(output, strings.value(row_index).as_bytes()),
        }
    }
}

#[inline(always)]
fn write_field(output: &mut Vec<u8>, bytes: &[u8]) {
    output.extend_from_slice(&(bytes.len() as u32).to_be_bytes());
    output.extend_from_slice(bytes);
}

/// Writes one field whose content is the concatenation of `parts`.
fn write_field_parts(output: &mut Vec<u8>, parts: &[&[u8]]) {
    let length: usize = parts.iter().map(|part| part.len()).sum();
    output.extend_from_slice(&(length as u32).to_be_bytes());
    for part in parts {
        output.extend_from_slice(part);
    }
}

/// Writes a number, formatted by DuckDB, as groups of four digits that are aligned at the decimal point.
fn write_numeric(output: &mut Vec<u8>, text: &str) {
    let (sign, unsigned) = match text {
        "nan" | "-nan" => (NUMERIC_NAN, ""),
        "inf" => (NUMERIC_INFINITY, ""),
        "-inf" => (NUMERIC_NEGATIVE_INFINITY, ""),
        _ if let Some(unsigned) = text.strip_prefix('-') => (NUMERIC_NEGATIVE, unsigned),
        _ => (NUMERIC_POSITIVE, text),
    };
    let (mantissa, exponent) = unsigned.split_once('e').unwrap_or((unsigned, "0"));
    let (integer_digits, fraction_digits) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let exponent: i32 = exponent
        .parse()
        .expect("DuckDB formats an exponent as an integer");
    let point_position = integer_digits.len() as i32 + exponent;
    let padding = (-point_position).rem_euclid(4);
    let group_count = (padding as usize + integer_digits.len() + fraction_digits.len()).div_ceil(4);
    let weight = (point_position + padding) / 4 - 1;
    let scale = (fraction_digits.len() as i32 - exponent).max(0);

    output.extend_from_slice(&(8 + 2 * group_count as u32).to_be_bytes());
    for header_field in [group_count as u16, weight as u16, sign, scale as u16] {
        output.extend_from_slice(&header_field.to_be_bytes());
    }
    let mut digits = std::iter::repeat_n(b'0', padding as usize)
        .chain(integer_digits.bytes())
        .chain(fraction_digits.bytes());
    for _ in 0..group_count {
        let mut group = 0_u16;
        for _ in 0..4 {
            group = group * 10 + digits.next().map_or(0, |digit| u16::from(digit - b'0'));
        }
        output.extend_from_slice(&group.to_be_bytes());
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use duckdb::arrow::array::{
        Date32Array, Int32Array, IntervalMonthDayNanoArray, TimestampMicrosecondArray,
    };
    use duckdb::arrow::datatypes::Field;

    use super::*;
    use crate::error::ErrorKind;
    use crate::sink::warehouse::dialect::Dialect;
    use crate::sink::warehouse::postgres::dialect::PostgresDialect;

    /// Encodes one column, and returns each row's field in hexadecimal, without the field count.
    fn encode_to_hex(type_name: &str, array: impl Array + 'static) -> Result<Vec<String>> {
        let column = TableColumn {
            name: "c0".to_owned(),
            type_name: type_name.to_owned(),
            column_type: PostgresDialect.parse_type(type_name),
            is_required: false,
        };
        let field = Field::new("c0", array.data_type().clone(), true);
        let batch = StructArray::new(vec![field].into(), vec![Arc::new(array)], None);
        let mut fields = Vec::new();
        for row_index in 0..batch.len() {
            let bytes = encode_rows(&batch.slice(row_index, 1), std::slice::from_ref(&column))?;
            assert_eq!(bytes[..2], [0, 1]);
            fields.push(
                bytes[2..]
                    .iter()
                    .map(|byte| format!("{byte:02x}"))
                    .collect(),
            );
        }
        Ok(fields)
    }

    #[test]
    fn field_has_length_prefix_and_null_has_length_minus_one() {
        let actual = encode_to_hex("integer", Int32Array::from(vec![Some(-2), None])).unwrap();
        assert_eq!(actual, ["00000004fffffffe", "ffffffff"]);
    }

    #[test]
    fn dates_count_from_2000_and_keep_infinities() {
        let days = Date32Array::from(vec![10_958, i32::MAX, -i32::MAX]);
        assert_eq!(
            encode_to_hex("date", days).unwrap(),
            ["0000000400000001", "000000047fffffff", "0000000480000000"]
        );
        let micros =
            TimestampMicrosecondArray::from(vec![946_684_800_000_001, i64::MAX, -i64::MAX]);
        assert_eq!(
            encode_to_hex("timestamp", micros).unwrap(),
            [
                "000000080000000000000001",
                "000000087fffffffffffffff",
                "000000088000000000000000"
            ]
        );
    }

    #[test]
    fn interval_is_micros_then_days_then_months() {
        let intervals =
            IntervalMonthDayNanoArray::from(vec![IntervalMonthDayNano::new(1, 2, 3000)]);
        assert_eq!(
            encode_to_hex("interval", intervals).unwrap(),
            ["0000001000000000000000030000000200000001"]
        );
    }

    #[test]
    fn string_is_encoded_by_column_type() {
        for (type_name, value, expected) in [
            ("json", "1", "0000000131"),
            ("jsonb", "1", "000000020131"),
            (
                "uuid",
                "00112233-4455-6677-8899-aabbccddeeff",
                "0000001000112233445566778899aabbccddeeff",
            ),
        ] {
            assert_eq!(
                encode_to_hex(type_name, StringArray::from(vec![value])).unwrap(),
                [expected]
            );
        }
    }

    #[test]
    fn numeric_is_grouped_at_the_decimal_point() {
        // The group count, the weight, the sign and the scale, and then the groups.
        let cases: [(&str, &[u16]); 6] = [
            ("12345.678", &[3, 1, NUMERIC_POSITIVE, 3, 1, 2345, 6780]),
            ("-0.05", &[2, 0, NUMERIC_NEGATIVE, 2, 0, 500]),
            ("1e-07", &[1, -2_i16 as u16, NUMERIC_POSITIVE, 7, 10]),
            ("1.2345e+25", &[2, 6, NUMERIC_POSITIVE, 0, 12, 3450]),
            ("nan", &[0, -1_i16 as u16, NUMERIC_NAN, 0]),
            ("-inf", &[0, -1_i16 as u16, NUMERIC_NEGATIVE_INFINITY, 0]),
        ];
        for (text, words) in cases {
            let content: String = words.iter().map(|word| format!("{word:04x}")).collect();
            let expected = format!("{:08x}{content}", 2 * words.len());
            assert_eq!(
                encode_to_hex("numeric", StringArray::from(vec![text])).unwrap(),
                [expected],
                "{text}"
            );
        }
    }

    #[test]
    fn array_of_another_type_is_an_internal_error() {
        let error = encode_to_hex("bigint", Int32Array::from(vec![1])).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Internal);
    }
}
