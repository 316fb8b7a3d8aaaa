//! Rejects the dates and times that DuckDB has and Arrow lacks. A reader would return them as another date, or as NULL.

use duckdb::arrow::array::{ArrayData, RecordBatch};
use duckdb::arrow::datatypes::{ArrowNativeType, DataType, TimeUnit};

use super::portable::MICROS_PER_DAY;
use crate::error::{Error, Result};

/// Fails if `batch` has an infinite date or timestamp, or the time 24:00:00, at any depth.
pub(super) fn check_temporal_range(batch: &RecordBatch) -> Result<()> {
    for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        if let Some(value) = find_unsupported_value(&column.to_data()) {
            let message = format!("column {:?}: Arrow cannot represent {value}", field.name());
            return Err(Error::query_error(message).with_hint(
                "replace the value with NULL in the query, or cast the column to VARCHAR",
            ));
        }
    }
    Ok(())
}

fn find_unsupported_value(data: &ArrayData) -> Option<&'static str> {
    match data.data_type() {
        DataType::Date32 => {
            contains_value(data, [i32::MAX, -i32::MAX]).then_some("an infinite date")
        }
        DataType::Timestamp(..) => {
            contains_value(data, [i64::MAX, -i64::MAX]).then_some("an infinite timestamp")
        }
        DataType::Time64(unit) => {
            let units_per_micro = if *unit == TimeUnit::Nanosecond {
                1000
            } else {
                1
            };
            contains_value(data, [MICROS_PER_DAY * units_per_micro]).then_some("the time 24:00:00")
        }
        _ => data.child_data().iter().find_map(find_unsupported_value),
    }
}

fn contains_value<T: ArrowNativeType, const N: usize>(data: &ArrayData, targets: [T; N]) -> bool {
    let mut values = data.buffer::<T>(0)[..data.len()].iter().enumerate();
    values.any(|(index, value)| targets.contains(value) && data.is_valid(index))
}
