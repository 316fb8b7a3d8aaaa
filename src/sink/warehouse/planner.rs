//! Matches a result's columns to a table's by name, and decides whether the table is kept or created.

use std::collections::HashMap;

use tablefile_reader::{
    Diagnostic, DiagnosticCode, SqlType, find_column_index, is_same_name, suggest_name,
};

use super::column_type::ColumnType;
use super::declared_column::DeclaredColumn;
use super::destination::TableDestination;
use super::dialect::Dialect;
use super::load_plan::{LoadPlan, SchemaChange, TableColumn, TableMode};
use super::sql_builder::join_with_commas;
use super::table_name::TableName;
use crate::engine::{ResultColumn, find_result_column};
use crate::error::{Error, Result};

const TABLE_RECREATED: DiagnosticCode = DiagnosticCode::new("table_recreated");
const COLUMN_NAME_CHANGED: DiagnosticCode = DiagnosticCode::new("table_column_name_changed");

/// The inputs from which a [`LoadPlan`] is built.
pub struct LoadPlanner<'a> {
    /// The job's settings.
    pub destination: &'a TableDestination,
    /// The database's SQL.
    pub dialect: &'a dyn Dialect,
    /// The target table.
    pub table: &'a TableName,
    /// The result's columns. Empty if no input had rows.
    pub result_columns: &'a [ResultColumn],
    /// The table's columns. Empty if the table does not exist.
    pub existing_columns: &'a [TableColumn],
    /// Whether an existing table may be dropped and created again.
    pub allows_recreate: bool,
}

/// The definition that the table gets if it is created.
struct DesiredTable {
    columns: Vec<TableColumn>,
    /// The element of `columns` that each result column is loaded into.
    loaded_columns: Vec<TableColumn>,
}

/// The result's columns, matched to those of the existing table.
struct ColumnMatch {
    loaded_columns: Vec<TableColumn>,
    added_columns: Vec<TableColumn>,
}

