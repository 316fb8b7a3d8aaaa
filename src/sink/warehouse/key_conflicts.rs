//! The checks that only the database can do, because they need the table's rows or its rules of equality.

use super::load_plan::{LoadPlan, TableColumn, TableMode};
use super::session::Session;
use super::sql_builder::{
    LoadSqlBuilder, MAX_REPORTED_KEYS, format_staged_value, join_with_commas,
};
use super::table_name::TableName;
use crate::error::{Error, Result};

/// Checks the rows in a staging table, before they are published.
pub struct KeyValidator<'a> {
    session: &'a dyn Session,
    builder: LoadSqlBuilder<'a>,
    /// The staged rows, with the alias `s`.
    source: String,
}

impl<'a> KeyValidator<'a> {
    /// A validator of `plan`, whose rows are in `staging`.
    pub fn new(session: &'a dyn Session, plan: &'a LoadPlan, staging: &'a TableName) -> Self {
        let builder = LoadSqlBuilder::new(session.dialect(), plan, Some(staging));
        Self {
            session,
            builder,
            source: builder
                .build_source_sql()
                .expect("the builder has a staging table"),
        }
    }

    /// Runs every check.
    pub fn validate_all(&self) -> Result<()> {
        self.validate_merge_keys()?;
        self.validate_partition_values()?;
        self.validate_unenforced_keys()
    }

    /// Rejects a load that would give the table a duplicate of a key that the database does not enforce.
    pub fn validate_unenforced_keys(&self) -> Result<()> {
        let plan = self.builder.plan;
        for key_indexes in &plan.unenforced_keys {
            // Staged rows have distinct merge keys, and the old rows that remain have other ones.
            let contains_merge_key = plan.mode == TableMode::Merge
                && plan
                    .merge_key_indexes
                    .iter()
                    .all(|index| key_indexes.contains(index));
            if contains_merge_key {
                continue;
            }
            let old_row_condition = self
                .has_stored_values(key_indexes)
                .then(|| self.build_kept_row_condition());
            let duplicates = self.find_duplicates(key_indexes, old_row_condition.as_deref())?;
            if !duplicates.is_empty() {
                let message = format!(
                    "the load would give {} duplicates of its key {}:",
                    plan.table,
                    self.format_columns(key_indexes)
                );
                return Err(conflict_error(message, duplicates)
                    .with_hint("keep one row for each key, and use the mode merge to update the rows of existing keys"));
            }
        }
        Ok(())
    }

    /// Rejects merge keys that differ as strings and that the database compares as equal.
    fn validate_merge_keys(&self) -> Result<()> {
        let LoadSqlBuilder { plan, dialect, .. } = self.builder;
        let has_own_equality = |column: &TableColumn| {
            column.has_native_equality() || dialect.has_inexact_equality(column)
        };
        if !plan.merge_key_columns().any(has_own_equality) {
            return Ok(());
        }
        let duplicates = self.find_duplicates(&plan.merge_key_indexes, None)?;
        if duplicates.is_empty() {
            return Ok(());
        }
        let message = format!(
            "the result has duplicate keys in merge_keys, compared as {}:",
            self.format_columns(&plan.merge_key_indexes)
        );
        Err(conflict_error(message, duplicates).with_hint(
            "normalize the keys in the query, as with rtrim(…), and keep one row for each",
        ))
    }

    /// Rejects a partition value that the database compares as equal to a different one, whose rows it would delete.
    fn validate_partition_values(&self) -> Result<()> {
        let LoadSqlBuilder { plan, dialect, .. } = self.builder;
        if plan.mode != TableMode::ReplacePartitions {
            return Ok(());
        }
        for &index in &plan.partition_indexes {
            if !dialect.has_inexact_equality(&plan.loaded_columns[index]) {
                continue;
            }
            let old_row_condition = self.has_stored_values(&[index]).then_some("true");
            // A digest depends on every byte, whatever the column's collation is.
            let conflicts =
                self.find_key_groups(&[index], old_row_condition, "count(DISTINCT MD5(k0)) > 1")?;
            if !conflicts.is_empty() {
                let message = format!(
                    "the partition_by column {} has values that differ, as by letter case or trailing spaces, and that \
                     the database compares as equal:",
                    self.format_columns(&[index])
                );
                return Err(conflict_error(message, conflicts).with_hint(
                    "write each value in one way in the query and in the table, as with rtrim(…)",
                ));
            }
        }
        Ok(())
    }

