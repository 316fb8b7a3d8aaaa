//! Makes a result match the columns of the files that stay beside it, or says why it cannot.

use tablefile_reader::{Diagnostic, DiagnosticCode, SqlType, find_column_index, suggest_name};

use super::stored_schema::StoredSchema;
use crate::engine::{BoundQuery, Projection, ResultColumn};
use crate::error::{Error, Result};
use crate::sink::encode::OutputFormat;
use crate::sink::warehouse::{build_lossless_cast, loses_source_text};
use crate::sql::quote_literal;

const JSON_SCHEMA_DIFFERS: DiagnosticCode = DiagnosticCode::new("json_schema_differs");
const TYPE_HINT: &str = "declare the column's type, in a contract or read_options.types; to change it at the \
                         destination, load all partitions in one run";

/// A staged file's columns, and those of the destination.
pub(super) struct SchemaComparison<'a> {
    pub format: OutputFormat,
    pub staged_columns: &'a [ResultColumn],
    pub stored: &'a StoredSchema,
    pub evolve_schema: bool,
}

impl SchemaComparison<'_> {
    /// Returns whether the staged file can be published as it is. Fails if no conversion can make it so.
    ///
    /// JSON Lines has no schema, so its differences are only warnings.
    pub fn check_columns(&self, warnings: &mut Vec<Diagnostic>) -> Result<bool> {
        let added_names = list_unmatched_names(self.staged_columns, &self.stored.columns);
        let missing_names = list_unmatched_names(&self.stored.columns, self.staged_columns);
        let mut differences = Vec::new();
        if !self.evolve_schema {
            differences.extend((!added_names.is_empty()).then(|| format!("adds {added_names:?}")));
            differences
                .extend((!missing_names.is_empty()).then(|| format!("lacks {missing_names:?}")));
        }
        if self.format == OutputFormat::Jsonl {
            differences.extend(self.list_type_differences());
            if !differences.is_empty() {
                warnings.push(Diagnostic::new(
                    JSON_SCHEMA_DIFFERS,
                    self.format_differences(&differences),
                ));
            }
            return Ok(true);
        }
        if differences.is_empty() {
            return Ok(self.staged_columns.starts_with(&self.stored.columns));
        }
        let suggestion = added_names
            .first()
            .and_then(|name| suggest_name(name, missing_names.iter().copied()))
            .map(|suggestion| format!("{suggestion} "));
        Err(Error::validation_error(self.format_differences(&differences)).with_hint(format!(
            "{}select the destination's columns in the query, or set evolve_schema to add columns and to fill missing ones with NULL",
            suggestion.unwrap_or_default()
        )))
    }

    /// The error for a result that must not be converted.
    pub fn mismatch_error(&self) -> Error {
        let mut differences = self.list_type_differences();
        if differences.is_empty() {
            differences.push("has other columns, or another order".to_owned());
        }
        Error::validation_error(self.format_differences(&differences)).with_hint(TYPE_HINT)
    }

    /// `query` with the destination's columns first, in their order and types. Reading it fails at the first value
    /// that a conversion would change.
    pub fn convert_query<'a>(&self, query: &BoundQuery<'a>) -> BoundQuery<'a> {
        let mut remaining: Vec<_> = query.columns().iter().enumerate().collect();
        let mut columns = Vec::new();
        for stored in &self.stored.columns {
            let names = remaining.iter().map(|(_, column)| &column.name);
            let Some(position) = find_column_index(names, &stored.name) else {
                columns.push((
                    stored.clone(),
                    format!("CAST(NULL AS {})", stored.type_name()),
                ));
                continue;
            };
            let (index, column) = remaining.remove(position);
            let staged = find_column(self.staged_columns, &column.name);
            if staged.is_some_and(|staged| staged.sql_type != stored.sql_type) {
                columns.push((
                    stored.clone(),
                    self.build_conversion_sql(index, column, stored),
                ));
            } else {
                let mut renamed = column.clone();
                renamed.name.clone_from(&stored.name);
                columns.push((renamed, format!("c{index}")));
            }
        }
        for (index, column) in remaining {
            columns.push((column.clone(), format!("c{index}")));
        }
        query.map_columns(columns)
    }

    fn build_conversion_sql(
        &self,
        index: usize,
        column: &ResultColumn,
        stored: &ResultColumn,
    ) -> String {
        let prefix = format!(
            "the column {:?} is {} in {}, and cannot hold the {} ",
            column.name,
            stored.type_name(),
            self.stored.path,
            column.type_name()
        );
        let rejection = Projection::build_rejection_sql(&format!(
            "{} || '\"' || left(CAST(c{index} AS VARCHAR), 80) || '\"' || {}",
            quote_literal(&prefix),
            quote_literal(&format!("\n{TYPE_HINT}"))
        ));
        let mut cases = format!("WHEN c{index} IS NULL THEN NULL");
        if is_convertible(&column.sql_type, &stored.sql_type) {
            let (converted, is_lossless) =
                build_lossless_cast(index, &column.sql_type, &stored.sql_type);
            cases += &format!(" WHEN {is_lossless} THEN {converted}");
        }
        format!(
            "CAST(CASE {cases} ELSE {rejection} END AS {})",
            stored.type_name()
        )
    }

    fn list_type_differences(&self) -> Vec<String> {
        let mut differences = Vec::new();
        for staged in self.staged_columns {
            if let Some(stored) = find_column(&self.stored.columns, &staged.name)
                && stored.sql_type != staged.sql_type
                && ![&stored.sql_type, &staged.sql_type].contains(&&SqlType::Null)
            {
                differences.push(format!("has {staged} in place of {}", stored.type_name()));
            }
        }
        differences
    }

    fn format_differences(&self, differences: &[String]) -> String {
        format!(
            "the columns differ from those of {}: the result {}",
            self.stored.path,
            differences.join(" and ")
        )
    }
}

/// Whether a value that survives the conversion and its reverse also keeps its meaning, which 1 as `true` does not.
fn is_convertible(source: &SqlType, target: &SqlType) -> bool {
    let is_local_date =
        |sql_type: &SqlType| matches!(sql_type, SqlType::Date | SqlType::Timestamp { .. });
    (source.is_number() && target.is_number())
        || (is_local_date(source) && is_local_date(target))
        || (source.is_nested() && target.is_nested())
        || (*target == SqlType::Text && !loses_source_text(source) && !source.is_nested())
}

fn find_column<'a>(columns: &'a [ResultColumn], name: &str) -> Option<&'a ResultColumn> {
    Some(&columns[find_column_index(columns.iter().map(|column| &column.name), name)?])
}

fn list_unmatched_names<'a>(columns: &'a [ResultColumn], others: &[ResultColumn]) -> Vec<&'a str> {
    let names = columns.iter().map(|column| column.name.as_str());
    names
        .filter(|name| find_column(others, name).is_none())
        .collect()
}
