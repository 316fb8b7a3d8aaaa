//! All rows of a statement as Arrow arrays, and their conversion from the text that most databases return.

use std::sync::{Arc, LazyLock};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use duckdb::arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, DurationMicrosecondArray, RecordBatch, StringArray,
};
use duckdb::arrow::compute::{CastOptions, cast_with_options};
use duckdb::arrow::datatypes::{DataType, SchemaRef, TimeUnit, TimestampMicrosecondType};
use regex::Regex;

use super::query_result::{QueryResult, WireType};
use crate::error::{Error, Result};
use crate::sink::arrow::build_portable_schema;

/// Rows are converted in batches, because an array of strings holds at most 2 GiB.
const BATCH_ROW_COUNT: usize = 8192;

/// Postgres's `-1 days +02:03:04.5`, of which either part may be absent.
static POSTGRES_DURATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:([+-]?\d+) days? ?)?([+-]?\d+:\d\d:\d\d(?:\.\d+)?)?$")
        .expect("the pattern is valid")
});

/// The complete result of a statement.
pub struct TypedResult {
    /// It has no fields if the statement returns no rows.
    pub schema: SchemaRef,
    /// The rows.
    pub batches: Vec<RecordBatch>,
    /// The number of rows that the statement changed, if the database reports it.
    pub affected_row_count: Option<u64>,
}

impl TypedResult {
    /// Parses each column as its type.
    ///
    /// A column stays text if a value has no equivalent in Arrow, such as the date `infinity`. The statement has been
    /// committed by now, so an error would misreport it.
    pub(super) fn from_text(result: &QueryResult) -> Result<Self> {
        let mut columns = Vec::new();
        for (index, name) in result.columns.iter().enumerate() {
            let wire_type = result.column_types.get(index).copied();
            let strings: Vec<StringArray> = result
                .rows
                .chunks(BATCH_ROW_COUNT)
                .map(|rows| rows.iter().map(|row| row[index].as_deref()).collect())
                .collect();
            let column = parse_column(&strings, wire_type.unwrap_or(WireType::Text));
            columns.push(column.unwrap_or_else(|| {
                tracing::info!("column {name:?} is returned as text, because a value is outside its type's range");
                parse_column(&strings, WireType::Text).expect("every string is text")
            }));
        }
        let names = result.columns.iter().map(String::as_str);
        let schema =
            build_portable_schema(names.zip(columns.iter().map(|(data_type, _)| data_type)));
        let mut batches = Vec::new();
        for batch_index in 0..columns.first().map_or(0, |(_, arrays)| arrays.len()) {
            let arrays = columns
                .iter()
                .map(|(_, arrays)| arrays[batch_index].clone());
            let batch = RecordBatch::try_new(schema.clone(), arrays.collect());
            batches.push(batch.map_err(Error::internal_error)?);
        }
        Ok(Self {
            schema,
            batches,
            affected_row_count: result.affected_row_count,
        })
    }

    /// The number of rows.
    pub fn row_count(&self) -> u64 {
        self.batches
            .iter()
            .map(|batch| batch.num_rows() as u64)
            .sum()
    }
}

/// Returns the column's type and arrays, or `None` if a value cannot be parsed.
fn parse_column(strings: &[StringArray], wire_type: WireType) -> Option<(DataType, Vec<ArrayRef>)> {
    let data_type = match wire_type {
        WireType::Boolean => DataType::Boolean,
        WireType::Integer => DataType::Int64,
        WireType::Float => DataType::Float64,
        WireType::Decimal => DataType::Decimal128(38, find_max_scale(strings)?),
        WireType::Date => DataType::Date32,
        WireType::Time => DataType::Time64(TimeUnit::Microsecond),
        WireType::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
        WireType::TimestampTz => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        WireType::PostgresInterval | WireType::TrinoInterval => {
            DataType::Duration(TimeUnit::Microsecond)
        }
        WireType::HexBinary | WireType::Base64Binary => DataType::Binary,
        WireType::Text => DataType::Utf8,
    };
    let arrays = strings
        .iter()
        .map(|array| parse_array(array, wire_type, &data_type))
        .collect::<Option<_>>()?;
    Some((data_type, arrays))
}

fn parse_array(
    strings: &StringArray,
    wire_type: WireType,
    data_type: &DataType,
) -> Option<ArrayRef> {
    Some(match wire_type {
        WireType::PostgresInterval => Arc::new(parse_values::<_, DurationMicrosecondArray>(
            strings,
            parse_postgres_interval,
        )?),
        WireType::TrinoInterval => Arc::new(parse_values::<_, DurationMicrosecondArray>(
            strings,
            parse_trino_interval,
        )?),
        WireType::HexBinary => Arc::new(parse_values::<_, BinaryArray>(strings, decode_hex)?),
        WireType::Base64Binary => Arc::new(parse_values::<_, BinaryArray>(strings, |text| {
            BASE64_STANDARD.decode(text).ok()
        })?),
        // Arrow knows UTC offsets, but no time zone names.
        WireType::TimestampTz => {
            let with_offsets: StringArray =
                parse_values(strings, |text| Some(text.replace(" UTC", "Z")))?;
            let utc_type = DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into()));
            let timestamps = cast_strictly(&with_offsets, &utc_type)?;
            let timestamps = timestamps.as_primitive::<TimestampMicrosecondType>();
            Arc::new(timestamps.clone().with_data_type(data_type.clone()))
        }
        _ => cast_strictly(strings, data_type)?,
    })
}

