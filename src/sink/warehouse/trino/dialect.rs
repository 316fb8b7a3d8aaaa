//! Trino's types, and the statements that commit a load.

use serde_json::Value;
use tablefile_reader::SqlType;

use crate::sink::warehouse::column_type::ColumnType;
use crate::sink::warehouse::dialect::{Dialect, Statement};
use crate::sink::warehouse::load_plan::{LoadPlan, SchemaChange, TableColumn};
use crate::sink::warehouse::sql_builder::{LoadSqlBuilder, join_with_commas};
use crate::sink::warehouse::table_name::TableName;
use crate::sql::{quote_identifier, quote_literal};

pub(super) struct TrinoDialect;

/// The connector of the target table's catalog, as far as it affects the SQL.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Connector {
    /// Supports the table property `partitioning`.
    Iceberg,
    Other,
}

/// The statements that replace a table by renaming a new table to its name.
pub(super) struct TableSwap {
    /// Creates and fills the new table, and renames the target table to the backup name.
    pub prepare: Vec<Statement>,
    /// Renames the new table to the target name.
    pub activate: Statement,
    /// Renames the backup table to the target name, after `activate` has failed.
    pub restore: Statement,
    pub drop_backup: Statement,
}

impl Dialect for TrinoDialect {
    fn format_type(&self, column_type: &ColumnType) -> String {
        let name = match &column_type.sql_type {
            // Iceberg has no narrower integer type, and stores times in microseconds.
            &SqlType::TINYINT | &SqlType::SMALLINT | &SqlType::INTEGER => "INTEGER",
            SqlType::Time => "TIME(6)",
            SqlType::Timestamp { .. } => "TIMESTAMP(6)",
            SqlType::TimestampTz => "TIMESTAMP(6) WITH TIME ZONE",
            SqlType::Double => "DOUBLE",
            SqlType::Blob => "VARBINARY",
            SqlType::Json | SqlType::Text => "VARCHAR",
            nested if nested.is_nested() => "VARCHAR",
            _ => return column_type.to_standard_name(),
        };
        name.to_owned()
    }

    /// Plans for an Iceberg catalog. The session also looks up the connector, and generates unique names for a swap.
    fn plan_commit(&self, plan: &LoadPlan, staging: Option<&TableName>) -> Vec<Statement> {
        if !requires_swap(plan) {
            return plan_direct_commit(plan, staging, Connector::Iceberg);
        }
        let new_table = plan.table.with_name("tablefile_stage");
        let backup_table = plan.table.with_name("tablefile_old");
        let swap = plan_swap(plan, staging, Connector::Iceberg, &new_table, &backup_table);
        [swap.prepare, vec![swap.activate, swap.drop_backup]].concat()
    }

    fn parse_type(&self, type_name: &str) -> ColumnType {
        let column_type = ColumnType::from_type_name(type_name, self.type_aliases());
        if column_type.sql_type.is_nested() {
            ColumnType::from_native_name(type_name)
        } else {
            column_type
        }
    }

    /// Text cannot be cast to a nested type.
    fn can_load_column(&self, column: &TableColumn) -> bool {
        !["array(", "map(", "row("]
            .iter()
            .any(|prefix| column.type_name.to_lowercase().starts_with(prefix))
    }

    fn has_transactions(&self) -> bool {
        false
    }

    fn normalize_column_name(&self, header: &str) -> String {
        header.to_lowercase()
    }

    fn cast_from_staging(&self, column: &TableColumn, staged: &str) -> String {
        match column.column_type.sql_type {
            SqlType::Blob => format!("from_hex({staged})"),
            SqlType::Json => format!("json_parse({staged})"),
            _ => self.build_cast_sql(staged, column),
        }
    }
}

/// Whether `plan` replaces a table with one that has `NOT NULL` columns, which `CREATE OR REPLACE … AS` cannot declare.
pub(super) fn requires_swap(plan: &LoadPlan) -> bool {
    matches!(
        plan.schema_change,
        SchemaChange::Create {
            replaces_table: true,
            ..
        }
    ) && has_required_columns(plan)
}

