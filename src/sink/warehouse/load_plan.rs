//! The description of what a load does to a table.

use std::collections::HashMap;

use serde_json::{Map, Value};
use tablefile_reader::{SqlType, find_column_index};

use super::column_type::ColumnType;
use super::table_name::TableName;
use crate::engine::PartitionValues;

/// What a load does to the rows that a table already has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TableMode {
    /// Deletes all of them.
    Replace,
    /// Keeps all of them.
    Append,
    /// Updates those that have the key of a new row.
    Merge,
    /// Deletes those in the partitions of the new rows.
    ReplacePartitions,
}

/// A column of a table.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TableColumn {
    /// The name as the database stores it.
    pub name: String,
    /// The type in the database's SQL.
    pub type_name: String,
    /// The values that the column can hold.
    pub column_type: ColumnType,
    /// Whether the column is `NOT NULL`.
    pub is_required: bool,
}

/// What a load does to a table's definition.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SchemaChange {
    /// The table is created, in place of the existing one if `replaces_table` is set.
    Create {
        columns: Vec<TableColumn>,
        primary_key: Vec<String>,
        replaces_table: bool,
    },
    /// The table keeps `columns`, and gains `added_columns`.
    Keep {
        columns: Vec<TableColumn>,
        added_columns: Vec<TableColumn>,
    },
}

/// What a load does to a table.
#[derive(Debug, Clone)]
pub struct LoadPlan {
    /// The target table.
    pub table: TableName,
    /// What happens to the existing rows.
    pub mode: TableMode,
    /// What happens to the table's definition.
    pub schema_change: SchemaChange,
    /// The clauses that follow a column's type in a new table, by the column's name.
    pub column_constraints: HashMap<String, String>,
    /// The table column that each result column is loaded into.
    pub loaded_columns: Vec<TableColumn>,
    /// The indexes in `loaded_columns` of the merge keys.
    pub merge_key_indexes: Vec<usize>,
    /// The indexes in `loaded_columns` of the declared primary key.
    pub primary_key_indexes: Vec<usize>,
    /// The indexes in `loaded_columns` of the partition columns.
    pub partition_indexes: Vec<usize>,
    /// The keys that the database does not enforce, and a load therefore checks, as indexes in `loaded_columns`.
    pub unenforced_keys: Vec<Vec<usize>>,
    /// The partitions of the staged rows. Empty until they are staged.
    pub partition_values: Vec<PartitionValues>,
    /// The quoted column on which the database requires a filter in each statement that reads the kept table.
    pub filter_column: Option<String>,
    /// Whether a table that is recreated keeps nothing of its old definition.
    pub drops_table: bool,
    /// The user's options for the database's own loader.
    pub load_options: Map<String, Value>,
    /// The condition of the rows that are deleted from a kept table, besides those that the mode replaces.
    pub delete_condition: Option<String>,
    /// The statement that records the load, in the transaction of its rows.
    pub record_sql: Option<String>,
}

impl TableMode {
    /// Each value of the `mode` setting.
    pub const CHOICES: [(&str, Self); 4] = [
        ("replace", Self::Replace),
        ("append", Self::Append),
        ("merge", Self::Merge),
        ("replace_partitions", Self::ReplacePartitions),
    ];
}

impl TableColumn {
    /// Whether the database may compare two different strings as equal, as it does `a` and `a ` in a `char(3)`.
    pub fn has_native_equality(&self) -> bool {
        let type_name = self.type_name.to_lowercase();
        let is_padded = type_name.starts_with("char(") || type_name.starts_with("character(");
        is_padded
            || matches!(
                self.column_type.sql_type,
                SqlType::Other(_) | SqlType::BigNum
            )
    }

    /// The type without its `COLLATE` clause, and the quoted collation.
    pub fn split_collation(&self) -> (&str, Option<&str>) {
        split_collation(&self.type_name)
    }

    /// The partition key of `value`. As with files, a timestamp is partitioned by its date.
    pub fn build_partition_key_sql(&self, value: &str) -> String {
        if self.column_type.is_timestamp() {
            format!("CAST({value} AS DATE)")
        } else {
            value.to_owned()
        }
    }
}

impl LoadPlan {
    /// A plan with no key and no partitions.
    pub fn new(
        table: TableName,
        mode: TableMode,
        schema_change: SchemaChange,
        loaded_columns: Vec<TableColumn>,
    ) -> Self {
        Self {
            table,
            mode,
            schema_change,
            loaded_columns,
            column_constraints: HashMap::new(),
            merge_key_indexes: Vec::new(),
            primary_key_indexes: Vec::new(),
            partition_indexes: Vec::new(),
            unenforced_keys: Vec::new(),
            partition_values: Vec::new(),
            filter_column: None,
            drops_table: false,
            load_options: Map::new(),
            delete_condition: None,
            record_sql: None,
        }
    }

    /// The columns that the table has and keeps. Empty if it is created.
    pub fn kept_columns(&self) -> &[TableColumn] {
        match &self.schema_change {
            SchemaChange::Create { .. } => &[],
            SchemaChange::Keep { columns, .. } => columns,
        }
    }

    /// The same replace done by recreating the table, for a database that cannot replace only its rows.
    pub fn to_recreate_plan(&self) -> Self {
        let mut plan = self.clone();
        if let SchemaChange::Keep { columns, .. } = &self.schema_change {
            plan.schema_change = SchemaChange::Create {
                columns: columns.clone(),
                primary_key: Vec::new(),
                replaces_table: true,
            };
        }
        plan
    }

    /// Whether the table is created or recreated.
    pub fn creates_table(&self) -> bool {
        matches!(self.schema_change, SchemaChange::Create { .. })
    }

    /// Adds the key of the columns `names` to `unenforced_keys`, unless the database generates one of its columns.
    pub fn add_unenforced_key(&mut self, names: &[String]) {
        let loaded_names = || self.loaded_columns.iter().map(|column| &column.name);
        let indexes: Option<Vec<usize>> = names
            .iter()
            .map(|name| find_column_index(loaded_names(), name))
            .collect();
        if let Some(indexes) = indexes
            && !indexes.is_empty()
            && !self.unenforced_keys.contains(&indexes)
        {
            self.unenforced_keys.push(indexes);
        }
    }

    /// Whether the table has rows that the load may keep.
    pub fn keeps_rows(&self) -> bool {
        !self.creates_table() && self.mode != TableMode::Replace
    }

    /// The columns of `partition_by`, in order.
    pub fn partition_columns(&self) -> impl Iterator<Item = &TableColumn> {
        self.partition_indexes
            .iter()
            .map(|index| &self.loaded_columns[*index])
    }

    /// The columns of `merge_keys`, in order.
    pub fn merge_key_columns(&self) -> impl Iterator<Item = &TableColumn> {
        self.merge_key_indexes
            .iter()
            .map(|index| &self.loaded_columns[*index])
    }
}

/// Splits `VARCHAR COLLATE 'en-ci'` into the type and the quoted collation.
pub fn split_collation(type_name: &str) -> (&str, Option<&str>) {
    match type_name.split_once(" COLLATE ") {
        Some((base_type, collation)) => (base_type, Some(collation)),
        None => (type_name, None),
    }
}