fn cast_strictly(strings: &dyn Array, data_type: &DataType) -> Option<ArrayRef> {
    let options = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    cast_with_options(strings, data_type, &options).ok()
}

fn parse_values<T, A: FromIterator<Option<T>>>(
    strings: &StringArray,
    parse: impl Fn(&str) -> Option<T>,
) -> Option<A> {
    strings
        .iter()
        .map(|text| text.map_or(Some(None), |text| parse(text).map(Some)))
        .collect()
}

fn find_max_scale(strings: &[StringArray]) -> Option<i8> {
    let mut max_scale = 0;
    for text in strings.iter().flatten().flatten() {
        // With an exponent, the digits after the point are not the scale.
        if text.contains(['e', 'E']) {
            return None;
        }
        max_scale = max_scale.max(text.split_once('.').map_or(0, |(_, digits)| digits.len()));
    }
    i8::try_from(max_scale).ok().filter(|scale| *scale <= 38)
}

fn parse_postgres_interval(text: &str) -> Option<i64> {
    let captures = POSTGRES_DURATION.captures(text)?;
    let get_part = |index, default| captures.get(index).map_or(default, |part| part.as_str());
    compute_micros(get_part(1, "0"), get_part(2, "00:00:00"))
}

/// The sign applies to the days and to the time.
fn parse_trino_interval(text: &str) -> Option<i64> {
    let (days, time) = text.trim_prefix('-').split_once(' ')?;
    let sign = if text.starts_with('-') { -1 } else { 1 };
    Some(sign * compute_micros(days, time)?)
}

fn compute_micros(days: &str, time: &str) -> Option<i64> {
    let days = jiff::SignedDuration::from_secs(days.parse::<i64>().ok()?.checked_mul(86_400)?);
    i64::try_from(days.checked_add(time.parse().ok()?)?.as_micros()).ok()
}

fn decode_hex(text: &str) -> Option<Vec<u8>> {
    let digits = text.trim_prefix("\\x");
    (0..digits.len())
        .step_by(2)
        .map(|offset| u8::from_str_radix(digits.get(offset..offset + 2)?, 16).ok())
        .collect()
}

#[cfg(test)]
mod tests {
    use duckdb::arrow::util::display::array_value_to_string;

    use super::*;

    fn convert_column(wire_type: WireType, values: &[&str]) -> ArrayRef {
        let mut rows: Vec<_> = values
            .iter()
            .map(|value| vec![Some((*value).to_owned())])
            .collect();
        rows.push(vec![None]);
        let result = QueryResult {
            columns: vec!["c".to_owned()],
            column_types: vec![wire_type],
            rows,
            ..QueryResult::default()
        };
        TypedResult::from_text(&result).unwrap().batches[0]
            .column(0)
            .clone()
    }

    #[test]
    fn text_is_parsed_as_its_wire_type() {
        for (wire_type, text, expected) in [
            (WireType::Boolean, "t", "true"),
            (WireType::Integer, "9007199254740993", "9007199254740993"),
            (WireType::Float, "-Infinity", "-inf"),
            (WireType::Decimal, "-0.010", "-0.010"),
            (WireType::Time, "01:02:03.5", "01:02:03.500"),
            (
                WireType::Timestamp,
                "2026-07-01 01:02:03",
                "2026-07-01T01:02:03",
            ),
            (
                WireType::PostgresInterval,
                "-1 days +02:00:00.5",
                "-PT79199.5S",
            ),
            (WireType::PostgresInterval, "100:00:00", "PT360000S"),
            (WireType::PostgresInterval, "2 days", "PT172800S"),
            (WireType::TrinoInterval, "-1 02:00:00.000", "-PT93600S"),
            (WireType::HexBinary, "\\x00ff", "00ff"),
            (WireType::Base64Binary, "AP8=", "00ff"),
        ] {
            let array = convert_column(wire_type, &[text]);
            assert_ne!(array.data_type(), &DataType::Utf8, "{text}");
            assert_eq!(array_value_to_string(&array, 0).unwrap(), expected);
            assert!(array.is_null(1));
        }
    }

    #[test]
    fn timestamps_with_offsets_become_utc() {
        let texts = [
            "1970-01-01 03:00:01+03",
            "1970-01-01 00:00:01.000 UTC",
            "1970-01-01 05:30:01.000 +05:30",
        ];
        let array = convert_column(WireType::TimestampTz, &texts);
        assert_eq!(
            array.as_primitive::<TimestampMicrosecondType>().values()[..3],
            [1_000_000; 3]
        );
    }

    #[test]
    fn column_stays_text_when_a_value_has_no_arrow_equivalent() {
        let too_many_digits = "9".repeat(39);
        for (wire_type, values) in [
            (WireType::Date, ["2026-07-01", "infinity"]),
            (WireType::Date, ["2026-07-01", "0044-03-15 BC"]),
            (
                WireType::Timestamp,
                ["2026-07-01 00:00:00", "0044-03-15 00:00:00 BC"],
            ),
            (WireType::Decimal, ["1", "NaN"]),
            (WireType::Decimal, ["1", &too_many_digits]),
            (WireType::PostgresInterval, ["1 day", "1 mon 2 days"]),
        ] {
            let array = convert_column(wire_type, &values);
            assert_eq!(array.as_string::<i32>().value(1), values[1]);
        }
    }
}
