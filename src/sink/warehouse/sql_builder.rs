//! The SQL of each load mode. The target table has the alias `t`, and the staged rows have the alias `s`.

use super::dialect::{Dialect, Statement};
use super::load_plan::{LoadPlan, SchemaChange, TableColumn, TableMode};
use super::table_name::TableName;

/// The most keys that an error message lists.
pub const MAX_REPORTED_KEYS: usize = 5;

/// Builds the statements from which a dialect composes its commit.
#[derive(Clone, Copy)]
pub struct LoadSqlBuilder<'a> {
    /// The database's SQL.
    pub dialect: &'a dyn Dialect,
    /// What the load does.
    pub plan: &'a LoadPlan,
    /// The staging table, whose columns are `c0`, `c1` and so on. `None` if there are no rows to move.
    pub staging: Option<&'a TableName>,
}

impl<'a> LoadSqlBuilder<'a> {
    /// A builder for `plan`, whose rows are in `staging`.
    pub fn new(
        dialect: &'a dyn Dialect,
        plan: &'a LoadPlan,
        staging: Option<&'a TableName>,
    ) -> Self {
        Self {
            dialect,
            plan,
            staging,
        }
    }

    /// The target table's quoted name.
    pub fn quote_table(&self) -> String {
        self.dialect.quote_table_name(&self.plan.table)
    }

    /// The complete load, for a database that can run all of it in one transaction.
    pub fn build_transaction_body(&self) -> Vec<Statement> {
        let SchemaChange::Create { replaces_table, .. } = self.plan.schema_change else {
            return [
                self.build_add_column_statements(),
                self.build_row_change_statements(),
                Vec::from_iter(self.plan.record_sql.clone()),
            ]
            .concat();
        };
        let table = self.quote_table();
        let mut statements = Vec::new();
        if replaces_table {
            statements.push(format!("DROP TABLE {table}"));
        }
        statements.push(format!(
            "CREATE TABLE {table} ({})",
            self.build_column_definitions()
        ));
        statements.extend(self.dialect.build_after_create_sql(self.plan));
        statements.extend(self.build_insert_sql());
        statements.extend(self.plan.record_sql.clone());
        statements
    }

    /// The two statements of a recorded append, for a transaction that cannot hold the table's definition too.
    pub fn build_recorded_insert_statements(&self) -> Option<[Statement; 2]> {
        Some([self.build_insert_sql()?, self.plan.record_sql.clone()?])
    }

    /// The columns and the primary key of a new table. Empty if the table is kept.
    pub fn build_column_definitions(&self) -> String {
        let SchemaChange::Create {
            columns,
            primary_key,
            ..
        } = &self.plan.schema_change
        else {
            return String::new();
        };
        let mut definitions: Vec<String> = columns
            .iter()
            .map(|column| {
                let constraints = self.plan.column_constraints.get(&column.name);
                self.build_column_definition(column) + constraints.map_or("", String::as_str)
            })
            .collect();
        if self.dialect.capabilities().has_primary_keys && !primary_key.is_empty() {
            let names = join_with_commas(
                primary_key
                    .iter()
                    .map(|name| self.dialect.quote_identifier(name)),
            );
            definitions.push(format!("PRIMARY KEY ({names})"));
        }
        join_with_commas(definitions)
    }

    /// The query of a new table's rows, with all of its columns by name. Empty if the table is kept.
    pub fn build_select_all_sql(&self) -> String {
        let SchemaChange::Create { columns, .. } = &self.plan.schema_change else {
            return String::new();
        };
        let select_list = join_with_commas(columns.iter().map(|column| {
            let loaded_index = self
                .plan
                .loaded_columns
                .iter()
                .position(|loaded| loaded.name == column.name);
            let value = match (loaded_index, self.staging) {
                (Some(index), Some(_)) => format_staged_value(index),
                _ => self.dialect.build_cast_sql("NULL", column),
            };
            format!("{value} AS {}", self.dialect.quote_identifier(&column.name))
        }));
        let source = self
            .build_source_sql()
            .unwrap_or_else(|| "(SELECT 1 AS one) AS s WHERE false".to_owned());
        format!("SELECT {select_list} FROM {source}")
    }

    /// The statements that add the new columns to a kept table.
    pub fn build_add_column_statements(&self) -> Vec<Statement> {
        let table = self.quote_table();
        self.build_add_column_clauses()
            .iter()
            .map(|clause| format!("ALTER TABLE {table} {clause}"))
            .collect()
    }

    /// The `ADD COLUMN` clause of each new column of a kept table.
    pub fn build_add_column_clauses(&self) -> Vec<String> {
        let SchemaChange::Keep { added_columns, .. } = &self.plan.schema_change else {
            return Vec::new();
        };
        added_columns
            .iter()
            .map(|column| format!("ADD COLUMN {}", self.build_column_definition(column)))
            .collect()
    }

