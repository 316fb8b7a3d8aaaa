//! Maps an Avro schema to SQL types.

use apache_avro::Schema;
use apache_avro::schema::{Name, NamesRef, RecordSchema};

use crate::error::Result;
use crate::limits::Limit;
use crate::sql_type::{SqlType, StructField};

/// Deeper values have the type JSON, because DuckDB cannot bind a type of unlimited depth.
const MAX_TYPED_DEPTH: usize = 32;
const MAX_DECIMAL_PRECISION: usize = 38;

/// A traversal of a schema. It counts leaves, because named types let a short schema expand to an
/// exponentially large type.
struct TypeMapper<'a, 's> {
    named_schemas: &'a NamesRef<'s>,
    /// The records that enclose the current schema. A recursive record has the type JSON.
    enclosing_records: Vec<&'s Name>,
    /// The number of scalar columns and struct members so far.
    leaf_count: u64,
    max_leaf_count: u64,
}

/// Returns the name and SQL type of each column. Each struct member counts against `column_limit`.
pub(super) fn map_column_types<'s>(
    columns: &[(&str, &'s Schema)],
    named_schemas: &NamesRef<'s>,
    column_limit: Limit,
) -> Result<Vec<(String, SqlType)>> {
    let mut mapper = TypeMapper {
        named_schemas,
        enclosing_records: Vec::new(),
        leaf_count: 0,
        max_leaf_count: column_limit.max(),
    };
    let mut typed_columns = Vec::new();
    for &(name, schema) in columns {
        typed_columns.push((name.to_owned(), mapper.map_column(schema)));
    }
    column_limit.check_count(mapper.leaf_count, "columns")?;
    Ok(typed_columns)
}

impl<'s> TypeMapper<'_, 's> {
    /// An Avro map becomes a MAP only where DuckDB casts it from JSON without loss: as a column,
    /// with boolean, number or string values. Any other map has the type JSON.
    fn map_column(&mut self, schema: &'s Schema) -> SqlType {
        self.leaf_count += 1;
        let Some(Schema::Map(map)) = find_non_null_schema(schema) else {
            return self.map_schema(schema, 0);
        };
        match self.map_schema(&map.types, 1) {
            value_type @ (SqlType::Boolean
            | SqlType::Integer { .. }
            | SqlType::Double
            | SqlType::Text) => SqlType::Map(Box::new(SqlType::Text), Box::new(value_type)),
            _ => SqlType::Json,
        }
    }

    fn map_schema(&mut self, schema: &'s Schema, depth: usize) -> SqlType {
        if depth > MAX_TYPED_DEPTH || self.leaf_count > self.max_leaf_count {
            return SqlType::Json;
        }
        match schema {
            Schema::Boolean => SqlType::Boolean,
            Schema::Int => SqlType::INTEGER,
            Schema::Long => SqlType::BIGINT,
            Schema::Float => SqlType::Float,
            Schema::Double => SqlType::Double,
            Schema::Bytes | Schema::Fixed(_) => SqlType::Blob,
            Schema::Uuid(_) => SqlType::Uuid,
            Schema::Decimal(decimal) if decimal.precision.get() <= MAX_DECIMAL_PRECISION => {
                SqlType::Decimal {
                    width: decimal.precision.get() as u32,
                    scale: decimal.scale as u32,
                }
            }
            Schema::Null
            | Schema::String
            | Schema::Enum(_)
            | Schema::Decimal(_)
            | Schema::BigDecimal => SqlType::Text,
            Schema::Date => SqlType::Date,
            Schema::TimeMillis | Schema::TimeMicros => SqlType::Time,
            Schema::TimestampMillis | Schema::TimestampMicros => SqlType::TimestampTz,
            Schema::LocalTimestampMillis | Schema::LocalTimestampMicros => SqlType::TIMESTAMP,
            Schema::TimestampNanos | Schema::LocalTimestampNanos => {
                SqlType::Timestamp { digits: 9 }
            }
            Schema::Duration(_) => SqlType::Interval,
            Schema::Array(array) => {
                SqlType::List(Box::new(self.map_schema(&array.items, depth + 1)))
            }
            Schema::Map(_) => SqlType::Json,
            Schema::Union(_) => match find_non_null_schema(schema) {
                Some(variant) => self.map_schema(variant, depth),
                None => SqlType::Json,
            },
            Schema::Record(record) => self.map_record(record, depth),
            Schema::Ref { name } => match self.named_schemas.get(name).copied() {
                Some(definition) => self.map_schema(definition, depth),
                None => SqlType::Json,
            },
        }
    }

    fn map_record(&mut self, record: &'s RecordSchema, depth: usize) -> SqlType {
        if record.fields.is_empty() || self.enclosing_records.contains(&&record.name) {
            return SqlType::Json;
        }
        self.enclosing_records.push(&record.name);
        // The record itself was counted as one leaf.
        self.leaf_count += record.fields.len() as u64 - 1;
        let mut fields = Vec::new();
        for field in &record.fields {
            fields.push(StructField {
                key: field.name.clone(),
                name: field.name.clone(),
                sql_type: self.map_schema(&field.schema, depth + 1),
            });
        }
        self.enclosing_records.pop();
        SqlType::Struct(fields)
    }
}

/// Returns the schema of a non-null value, unless `schema` is a union with none or several.
fn find_non_null_schema(schema: &Schema) -> Option<&Schema> {
    let Schema::Union(union) = schema else {
        return Some(schema);
    };
    let mut variants = union
        .variants()
        .iter()
        .filter(|variant| !matches!(variant, Schema::Null));
    match (variants.next(), variants.next()) {
        (Some(variant), None) => Some(variant),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use apache_avro::schema::ResolvedSchema;
    use serde_json::{Value, json};

    use super::*;
    use crate::error::ReadErrorKind;
    use crate::limits::Limits;

    fn map_json_schema(schema: &Value) -> Result<SqlType> {
        let schema = Schema::parse_str(&schema.to_string()).unwrap();
        let resolved = ResolvedSchema::new(&schema).unwrap();
        let mut columns = map_column_types(
            &[("a", &schema)],
            resolved.get_names(),
            Limits::default().columns,
        )?;
        Ok(columns.remove(0).1)
    }

    #[test]
    fn unions_maps_and_recursive_records_map_to_documented_types() {
        let recursive = json!({"type": "record", "name": "Node", "fields": [{"name": "next", "type": ["null", "Node"]}]});
        for (schema, expected) in [
            (json!(["null", "int"]), "INTEGER"),
            (json!(["string", "int"]), "JSON"),
            (
                json!({"type": "map", "values": "long"}),
                "MAP(VARCHAR, BIGINT)",
            ),
            (json!({"type": "map", "values": "bytes"}), "JSON"),
            (
                json!({"type": "bytes", "logicalType": "decimal", "precision": 39, "scale": 0}),
                "VARCHAR",
            ),
            (recursive, "STRUCT(next JSON)"),
        ] {
            assert_eq!(
                map_json_schema(&schema).ok(),
                SqlType::parse(expected),
                "{schema}"
            );
        }
    }

    #[test]
    fn exponentially_large_schema_exceeds_the_column_limit() {
        let mut schema =
            json!({"type": "record", "name": "R0", "fields": [{"name": "a", "type": "int"}]});
        for level in 1..20 {
            let fields = json!([{"name": "a", "type": schema}, {"name": "b", "type": format!("R{}", level - 1)}]);
            schema = json!({"type": "record", "name": format!("R{level}"), "fields": fields});
        }
        assert_eq!(
            map_json_schema(&schema).unwrap_err().kind(),
            ReadErrorKind::LimitExceeded
        );
    }
}
