//! Builders of test values.

use serde_json::Map;
use tablefile_reader::SqlType;

use crate::engine::ResultColumn;
use crate::sink::warehouse::connection::WarehouseConnection;
use crate::sink::warehouse::destination::TableDestination;
use crate::sink::warehouse::dialect::Dialect;
use crate::sink::warehouse::load_plan::{TableColumn, TableMode};
use crate::sink::warehouse::table_name::{NamePart, TableName};

/// The table `raw.t`. A merge has the key `id`, and `replace_partitions` has the partition column `ts`.
pub fn build_destination(mode: TableMode) -> TableDestination {
    TableDestination {
        is_sync: false,
        load_id: None,
        allow_shrink: false,
        name: NamePart::parse_all("raw.t").unwrap(),
        mode,
        merge_keys: Vec::from_iter((mode == TableMode::Merge).then(|| "id".to_owned())),
        partition_by: Vec::from_iter(
            (mode == TableMode::ReplacePartitions).then(|| "ts".to_owned()),
        ),
        columns: Vec::new(),
        allow_empty: false,
        drops_table: false,
        evolve_schema: false,
        batch_size: TableDestination::DEFAULT_BATCH_SIZE,
        load_options: Map::new(),
        connection: WarehouseConnection::from_url("postgres://etl@127.0.0.1/db").unwrap(),
        staging: None,
    }
}

pub fn build_table_name(name: &str) -> TableName {
    TableName(name.split('.').map(str::to_owned).collect())
}

/// Result columns from `(name, DuckDB type)`.
pub fn build_result_columns(columns: &[(&str, &str)]) -> Vec<ResultColumn> {
    columns
        .iter()
        .map(|(name, type_name)| {
            ResultColumn::new((*name).to_owned(), SqlType::parse(type_name).unwrap())
        })
        .collect()
}

/// Table columns from `(name, database type)`. The type may end in ` NOT NULL`.
pub fn build_table_columns(dialect: &dyn Dialect, columns: &[(&str, &str)]) -> Vec<TableColumn> {
    columns
        .iter()
        .map(|(name, definition)| {
            let type_name = definition.trim_end_matches(" NOT NULL");
            TableColumn {
                name: (*name).to_owned(),
                type_name: type_name.to_owned(),
                column_type: dialect.parse_type(type_name),
                is_required: type_name != *definition,
            }
        })
        .collect()
}
