//! Encodes an Avro value as JSON that converts back to exactly that value under its SQL type.
//!
//! Each function appends to `output`, and returns `None` if a value is out of its type's range.

use std::io::Write;

use apache_avro::schema::NamesRef;
use apache_avro::types::Value;
use apache_avro::{BigDecimal, Schema};

use crate::cell::Cell;
use crate::cell::calendar::{self, NANOS_PER_DAY};

const NANOS_PER_MILLI: i64 = 1_000_000;
const NANOS_PER_MICRO: i64 = 1_000;
const MICROS_PER_MILLI: i64 = 1_000;
const UTC_OFFSET: &str = "+00:00";

pub(super) fn write_value(
    output: &mut Vec<u8>,
    value: &Value,
    schema: &Schema,
    named_schemas: &NamesRef<'_>,
) -> Option<()> {
    match (value, schema) {
        (_, Schema::Ref { name }) => {
            write_value(output, value, named_schemas.get(name)?, named_schemas)
        }
        (Value::Union(index, variant), Schema::Union(union)) => write_value(
            output,
            variant,
            union.variants().get(*index as usize)?,
            named_schemas,
        ),
        (Value::Record(values), Schema::Record(record)) => {
            let entries = values
                .iter()
                .zip(&record.fields)
                .map(|((key, value), field)| (key.as_str(), value, &field.schema));
            write_object(output, entries, named_schemas)
        }
        (Value::Map(values), Schema::Map(map)) => {
            let mut entries: Vec<_> = values
                .iter()
                .map(|(key, value)| (key.as_str(), value, &*map.types))
                .collect();
            entries.sort_by_key(|(key, ..)| *key);
            write_object(output, entries, named_schemas)
        }
        (Value::Array(items), Schema::Array(array)) => {
            write_array(output, items, &array.items, named_schemas)
        }
        (Value::Decimal(unscaled), Schema::Decimal(decimal)) => {
            let number =
                BigDecimal::new(unscaled.clone().into(), i64::try_from(decimal.scale).ok()?);
            write!(output, "{}", number.to_plain_string()).ok()
        }
        _ => write_scalar(output, value),
    }
}

/// Writes an object from the key, the value and the schema of each entry.
pub(super) fn write_object<'a>(
    output: &mut Vec<u8>,
    entries: impl IntoIterator<Item = (&'a str, &'a Value, &'a Schema)>,
    named_schemas: &NamesRef<'_>,
) -> Option<()> {
    output.push(b'{');
    for (index, (key, value, schema)) in entries.into_iter().enumerate() {
        if index > 0 {
            output.push(b',');
        }
        write_string(output, key)?;
        output.push(b':');
        write_value(output, value, schema, named_schemas)?;
    }
    output.push(b'}');
    Some(())
}

fn write_array(
    output: &mut Vec<u8>,
    items: &[Value],
    item_schema: &Schema,
    named_schemas: &NamesRef<'_>,
) -> Option<()> {
    output.push(b'[');
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            output.push(b',');
        }
        write_value(output, item, item_schema, named_schemas)?;
    }
    output.push(b']');
    Some(())
}

fn write_scalar(output: &mut Vec<u8>, value: &Value) -> Option<()> {
    match value {
        Value::Null => write!(output, "null").ok(),
        Value::Boolean(boolean) => write!(output, "{boolean}").ok(),
        Value::Int(number) => write!(output, "{number}").ok(),
        Value::Long(number) => write!(output, "{number}").ok(),
        Value::Float(number) => write_double(output, (*number).into()),
        Value::Double(number) => write_double(output, *number),
        Value::String(text) | Value::Enum(_, text) => write_string(output, text),
        Value::Bytes(bytes) | Value::Fixed(_, bytes) => write_blob(output, bytes),
        Value::Uuid(uuid) => write_string(output, &uuid.to_string()),
        Value::BigDecimal(number) => write_string(output, &number.to_plain_string()),
        Value::Date(days) => write_string(output, &Cell::Date(*days).to_text()),
        Value::TimeMillis(millis) => write_string(
            output,
            &Cell::Time(i64::from(*millis) * MICROS_PER_MILLI).to_text(),
        ),
        Value::TimeMicros(micros) => write_string(output, &Cell::Time(*micros).to_text()),
        Value::TimestampMillis(millis) => {
            write_timestamp(output, *millis, NANOS_PER_MILLI, UTC_OFFSET)
        }
        Value::TimestampMicros(micros) => {
            write_timestamp(output, *micros, NANOS_PER_MICRO, UTC_OFFSET)
        }
        Value::LocalTimestampMillis(millis) => {
            write_timestamp(output, *millis, NANOS_PER_MILLI, "")
        }
        Value::LocalTimestampMicros(micros) => {
            write_timestamp(output, *micros, NANOS_PER_MICRO, "")
        }
        Value::TimestampNanos(nanos) | Value::LocalTimestampNanos(nanos) => {
            write_timestamp(output, *nanos, 1, "")
        }
        Value::Duration(duration) => {
            let months = u32::from(duration.months());
            let days = u32::from(duration.days());
            let millis = u32::from(duration.millis());
            write!(
                output,
                "\"{months} months {days} days {millis} milliseconds\""
            )
            .ok()
        }
        Value::Union(..)
        | Value::Record(_)
        | Value::Map(_)
        | Value::Array(_)
        | Value::Decimal(_) => None,
    }
}

fn write_double(output: &mut Vec<u8>, number: f64) -> Option<()> {
    let mut buffer = zmij::Buffer::new();
    let text = match buffer.format(number) {
        "inf" => "Infinity",
        "-inf" => "-Infinity",
        text => text,
    };
    output.write_all(text.as_bytes()).ok()
}

/// Writes a string of `\xNN` sequences, which is the text form of a SQL BLOB.
fn write_blob(output: &mut Vec<u8>, bytes: &[u8]) -> Option<()> {
    output.push(b'"');
    for byte in bytes {
        write!(output, "\\\\x{byte:02X}").ok()?;
    }
    output.push(b'"');
    Some(())
}

/// Writes the time that is `tick_count` ticks after the Unix epoch, followed by `offset`.
fn write_timestamp(
    output: &mut Vec<u8>,
    tick_count: i64,
    nanos_per_tick: i64,
    offset: &str,
) -> Option<()> {
    let ticks_per_day = NANOS_PER_DAY / nanos_per_tick;
    let days = tick_count.div_euclid(ticks_per_day);
    let nanos = tick_count.rem_euclid(ticks_per_day) * nanos_per_tick;
    output.push(b'"');
    calendar::write_timestamp(output, days, nanos);
    write!(output, "{offset}\"").ok()
}

fn write_string(output: &mut Vec<u8>, text: &str) -> Option<()> {
    serde_json::to_writer(output, text).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scalars_are_encoded_without_loss() {
        for (value, expected) in [
            (Value::Double(f64::NEG_INFINITY), "-Infinity"),
            (Value::Bytes(vec![0, 0xAB]), r#""\\x00\\xAB""#),
            (Value::Date(-1), r#""1969-12-31""#),
            (
                Value::TimestampMillis(-1000),
                r#""1969-12-31 23:59:59+00:00""#,
            ),
            (
                Value::LocalTimestampNanos(1),
                r#""1970-01-01 00:00:00.000000001""#,
            ),
        ] {
            let mut output = Vec::new();
            write_scalar(&mut output, &value).unwrap();
            assert_eq!(String::from_utf8(output).unwrap(), expected);
        }
    }
}