/// The statements of a commit for which [`requires_swap`] is false.
pub(super) fn plan_direct_commit(
    plan: &LoadPlan,
    staging: Option<&TableName>,
    connector: Connector,
) -> Vec<Statement> {
    let builder = LoadSqlBuilder::new(&TrinoDialect, plan, staging);
    let table = builder.quote_table();
    match plan.schema_change {
        SchemaChange::Create {
            replaces_table: false,
            ..
        } => build_create_statements(builder, &table, connector),
        SchemaChange::Create {
            replaces_table: true,
            ..
        } => {
            let properties = format_table_properties(plan, connector);
            vec![format!(
                "CREATE OR REPLACE TABLE {table}{properties} AS {}",
                builder.build_select_all_sql()
            )]
        }
        SchemaChange::Keep { .. } => {
            let mut statements = builder.build_add_column_statements();
            statements.extend(builder.build_atomic_change_statements());
            statements
        }
    }
}

pub(super) fn plan_swap(
    plan: &LoadPlan,
    staging: Option<&TableName>,
    connector: Connector,
    new_table: &TableName,
    backup_table: &TableName,
) -> TableSwap {
    let recreate_plan = plan.to_recreate_plan();
    let builder = LoadSqlBuilder::new(&TrinoDialect, &recreate_plan, staging);
    let table = builder.quote_table();
    let new_table = TrinoDialect.quote_table_name(new_table);
    let backup_table = TrinoDialect.quote_table_name(backup_table);
    let mut prepare = build_create_statements(builder, &new_table, connector);
    prepare.push(format!("ALTER TABLE {table} RENAME TO {backup_table}"));
    TableSwap {
        prepare,
        activate: format!("ALTER TABLE {new_table} RENAME TO {table}"),
        restore: format!("ALTER TABLE {backup_table} RENAME TO {table}"),
        drop_backup: format!("DROP TABLE {backup_table}"),
    }
}

/// Formats a statement parameter as a literal, because `EXECUTE IMMEDIATE … USING` accepts only constants.
pub(super) fn format_parameter(value: &Value) -> String {
    match value {
        Value::String(text) => quote_literal(text),
        Value::Number(number) if number.is_f64() => format!("DOUBLE '{number}'"),
        Value::Array(items) => format!(
            "ARRAY[{}]",
            join_with_commas(items.iter().map(format_parameter))
        ),
        Value::Object(_) => format!("JSON {}", quote_literal(&value.to_string())),
        Value::Null | Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}

fn build_create_statements(
    builder: LoadSqlBuilder<'_>,
    table: &str,
    connector: Connector,
) -> Vec<Statement> {
    let properties = format_table_properties(builder.plan, connector);
    if !has_required_columns(builder.plan) {
        return vec![format!(
            "CREATE TABLE {table}{properties} AS {}",
            builder.build_select_all_sql()
        )];
    }
    // `CREATE TABLE … AS` cannot declare `NOT NULL`.
    let mut statements = vec![format!(
        "CREATE TABLE {table} ({}){properties}",
        builder.build_column_definitions()
    )];
    statements.extend(builder.build_insert_into_sql(table));
    statements
}

/// The `WITH` clause of a new table, with its leading space, or an empty string.
fn format_table_properties(plan: &LoadPlan, connector: Connector) -> String {
    if plan.partition_indexes.is_empty() || connector != Connector::Iceberg {
        return String::new();
    }
    let fields = plan.partition_columns().map(|column| {
        let name = quote_identifier(&column.name);
        let field = if column.column_type.is_timestamp() {
            format!("day({name})")
        } else {
            name
        };
        quote_literal(&field)
    });
    format!(" WITH (partitioning = ARRAY[{}])", join_with_commas(fields))
}

fn has_required_columns(plan: &LoadPlan) -> bool {
    match &plan.schema_change {
        SchemaChange::Create { columns, .. } => columns.iter().any(|column| column.is_required),
        SchemaChange::Keep { .. } => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn described_types_map_to_iceberg_types() {
        for (described, expected) in [
            ("tinyint", "INTEGER"),
            ("bigint", "BIGINT"),
            ("varchar(3)", "VARCHAR"),
            ("varbinary", "VARBINARY"),
            ("timestamp(3) with time zone", "TIMESTAMP(6) WITH TIME ZONE"),
            ("map(varchar, integer)", "map(varchar, integer)"),
            ("array(integer)", "array(integer)"),
        ] {
            assert_eq!(
                TrinoDialect.format_type(&TrinoDialect.parse_type(described)),
                expected
            );
        }
    }

    #[test]
    fn parameters_are_formatted_as_literals() {
        let parameter = json!(["it's", 1, 1.5, null, {"a": true}]);
        assert_eq!(
            format_parameter(&parameter),
            r#"ARRAY['it''s', 1, DOUBLE '1.5', null, JSON '{"a":true}']"#
        );
    }
}