impl LoadPlanner<'_> {
    /// Plans the load.
    ///
    /// `result_fits` returns whether every value of the result fits the given columns. Only `replace` and `sync` call it.
    pub fn build_plan(
        &self,
        result_fits: impl FnOnce(&[TableColumn]) -> Result<bool>,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<LoadPlan> {
        let destination = self.destination;
        let default_columns = self.build_default_columns(warnings)?;
        let desired = self.build_desired_table(default_columns)?;
        let merge_key_indexes = self.find_result_indexes("merge_keys", &destination.merge_keys)?;
        let primary_key_indexes = self.find_result_indexes("columns", &self.list_declared_key())?;
        let partition_indexes =
            self.find_result_indexes("partition_by", &destination.partition_by)?;

        let (loaded_columns, schema_change) = if self.should_keep_table(&desired, result_fits)? {
            let ColumnMatch {
                loaded_columns,
                added_columns,
            } = self.match_columns(&desired.loaded_columns, destination.evolve_schema)?;
            (
                loaded_columns,
                SchemaChange::Keep {
                    columns: self.existing_columns.to_vec(),
                    added_columns,
                },
            )
        } else {
            self.plan_creation(desired, warnings)
        };
        let mut plan = LoadPlan {
            load_options: destination.load_options.clone(),
            drops_table: destination.drops_table,
            merge_key_indexes,
            primary_key_indexes,
            partition_indexes,
            column_constraints: self.build_column_constraints()?,
            ..LoadPlan::new(
                self.table.clone(),
                destination.mode,
                schema_change,
                loaded_columns,
            )
        };
        if !self.dialect.enforces_keys() {
            self.add_declared_keys(&mut plan);
        }
        self.reject_unloadable_columns(&plan)?;
        plan.merge_key_columns()
            .try_for_each(validate_merge_key_type)?;
        plan.partition_columns()
            .try_for_each(validate_partition_type)?;
        Ok(plan)
    }

    fn add_declared_keys(&self, plan: &mut LoadPlan) {
        if !plan.primary_key_indexes.is_empty() {
            plan.unenforced_keys.push(plan.primary_key_indexes.clone());
        }
        for column in self
            .destination
            .columns
            .iter()
            .filter(|column| column.unique)
        {
            plan.add_unenforced_key(&[self.dialect.normalize_column_name(&column.name)]);
        }
    }

    /// Rejects a column of a type that cannot be loaded. Only an explicit setting recreates it with another type.
    fn reject_unloadable_columns(&self, plan: &LoadPlan) -> Result<()> {
        let allows_new_types = plan.creates_table()
            && (self.destination.evolve_schema
                || self.destination.drops_table
                || !self.destination.columns.is_empty());
        for loaded in &plan.loaded_columns {
            let column = find_column(self.existing_columns, &loaded.name)
                .filter(|_| !allows_new_types)
                .unwrap_or(loaded);
            if !self.dialect.can_load_column(column) {
                return Err(Error::validation_error(format!(
                    "the column {:?} of {} is {}, and a column of that type cannot be loaded",
                    column.name, self.table, column.type_name
                ))
                .with_hint("leave it out in the query, or load it into a JSON or text column"));
            }
        }
        Ok(())
    }

    fn find_result_indexes(&self, setting: &str, names: &[String]) -> Result<Vec<usize>> {
        if self.result_columns.is_empty() {
            return Ok(Vec::new());
        }
        names
            .iter()
            .map(|name| find_result_column(self.result_columns, setting, name))
            .collect()
    }

    fn build_column_constraints(&self) -> Result<HashMap<String, String>> {
        let mut constraints = HashMap::new();
        for column in &self.destination.columns {
            let sql = column.build_constraints_sql(|value| self.dialect.quote_literal(value));
            if !sql.is_empty() && !self.dialect.capabilities().has_primary_keys {
                let message = format!(
                    "columns sets unique or default for {:?}, which this database's tables do not get",
                    column.name
                );
                return Err(Error::validation_error(message)
                    .with_hint("use the setting unique, or supply the value in the query")
                    .with_setting("columns"));
            }
            constraints.insert(self.dialect.normalize_column_name(&column.name), sql);
        }
        Ok(constraints)
    }

    fn list_declared_key(&self) -> Vec<String> {
        self.destination
            .columns
            .iter()
            .filter(|column| column.primary_key)
            .map(|column| column.name.clone())
            .collect()
    }

    fn should_keep_table(
        &self,
        desired: &DesiredTable,
        result_fits: impl FnOnce(&[TableColumn]) -> Result<bool>,
    ) -> Result<bool> {
        if self.existing_columns.is_empty() {
            return Ok(false);
        }
        let can_recreate = (self.destination.mode == TableMode::Replace
            || self.destination.is_sync)
            && self.allows_recreate
            && !self.result_columns.is_empty();
        if !can_recreate {
            return Ok(true);
        }
        if self.destination.drops_table || !self.matches_existing_table(&desired.columns) {
            return Ok(false);
        }
        result_fits(
            &self
                .match_columns(&desired.loaded_columns, false)?
                .loaded_columns,
        )
    }

    /// Returns the loaded columns and the schema change of a table that is created or recreated.
    fn plan_creation(
        &self,
        desired: DesiredTable,
        warnings: &mut Vec<Diagnostic>,
    ) -> (Vec<TableColumn>, SchemaChange) {
        let DesiredTable {
            mut columns,
            mut loaded_columns,
        } = desired;
        let replaces_table = !self.existing_columns.is_empty();
        if replaces_table && !self.destination.drops_table {
            let existing = join_with_commas(
                self.existing_columns
                    .iter()
                    .map(|column| format!("{:?} {}", column.name, column.type_name)),
            );
            let message = format!(
                "{} is recreated, because the result does not fit its columns: {existing}",
                self.table
            );
            warnings.push(Diagnostic::new(TABLE_RECREATED, message));
        }
        // Only a declaration or `drop_table` removes a NOT NULL constraint.
        if self.destination.columns.is_empty() && !self.destination.drops_table {
            for column in columns.iter_mut().chain(&mut loaded_columns) {
                column.is_required = find_column(self.existing_columns, &column.name)
                    .is_some_and(|existing| existing.is_required);
            }
        }
        let mut key_names = self.list_declared_key();
        if key_names.is_empty() {
            key_names.clone_from(&self.destination.merge_keys);
        }
        let primary_key = key_names
            .iter()
            .filter_map(|name| find_column(&columns, &self.dialect.normalize_column_name(name)))
            .map(|column| column.name.clone())
            .collect();
        (
            loaded_columns,
            SchemaChange::Create {
                columns,
                primary_key,
                replaces_table,
            },
        )
    }

    /// The result's columns as the database would store them if nothing were declared.
    fn build_default_columns(&self, warnings: &mut Vec<Diagnostic>) -> Result<Vec<TableColumn>> {
        let mut columns: Vec<TableColumn> = Vec::new();
        for result_column in self.result_columns {
            let header = &result_column.name;
            let name = self.dialect.normalize_column_name(header);
            if let Some(earlier_index) = columns.iter().position(|column| column.name == name) {
                let earlier = &self.result_columns[earlier_index].name;
                let message =
                    format!("{earlier:?} and {header:?} would both be the column {name:?}");
                return Err(Error::validation_error(message)
                    .with_hint("rename one in the query: SELECT … AS name"));
            }
            if !is_same_name(&name, header) {
                let message = format!(
                    "the database cannot store the name {header:?}, so the column is called {name:?}"
                );
                warnings.push(Diagnostic::new(COLUMN_NAME_CHANGED, message));
            }
            columns.push(
                self.dialect
                    .build_column(name, &ColumnType::from_result_type(&result_column.sql_type)),
            );
        }
        Ok(columns)
    }

    fn build_desired_table(&self, default_columns: Vec<TableColumn>) -> Result<DesiredTable> {
        if self.destination.columns.is_empty() {
            return Ok(DesiredTable {
                columns: default_columns.clone(),
                loaded_columns: default_columns,
            });
        }
        let declared_columns: Option<Vec<TableColumn>> = self
            .destination
            .columns
            .iter()
            .map(|declared| self.build_declared_column(declared, &default_columns))
            .collect();
        let mut columns = match declared_columns {
            Some(columns) => columns,
            None if default_columns.is_empty() => Vec::new(),
            None => {
                return Err(Error::validation_error(
                    "columns gives no type for a column that the result does not have",
                ));
            }
        };
        let mut loaded_columns = Vec::new();
        for column in default_columns {
            if let Some(declared) = find_column(&columns, &column.name) {
                loaded_columns.push(declared.clone());
            } else if self.destination.evolve_schema {
                columns.push(column.clone());
                loaded_columns.push(column);
            } else {
                return Err(unknown_column_error(&column, "columns", &columns));
            }
        }
        Ok(DesiredTable {
            columns,
            loaded_columns,
        })
    }

    /// Returns `None` if neither the declaration nor the result gives the column a type.
    fn build_declared_column(
        &self,
        declared: &DeclaredColumn,
        default_columns: &[TableColumn],
    ) -> Option<TableColumn> {
        let name = self.dialect.normalize_column_name(&declared.name);
        let column_type = match declared.parse_column_type(self.dialect.type_aliases()) {
            Some(column_type) => column_type,
            None => find_column(default_columns, &name)?.column_type.clone(),
        };
        let mut column = self.dialect.build_column(name, &column_type);
        column.is_required = declared.primary_key || declared.nullable == Some(false);
        // The length is enforced even if the database's type has no length.
        if column_type.length.is_some() {
            column.column_type = column_type;
        }
        Some(column)
    }

    /// Whether a replace can keep the table, and with it the table's views, indexes and grants.
    fn matches_existing_table(&self, desired_columns: &[TableColumn]) -> bool {
        desired_columns.len() == self.existing_columns.len()
            && desired_columns.iter().all(|desired| {
                find_column(self.existing_columns, &desired.name)
                    .is_some_and(|existing| self.satisfies_declaration(existing, desired))
            })
    }

    fn satisfies_declaration(&self, existing: &TableColumn, desired: &TableColumn) -> bool {
        let has_declared_type = self.destination.columns.iter().any(|declared| {
            declared.has_type()
                && self.dialect.normalize_column_name(&declared.name) == desired.name
        });
        let is_same_type = self.dialect.format_type(&desired.column_type)
            == self.dialect.format_type(&existing.column_type);
        (is_same_type || !has_declared_type) && (existing.is_required || !desired.is_required)
    }

    fn match_columns(
        &self,
        desired_columns: &[TableColumn],
        allows_new_columns: bool,
    ) -> Result<ColumnMatch> {
        let mut loaded_columns: Vec<TableColumn> = Vec::new();
        let mut added_columns = Vec::new();
        for desired in desired_columns {
            if let Some(existing) = find_column(self.existing_columns, &desired.name) {
                if loaded_columns
                    .iter()
                    .any(|loaded| loaded.name == existing.name)
                {
                    let message = format!("two columns of the result match {:?}", existing.name);
                    return Err(Error::validation_error(message));
                }
                loaded_columns.push(add_declared_constraints(existing, desired));
            } else if allows_new_columns {
                // The existing rows have no value for a new column.
                let added = TableColumn {
                    is_required: false,
                    ..desired.clone()
                };
                added_columns.push(added.clone());
                loaded_columns.push(added);
            } else {
                return Err(unknown_column_error(
                    desired,
                    &self.table.to_string(),
                    self.existing_columns,
                ));
            }
        }
        Ok(ColumnMatch {
            loaded_columns,
            added_columns,
        })
    }
}

