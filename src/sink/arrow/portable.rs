//! Converts DuckDB's arrays to the Arrow types that pyarrow, pandas and polars all support.

use std::sync::Arc;

use duckdb::arrow::array::{
    Array, ArrayRef, AsArray, RecordBatch, StructArray, make_array, new_empty_array,
};
use duckdb::arrow::compute::{cast, concat};
use duckdb::arrow::datatypes::{
    DataType, DurationMicrosecondType, Field, FieldRef, IntervalMonthDayNano,
    IntervalMonthDayNanoType, IntervalUnit, Schema, SchemaRef, TimeUnit,
};

use crate::error::{Error, Result};

pub(super) const MICROS_PER_DAY: i64 = 86_400_000_000;

/// The schema of columns with these names and DuckDB's Arrow types.
pub fn build_portable_schema<'a>(
    columns: impl IntoIterator<Item = (&'a str, &'a DataType)>,
) -> SchemaRef {
    let fields: Vec<_> = columns
        .into_iter()
        .map(|(name, data_type)| Field::new(name, to_portable_type(data_type), true))
        .collect();
    Arc::new(Schema::new(fields))
}

/// Concatenates `batches`, which may be empty, as one batch of `schema`.
pub fn build_portable_batch(schema: &SchemaRef, batches: &[StructArray]) -> Result<RecordBatch> {
    let mut columns = Vec::new();
    for (index, field) in schema.fields().iter().enumerate() {
        let arrays: Vec<_> = batches
            .iter()
            .map(|batch| batch.column(index).as_ref())
            .collect();
        let column = if arrays.is_empty() {
            new_empty_array(field.data_type())
        } else {
            concat(&arrays)
                .map_err(Error::query_error)
                .and_then(|array| convert_array(array, field.data_type()))
                .map_err(|error| error.with_context(format!("column {:?}", field.name())))?
        };
        columns.push(column);
    }
    RecordBatch::try_new(schema.clone(), columns).map_err(Error::internal_error)
}

/// An interval becomes a duration and an enum its labels, at any depth.
fn to_portable_type(data_type: &DataType) -> DataType {
    let convert_field = |field: &FieldRef| {
        let portable_type = to_portable_type(field.data_type());
        Arc::new(Field::clone(field).with_data_type(portable_type))
    };
    match data_type {
        DataType::Interval(IntervalUnit::MonthDayNano) => DataType::Duration(TimeUnit::Microsecond),
        DataType::Dictionary(_, labels) => DataType::clone(labels),
        DataType::List(item) => DataType::List(convert_field(item)),
        DataType::FixedSizeList(item, length) => {
            DataType::FixedSizeList(convert_field(item), *length)
        }
        DataType::Map(entry, is_sorted) => DataType::Map(convert_field(entry), *is_sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(convert_field).collect()),
        other => other.clone(),
    }
}

fn convert_array(array: ArrayRef, portable_type: &DataType) -> Result<ArrayRef> {
    if array.data_type() == portable_type {
        return Ok(array);
    }
    let child_fields = match portable_type {
        DataType::Duration(_) => {
            let intervals = array.as_primitive::<IntervalMonthDayNanoType>();
            let durations = intervals.try_unary::<_, DurationMicrosecondType, _>(to_micros)?;
            return Ok(Arc::new(durations));
        }
        DataType::List(child) | DataType::FixedSizeList(child, _) | DataType::Map(child, _) => {
            std::slice::from_ref(child)
        }
        DataType::Struct(fields) => fields,
        _ => return cast(&array, portable_type).map_err(Error::internal_error),
    };
    let data = array.to_data();
    let mut children = Vec::new();
    for (child, field) in data.child_data().iter().zip(child_fields) {
        children.push(convert_array(make_array(child.clone()), field.data_type())?.to_data());
    }
    let builder = data.into_builder().data_type(portable_type.clone());
    builder
        .child_data(children)
        .build()
        .map(make_array)
        .map_err(Error::internal_error)
}

fn to_micros(interval: IntervalMonthDayNano) -> Result<i64> {
    i64::from(interval.days)
        .checked_mul(MICROS_PER_DAY)
        .and_then(|micros| micros.checked_add(interval.nanoseconds / 1000))
        .filter(|_| interval.months == 0)
        .ok_or_else(|| {
            Error::query_error(format!(
                "an interval of {} months and {} days is not a duration of fixed length",
                interval.months, interval.days
            ))
            .with_hint("cast the column to VARCHAR, or select its parts with date_part")
        })
}