    /// The mode's change to the rows of a kept table, as statements that need a transaction.
    pub fn build_row_change_statements(&self) -> Vec<Statement> {
        let table = self.quote_table();
        let mut statements = Vec::from_iter(self.build_delete_sql());
        let mut insert_filter = String::new();
        match (self.plan.mode, self.build_source_sql()) {
            (TableMode::Replace, _) => statements.push(self.dialect.build_delete_all_sql(&table)),
            (TableMode::Append, _) | (_, None) => {}
            (TableMode::ReplacePartitions, Some(source)) => {
                statements.push(self.build_delete_partitions_sql(&source))
            }
            (TableMode::Merge, Some(source)) => {
                let condition = self.build_key_match_sql();
                if let Some(assignments) = self.build_assignments() {
                    statements.push(format!(
                        "UPDATE {table} AS t SET {assignments} FROM {source} WHERE {condition}"
                    ));
                }
                insert_filter =
                    format!(" WHERE NOT EXISTS (SELECT 1 FROM {table} AS t WHERE {condition})");
            }
        }
        if let Some(insert) = self.build_insert_sql() {
            statements.push(insert + &insert_filter);
        }
        statements
    }

    /// The change to the rows of a kept table, as statements that each change a partition completely or not at all.
    pub fn build_atomic_change_statements(&self) -> Vec<Statement> {
        self.build_atomic_change_sql()
            .into_iter()
            .chain(self.build_delete_sql())
            .collect()
    }

    fn build_delete_sql(&self) -> Option<Statement> {
        let condition = self.plan.delete_condition.as_ref()?;
        Some(format!(
            "DELETE FROM {} WHERE {}",
            self.quote_table(),
            self.add_required_filter(condition, "")
        ))
    }

    /// `condition`, with the filter that the database requires on the table. `qualifier` precedes the column's name.
    pub fn add_required_filter(&self, condition: &str, qualifier: &str) -> String {
        match &self.plan.filter_column {
            Some(column) => {
                let filter = build_all_rows_filter(&format!("{qualifier}{column}"));
                format!("({condition}) AND {filter}")
            }
            None => condition.to_owned(),
        }
    }

    /// The mode's change to the rows of a kept table, as one statement, which is atomic without a transaction.
    fn build_atomic_change_sql(&self) -> Option<Statement> {
        match (self.plan.mode, self.build_source_sql()) {
            (TableMode::Replace, None) => {
                Some(self.dialect.build_delete_all_sql(&self.quote_table()))
            }
            (_, None) => None,
            (TableMode::Append, Some(_)) => self.build_insert_sql(),
            (TableMode::Merge, Some(source)) => Some(self.build_upsert_sql(&source)),
            (TableMode::Replace, Some(source)) => {
                // Only an equality avoids a nested-loop join, so even a full replace is split into two partitions.
                let markers = "SELECT 0 AS p0 UNION ALL SELECT 1";
                let condition = format!(
                    "CASE WHEN t.{} IS NULL THEN 0 ELSE 1 END = s.p0",
                    self.quote_column(0)
                );
                Some(self.build_replacing_merge_sql(&source, &[0], markers, &condition))
            }
            (TableMode::ReplacePartitions, Some(source)) => {
                let markers = self.build_partitions_sql(&source);
                let condition = self.build_partition_match_sql("t", "s");
                Some(self.build_replacing_merge_sql(
                    &source,
                    &self.plan.partition_indexes,
                    &markers,
                    &condition,
                ))
            }
        }
    }

    /// The statement that inserts the staged rows into the target table.
    pub fn build_insert_sql(&self) -> Option<Statement> {
        self.build_insert_into_sql(&self.quote_table())
    }

    /// The statement that inserts the staged rows into `table`, which has the target table's columns.
    pub fn build_insert_into_sql(&self, table: &str) -> Option<Statement> {
        let source = self.build_source_sql()?;
        let names = self.build_column_list();
        let values = self.build_value_list();
        let overriding = if self.dialect.capabilities().has_identity_override {
            " OVERRIDING SYSTEM VALUE"
        } else {
            ""
        };
        Some(format!(
            "INSERT INTO {table} ({names}){overriding} SELECT {values} FROM {source}"
        ))
    }

    /// The `INSERT` action of a `MERGE`.
    pub fn build_merge_insert_clause(&self) -> String {
        format!(
            "INSERT ({}) VALUES ({})",
            self.build_column_list(),
            self.build_value_list()
        )
    }

    fn build_upsert_sql(&self, source: &str) -> Statement {
        let table = self.quote_table();
        let condition = self.add_required_filter(&self.build_key_match_sql(), "t.");
        let update = self
            .build_assignments()
            .map(|assignments| format!("WHEN MATCHED THEN UPDATE SET {assignments} "))
            .unwrap_or_default();
        let insert = self.build_merge_insert_clause();
        format!(
            "MERGE INTO {table} AS t USING {source} ON {condition} \
             {update}WHEN NOT MATCHED THEN {insert}"
        )
    }

