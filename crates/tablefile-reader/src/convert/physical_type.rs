//! The types of the arrays that hold the values of each logical type.

use arrow_schema::{DataType, Field, TimeUnit};

use crate::sql_type::{SqlType, StructField};

/// The type of the arrays that hold a column of `sql_type`. A SQL cast to `sql_type` is lossless.
///
/// A list or a struct stays one. A table gives [`SqlType::Other`] for any that it passes on as strings.
///
/// ```
/// use tablefile_reader::{SqlType, to_physical_type};
///
/// assert_eq!(to_physical_type(&SqlType::SMALLINT), SqlType::BIGINT);
/// assert_eq!(to_physical_type(&SqlType::Decimal { width: 9, scale: 2 }), SqlType::Text);
/// ```
pub fn to_physical_type(sql_type: &SqlType) -> SqlType {
    match sql_type {
        SqlType::Integer { max, .. } if *max <= i64::MAX.into() => SqlType::BIGINT,
        SqlType::Float => SqlType::Double,
        SqlType::Timestamp { digits: ..9 } => SqlType::TIMESTAMP,
        SqlType::List(item) => SqlType::List(Box::new(to_physical_type(item))),
        SqlType::Struct(fields) => {
            let fields = fields.iter().map(|field| StructField {
                sql_type: to_physical_type(&field.sql_type),
                ..field.clone()
            });
            SqlType::Struct(fields.collect())
        }
        SqlType::Boolean
        | SqlType::Double
        | SqlType::Date
        | SqlType::Time
        | SqlType::Timestamp { .. } => sql_type.clone(),
        _ => SqlType::Text,
    }
}

/// The Arrow type of the arrays that hold values of `sql_type`.
pub(crate) fn to_arrow_type(sql_type: &SqlType) -> DataType {
    match to_physical_type(sql_type) {
        SqlType::Boolean => DataType::Boolean,
        SqlType::Integer { .. } => DataType::Int64,
        SqlType::Double => DataType::Float64,
        SqlType::Date => DataType::Date32,
        SqlType::Time => DataType::Time64(TimeUnit::Microsecond),
        SqlType::Timestamp { digits: 9 } => DataType::Timestamp(TimeUnit::Nanosecond, None),
        SqlType::Timestamp { .. } => DataType::Timestamp(TimeUnit::Microsecond, None),
        SqlType::List(item) => DataType::new_list(to_arrow_type(&item), true),
        SqlType::Struct(fields) => DataType::Struct(
            fields
                .iter()
                .map(|field| Field::new(&field.name, to_arrow_type(&field.sql_type), true))
                .collect(),
        ),
        _ => DataType::Utf8,
    }
}
