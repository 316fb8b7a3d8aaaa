//! Decides the schema of a table: each column's type follows from all its cells in all fragments.

use super::column::{Column, treats_placeholders_as_null};
use super::contract_columns::match_contract_columns;
use super::contract_rules::apply_contract_rules;
use super::date_rules::{detect_date_ambiguity, detect_month_first, format_date_hint};
use super::decimal_separator::resolve_separators;
use super::declared_columns::match_declared_names;
use super::empty_files::{is_no_rows_notice, list_declared_names, validate_not_message};
use super::fragment::{TableFragment, has_cell_typing};
use super::inference::infer_type;
use super::inference_notes::{explain_inferred_type, explain_text_members};
use super::settings::ReadSettings;
use super::table_schema::TableSchema;
use super::union::{align_with_expected_schema, union_columns};
use super::value_format::ValueFormat;
use crate::cell::CellTyping;
use crate::error::{Diagnostic, DiagnosticCode, ReadError, ReadErrorKind, Result};
use crate::options::{ReadOptions, TypeOverrides};
use crate::profile::{ColumnStats, FastColumn, ValueFlags, ValueKind};
use crate::sql_type::SqlType;
use crate::text_format::{find_column_index, suggest_name};

const COLUMN_NOT_TYPED: DiagnosticCode = DiagnosticCode::new("column_not_typed");
const ERROR_CELL_IS_NULL: DiagnosticCode = DiagnosticCode::new("error_cell_is_null");
const PADDED_TEXT: DiagnosticCode = DiagnosticCode::new("padded_text");
const PLACEHOLDER_IS_NULL: DiagnosticCode = DiagnosticCode::new("placeholder_is_null");

/// Matches the columns of `fragments`, and decides their types.
pub(crate) fn infer_schema(
    fragments: &[TableFragment],
    settings: &ReadSettings,
) -> Result<TableSchema> {
    let declared_names = list_declared_names(&settings.options);
    let mut has_header = false;
    for fragment in fragments {
        validate_not_message(fragment, &declared_names, &settings.options)?;
        has_header |= !fragment.columns.is_empty() && !is_no_rows_notice(fragment)?;
    }
    let mut schema = match settings.options.contract() {
        Some(contract) => match_contract_columns(fragments, contract, &settings.options)?,
        None => union_columns(fragments, &settings.options)?,
    };
    align_with_expected_schema(&mut schema, fragments, settings);
    declare_text_columns(&mut schema.columns, &settings.text_columns);
    // Files with neither rows nor a header, such as `[]`, fit any declared columns.
    if has_header {
        declare_types_by_name(&mut schema.columns, settings)?;
    }
    resolve_separators(&mut schema, fragments, &settings.options)?;
    resolve_types(&mut schema, fragments, &settings.options)?;
    apply_contract_rules(&mut schema, fragments);
    Ok(schema)
}

fn find_column(columns: &[Column], name: &str) -> Option<usize> {
    find_column_index(columns.iter().map(Column::name), name)
}

fn declare_text_columns(columns: &mut [Column], names: &[String]) {
    for name in names {
        if let Some(index) = find_column(columns, name)
            && !columns[index].is_declared
        {
            columns[index].declare_type(SqlType::Text);
        }
    }
}

/// Declares the types of the expected schema, and then those of `read_options.types`.
fn declare_types_by_name(columns: &mut [Column], settings: &ReadSettings) -> Result<()> {
    let overrides = match &settings.options.overrides.types {
        Some(TypeOverrides::ByName(types)) => types.as_slice(),
        _ => &[],
    };
    for (name, sql_type) in &settings.expected_schema {
        if let Some(index) = find_column(columns, name) {
            columns[index].declare_type(sql_type.clone());
        }
    }
    let matches = match_declared_names(overrides, columns.iter().map(|column| &column.name));
    for ((name, sql_type), index) in overrides.iter().zip(matches) {
        let index =
            index.ok_or_else(|| unknown_column_error("read_options.types", name, columns))?;
        columns[index].declare_type(sql_type.clone());
    }
    // This comes last, so that a name in both lists is reported under the option.
    for (name, _) in &settings.expected_schema {
        if find_column(columns, name).is_none() {
            return Err(unknown_column_error("the expected schema", name, columns));
        }
    }
    Ok(())
}

fn resolve_types(
    schema: &mut TableSchema,
    fragments: &[TableFragment],
    options: &ReadOptions,
) -> Result<()> {
    let is_json = has_cell_typing(fragments, CellTyping::Json);
    let empty_column_type = if is_json {
        SqlType::Json
    } else if has_cell_typing(fragments, CellTyping::Typed) && !options.workbook.empty_as_varchar {
        SqlType::Double
    } else {
        SqlType::Text
    };
    for index in 0..schema.columns.len() {
        let inferred_type = infer_column_type(schema, fragments, index);
        let column = &mut schema.columns[index];
        if column.is_declared {
            resolve_declared_type(column, &inferred_type, is_json)?;
        } else if options.types.all_varchar {
            column.sql_type = SqlType::Text;
        } else if is_empty_column(&column.stats) {
            column.sql_type = empty_column_type.clone();
        } else {
            column.sql_type = inferred_type;
            add_inference_note(column, options, &mut schema.warnings);
        }
        column.format = detect_value_format(column);
        add_null_warnings(column, &mut schema.warnings);
        schema
            .warnings
            .extend(build_padding_warning(column, options));
    }
    Ok(())
}

