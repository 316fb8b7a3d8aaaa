//! [`SqlType`], its predicates, and its SQL text.

use std::fmt::{self, Display};

/// The logical type of a column: any type of DuckDB.
///
/// The reader parses and validates values of the variants from `Boolean` to `Struct`. For the others, see
/// [`SqlType::requires_duckdb_validation`]. `Display` writes valid DuckDB SQL.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum SqlType {
    /// `BOOLEAN`.
    Boolean,
    /// An integer type whose range fits in an `i128`. Each has a constant, such as [`SqlType::BIGINT`].
    Integer {
        /// The canonical name.
        name: &'static str,
        /// The smallest value.
        min: i128,
        /// The largest value.
        max: i128,
    },
    /// `FLOAT`: 32 bits.
    Float,
    /// `DOUBLE`: 64 bits.
    Double,
    /// `DECIMAL(width, scale)`.
    Decimal {
        /// The total number of digits, from 1 to 38.
        width: u32,
        /// The number of digits after the decimal point.
        scale: u32,
    },
    /// `DATE`.
    Date,
    /// `TIME`, in microseconds.
    Time,
    /// A date and time with no time zone.
    Timestamp {
        /// The number of fractional-second digits: 0, 3, 6 or 9.
        digits: u32,
    },
    /// `TIMESTAMP WITH TIME ZONE`, in microseconds.
    TimestampTz,
    /// `INTERVAL`.
    Interval,
    /// `VARCHAR`.
    Text,
    /// `JSON`.
    Json,
    /// `item[]`.
    List(Box<SqlType>),
    /// `STRUCT(name type, …)`.
    Struct(Vec<StructField>),
    /// `UHUGEINT`, whose range does not fit in an `i128`.
    UHugeInt,
    /// `BIGNUM`: a number with no limit on its digits.
    BigNum,
    /// `BLOB`.
    Blob,
    /// `BIT`: a bit string.
    Bit,
    /// `UUID`.
    Uuid,
    /// `ENUM('label', …)`.
    Enum(Vec<String>),
    /// `item[length]`: an array of fixed length.
    Array(Box<SqlType>, u32),
    /// `MAP(key, value)`.
    Map(Box<SqlType>, Box<SqlType>),
    /// `UNION(tag type, …)`.
    Union(Vec<StructField>),
    /// `TUPLE(type, …)`: a struct whose members have no names.
    Tuple(Vec<SqlType>),
    /// `VARIANT`.
    Variant,
    /// `"NULL"`: the type of a NULL literal.
    Null,
    /// Any other type, as written, such as `TIME WITH TIME ZONE` or a type that an extension defines.
    Other(String),
}

/// A member of a `STRUCT` or a `UNION`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct StructField {
    /// The key in the file.
    pub key: String,
    /// The name in SQL, which differs from `key` where two keys differ only in letter case.
    pub name: String,
    /// The type of the member's values.
    pub sql_type: SqlType,
}

impl SqlType {
    /// `TINYINT`.
    pub const TINYINT: Self = Self::from_range("TINYINT", i8::MIN as i128, i8::MAX as i128);
    /// `SMALLINT`.
    pub const SMALLINT: Self = Self::from_range("SMALLINT", i16::MIN as i128, i16::MAX as i128);
    /// `INTEGER`.
    pub const INTEGER: Self = Self::from_range("INTEGER", i32::MIN as i128, i32::MAX as i128);
    /// `BIGINT`, which integers are inferred as.
    pub const BIGINT: Self = Self::from_range("BIGINT", i64::MIN as i128, i64::MAX as i128);
    /// `HUGEINT`.
    pub const HUGEINT: Self = Self::from_range("HUGEINT", i128::MIN, i128::MAX);
    /// `UTINYINT`.
    pub const UTINYINT: Self = Self::from_range("UTINYINT", 0, u8::MAX as i128);
    /// `USMALLINT`.
    pub const USMALLINT: Self = Self::from_range("USMALLINT", 0, u16::MAX as i128);
    /// `UINTEGER`.
    pub const UINTEGER: Self = Self::from_range("UINTEGER", 0, u32::MAX as i128);
    /// `UBIGINT`.
    pub const UBIGINT: Self = Self::from_range("UBIGINT", 0, u64::MAX as i128);
    /// `TIMESTAMP`, which date-times are inferred as.
    pub const TIMESTAMP: Self = Self::Timestamp { digits: 6 };

    const fn from_range(name: &'static str, min: i128, max: i128) -> Self {
        Self::Integer { name, min, max }
    }

    /// Whether only DuckDB can validate and convert the values, so that they must reach it as strings.
    ///
    /// This is also true of a list or a struct that contains such a type, so test it before matching on
    /// [`SqlType::List`] or [`SqlType::Struct`].
    pub fn requires_duckdb_validation(&self) -> bool {
        match self {
            Self::Boolean
            | Self::Integer { .. }
            | Self::Float
            | Self::Double
            | Self::Decimal { .. }
            | Self::Date
            | Self::Time
            | Self::Timestamp { .. }
            | Self::TimestampTz
            | Self::Interval
            | Self::Text
            | Self::Json => false,
            Self::List(item) => item.requires_duckdb_validation(),
            Self::Struct(fields) => {
                fields.is_empty()
                    || fields
                        .iter()
                        .any(|field| field.sql_type.requires_duckdb_validation())
            }
            _ => true,
        }
    }

    /// Whether DuckDB validates the type, and must cast a JSON value to it from `JSON` and not from `VARCHAR`.
    pub fn is_cast_from_json(&self) -> bool {
        self.requires_duckdb_validation() && !matches!(self, Self::Blob | Self::Uuid)
    }

