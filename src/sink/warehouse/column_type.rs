//! The type of a database column.

use tablefile_reader::{SqlType, TypeName};

const MAX_DECIMAL_WIDTH: u32 = 38;
const MICROSECOND_DIGITS: u32 = 6;

/// A dialect's own type names, in upper case and without arguments, each with DuckDB's name for the same type.
pub type TypeAliases = &'static [(&'static str, &'static str)];

/// A logical type, with the modifiers that databases enforce and DuckDB ignores.
///
/// `sql_type` is normalized to what databases have in common. An integer is signed and has at most 64 bits.
/// [`SqlType::BigNum`] is any number wider than DuckDB's decimals, whose values are transferred as strings.
/// [`SqlType::Other`] is a type of the database's own, which the database parses from a string.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ColumnType {
    /// The logical type.
    pub sql_type: SqlType,
    /// The maximum length of a [`SqlType::Text`].
    pub length: Option<u32>,
    /// The fractional digits of a [`SqlType::BigNum`]; or of a time or a timestamp, if there are fewer than 6.
    pub scale: Option<u32>,
}

impl ColumnType {
    /// Text of any length.
    pub const TEXT: Self = Self::new(SqlType::Text);

    /// A type with no modifiers.
    pub const fn new(sql_type: SqlType) -> Self {
        Self {
            sql_type,
            length: None,
            scale: None,
        }
    }

    /// Text of at most `length` characters.
    pub const fn from_text_length(length: Option<u32>) -> Self {
        Self {
            sql_type: SqlType::Text,
            length,
            scale: None,
        }
    }

    /// A number wider than DuckDB's decimals. With no `scale`, it has any number of fractional digits.
    pub const fn from_wide_decimal(scale: Option<u32>) -> Self {
        Self {
            sql_type: SqlType::BigNum,
            length: None,
            scale,
        }
    }

    /// A type of the database's own.
    pub fn from_native_name(type_name: &str) -> Self {
        Self::new(SqlType::Other(type_name.to_owned()))
    }

    /// The type that stores every value of a result column. A type that only DuckDB has is stored as text.
    pub fn from_result_type(sql_type: &SqlType) -> Self {
        Self::from_portable_type(sql_type).unwrap_or(Self::TEXT)
    }

    /// Parses a type name that is DuckDB's or one of `aliases`. Any other name is a type of the database's own.
    pub fn from_type_name(type_name: &str, aliases: TypeAliases) -> Self {
        if type_name.ends_with([']', ')'])
            && let Some(nested) = SqlType::parse(type_name).filter(SqlType::is_nested)
        {
            return Self::new(nested);
        }
        Self::parse_scalar(type_name, aliases).unwrap_or_else(|| Self::from_native_name(type_name))
    }

    fn parse_scalar(type_name: &str, aliases: TypeAliases) -> Option<Self> {
        let TypeName { name, arguments } = TypeName::from_sql(type_name)?;
        let duckdb_name = aliases
            .iter()
            .find(|(alias, _)| *alias == name)
            .map_or(name.as_str(), |(_, duckdb_name)| duckdb_name);
        let first_argument = arguments.first().and_then(|argument| argument.parse().ok());
        let digits = first_argument.unwrap_or(MICROSECOND_DIGITS);
        match SqlType::parse(duckdb_name)? {
            SqlType::Decimal { .. } => {
                Self::parse_decimal(first_argument, arguments.get(1).copied())
            }
            SqlType::Text => Some(Self::from_text_length(first_argument)),
            temporal @ (SqlType::Time | SqlType::TIMESTAMP | SqlType::TimestampTz) => {
                Some(Self::from_second_digits(temporal, digits))
            }
            SqlType::Interval if first_argument.is_some() => None,
            sql_type if sql_type.is_nested() => None,
            sql_type => Self::from_portable_type(&sql_type),
        }
    }

    fn parse_decimal(width: Option<u32>, scale: Option<&str>) -> Option<Self> {
        let Some(width) = width else {
            return Some(Self::from_wide_decimal(None));
        };
        let scale = scale.unwrap_or("0").parse().ok()?;
        if width <= MAX_DECIMAL_WIDTH && scale <= width {
            Some(Self::new(SqlType::Decimal { width, scale }))
        } else {
            Some(Self::from_wide_decimal(Some(scale)))
        }
    }

    fn from_second_digits(sql_type: SqlType, digits: u32) -> Self {
        Self {
            sql_type,
            length: None,
            scale: (digits < MICROSECOND_DIGITS).then_some(digits),
        }
    }

    /// Normalizes a DuckDB type. Returns `None` if databases have no common equivalent of it.
    fn from_portable_type(sql_type: &SqlType) -> Option<Self> {
        Some(match *sql_type {
            SqlType::UTINYINT => Self::new(SqlType::SMALLINT),
            SqlType::USMALLINT => Self::new(SqlType::INTEGER),
            SqlType::UINTEGER => Self::new(SqlType::BIGINT),
            SqlType::UBIGINT => Self::new(SqlType::Decimal {
                width: 20,
                scale: 0,
            }),
            SqlType::HUGEINT | SqlType::UHugeInt | SqlType::BigNum => {
                Self::from_wide_decimal(Some(0))
            }
            SqlType::Timestamp {
                digits: digits @ ..MICROSECOND_DIGITS,
            } => Self::from_second_digits(SqlType::TIMESTAMP, digits),
            SqlType::Variant => Self::new(SqlType::Json),
            SqlType::Bit | SqlType::Enum(_) | SqlType::Null | SqlType::Other(_) => return None,
            _ => Self::new(sql_type.clone()),
        })
    }