/// `existing`, with the length and the `NOT NULL` of `desired` where it has none of its own.
fn add_declared_constraints(existing: &TableColumn, desired: &TableColumn) -> TableColumn {
    let mut column = existing.clone();
    column.is_required |= desired.is_required;
    if column.column_type == ColumnType::TEXT {
        column.column_type.length = desired.column_type.length;
    }
    column
}

fn find_column<'a>(columns: &'a [TableColumn], name: &str) -> Option<&'a TableColumn> {
    let index = find_column_index(columns.iter().map(|column| &column.name), name)?;
    Some(&columns[index])
}

fn validate_merge_key_type(column: &TableColumn) -> Result<()> {
    let sql_type = &column.column_type.sql_type;
    if *sql_type == SqlType::Json || sql_type.is_nested() {
        let message = format!("the merge key {:?} is {}", column.name, column.type_name);
        return Err(Error::validation_error(message).with_hint("merge by columns of a scalar type"));
    }
    Ok(())
}

fn validate_partition_type(column: &TableColumn) -> Result<()> {
    match column.column_type.sql_type {
        SqlType::Date
        | SqlType::Timestamp { .. }
        | SqlType::Integer { .. }
        | SqlType::Decimal { scale: 0, .. }
        | SqlType::Text
        | SqlType::Boolean => Ok(()),
        _ => Err(Error::validation_error(format!(
            "the partition_by column {:?} is {}, and must be a date, a timestamp with no zone, an integer or text",
            column.name, column.type_name
        ))
        .with_hint("add such a column in the query, as in CAST(… AS DATE) AS dt")),
    }
}

/// The error for a result column that is not among `valid_columns`, which belong to `owner`.
fn unknown_column_error(column: &TableColumn, owner: &str, valid_columns: &[TableColumn]) -> Error {
    let advice = "leave it out in the query, or set evolve_schema to add it";
    let hint = match suggest_name(
        &column.name,
        valid_columns.iter().map(|valid| valid.name.as_str()),
    ) {
        Some(suggestion) => format!("{suggestion} If not, {advice}"),
        None => advice.to_owned(),
    };
    Error::validation_error(format!(
        "the result has the column {:?}, which is not in {owner}",
        column.name
    ))
    .with_hint(hint)
}
