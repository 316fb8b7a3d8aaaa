//! DuckDB SQL that converts a result column to a column type, and that tests whether the conversion is lossless.

use tablefile_reader::SqlType;

use super::column_type::ColumnType;

/// A column of the result, as an operand of conversions.
pub struct SourceValue<'a> {
    /// The SQL expression of the value.
    pub sql: String,
    /// The type that stores every value of the column.
    pub column_type: ColumnType,
    duckdb_type: &'a SqlType,
}

/// The result column at `index` as `target`, and the condition under which that changes no value.
pub fn build_lossless_cast(index: usize, source: &SqlType, target: &SqlType) -> (String, String) {
    let value = SourceValue::new(index, source);
    let target = ColumnType::new(target.clone());
    let mut conditions = value.build_lossless_conditions(&target);
    conditions.push("true".to_owned());
    (
        value.build_conversion_sql(&target),
        conditions.join(" AND "),
    )
}

impl<'a> SourceValue<'a> {
    /// The result column at `index`.
    pub fn new(index: usize, duckdb_type: &'a SqlType) -> Self {
        Self {
            sql: format!("c{index}"),
            column_type: ColumnType::from_result_type(duckdb_type),
            duckdb_type,
        }
    }

    /// The value as `target`. It is unchanged wherever [`SourceValue::build_lossless_conditions`] all hold.
    pub fn build_conversion_sql(&self, target: &ColumnType) -> String {
        let value = &self.sql;
        let target_type = target.to_duckdb_type();
        if *self.duckdb_type == target_type {
            return value.clone();
        }
        match (&self.column_type.sql_type, &target.sql_type) {
            (SqlType::Text | SqlType::Json, SqlType::Text | SqlType::Json) => {
                format!("CAST({value} AS VARCHAR)")
            }
            (source, SqlType::Text) if source.is_nested() => {
                format!("CAST(to_json({value}) AS VARCHAR)")
            }
            (_, SqlType::Json) => format!("CAST(to_json({value}) AS VARCHAR)"),
            _ => self.build_cast_sql(value, &target_type, target),
        }
    }

    /// The conditions under which a value that is not NULL converts to `target` with no rounding or truncation.
    pub fn build_lossless_conditions(&self, target: &ColumnType) -> Vec<String> {
        let converted = self.build_conversion_sql(target);
        let mut conditions = Vec::from_iter(self.build_type_condition(target, &converted));
        if let Some(digits) = target.scale
            && (target.sql_type == SqlType::Time || target.is_timestamp())
        {
            let step_micros = 10_u32.pow(6 - digits);
            conditions.push(format!(
                "coalesce(microsecond({converted}), 0) % {step_micros} = 0"
            ));
        }
        conditions
    }

    /// The first characters of the value, in quotes, for a message.
    pub fn build_excerpt_sql(&self) -> String {
        format!("'\"' || left(CAST({} AS VARCHAR), 80) || '\"'", self.sql)
    }

    fn build_type_condition(&self, target: &ColumnType, converted: &str) -> Option<String> {
        let value = &self.sql;
        match (&self.column_type.sql_type, &target.sql_type) {
            (SqlType::Text, SqlType::Json) => Some(format!("json_valid({converted})")),
            (SqlType::Text, SqlType::Uuid) => Some(format!("{converted} IS NOT NULL")),
            (SqlType::Text, SqlType::Other(_)) | (_, SqlType::Text | SqlType::Json) => None,
            (SqlType::Float | SqlType::Double | SqlType::Decimal { .. }, SqlType::BigNum)
                if let Some(scale) = target.scale =>
            {
                Some(format!("round({value}, {scale}) = {value}"))
            }
            (_, SqlType::BigNum) if self.column_type.is_number() => None,
            (_, SqlType::BigNum | SqlType::Other(_)) => Some("false".to_owned()),
            _ if *self.duckdb_type == target.to_duckdb_type() => None,
            _ => {
                let round_trip = self.build_cast_sql(converted, self.duckdb_type, target);
                Some(format!("{round_trip} IS NOT DISTINCT FROM {value}"))
            }
        }
    }

