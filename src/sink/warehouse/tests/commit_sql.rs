//! Snapshots of each registered dialect's SQL.

use std::fmt::Write;

use tablefile_reader::SqlType;

use super::fixtures::{build_destination, build_result_columns, build_table_name};
use crate::sink::warehouse::column_type::ColumnType;
use crate::sink::warehouse::dialect::Dialect;
use crate::sink::warehouse::load_plan::{LoadPlan, TableColumn, TableMode};
use crate::sink::warehouse::planner::LoadPlanner;
use crate::sink::warehouse::registry::WarehouseKind;

const RESULT_COLUMNS: [(&str, &str); 3] = [("id", "BIGINT"), ("ts", "TIMESTAMP"), ("doc", "JSON")];

fn plan_load(dialect: &dyn Dialect, mode: TableMode, existing_columns: &[TableColumn]) -> LoadPlan {
    let mut destination = build_destination(mode);
    destination.evolve_schema = true;
    let planner = LoadPlanner {
        destination: &destination,
        dialect,
        table: &build_table_name("raw.t"),
        result_columns: &build_result_columns(&RESULT_COLUMNS),
        existing_columns,
        allows_recreate: true,
    };
    LoadPlan {
        partition_values: vec![vec!["2026-07-03".to_owned()]],
        ..planner.build_plan(|_| Ok(true), &mut Vec::new()).unwrap()
    }
}

fn format_commit_sql(dialect: &dyn Dialect) -> String {
    let staging = build_table_name("stage");
    let all_columns = plan_load(dialect, TableMode::Append, &[]).loaded_columns;
    let scenarios = [
        ("new table", &all_columns[..0], Some(&staging)),
        ("new table, no rows", &all_columns[..0], None),
        ("existing table", &all_columns[..], Some(&staging)),
        ("existing table, no rows", &all_columns[..], None),
        (
            "existing table without the last column",
            &all_columns[..2],
            Some(&staging),
        ),
    ];
    let mut output = String::new();
    for (mode_name, mode) in TableMode::CHOICES {
        for (scenario, existing_columns, staging) in scenarios {
            writeln!(output, "-- {mode_name}: {scenario}").unwrap();
            for statement in
                dialect.plan_commit(&plan_load(dialect, mode, existing_columns), staging)
            {
                writeln!(output, "{statement}").unwrap();
            }
            output.push('\n');
        }
    }
    output
}

#[test]
fn commit_sql_matches_snapshot_for_each_dialect_and_mode() {
    for kind in WarehouseKind::ALL {
        insta::assert_snapshot!(kind.as_str(), format_commit_sql(kind.backend().dialect));
    }
}

#[test]
fn column_types_match_snapshot_for_each_dialect() {
    let type_names = [
        "BOOLEAN",
        "TINYINT",
        "INTEGER",
        "BIGINT",
        "UBIGINT",
        "HUGEINT",
        "FLOAT",
        "DOUBLE",
        "DECIMAL(12,2)",
        "VARCHAR",
        "ENUM('a')",
        "BLOB",
        "DATE",
        "TIME",
        "TIMESTAMP",
        "TIMESTAMP_NS",
        "TIMESTAMPTZ",
        "INTERVAL",
        "UUID",
        "JSON",
        "INTEGER[]",
        "HUGEINT[]",
    ];
    let mut output = format!(
        "result: {}\n",
        WarehouseKind::ALL.map(WarehouseKind::as_str).join(" | ")
    );
    for type_name in type_names {
        let column_type = ColumnType::from_result_type(&SqlType::parse(type_name).unwrap());
        let formatted = WarehouseKind::ALL.map(|kind| {
            let dialect = kind.backend().dialect;
            let stored_name = dialect.format_type(&column_type);
            // A type that the dialect writes and cannot parse would reject every value that is not text.
            assert!(
                !matches!(dialect.parse_type(&stored_name).sql_type, SqlType::Other(_)),
                "{kind:?} {stored_name}"
            );
            stored_name
        });
        writeln!(output, "{type_name}: {}", formatted.join(" | ")).unwrap();
    }
    insta::assert_snapshot!("column_types", output);
}
