//! Arrow arrays as JSON values, and the description of their types from which a client restores them without loss.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use duckdb::arrow::array::{Array, AsArray, RecordBatch};
use duckdb::arrow::compute::cast;
use duckdb::arrow::datatypes::{DataType, DurationMicrosecondType, Float64Type};
use duckdb::arrow::error::ArrowError;
use duckdb::arrow::util::display::{ArrayFormatter, FormatOptions};
use serde_json::{Value, json};

use crate::error::{Error, Result};

/// Times have six fraction digits, which every parser of ISO 8601 accepts.
const FORMAT_OPTIONS: FormatOptions<'static> = FormatOptions::new()
    .with_display_error(false)
    .with_time_format(Some("%H:%M:%S%.6f"))
    .with_timestamp_format(Some("%Y-%m-%dT%H:%M:%S%.6f"))
    .with_timestamp_tz_format(Some("%Y-%m-%dT%H:%M:%S%.6f%:z"));

/// The name of a scalar type, or `{"list": item}`, `{"struct": {name: type}}` or `{"map": [key, value]}`.
pub fn describe_type(data_type: &DataType) -> Value {
    let name = match data_type {
        DataType::List(item) | DataType::FixedSizeList(item, _) => {
            return json!({"list": describe_type(item.data_type())});
        }
        DataType::Struct(fields) => {
            let members = fields
                .iter()
                .map(|field| (field.name().clone(), describe_type(field.data_type())));
            return json!({"struct": Value::from_iter(members)});
        }
        DataType::Map(entry, _) if let DataType::Struct(fields) = entry.data_type() => {
            let members = fields.iter().map(|field| describe_type(field.data_type()));
            return json!({"map": Value::from_iter(members)});
        }
        DataType::Boolean => "boolean",
        DataType::Decimal128(_, 0) => "integer",
        DataType::Decimal128(..) => "decimal",
        _ if data_type.is_integer() => "integer",
        _ if data_type.is_floating() => "float",
        DataType::Date32 => "date",
        DataType::Time64(_) => "time",
        DataType::Timestamp(..) => "timestamp",
        DataType::Duration(_) => "duration",
        DataType::Binary => "binary",
        _ => "string",
    };
    name.into()
}

/// Each row of `batches` as an array of its values.
pub fn convert_rows(batches: &[RecordBatch]) -> Result<Vec<Value>> {
    let mut rows = Vec::new();
    for batch in batches {
        let mut columns = Vec::new();
        for (array, field) in batch.columns().iter().zip(batch.schema_ref().fields()) {
            columns.push(convert_array(array).map_err(|source| {
                Error::query_error(format!("column {:?}: {source}", field.name()))
                    .with_hint("cast the column to VARCHAR")
            })?);
        }
        rows.extend(transpose_columns(columns, batch.num_rows()).map(Value::Array));
    }
    Ok(rows)
}

fn transpose_columns(
    columns: Vec<Vec<Value>>,
    row_count: usize,
) -> impl Iterator<Item = Vec<Value>> {
    let mut columns: Vec<_> = columns.into_iter().map(Vec::into_iter).collect();
    (0..row_count).map(move |_| columns.iter_mut().filter_map(Iterator::next).collect())
}

fn convert_array(array: &dyn Array) -> Result<Vec<Value>, ArrowError> {
    match array.data_type() {
        DataType::Boolean => Ok(array.as_boolean().iter().map(Value::from).collect()),
        DataType::Float32 => convert_array(&cast(array, &DataType::Float64)?),
        DataType::Float64 => convert_valid_values(array, |index| {
            let number = array.as_primitive::<Float64Type>().value(index);
            Ok(if number.is_finite() {
                number.into()
            } else {
                number.to_string().into()
            })
        }),
        DataType::Duration(_) => {
            let micros = array.as_primitive::<DurationMicrosecondType>();
            Ok(micros.iter().map(Value::from).collect())
        }
        DataType::Binary => convert_valid_values(array, |index| {
            Ok(BASE64_STANDARD
                .encode(array.as_binary::<i32>().value(index))
                .into())
        }),
        // Arrow knows UTC offsets, but no time zone names.
        DataType::Timestamp(unit, Some(_)) => format_values(&cast(
            array,
            &DataType::Timestamp(*unit, Some("+00:00".into())),
        )?),
        DataType::List(_) => convert_valid_values(array, |index| {
            Ok(convert_array(&array.as_list::<i32>().value(index))?.into())
        }),
        DataType::FixedSizeList(..) => convert_valid_values(array, |index| {
            Ok(convert_array(&array.as_fixed_size_list().value(index))?.into())
        }),
        DataType::Map(..) => convert_valid_values(array, |index| {
            Ok(convert_array(&array.as_map().value(index))?.into())
        }),
        // A struct is the array of its members, because their names are in its type.
        DataType::Struct(_) => {
            let members = array.as_struct().columns().iter();
            let columns = members.map(|member| convert_array(member));
            let rows = transpose_columns(columns.collect::<Result<_, _>>()?, array.len());
            let values = rows
                .enumerate()
                .map(|(index, row)| array.is_valid(index).then_some(row).into());
            Ok(values.collect())
        }
        _ => format_values(array),
    }
}

/// An integer of 64 bits is a number, and any other value is its text.
fn format_values(array: &dyn Array) -> Result<Vec<Value>, ArrowError> {
    let formatter = ArrayFormatter::try_new(array, &FORMAT_OPTIONS)?;
    let is_integer = describe_type(array.data_type()) == "integer";
    convert_valid_values(array, |index| {
        let text = formatter.value(index).try_to_string()?;
        Ok(match text.parse::<i64>() {
            Ok(integer) if is_integer => integer.into(),
            _ => text.into(),
        })
    })
}

fn convert_valid_values(
    array: &dyn Array,
    convert: impl Fn(usize) -> Result<Value, ArrowError>,
) -> Result<Vec<Value>, ArrowError> {
    let nulls = array.logical_nulls();
    (0..array.len())
        .map(|index| match &nulls {
            Some(nulls) if nulls.is_null(index) => Ok(Value::Null),
            _ => convert(index),
        })
        .collect()
}