    /// Whether the load keeps rows that can have values in all of the columns at `indexes`.
    fn has_stored_values(&self, indexes: &[usize]) -> bool {
        let plan = self.builder.plan;
        let is_stored = |index: &usize| {
            let name = &plan.loaded_columns[*index].name;
            plan.kept_columns()
                .iter()
                .any(|column| column.name == *name)
        };
        plan.keeps_rows() && indexes.iter().all(is_stored)
    }

    /// The condition of the table's rows that the load neither deletes nor updates.
    fn build_kept_row_condition(&self) -> String {
        let Self {
            builder, source, ..
        } = self;
        let plan = builder.plan;
        let mut conditions = vec!["true".to_owned()];
        match plan.mode {
            TableMode::Merge if self.has_stored_values(&plan.merge_key_indexes) => {
                let condition = builder.build_key_match_sql();
                conditions.push(format!(
                    "NOT EXISTS (SELECT 1 FROM {source} WHERE {condition})"
                ));
            }
            TableMode::ReplacePartitions if self.has_stored_values(&plan.partition_indexes) => {
                let partitions = builder.build_partitions_sql(source);
                let condition = builder.build_partition_match_sql("t", "p");
                conditions.push(format!(
                    "NOT EXISTS (SELECT 1 FROM ({partitions}) AS p WHERE {condition})"
                ));
            }
            _ => {}
        }
        if let Some(condition) = &plan.delete_condition {
            conditions.push(format!("NOT coalesce({condition}, false)"));
        }
        conditions.join(" AND ")
    }

    fn find_duplicates(
        &self,
        indexes: &[usize],
        old_row_condition: Option<&str>,
    ) -> Result<Vec<Vec<Option<String>>>> {
        self.find_key_groups(indexes, old_row_condition, "count(*) > 1")
    }

    /// Groups the staged rows, and the table's rows that satisfy `old_row_condition`, by the columns at `indexes`.
    ///
    /// Returns the key and the row count of the first groups that have a staged row and satisfy `group_condition`.
    fn find_key_groups(
        &self,
        indexes: &[usize],
        old_row_condition: Option<&str>,
        group_condition: &str,
    ) -> Result<Vec<Vec<Option<String>>>> {
        let Self {
            builder, source, ..
        } = self;
        let keys: Vec<String> = (0..indexes.len())
            .map(|position| format!("k{position}"))
            .collect();
        let staged_keys = join_with_commas(
            indexes
                .iter()
                .zip(&keys)
                .map(|(&index, key)| format!("{} AS {key}", format_staged_value(index))),
        );
        let mut rows = format!("SELECT {staged_keys}, 1 AS is_staged FROM {source}");
        if let Some(condition) = old_row_condition {
            rows += &format!(
                " UNION ALL SELECT {}, 0 FROM {} AS t WHERE {}",
                join_with_commas(
                    indexes
                        .iter()
                        .map(|&index| format!("t.{}", builder.quote_column(index)))
                ),
                builder.quote_table(),
                builder.add_required_filter(condition, "t.")
            );
        }
        let key_list = keys.join(", ");
        let sql = format!(
            "SELECT {key_list}, count(*) FROM ({rows}) AS u WHERE {} IS NOT NULL GROUP BY {key_list} \
             HAVING max(is_staged) = 1 AND {group_condition} LIMIT {MAX_REPORTED_KEYS}",
            keys.join(" IS NOT NULL AND ")
        );
        let result = match old_row_condition {
            Some(_) => self.session.query_table(&sql)?,
            None => self.session.execute_sql(&sql)?,
        };
        Ok(result.rows)
    }

    /// `"name" type, …`.
    fn format_columns(&self, indexes: &[usize]) -> String {
        join_with_commas(indexes.iter().map(|&index| {
            let column = &self.builder.plan.loaded_columns[index];
            format!("{:?} {}", column.name, column.type_name)
        }))
    }
}

/// Each of `groups` has the values of a key, and then a row count.
fn conflict_error(message: String, groups: Vec<Vec<Option<String>>>) -> Error {
    let mut error = Error::validation_error(message);
    for mut row in groups {
        let row_count = row.pop().flatten().unwrap_or_default();
        let key = join_with_commas(row.into_iter().flatten());
        error = error.with_detail(format!("  ({key}) in {row_count} rows"));
    }
    error
}