    /// A cast to or from `target`. A float is cast through its shortest decimal string, so that 0.1 stays 0.1.
    fn build_cast_sql(&self, value: &str, cast_type: &SqlType, target: &ColumnType) -> String {
        let operands = [&self.column_type, target];
        let has_float = operands
            .iter()
            .any(|operand| matches!(operand.sql_type, SqlType::Float | SqlType::Double));
        if has_float && operands.iter().all(|operand| operand.is_number()) {
            format!("TRY_CAST(CAST({value} AS VARCHAR) AS {cast_type})")
        } else {
            format!("TRY_CAST({value} AS {cast_type})")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conversion_is_accepted_only_when_lossless() {
        let duckdb = duckdb::Connection::open_in_memory().unwrap();
        for (value, source_type, target_type, expected) in [
            (
                "0.1",
                "DOUBLE",
                "DECIMAL(38,20)",
                Some("0.10000000000000000000"),
            ),
            ("10.755", "DOUBLE", "DECIMAL(12,2)", None),
            ("3", "DOUBLE", "BIGINT", Some("3")),
            ("3.5", "DOUBLE", "BIGINT", None),
            ("nan", "DOUBLE", "BIGINT", None),
            ("9007199254740993", "BIGINT", "DOUBLE", None),
            ("40000", "BIGINT", "SMALLINT", None),
            ("1", "BIGINT", "INT8", Some("1")),
            ("1", "BIGINT", "INT4", Some("1")),
            ("1.5", "DOUBLE", "FLOAT8", Some("1.5")),
            ("0.1", "DOUBLE", "REAL", Some("0.1")),
            ("0.123456789012", "DOUBLE", "REAL", None),
            ("1.234", "DECIMAL(4,3)", "numeric(50,2)", None),
            ("007", "VARCHAR", "BIGINT", None),
            ("7", "VARCHAR", "BIGINT", Some("7")),
            ("a", "ENUM('a')", "text", Some("a")),
            (
                "2026-01-02 00:00:00",
                "TIMESTAMP",
                "DATE",
                Some("2026-01-02"),
            ),
            ("2026-01-02 00:00:01", "TIMESTAMP", "DATE", None),
            ("2026-01-02 00:00:00.5", "TIMESTAMP", "timestamp(0)", None),
            (
                "2026-01-02 00:00:00.000000001",
                "TIMESTAMP_NS",
                "TIMESTAMP",
                None,
            ),
            ("[a]", "VARCHAR[]", "text", Some("[\"a\"]")),
            ("{", "VARCHAR", "json", None),
        ] {
            let duckdb_type = SqlType::parse(source_type).unwrap();
            let source = SourceValue::new(0, &duckdb_type);
            let target = ColumnType::from_type_name(target_type, &[]);
            let mut conditions = source.build_lossless_conditions(&target);
            conditions.push("true".to_owned());
            let sql = format!(
                "SELECT CASE WHEN {} THEN CAST({} AS VARCHAR) END FROM (SELECT CAST('{value}' AS {source_type}) AS c0)",
                conditions.join(" AND "),
                source.build_conversion_sql(&target)
            );
            let actual: Option<String> = duckdb.query_row(&sql, [], |row| row.get(0)).unwrap();
            assert_eq!(actual.as_deref(), expected, "{value} as {target_type}");
        }
    }

    #[test]
    fn sql_type_round_trips_every_duckdb_type() {
        let duckdb = duckdb::Connection::open_in_memory().unwrap();
        let mut statement = duckdb
            .prepare("SELECT column_type FROM (DESCRIBE FROM test_all_types())")
            .unwrap();
        let type_names: Vec<String> = statement
            .query_map([], |row| row.get(0))
            .unwrap()
            .map(Result::unwrap)
            .collect();
        assert!(type_names.len() > 50);
        for type_name in type_names {
            let sql_type = SqlType::parse(&type_name).unwrap();
            let sql = format!("SELECT typeof(CAST(NULL AS {sql_type}))");
            let actual: String = duckdb.query_row(&sql, [], |row| row.get(0)).unwrap();
            assert_eq!(actual, type_name);
        }
    }
}
