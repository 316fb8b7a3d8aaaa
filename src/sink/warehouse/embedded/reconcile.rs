//! Adapts a load's plan to what other writers have done to the table since it was planned.

use super::client::EmbeddedClient;
use crate::error::{Error, Result};
use crate::sink::warehouse::load_plan::{LoadPlan, SchemaChange, TableColumn};
use crate::sink::warehouse::session::Session;
use crate::sink::warehouse::table_name::TableName;

/// Applies `plan` with the rows in `staging`, in the open transaction of `client`, which is that of `session`.
pub fn apply_plan(
    session: &dyn Session,
    client: &dyn EmbeddedClient,
    plan: &LoadPlan,
    staging: Option<&TableName>,
) -> Result<()> {
    let dialect = session.dialect();
    let plan = reconcile_plan(plan, client.query_columns(&plan.table, dialect)?)?;
    session.create_schema(&plan.table.parent())?;
    session.execute_statements(&dialect.plan_commit(&plan, staging))
}

/// `plan` for a table that now has `actual_columns`, or none if it does not exist.
///
/// What another writer has already created is not created again. The rows were validated against the planned types, so
/// any other change is an error.
fn reconcile_plan(plan: &LoadPlan, actual_columns: Vec<TableColumn>) -> Result<LoadPlan> {
    let mut plan = plan.clone();
    let (mut expected_columns, added_columns) = match &mut plan.schema_change {
        SchemaChange::Create { replaces_table, .. }
            if *replaces_table || actual_columns.is_empty() =>
        {
            *replaces_table = !actual_columns.is_empty();
            return Ok(plan);
        }
        SchemaChange::Create { columns, .. } => (columns.clone(), Vec::new()),
        SchemaChange::Keep {
            columns,
            added_columns,
        } => (columns.clone(), added_columns.clone()),
    };
    let find_actual = |column: &TableColumn| {
        actual_columns
            .iter()
            .find(|actual| actual.name.eq_ignore_ascii_case(&column.name))
    };
    let (existing_columns, added_columns): (Vec<_>, Vec<_>) = added_columns
        .into_iter()
        .partition(|column| find_actual(column).is_some());
    expected_columns.extend(existing_columns);
    for expected in &expected_columns {
        // DuckDB stores no length of a text column.
        let has_expected_type = find_actual(expected).is_some_and(|actual| {
            actual.column_type.sql_type == expected.column_type.sql_type
                && actual.column_type.scale == expected.column_type.scale
        });
        if !has_expected_type {
            let message = format!(
                "a concurrent writer has changed {}, which does not have the column {:?} {}",
                plan.table, expected.name, expected.type_name
            );
            return Err(Error::infrastructure_error(message)
                .with_hint("nothing is written: run the load again"));
        }
    }
    plan.schema_change = SchemaChange::Keep {
        columns: actual_columns,
        added_columns,
    };
    Ok(plan)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sink::warehouse::column_type::ColumnType;
    use crate::sink::warehouse::load_plan::TableMode;

    /// Parses `name TYPE, name TYPE`.
    fn parse_columns(definitions: &str) -> Vec<TableColumn> {
        let pairs = definitions
            .split(", ")
            .filter_map(|definition| definition.split_once(' '));
        pairs
            .map(|(name, type_name)| TableColumn {
                name: name.to_owned(),
                type_name: type_name.to_owned(),
                column_type: ColumnType::from_type_name(type_name, &[]),
                is_required: false,
            })
            .collect()
    }

    fn build_create(columns: &str, replaces_table: bool) -> SchemaChange {
        SchemaChange::Create {
            columns: parse_columns(columns),
            primary_key: Vec::new(),
            replaces_table,
        }
    }

    fn build_keep(columns: &str, added_columns: &str) -> SchemaChange {
        SchemaChange::Keep {
            columns: parse_columns(columns),
            added_columns: parse_columns(added_columns),
        }
    }

    #[test]
    fn plan_adapts_only_when_planned_types_still_hold() {
        let both = "a DATE, b TIME";
        for (planned, actual, expected) in [
            (
                build_create("a DATE", false),
                "",
                Some(build_create("a DATE", false)),
            ),
            (
                build_create("a DATE", true),
                "",
                Some(build_create("a DATE", false)),
            ),
            (
                build_create("a DATE", true),
                "b TIME",
                Some(build_create("a DATE", true)),
            ),
            (
                build_create("A DATE", false),
                both,
                Some(build_keep(both, "")),
            ),
            (build_create("a DOUBLE", false), "a BIGINT", None),
            (
                build_keep("a DATE", "b TIME, c UUID"),
                both,
                Some(build_keep(both, "c UUID")),
            ),
            (build_keep("a DATE", "b UUID"), both, None),
            (build_keep("a TIMESTAMP", ""), "a TIMESTAMP_S", None),
            (build_keep("a DATE", ""), "", None),
        ] {
            let table = TableName(vec!["t".to_owned()]);
            let plan = LoadPlan::new(table, TableMode::Append, planned, Vec::new());
            let reconciled = reconcile_plan(&plan, parse_columns(actual));
            assert_eq!(
                reconciled.ok().map(|plan| plan.schema_change),
                expected,
                "{plan:?}"
            );
        }
    }
}