    /// Whether the values are numbers that the reader parses, which excludes `UHUGEINT` and `BIGNUM`.
    #[inline]
    pub fn is_number(&self) -> bool {
        matches!(
            self,
            Self::Integer { .. } | Self::Float | Self::Double | Self::Decimal { .. }
        )
    }

    /// Whether the values are dates, with or without a time.
    #[inline]
    pub fn is_date(&self) -> bool {
        matches!(
            self,
            Self::Date | Self::Timestamp { .. } | Self::TimestampTz
        )
    }

    /// Whether the values are timestamps, with or without a time zone.
    pub fn is_timestamp(&self) -> bool {
        matches!(self, Self::Timestamp { .. } | Self::TimestampTz)
    }

    /// Whether the type is a list, an array, a struct, a tuple, a map or a union.
    pub fn is_nested(&self) -> bool {
        matches!(
            self,
            Self::List(_)
                | Self::Array(..)
                | Self::Struct(_)
                | Self::Tuple(_)
                | Self::Map(..)
                | Self::Union(_)
        )
    }

    /// Whether `predicate` holds for this type or for a type nested in it, at any depth.
    pub fn contains_type(&self, predicate: &impl Fn(&Self) -> bool) -> bool {
        if predicate(self) {
            return true;
        }
        match self {
            Self::List(item) | Self::Array(item, _) => item.contains_type(predicate),
            Self::Map(key, value) => key.contains_type(predicate) || value.contains_type(predicate),
            Self::Struct(fields) | Self::Union(fields) => fields
                .iter()
                .any(|field| field.sql_type.contains_type(predicate)),
            Self::Tuple(members) => members.iter().any(|member| member.contains_type(predicate)),
            _ => false,
        }
    }

    /// A copy in which `convert` has replaced each scalar type, at any depth.
    #[must_use]
    pub fn map_scalar_types(&self, convert: &impl Fn(&Self) -> Self) -> Self {
        match self {
            Self::List(item) => Self::List(Box::new(item.map_scalar_types(convert))),
            Self::Array(item, length) => {
                Self::Array(Box::new(item.map_scalar_types(convert)), *length)
            }
            Self::Map(key, value) => Self::Map(
                Box::new(key.map_scalar_types(convert)),
                Box::new(value.map_scalar_types(convert)),
            ),
            Self::Struct(fields) => Self::Struct(map_field_types(fields, convert)),
            Self::Union(fields) => Self::Union(map_field_types(fields, convert)),
            Self::Tuple(members) => Self::Tuple(
                members
                    .iter()
                    .map(|member| member.map_scalar_types(convert))
                    .collect(),
            ),
            scalar => convert(scalar),
        }
    }
}

fn map_field_types(
    fields: &[StructField],
    convert: &impl Fn(&SqlType) -> SqlType,
) -> Vec<StructField> {
    fields
        .iter()
        .map(|field| StructField {
            key: field.key.clone(),
            name: field.name.clone(),
            sql_type: field.sql_type.map_scalar_types(convert),
        })
        .collect()
}

impl Display for SqlType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Boolean => f.write_str("BOOLEAN"),
            Self::Integer { name, .. } => f.write_str(name),
            Self::Float => f.write_str("FLOAT"),
            Self::Double => f.write_str("DOUBLE"),
            Self::Decimal { width, scale } => write!(f, "DECIMAL({width},{scale})"),
            Self::Date => f.write_str("DATE"),
            Self::Time => f.write_str("TIME"),
            Self::Timestamp { digits: 0 } => f.write_str("TIMESTAMP_S"),
            Self::Timestamp { digits: 3 } => f.write_str("TIMESTAMP_MS"),
            Self::Timestamp { digits: 9 } => f.write_str("TIMESTAMP_NS"),
            Self::Timestamp { .. } => f.write_str("TIMESTAMP"),
            Self::TimestampTz => f.write_str("TIMESTAMPTZ"),
            Self::Interval => f.write_str("INTERVAL"),
            Self::Text => f.write_str("VARCHAR"),
            Self::Json => f.write_str("JSON"),
            Self::List(item) => write!(f, "{item}[]"),
            Self::Struct(fields) => write_call(f, "STRUCT", fields.iter().map(format_field)),
            Self::UHugeInt => f.write_str("UHUGEINT"),
            Self::BigNum => f.write_str("BIGNUM"),
            Self::Blob => f.write_str("BLOB"),
            Self::Bit => f.write_str("BIT"),
            Self::Uuid => f.write_str("UUID"),
            Self::Enum(labels) => {
                write_call(f, "ENUM", labels.iter().map(|label| add_quotes(label, "'")))
            }
            Self::Array(item, length) => write!(f, "{item}[{length}]"),
            Self::Map(key, value) => write!(f, "MAP({key}, {value})"),
            Self::Union(fields) => write_call(f, "UNION", fields.iter().map(format_field)),
            Self::Tuple(members) => write_call(f, "TUPLE", members.iter().map(Self::to_string)),
            Self::Variant => f.write_str("VARIANT"),
            Self::Null => f.write_str("\"NULL\""),
            Self::Other(text) => f.write_str(text),
        }
    }
}

/// Writes `name(argument, …)`, or only `name` if there are no arguments, as DuckDB does.
fn write_call(
    f: &mut fmt::Formatter<'_>,
    name: &str,
    arguments: impl Iterator<Item = String>,
) -> fmt::Result {
    let arguments: Vec<String> = arguments.collect();
    if arguments.is_empty() {
        f.write_str(name)
    } else {
        write!(f, "{name}({})", arguments.join(", "))
    }
}

fn format_field(field: &StructField) -> String {
    format!("{} {}", add_quotes(&field.name, "\""), field.sql_type)
}

fn add_quotes(text: &str, quote: &str) -> String {
    format!("{quote}{}{quote}", text.replace(quote, &quote.repeat(2)))
}
