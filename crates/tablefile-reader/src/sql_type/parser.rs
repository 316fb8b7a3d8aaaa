//! Parses a type as DuckDB's SQL writes it.

use super::logical_type::{SqlType, StructField};
use super::syntax::{TypeName, split_list, split_quoted};

const MAX_DECIMAL_WIDTH: u32 = 38;

impl SqlType {
    /// Parses a type, in any letter case and under any of its aliases.
    ///
    /// A name that is not recognized becomes [`SqlType::Other`]. Returns `None` if `text` cannot be exactly one type,
    /// which is never the case for a type that DuckDB has printed.
    ///
    /// ```
    /// use tablefile_reader::SqlType;
    ///
    /// assert_eq!(SqlType::parse("int8"), Some(SqlType::BIGINT));
    /// assert_eq!(SqlType::parse("INT, INT"), None);
    /// ```
    pub fn parse(text: &str) -> Option<Self> {
        match split_list(text)?.as_slice() {
            [single] => parse_type(single),
            _ => None,
        }
    }
}

fn parse_type(text: &str) -> Option<SqlType> {
    let text = text.trim();
    let starts_with_name =
        text.starts_with(|first: char| first.is_ascii_alphabetic()) || text.starts_with("\"NULL\"");
    if !starts_with_name {
        return None;
    }
    let recognized = if text.ends_with(']') {
        parse_array(text)
    } else {
        parse_named_type(text)
    };
    Some(recognized.unwrap_or_else(|| SqlType::Other(text.to_owned())))
}

fn parse_array(text: &str) -> Option<SqlType> {
    let (item, length) = text.strip_suffix(']')?.rsplit_once('[')?;
    let item = Box::new(parse_type(item)?);
    match length.trim() {
        "" => Some(SqlType::List(item)),
        length => Some(SqlType::Array(item, length.parse().ok()?)),
    }
}

fn parse_named_type(text: &str) -> Option<SqlType> {
    let TypeName { name, arguments } = TypeName::from_sql(text)?;
    Some(match (name.as_str(), arguments.as_slice()) {
        ("BOOLEAN" | "BOOL" | "LOGICAL", []) => SqlType::Boolean,
        ("TINYINT" | "INT1", []) => SqlType::TINYINT,
        ("SMALLINT" | "INT2" | "INT16" | "SHORT", []) => SqlType::SMALLINT,
        ("INTEGER" | "INT" | "INT4" | "INT32" | "SIGNED", []) => SqlType::INTEGER,
        ("BIGINT" | "INT8" | "INT64" | "LONG", []) => SqlType::BIGINT,
        ("HUGEINT" | "INT128", []) => SqlType::HUGEINT,
        ("UTINYINT" | "UINT8", []) => SqlType::UTINYINT,
        ("USMALLINT" | "UINT16", []) => SqlType::USMALLINT,
        ("UINTEGER" | "UINT32", []) => SqlType::UINTEGER,
        ("UBIGINT" | "UINT64", []) => SqlType::UBIGINT,
        ("UHUGEINT" | "UINT128", []) => SqlType::UHugeInt,
        ("BIGNUM" | "VARINT", []) => SqlType::BigNum,
        ("FLOAT" | "FLOAT4" | "REAL", []) => SqlType::Float,
        ("DOUBLE" | "FLOAT8" | "DOUBLE PRECISION", []) => SqlType::Double,
        ("DECIMAL" | "NUMERIC", []) => SqlType::Decimal {
            width: 18,
            scale: 3,
        },
        ("DECIMAL" | "NUMERIC", [width]) => parse_decimal(width, "0")?,
        ("DECIMAL" | "NUMERIC", [width, scale]) => parse_decimal(width, scale)?,
        ("DATE", []) => SqlType::Date,
        ("TIME" | "TIME WITHOUT TIME ZONE", []) => SqlType::Time,
        ("TIMESTAMP_S", []) | ("TIMESTAMP", ["0"]) => SqlType::Timestamp { digits: 0 },
        ("TIMESTAMP_MS", []) | ("TIMESTAMP", ["3"]) => SqlType::Timestamp { digits: 3 },
        ("TIMESTAMP" | "DATETIME" | "TIMESTAMP WITHOUT TIME ZONE", [] | ["6"]) => {
            SqlType::TIMESTAMP
        }
        ("TIMESTAMP_NS", []) | ("TIMESTAMP", ["9"]) => SqlType::Timestamp { digits: 9 },
        ("TIMESTAMPTZ" | "TIMESTAMP WITH TIME ZONE", []) => SqlType::TimestampTz,
        ("INTERVAL", []) => SqlType::Interval,
        (
            "VARCHAR" | "TEXT" | "STRING" | "CHAR" | "BPCHAR" | "CHARACTER" | "CHARACTER VARYING",
            [] | [_],
        ) => SqlType::Text,
        ("JSON", []) => SqlType::Json,
        ("BLOB" | "BYTEA" | "BINARY" | "VARBINARY", []) => SqlType::Blob,
        ("BIT" | "BITSTRING", []) => SqlType::Bit,
        ("UUID", []) => SqlType::Uuid,
        ("VARIANT", []) => SqlType::Variant,
        ("\"NULL\"", []) => SqlType::Null,
        ("ENUM", labels @ [_, ..]) => SqlType::Enum(parse_each(labels, parse_label)?),
        ("MAP", [key, value]) => {
            SqlType::Map(Box::new(parse_type(key)?), Box::new(parse_type(value)?))
        }
        ("STRUCT", fields) => SqlType::Struct(parse_each(fields, parse_field)?),
        ("UNION", fields @ [_, ..]) => SqlType::Union(parse_each(fields, parse_field)?),
        ("TUPLE", members) => SqlType::Tuple(parse_each(members, parse_type)?),
        _ => return None,
    })
}

