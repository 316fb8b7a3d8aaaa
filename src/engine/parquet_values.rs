//! Keeps DuckDB's Parquet writer from changing a value.

use tablefile_reader::{SqlType, StructField};

use super::result_column::ResultColumn;
use crate::sql::quote_literal;

/// The condition under which Parquet stores the interval `value` unchanged: as unsigned 32-bit counts of months, days
/// and milliseconds.
pub fn build_parquet_interval_check_sql(value: &str) -> String {
    format!(
        "(least(year({value}), month({value}), day({value}), hour({value}), minute({value}), microsecond({value})) >= 0 \
         AND microsecond({value}) % 1000 = 0 \
         AND hour({value}) * 3600000 + minute({value}) * 60000 + millisecond({value}) <= {})",
        u32::MAX
    )
}

/// The value of `column` in a type that DuckDB writes correctly. It fails on a value that would change.
pub(super) fn build_lossless_sql(column: &ResultColumn, reference: &str) -> String {
    let stored_type = to_stored_type(&column.sql_type);
    let value = if stored_type == column.sql_type {
        reference.to_owned()
    } else {
        format!("CAST({reference} AS {stored_type})")
    };
    let Some(is_invalid) = build_invalid_interval_sql(&stored_type, &value, 0) else {
        return value;
    };
    let message = quote_literal(&format!(
        "Parquet keeps an interval only to the millisecond, not negative, and with a time of at most 1193 hours: \
         cast {:?} to VARCHAR",
        column.name
    ));
    format!("CASE WHEN {is_invalid} THEN error({message}) ELSE {value} END")
}

/// DuckDB would write a HUGEINT as a double, and a NULL array with levels that other readers reject.
fn to_stored_type(sql_type: &SqlType) -> SqlType {
    let convert_fields = |fields: &[StructField]| {
        let mut fields = fields.to_vec();
        for field in &mut fields {
            field.sql_type = to_stored_type(&field.sql_type);
        }
        fields
    };
    match sql_type {
        &SqlType::HUGEINT | SqlType::UHugeInt => SqlType::Decimal {
            width: 38,
            scale: 0,
        },
        SqlType::List(item) | SqlType::Array(item, _) => {
            SqlType::List(Box::new(to_stored_type(item)))
        }
        SqlType::Map(key, value) => SqlType::Map(
            Box::new(to_stored_type(key)),
            Box::new(to_stored_type(value)),
        ),
        SqlType::Struct(fields) => SqlType::Struct(convert_fields(fields)),
        SqlType::Union(fields) => SqlType::Union(convert_fields(fields)),
        SqlType::Tuple(members) => SqlType::Tuple(members.iter().map(to_stored_type).collect()),
        scalar => scalar.clone(),
    }
}

/// A condition that is true if `value` has an interval that Parquet cannot store. `None` if its type has no interval.
///
/// `depth` is the number of enclosing lambdas, whose parameters need distinct names.
fn build_invalid_interval_sql(sql_type: &SqlType, value: &str, depth: usize) -> Option<String> {
    let check_items = |item_type: &SqlType, list: &str| {
        let item = format!("item{depth}");
        let is_invalid = build_invalid_interval_sql(item_type, &item, depth + 1)?;
        Some(format!(
            "len(list_filter({list}, lambda {item}: {is_invalid})) > 0"
        ))
    };
    let check_fields = |fields: &[StructField], function: &str| -> Vec<_> {
        let check_field = |field: &StructField| {
            let member = format!("{function}({value}, {})", quote_literal(&field.name));
            build_invalid_interval_sql(&field.sql_type, &member, depth)
        };
        fields.iter().map(check_field).collect()
    };
    let conditions = match sql_type {
        SqlType::Interval => vec![Some(format!(
            "NOT {}",
            build_parquet_interval_check_sql(value)
        ))],
        SqlType::List(item) => vec![check_items(item, value)],
        SqlType::Map(key_type, value_type) => vec![
            check_items(key_type, &format!("map_keys({value})")),
            check_items(value_type, &format!("map_values({value})")),
        ],
        SqlType::Struct(fields) => check_fields(fields, "struct_extract"),
        SqlType::Union(fields) => check_fields(fields, "union_extract"),
        SqlType::Tuple(members) => (1..)
            .zip(members)
            .map(|(ordinal, member)| {
                build_invalid_interval_sql(
                    member,
                    &format!("struct_extract({value}, {ordinal})"),
                    depth,
                )
            })
            .collect(),
        _ => Vec::new(),
    };
    let conditions: Vec<_> = conditions.into_iter().flatten().collect();
    (!conditions.is_empty()).then(|| format!("({})", conditions.join(" OR ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hugeint_becomes_decimal_and_array_becomes_list_at_any_depth() {
        let type_name = r#"STRUCT("HUGEINT" UHUGEINT, b MAP(DATE, HUGEINT[2]))"#;
        let column = ResultColumn::from_type_name("a".to_owned(), type_name.to_owned());
        assert_eq!(
            build_lossless_sql(&column, "c0"),
            r#"CAST(c0 AS STRUCT("HUGEINT" DECIMAL(38,0), "b" MAP(DATE, DECIMAL(38,0)[])))"#
        );
        assert_eq!(
            build_lossless_sql(&ResultColumn::new("a".to_owned(), SqlType::BIGINT), "c0"),
            "c0"
        );
    }
}