    /// The name in standard SQL, or in DuckDB where the standard has none. Dialects fall back on it.
    pub fn to_standard_name(&self) -> String {
        match self.sql_type {
            SqlType::TINYINT => "SMALLINT".to_owned(),
            SqlType::Float => "REAL".to_owned(),
            SqlType::Double => "DOUBLE PRECISION".to_owned(),
            SqlType::BigNum => {
                let scale = self.scale.unwrap_or(9).min(MAX_DECIMAL_WIDTH);
                format!("DECIMAL({MAX_DECIMAL_WIDTH},{scale})")
            }
            SqlType::Text if let Some(length) = self.length => format!("VARCHAR({length})"),
            SqlType::Interval => "VARCHAR".to_owned(),
            SqlType::Timestamp { .. } => "TIMESTAMP".to_owned(),
            SqlType::TimestampTz => "TIMESTAMP WITH TIME ZONE".to_owned(),
            _ if self.sql_type.is_nested() => "JSON".to_owned(),
            _ => self.sql_type.to_string(),
        }
    }

    /// The DuckDB type that holds the values in transit.
    pub fn to_duckdb_type(&self) -> SqlType {
        match &self.sql_type {
            SqlType::BigNum | SqlType::Json | SqlType::Other(_) => SqlType::Text,
            sql_type => sql_type.clone(),
        }
    }

    /// The SQL text of [`ColumnType::to_duckdb_type`].
    pub fn to_duckdb_name(&self) -> String {
        self.to_duckdb_type().to_string()
    }

    /// Whether the values are numbers.
    pub fn is_number(&self) -> bool {
        self.sql_type.is_number() || self.sql_type == SqlType::BigNum
    }

    /// Whether the values are timestamps, with or without a time zone.
    pub fn is_timestamp(&self) -> bool {
        self.sql_type.is_timestamp()
    }

    /// Whether a column of this type is a plausible destination for values that were inferred as `inferred`.
    pub fn is_compatible_with(&self, inferred: &Self) -> bool {
        match inferred.sql_type {
            SqlType::BIGINT | SqlType::Double => self.is_number(),
            SqlType::Integer {
                max: inferred_max, ..
            } => {
                matches!(self.sql_type, SqlType::Integer { max, .. } if max >= inferred_max)
            }
            SqlType::Date | SqlType::Timestamp { .. } => self.is_timestamp() || self == inferred,
            SqlType::Text => {
                matches!(
                    self.sql_type,
                    SqlType::Text | SqlType::Uuid | SqlType::Json | SqlType::Other(_)
                )
            }
            _ => self == inferred,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALIASES: TypeAliases = &[("NUMBER", "DECIMAL"), ("TIMESTAMP_NTZ", "TIMESTAMP")];

    #[test]
    fn parse_reads_modifiers_and_dialect_aliases() {
        for (type_name, expected) in [
            (
                "timestamp(3) with time zone",
                ColumnType::from_second_digits(SqlType::TimestampTz, 3),
            ),
            (
                "time(0) without time zone",
                ColumnType::from_second_digits(SqlType::Time, 0),
            ),
            (
                "TIMESTAMP_MS",
                ColumnType::from_second_digits(SqlType::TIMESTAMP, 3),
            ),
            ("TIMESTAMP_NTZ(9)", ColumnType::new(SqlType::TIMESTAMP)),
            (
                "TIMESTAMP_NS",
                ColumnType::new(SqlType::Timestamp { digits: 9 }),
            ),
            (
                "character varying(60)",
                ColumnType::from_text_length(Some(60)),
            ),
            ("BINARY(8388608)", ColumnType::new(SqlType::Blob)),
            (
                "NUMBER(38,0)",
                ColumnType::new(SqlType::Decimal {
                    width: 38,
                    scale: 0,
                }),
            ),
            (
                "numeric(10)",
                ColumnType::new(SqlType::Decimal {
                    width: 10,
                    scale: 0,
                }),
            ),
            ("numeric", ColumnType::from_wide_decimal(None)),
            ("numeric(50, 2)", ColumnType::from_wide_decimal(Some(2))),
            ("UINTEGER", ColumnType::new(SqlType::BIGINT)),
            (
                "DATE[]",
                ColumnType::new(SqlType::List(Box::new(SqlType::Date))),
            ),
        ] {
            assert_eq!(
                ColumnType::from_type_name(type_name, ALIASES),
                expected,
                "{type_name}"
            );
        }
    }

    #[test]
    fn parse_keeps_native_types_as_written() {
        for type_name in [
            "inet",
            "numeric(5,-2)",
            "interval(3)",
            "bit(3)",
            "\"char\"",
            "STRUCT",
            "row(a integer)",
        ] {
            assert_eq!(
                ColumnType::from_type_name(type_name, ALIASES),
                ColumnType::from_native_name(type_name)
            );
        }
    }

    #[test]
    fn narrow_integer_is_compatible_only_with_wider_integers() {
        let inferred = ColumnType::new(SqlType::INTEGER);
        assert!(ColumnType::new(SqlType::BIGINT).is_compatible_with(&inferred));
        assert!(!ColumnType::new(SqlType::SMALLINT).is_compatible_with(&inferred));
        assert!(!ColumnType::TEXT.is_compatible_with(&inferred));
    }
}
