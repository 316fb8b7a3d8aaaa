//! The partitions that a table has, and the SQL that selects some of them.

use tablefile_reader::find_column_index;

use super::column_type::ColumnType;
use super::dialect::Dialect;
use super::load_plan::TableColumn;
use super::session::Session;
use super::sql_builder::{build_all_rows_filter, join_with_commas};
use super::table_name::TableName;
use crate::engine::PartitionValues;
use crate::error::{Error, Result};

/// The values of one partition of a table, of which each may be NULL, and its number of rows.
pub(super) type StoredRowCount = (Vec<Option<String>>, u64);

/// The partition columns of an existing table.
pub(super) struct TablePartitioning<'a> {
    session: &'a dyn Session,
    table: &'a TableName,
    columns: Vec<TableColumn>,
}

impl<'a> TablePartitioning<'a> {
    /// Finds `partition_by` among `table_columns`. `None` if the table lacks one of them.
    pub fn new(
        session: &'a dyn Session,
        table: &'a TableName,
        table_columns: &[TableColumn],
        partition_by: &[String],
    ) -> Option<Self> {
        let mut columns = Vec::new();
        for name in partition_by {
            let name = session.dialect().normalize_column_name(name);
            let index = find_column_index(table_columns.iter().map(|column| &column.name), &name)?;
            columns.push(table_columns[index].clone());
        }
        Some(Self {
            session,
            table,
            columns,
        })
    }

    /// Counts the rows of `partitions`, or of all partitions. One with no rows is omitted.
    pub fn count_rows(
        &self,
        partitions: Option<&[PartitionValues]>,
    ) -> Result<Vec<StoredRowCount>> {
        let dialect = self.session.dialect();
        let text_column = dialect.build_column(String::new(), &ColumnType::TEXT);
        let keys = self
            .columns
            .iter()
            .map(|column| dialect.build_cast_sql(&build_key_sql(dialect, column), &text_column));
        let select_list = join_with_commas(keys.chain(["count(*)".to_owned()]));
        let mut sql = format!(
            "SELECT {select_list} FROM {}",
            dialect.quote_table_name(self.table)
        );
        let filter_column = self.session.find_filter_column(self.table)?;
        let mut conditions = Vec::from_iter(filter_column.as_deref().map(build_all_rows_filter));
        conditions
            .extend(partitions.map(|partitions| format!("({})", self.build_condition(partitions))));
        if !conditions.is_empty() {
            sql += &format!(" WHERE {}", conditions.join(" AND "));
        }
        if !self.columns.is_empty() {
            sql += &format!(
                " GROUP BY {}",
                join_with_commas((1..=self.columns.len()).map(|number| number.to_string()))
            );
        }
        let mut row_counts = Vec::new();
        for mut row in self.session.query_table(&sql)?.rows {
            let row_count = row
                .pop()
                .flatten()
                .unwrap_or_default()
                .parse()
                .map_err(Error::internal_error)?;
            if row_count > 0 {
                row_counts.push((row, row_count));
            }
        }
        Ok(row_counts)
    }

    /// The condition that is true for the rows of `partitions`, of which there is at least one.
    pub fn build_condition(&self, partitions: &[PartitionValues]) -> String {
        build_partition_condition(self.session.dialect(), &self.columns, partitions)
    }
}

/// The condition that is true where `columns` have the values of one of `partitions`, of which there is at least one.
pub(super) fn build_partition_condition(
    dialect: &dyn Dialect,
    columns: &[TableColumn],
    partitions: &[PartitionValues],
) -> String {
    let keys: Vec<_> = columns
        .iter()
        .map(|column| build_key_sql(dialect, column))
        .collect();
    let build_literal = |index: usize, values: &PartitionValues| {
        let column = &columns[index];
        let literal = dialect.quote_literal(&values[index]);
        if column.column_type.is_timestamp() {
            format!("CAST({literal} AS DATE)")
        } else {
            dialect.build_cast_sql(&literal, column)
        }
    };
    match keys.as_slice() {
        [] => "true".to_owned(),
        [key] => format!(
            "{key} IN ({})",
            join_with_commas(partitions.iter().map(|values| build_literal(0, values)))
        ),
        _ => {
            let mut conditions = Vec::new();
            for values in partitions {
                let equalities = keys
                    .iter()
                    .enumerate()
                    .map(|(index, key)| format!("{key} = {}", build_literal(index, values)));
                conditions.push(format!(
                    "({})",
                    equalities.collect::<Vec<_>>().join(" AND ")
                ));
            }
            conditions.join(" OR ")
        }
    }
}

fn build_key_sql(dialect: &dyn Dialect, column: &TableColumn) -> String {
    column.build_partition_key_sql(&dialect.quote_identifier(&column.name))
}
