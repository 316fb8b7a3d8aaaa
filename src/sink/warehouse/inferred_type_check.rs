//! Detects where a type that was inferred from one run's files would permanently harm a table.

use tablefile_reader::{Diagnostic, DiagnosticCode, SqlType, is_same_name};

use super::load_plan::{LoadPlan, TableColumn, TableMode};
use super::table_name::TableName;
use crate::engine::BoundQuery;
use crate::error::{Error, Result};

const ALL_NULL_COLUMN_CREATED: DiagnosticCode = DiagnosticCode::new("all_null_column_created");

/// Rejects cells that a text column would receive reformatted, such as the key `1.1` for `1.10`.
///
/// Also warns of a column with no values whose arbitrary type a new table would keep. `typed_column_names` are the
/// lower-case names of the columns that the job's `columns` gives a type.
pub fn check_inferred_types(
    query: &BoundQuery<'_>,
    plan: &LoadPlan,
    typed_column_names: &[String],
    warnings: &mut Vec<Diagnostic>,
) -> Result<()> {
    let inferred_columns = query.source_table().inferred_columns();
    let creates_permanent_types = plan.creates_table() && plan.mode != TableMode::Replace;
    for (result_column, column) in query.columns().iter().zip(&plan.loaded_columns) {
        let Some(inferred) = inferred_columns.iter().find(|inferred| {
            is_same_name(inferred.name, &result_column.name)
                && *inferred.sql_type == result_column.sql_type
        }) else {
            continue;
        };
        if inferred.is_all_null {
            if creates_permanent_types
                && !typed_column_names.contains(&result_column.name.to_lowercase())
            {
                let message = format!(
                    "{:?} has no values, and is created as {}",
                    column.name, column.type_name
                );
                let warning = Diagnostic::new(ALL_NULL_COLUMN_CREATED, message);
                warnings.push(warning.with_hint("read_options.types sets another type"));
            }
        } else if column.column_type.sql_type == SqlType::Text
            && loses_source_text(inferred.sql_type)
        {
            return Err(Error::validation_error(format!(
                "the column {:?} is {}, but its cells were read as {}, which does not keep how they were written",
                column.name,
                column.type_name,
                result_column.type_name()
            ))
            .with_hint(format!(
                "set read_options.types to {{{:?}: \"VARCHAR\"}}, or cast it in the query",
                inferred.name
            )));
        }
    }
    Ok(())
}

/// Fails if each of the result's columns at `unfit_indexes` does not fit `table` because of its inferred type.
///
/// `existing_columns` has the table's column for each of the result's.
pub fn reject_inferred_recreation(
    query: &BoundQuery<'_>,
    table: &TableName,
    existing_columns: &[TableColumn],
    unfit_indexes: &[usize],
) -> Result<()> {
    let source_columns = query.source_table().columns();
    let inferred_columns = query.source_table().inferred_columns();
    let mut differences = Vec::new();
    for &index in unfit_indexes {
        let column = &query.columns()[index];
        // A column that the query renames has lost its name, but still has its type.
        let is_renamed = !source_columns
            .iter()
            .any(|source| is_same_name(&source.name, &column.name));
        let is_inferred = inferred_columns.iter().any(|inferred| {
            *inferred.sql_type == column.sql_type
                && (is_renamed || is_same_name(inferred.name, &column.name))
        });
        if !is_inferred {
            return Ok(());
        }
        differences.push(format!(
            "the column {:?} is {} in {}, and was read as {}",
            column.name,
            existing_columns[index].type_name,
            table,
            column.type_name()
        ));
    }
    if differences.is_empty() {
        return Ok(());
    }
    Err(Error::validation_error(differences.join("\n")).with_hint(
        "declare the type, in a contract or read_options.types; evolve_schema recreates the table with the new one",
    ))
}

/// Whether a value of an inferred type may be formatted differently from the cell that it was parsed from.
pub fn loses_source_text(sql_type: &SqlType) -> bool {
    sql_type.is_date() || matches!(sql_type, SqlType::Double | SqlType::Boolean | SqlType::Time)
}
