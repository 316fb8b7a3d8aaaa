//! Tests of the load planner.

use serde_json::{Value, json};
use tablefile_reader::{Diagnostic, SqlType};

use super::fixtures::{
    build_destination, build_result_columns, build_table_columns, build_table_name,
};
use crate::error::Result;
use crate::sink::warehouse::destination::TableDestination;
use crate::sink::warehouse::load_plan::{LoadPlan, SchemaChange, TableMode};
use crate::sink::warehouse::planner::LoadPlanner;
use crate::sink::warehouse::registry::WarehouseKind;

/// The inputs of one plan for Postgres.
struct PlannerCase {
    destination: TableDestination,
    result_columns: &'static [(&'static str, &'static str)],
    existing_columns: &'static [(&'static str, &'static str)],
    allows_recreate: bool,
    result_fits: bool,
    warnings: Vec<Diagnostic>,
}

impl PlannerCase {
    fn new(mode: TableMode, existing_columns: &'static [(&'static str, &'static str)]) -> Self {
        Self {
            destination: build_destination(mode),
            result_columns: &[("id", "BIGINT"), ("name", "VARCHAR")],
            existing_columns,
            allows_recreate: true,
            result_fits: true,
            warnings: Vec::new(),
        }
    }

    fn with_declared_columns(mut self, columns: Value) -> Self {
        self.destination.columns = serde_json::from_value(columns).unwrap();
        self
    }

    fn build_plan(&mut self) -> Result<LoadPlan> {
        let dialect = WarehouseKind::Postgres.backend().dialect;
        let planner = LoadPlanner {
            destination: &self.destination,
            dialect,
            table: &build_table_name("raw.t"),
            result_columns: &build_result_columns(self.result_columns),
            existing_columns: &build_table_columns(dialect, self.existing_columns),
            allows_recreate: self.allows_recreate,
        };
        planner.build_plan(|_| Ok(self.result_fits), &mut self.warnings)
    }

    #[track_caller]
    fn assert_error(&mut self, expected: &str) {
        let error = self.build_plan().unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn declared_type_aliases_are_logical_types() {
    for (alias, expected_type, expected_name) in [
        ("INT8", SqlType::BIGINT, "bigint"),
        ("INT4", SqlType::INTEGER, "integer"),
        ("int2", SqlType::SMALLINT, "smallint"),
        ("FLOAT8", SqlType::Double, "double precision"),
        ("FLOAT4", SqlType::Float, "real"),
    ] {
        let mut case = PlannerCase::new(TableMode::Append, &[])
            .with_declared_columns(json!([{"name": "id", "type": alias}, {"name": "name"}]));
        let column = &case.build_plan().unwrap().loaded_columns[0];
        assert_eq!(column.column_type.sql_type, expected_type);
        assert_eq!(column.type_name, expected_name);
    }
}

#[test]
fn merge_keys_are_the_default_primary_key() {
    let plan = PlannerCase::new(TableMode::Merge, &[])
        .build_plan()
        .unwrap();
    assert!(matches!(
        plan.schema_change,
        SchemaChange::Create { primary_key, replaces_table: false, .. } if primary_key == ["id"]
    ));
    assert_eq!(plan.merge_key_indexes, [0]);
}

#[test]
fn columns_are_matched_by_name_in_any_order_and_case() {
    let existing = &[("extra", "date"), ("NAME", "text"), ("id", "integer")];
    let plan = PlannerCase::new(TableMode::Append, existing)
        .build_plan()
        .unwrap();
    let loaded: Vec<_> = plan
        .loaded_columns
        .iter()
        .map(|column| (&*column.name, &*column.type_name))
        .collect();
    assert_eq!(loaded, [("id", "integer"), ("NAME", "text")]);
}

#[test]
fn replace_recreates_table_only_when_result_does_not_fit() {
    let mut case = PlannerCase::new(
        TableMode::Replace,
        &[("id", "integer NOT NULL"), ("name", "text")],
    );
    assert!(!case.build_plan().unwrap().creates_table());
    assert!(case.warnings.is_empty());

    case.result_fits = false;
    let plan = case.build_plan().unwrap();
    assert!(matches!(
        plan.schema_change,
        SchemaChange::Create {
            replaces_table: true,
            ..
        }
    ));
    assert!(
        plan.loaded_columns[0].is_required,
        "NOT NULL survives the recreation"
    );
    assert_eq!(case.warnings[0].code.as_str(), "table_recreated");

    case.allows_recreate = false;
    assert!(!case.build_plan().unwrap().creates_table());
}

#[test]
fn replace_recreates_table_when_declared_type_differs() {
    let mut case = PlannerCase::new(TableMode::Replace, &[("id", "integer"), ("name", "text")])
        .with_declared_columns(json!([{"name": "id", "type": "BIGINT"}, {"name": "name"}]));
    assert!(case.build_plan().unwrap().creates_table());
}

#[test]
fn new_column_requires_evolve_schema_and_is_nullable() {
    let mut case = PlannerCase::new(TableMode::Append, &[("id", "bigint")])
        .with_declared_columns(json!([{"name": "id"}, {"name": "name", "nullable": false}]));
    case.assert_error("\"name\", which is not in raw.t");

    case.destination.evolve_schema = true;
    let SchemaChange::Keep { added_columns, .. } = case.build_plan().unwrap().schema_change else {
        unreachable!("an append keeps the table");
    };
    assert_eq!(added_columns.len(), 1);
    assert!(!added_columns[0].is_required);
}

#[test]
fn declared_length_and_not_null_apply_to_existing_column() {
    let mut case = PlannerCase::new(TableMode::Append, &[("id", "bigint"), ("name", "text")])
        .with_declared_columns(
            json!([{"name": "id"}, {"name": "name", "length": 3, "nullable": false}]),
        );
    let column = &case.build_plan().unwrap().loaded_columns[1];
    assert_eq!(column.column_type.length, Some(3));
    assert!(column.is_required);
}

#[test]
fn key_and_partition_types_are_validated() {
    let mut merge = PlannerCase::new(TableMode::Merge, &[]);
    merge.result_columns = &[("id", "INTEGER[]")];
    merge.assert_error("the merge key \"id\" is jsonb");

    let mut partitioned = PlannerCase::new(TableMode::ReplacePartitions, &[]);
    partitioned.result_columns = &[("ts", "TIMESTAMPTZ")];
    partitioned.assert_error("a timestamp with no zone");
}

#[test]
fn result_columns_may_not_share_a_table_column() {
    let mut case = PlannerCase::new(TableMode::Append, &[("id", "bigint")]);
    case.result_columns = &[("id", "BIGINT"), ("ID", "BIGINT")];
    case.assert_error("two columns of the result match \"id\"");
}