    /// A `MERGE` that replaces partitions.
    ///
    /// `markers` returns one row for each partition, which matches the old rows and deletes them. The new rows match
    /// nothing, and are inserted.
    fn build_replacing_merge_sql(
        &self,
        source: &str,
        key_indexes: &[usize],
        markers: &str,
        condition: &str,
    ) -> Statement {
        let table = self.quote_table();
        let condition = self.add_required_filter(condition, "t.");
        let insert = self.build_merge_insert_clause();
        let values = self.build_value_list();
        let null_values = vec!["NULL"; self.plan.loaded_columns.len()].join(", ");
        let null_keys =
            join_with_commas(key_indexes.iter().map(|index| format!("NULL AS p{index}")));
        format!(
            "MERGE INTO {table} AS t USING (SELECT false AS is_marker, {null_keys}, {values} FROM {source} \
             UNION ALL SELECT true, m.*, {null_values} FROM ({markers}) AS m) AS s ON {condition} \
             WHEN MATCHED THEN DELETE WHEN NOT MATCHED AND NOT s.is_marker THEN {insert}"
        )
    }

    fn build_delete_partitions_sql(&self, source: &str) -> Statement {
        let mut target = self.quote_table();
        let qualifier = if self.dialect.capabilities().has_delete_alias {
            target.push_str(" AS t");
            "t".to_owned()
        } else {
            self.dialect.quote_identifier(self.plan.table.name())
        };
        let partitions = self.build_partitions_sql(source);
        let condition = self.build_partition_match_sql(&qualifier, "staged_partitions");
        format!(
            "DELETE FROM {target} WHERE EXISTS (SELECT 1 FROM ({partitions}) AS staged_partitions WHERE {condition})"
        )
    }

    /// The staged rows, cast to the types of their columns, as a subquery.
    pub fn build_source_sql(&self) -> Option<String> {
        let staging = self.dialect.quote_table_name(self.staging?);
        let values = join_with_commas(self.plan.loaded_columns.iter().enumerate().map(
            |(index, column)| {
                let value = self
                    .dialect
                    .cast_from_staging(column, &format!("staged.c{index}"));
                format!("{value} AS c{index}")
            },
        ));
        Some(format!("(SELECT {values} FROM {staging} AS staged) AS s"))
    }

    /// A query of the distinct partitions of the staged rows.
    pub fn build_partitions_sql(&self, source: &str) -> String {
        let keys = join_with_commas(self.plan.partition_indexes.iter().map(|&index| {
            let key = self.plan.loaded_columns[index]
                .build_partition_key_sql(&format_staged_value(index));
            format!("{key} AS p{index}")
        }));
        format!("SELECT DISTINCT {keys} FROM {source}")
    }

    /// The condition under which a row of the table is in a partition of [`Self::build_partitions_sql`].
    pub fn build_partition_match_sql(&self, table_alias: &str, partitions_alias: &str) -> String {
        let mut conditions = Vec::new();
        for &index in &self.plan.partition_indexes {
            let value = format!("{table_alias}.{}", self.quote_column(index));
            let key = self.plan.loaded_columns[index].build_partition_key_sql(&value);
            conditions.push(format!("{key} = {partitions_alias}.p{index}"));
        }
        conditions.join(" AND ")
    }

    /// The condition under which a row of the table has the merge key of a staged row.
    pub fn build_key_match_sql(&self) -> String {
        let conditions: Vec<String> = self
            .plan
            .merge_key_indexes
            .iter()
            .map(|&index| {
                format!(
                    "t.{} = {}",
                    self.quote_column(index),
                    format_staged_value(index)
                )
            })
            .collect();
        conditions.join(" AND ")
    }

    /// The `SET` list of a merge. `None` if every column is a key.
    fn build_assignments(&self) -> Option<String> {
        let assignments: Vec<String> = (0..self.plan.loaded_columns.len())
            .filter(|index| !self.plan.merge_key_indexes.contains(index))
            .map(|index| {
                format!(
                    "{} = {}",
                    self.quote_column(index),
                    format_staged_value(index)
                )
            })
            .collect();
        (!assignments.is_empty()).then(|| join_with_commas(assignments))
    }

    fn build_column_definition(&self, column: &TableColumn) -> String {
        let constraint = if column.is_required { " NOT NULL" } else { "" };
        format!(
            "{} {}{constraint}",
            self.dialect.quote_identifier(&column.name),
            column.type_name
        )
    }

    fn build_column_list(&self) -> String {
        join_with_commas((0..self.plan.loaded_columns.len()).map(|index| self.quote_column(index)))
    }

    fn build_value_list(&self) -> String {
        join_with_commas((0..self.plan.loaded_columns.len()).map(format_staged_value))
    }

    /// The quoted name of the loaded column at `index`.
    pub fn quote_column(&self, index: usize) -> String {
        self.dialect
            .quote_identifier(&self.plan.loaded_columns[index].name)
    }
}

/// `a, b, c`.
pub fn join_with_commas(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

/// A condition on `column` that is true for every row. BigQuery accepts it as a required partition filter.
pub fn build_all_rows_filter(column: &str) -> String {
    format!("({column} IS NULL OR {column} IS NOT NULL)")
}

/// The staged value of the loaded column at `index`.
pub fn format_staged_value(index: usize) -> String {
    format!("s.c{index}")
}