fn detect_value_format(column: &Column) -> ValueFormat {
    let stats = &column.stats;
    let mut format = ValueFormat::DEFAULT;
    if column.sql_type.is_number() {
        format.currency = stats.list_currencies().next().map(|(currency, _)| currency);
    } else if column.sql_type.is_date() {
        format.is_month_first = detect_month_first(stats);
        // Profiling does not examine JSON strings or formulas, so it says nothing about their years.
        format.allows_short_years =
            stats.has_any(ValueFlags::TEXT_DATE) && !stats.has_any(ValueFlags::JSON);
    }
    format
}

fn infer_column_type(
    schema: &TableSchema,
    fragments: &[TableFragment],
    column_index: usize,
) -> SqlType {
    let mut fragment_stats = Vec::new();
    for fragment_index in 0..fragments.len() {
        if let Some(column) = schema.get_fragment_column(fragments, fragment_index, column_index) {
            fragment_stats.push((
                &column.stats,
                schema.get_separator(fragment_index, column_index),
            ));
        }
    }
    infer_type(&schema.columns[column_index].stats, &fragment_stats)
}

fn is_empty_column(stats: &ColumnStats) -> bool {
    stats.value_count() + stats.count_kind(ValueKind::Placeholder) == 0
        && !stats.has_any(ValueFlags::WHITESPACE)
}

fn resolve_declared_type(
    column: &mut Column,
    inferred_type: &SqlType,
    is_json: bool,
) -> Result<()> {
    let is_proved_valid =
        *inferred_type == column.sql_type && FastColumn::find_kind(inferred_type).is_some();
    column.needs_validation = column.sql_type != SqlType::Text && !is_proved_valid;
    if column.sql_type.is_date()
        && column.contract.is_none()
        && let Some(ambiguity) = detect_date_ambiguity(&column.stats)
        && let Some(example) = ambiguity.find_example(&column.stats)
    {
        let message = format!("{example} {}", ambiguity.as_str());
        return Err(ReadError::new(ReadErrorKind::AmbiguousValue, message)
            .with_hint(format_date_hint(&column.stats, "read_options.dateformat")));
    }
    if matches!(column.sql_type, SqlType::List(_) | SqlType::Struct(_))
        && !(is_json && can_parse_members(&column.sql_type))
    {
        // The cells are passed on as strings, for DuckDB to parse.
        column.sql_type = SqlType::Other(column.sql_type.to_string());
    }
    Ok(())
}

/// Whether the reader can split JSON values of `sql_type` into members, at every depth.
fn can_parse_members(sql_type: &SqlType) -> bool {
    match sql_type {
        SqlType::List(item) => can_parse_members(item),
        SqlType::Struct(fields) => {
            !fields.is_empty()
                && fields
                    .iter()
                    .all(|field| can_parse_members(&field.sql_type))
        }
        _ => !sql_type.is_cast_from_json(),
    }
}

fn add_inference_note(column: &mut Column, options: &ReadOptions, warnings: &mut Vec<Diagnostic>) {
    for (path, note) in explain_text_members(&column.stats, &column.sql_type, &column.name) {
        warnings.push(Diagnostic {
            location: note.location,
            ..Diagnostic::new(
                COLUMN_NOT_TYPED,
                format!("member {path:?} is text: {}", note.text),
            )
        });
    }
    let Some(note) = explain_inferred_type(&column.stats, &column.sql_type, options) else {
        return;
    };
    let type_name = if column.sql_type == SqlType::Json {
        "JSON"
    } else {
        "text"
    };
    let message = format!("column {:?} is {type_name}: {}", column.name, note.text);
    warnings.push(Diagnostic {
        location: note.location,
        ..Diagnostic::new(COLUMN_NOT_TYPED, message)
    });
    column.inference_note = Some(note.text);
}

fn add_null_warnings(column: &Column, warnings: &mut Vec<Diagnostic>) {
    warnings.extend(build_null_warning(
        column,
        ValueKind::Error,
        "error cell",
        ERROR_CELL_IS_NULL,
    ));
    if treats_placeholders_as_null(&column.sql_type) {
        warnings.extend(build_null_warning(
            column,
            ValueKind::Placeholder,
            "placeholder",
            PLACEHOLDER_IS_NULL,
        ));
    }
}

/// The warning that text keeps its leading or trailing whitespace, if the column has any.
fn build_padding_warning(column: &Column, options: &ReadOptions) -> Option<Diagnostic> {
    if column.sql_type != SqlType::Text || options.nulls.trim.is_some() {
        return None;
    }
    let first = column.stats.first_padded.as_ref()?;
    let message = format!(
        "column {:?} has text with leading or trailing whitespace, such as {first}",
        column.name
    );
    let warning = Diagnostic::new(PADDED_TEXT, message)
        .with_location(first.location())
        .with_hint("set read_options.trim to true to remove it, or to false to keep it");
    Some(warning)
}

/// The warning that the cells of `kind` are NULL, if the column has any.
fn build_null_warning(
    column: &Column,
    kind: ValueKind,
    noun: &str,
    code: DiagnosticCode,
) -> Option<Diagnostic> {
    let name = &column.name;
    let first = column.stats.first_example(kind)?;
    let message = match column.stats.count_kind(kind) {
        1 => format!("column {name:?}: 1 {noun} is NULL: {first}"),
        count => format!("column {name:?}: {count} {noun}s are NULL; the first is {first}"),
    };
    Some(Diagnostic::new(code, message).with_location(first.location()))
}

fn unknown_column_error(subject: &str, name: &str, columns: &[Column]) -> ReadError {
    let hint = suggest_name(name, columns.iter().map(Column::name)).unwrap_or_else(|| {
        let names: Vec<_> = columns
            .iter()
            .map(|column| format!("{:?}", column.name))
            .collect();
        format!("the columns are {}", names.join(", "))
    });
    let message = format!("{subject} names {name:?}, which is not a column");
    ReadError::new(ReadErrorKind::SchemaMismatch, message).with_hint(hint)
}