fn parse_each<T>(items: &[&str], parse_item: fn(&str) -> Option<T>) -> Option<Vec<T>> {
    items.iter().copied().map(parse_item).collect()
}

fn parse_decimal(width: &str, scale: &str) -> Option<SqlType> {
    let width = width.parse().ok()?;
    let scale = scale.parse().ok()?;
    let is_valid = (1..=MAX_DECIMAL_WIDTH).contains(&width) && scale <= width;
    is_valid.then_some(SqlType::Decimal { width, scale })
}

fn parse_label(text: &str) -> Option<String> {
    let (label, rest) = split_quoted(text, '\'')?;
    rest.is_empty().then_some(label)
}

fn parse_field(text: &str) -> Option<StructField> {
    let (name, type_text) = if text.starts_with('"') {
        split_quoted(text, '"')?
    } else {
        let (name, type_text) = text.split_once(char::is_whitespace)?;
        (name.to_owned(), type_text)
    };
    Some(StructField {
        key: name.clone(),
        name,
        sql_type: parse_type(type_text)?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_valid(text: &str) -> SqlType {
        SqlType::parse(text).unwrap()
    }

    #[test]
    fn parse_normalizes_aliases_case_and_spaces() {
        for (text, expected) in [
            ("numeric( 10 , 2 )", "DECIMAL(10,2)"),
            ("int8", "BIGINT"),
            ("Int4", "INTEGER"),
            ("float8", "DOUBLE"),
            ("varchar(60)", "VARCHAR"),
            ("TIMESTAMP WITH TIME ZONE[]", "TIMESTAMPTZ[]"),
            (
                "struct(a int, \"b c\" text[])[]",
                r#"STRUCT("a" INTEGER, "b c" VARCHAR[])[]"#,
            ),
            ("enum('a;','b')", "ENUM('a;', 'b')"),
        ] {
            assert_eq!(parse_valid(text).to_string(), expected);
        }
    }

    #[test]
    fn types_printed_by_duckdb_round_trip() {
        for text in [
            "UHUGEINT",
            "BIGNUM",
            "BLOB",
            "BIT",
            "UUID",
            "VARIANT",
            "\"NULL\"",
            "\"NULL\"[]",
            "STRUCT",
            "TUPLE",
            "TUPLE(INTEGER, VARCHAR)[]",
            "INTEGER[][3]",
            "INTEGER[3][]",
            "ENUM('it''s', 'a,b)', '[1]', '')",
            "MAP(VARCHAR, DECIMAL(4,1)[])",
            r#"UNION("name" VARCHAR, "age" SMALLINT)"#,
            r#"STRUCT("a""b" INTEGER, "x) y[" "NULL", "it's" TUPLE(DATE))[2]"#,
        ] {
            let parsed = parse_valid(text);
            assert!(
                !parsed.contains_type(&|member| matches!(member, SqlType::Other(_))),
                "{text}"
            );
            assert_eq!(parsed.to_string(), text);
        }
    }

    #[test]
    fn parse_keeps_unrecognized_names_as_written() {
        for text in [
            "TIME WITH TIME ZONE",
            "TIME_NS",
            "GEOMETRY('OGC:CRS84')",
            "decimal(50,2)",
            "inet",
        ] {
            assert_eq!(parse_valid(text), SqlType::Other(text.to_owned()));
        }
    }

    #[test]
    fn parse_rejects_text_that_is_not_one_type() {
        for text in [
            "",
            "INT); DROP TABLE src",
            "INT, INT",
            "DECIMAL(10",
            "1",
            "ENUM('a)",
        ] {
            assert_eq!(SqlType::parse(text), None, "{text}");
        }
    }

    #[test]
    fn duckdb_validation_is_required_at_any_depth() {
        for text in [
            "UUID",
            "UUID[]",
            "STRUCT(a INT, b BLOB)",
            "INT[2]",
            "MAP(TEXT, INT)",
            "inet",
        ] {
            assert!(parse_valid(text).requires_duckdb_validation(), "{text}");
        }
        for text in ["HUGEINT", "INTERVAL", "STRUCT(a INT, b JSON[])[]"] {
            assert!(!parse_valid(text).requires_duckdb_validation(), "{text}");
        }
        assert!(parse_valid("UUID[]").is_cast_from_json());
        assert!(!parse_valid("uuid").is_cast_from_json());
    }

    #[test]
    fn map_scalar_types_keeps_member_names() {
        let mapped = parse_valid(r#"MAP(HUGEINT, STRUCT("HUGEINT" HUGEINT[2]))"#)
            .map_scalar_types(&|_| SqlType::Text);
        assert_eq!(
            mapped.to_string(),
            r#"MAP(VARCHAR, STRUCT("HUGEINT" VARCHAR[2]))"#
        );
    }
}
