//! The statements that commit a load.
//!
//! A change to a table's rows is one statement wherever possible: BigQuery queues concurrent statements, but cancels
//! concurrent transactions.

use super::table_layout::TableLayout;
use crate::sink::warehouse::dialect::{Dialect, Statement};
use crate::sink::warehouse::load_plan::{LoadPlan, SchemaChange, TableColumn, TableMode};
use crate::sink::warehouse::sql_builder::LoadSqlBuilder;
use crate::sink::warehouse::stored_partitions::build_partition_condition;
use crate::sink::warehouse::table_name::TableName;

/// The start of a script, which can fail after it has committed.
pub(super) const BEGIN_TRANSACTION: &str = "BEGIN TRANSACTION";
/// Half of the limit on the length of a query.
const MAX_CONDITION_BYTES: usize = 512 << 10;

/// A table that is created gets `layout`.
pub(super) fn plan_commit(
    dialect: &dyn Dialect,
    plan: &LoadPlan,
    staging: Option<&TableName>,
    layout: &TableLayout,
) -> Vec<Statement> {
    let builder = LoadSqlBuilder::new(dialect, plan, staging);
    if let Some(inserts) = builder.build_recorded_insert_statements() {
        let mut statements = plan_commit(dialect, plan, None, layout);
        statements.push(format!(
            "{BEGIN_TRANSACTION}; {}; COMMIT TRANSACTION;",
            inserts.join("; ")
        ));
        return statements;
    }
    if let SchemaChange::Create {
        columns,
        replaces_table,
        ..
    } = &plan.schema_change
    {
        return vec![build_create_sql(builder, columns, *replaces_table, layout)];
    }
    let table = builder.quote_table();
    let mut statements = Vec::new();
    // A table allows only five metadata updates in ten seconds, so one statement adds all columns.
    let add_clauses = builder.build_add_column_clauses();
    if !add_clauses.is_empty() {
        statements.push(format!("ALTER TABLE {table} {}", add_clauses.join(", ")));
    }
    let Some(condition) = build_replaced_row_condition(builder) else {
        statements.extend(builder.build_atomic_change_statements());
        return statements;
    };
    let condition = builder.add_required_filter(&condition, "");
    // The condition's columns are not qualified, and an alias would hide a column of its name.
    statements.push(match builder.build_source_sql() {
        Some(source) => format!(
            "MERGE INTO {table} AS tablefile_target USING {source} ON FALSE \
             WHEN NOT MATCHED BY SOURCE AND {condition} THEN DELETE WHEN NOT MATCHED THEN {}",
            builder.build_merge_insert_clause()
        ),
        None => format!("DELETE FROM {table} WHERE {condition}"),
    });
    statements
}

/// Replaces a table by one of another layout, which `CREATE OR REPLACE` cannot. It is filled as `new_table` first.
pub(super) fn plan_swap(
    dialect: &dyn Dialect,
    plan: &LoadPlan,
    staging: Option<&TableName>,
    layout: &TableLayout,
    new_table: TableName,
) -> Vec<Statement> {
    let rename_sql = format!(
        "ALTER TABLE {} RENAME TO {}",
        dialect.quote_table_name(&new_table),
        dialect.quote_identifier(plan.table.name())
    );
    let new_plan = LoadPlan {
        table: new_table,
        ..plan.clone()
    };
    let mut statements = plan_commit(dialect, &new_plan, staging, layout);
    statements.extend([
        format!("DROP TABLE {}", dialect.quote_table_name(&plan.table)),
        rename_sql,
    ]);
    statements
}

/// The condition of the rows that the load deletes. It has literals, because a subquery does not prune partitions.
///
/// `None` if the mode deletes no rows, or if there are too many partitions to list.
fn build_replaced_row_condition(builder: LoadSqlBuilder<'_>) -> Option<String> {
    let plan = builder.plan;
    match plan.mode {
        TableMode::Replace => Some("true".to_owned()),
        TableMode::ReplacePartitions if builder.staging.is_some() => {
            let columns: Vec<TableColumn> = plan.partition_columns().cloned().collect();
            let mut condition =
                build_partition_condition(builder.dialect, &columns, &plan.partition_values);
            if let Some(delete_condition) = &plan.delete_condition {
                condition += &format!(" OR {delete_condition}");
            }
            (condition.len() <= MAX_CONDITION_BYTES).then(|| format!("({condition})"))
        }
        _ => None,
    }
}

fn build_create_sql(
    builder: LoadSqlBuilder<'_>,
    columns: &[TableColumn],
    replaces_table: bool,
    layout: &TableLayout,
) -> Statement {
    let verb = if replaces_table {
        "CREATE OR REPLACE"
    } else {
        "CREATE"
    };
    let mut sql = format!(
        "{verb} TABLE {} ({}){}",
        builder.quote_table(),
        builder.build_column_definitions(),
        layout
            .build_clauses(columns)
            .expect("the session has validated the layout")
    );
    if builder.staging.is_some() {
        sql.push_str(&format!(" AS {}", builder.build_select_all_sql()));
    }
    sql
}
