//! Turns each [`Transform`] into a query over `src`, and stacks those queries as views.

use std::collections::HashMap;

use tablefile_reader::{NameCase, ReadOptions, SqlType};

use super::connection::DuckDbConnection;
use super::query_config::{Transform, TransformStep};
use super::result_column::{ResultColumn, find_column, format_unknown_column_hint};
use super::source_table::SourceTable;
use super::source_view::SourceView;
use crate::error::{Error, ErrorKind, Result};
use crate::sql::{quote_identifier, replace_in_code, split_query};

/// A column of a transform's result.
struct SelectItem {
    name: String,
    expression: String,
}

/// Applies the transforms that `read_options.flatten` and `read_options.name_case` ask for.
pub(super) fn apply_read_transforms(
    connection: &DuckDbConnection,
    view: &mut SourceView,
    options: &ReadOptions,
) -> Result<()> {
    let flatten = options
        .columns
        .flatten
        .clone()
        .map(|separator| Transform::Flatten { separator });
    let change_case = options.columns.name_case.map(Transform::ChangeNameCase);
    for transform in flatten.into_iter().chain(change_case) {
        let columns = connection.describe_relation("src")?;
        let sql = build_transform_sql(&transform, &columns).map_err(|error| {
            error
                .with_kind(ErrorKind::Read)
                .with_hint("choose another separator in read_options.flatten, or remove read_options.name_case")
        })?;
        view.push_transform(connection, sql)?;
    }
    Ok(())
}

/// Applies one transform of a job.
pub(super) fn apply_step(
    connection: &DuckDbConnection,
    view: &mut SourceView,
    step: &TransformStep,
    table: &SourceTable,
) -> Result<()> {
    let add_label = |error: Error| error.with_context(&step.label);
    let columns = connection
        .describe_relation("src")
        .map_err(|error| add_label(error.into()))?;
    let sql = build_transform_sql(&step.transform, &columns).map_err(add_label)?;
    // After a failure there is no `src` to describe.
    let details = view.format_details(connection, table);
    let Err(source) = view.push_transform(connection, sql) else {
        return Ok(());
    };
    let may_depend_on_types = source.kind.may_depend_on_types();
    let error = add_label(source.into()).with_detail(details);
    if may_depend_on_types && let Some(hint) = table.format_types_hint() {
        return Err(error.with_hint(hint));
    }
    Err(error)
}

/// The query of a transform that contains the user's SQL, or `None` for any other transform.
pub(super) fn build_user_sql(transform: &Transform) -> Result<Option<String>> {
    match transform {
        Transform::Sql { .. } | Transform::Filter { .. } => {
            build_transform_sql(transform, &[]).map(Some)
        }
        _ => Ok(None),
    }
}

/// The query that applies `transform` to a `src` that has `columns`.
fn build_transform_sql(transform: &Transform, columns: &[ResultColumn]) -> Result<String> {
    let mut items: Vec<_> = columns.iter().map(SelectItem::from_column).collect();
    match transform {
        Transform::Sql { sql } => {
            return extract_single_query(&replace_in_code(sql, "<source>", "src"));
        }
        Transform::Filter { condition } => {
            return extract_single_query(&format!("SELECT * FROM src WHERE ({condition}\n)"));
        }
        Transform::Rename { mapping } => {
            for (name, new_name) in mapping {
                items[require_column(columns, name)?]
                    .name
                    .clone_from(new_name);
            }
        }
        Transform::Cast {
            columns: type_names,
        } => {
            for (name, type_name) in type_names {
                let item = &mut items[require_column(columns, name)?];
                item.expression = format!("CAST({} AS {type_name})", item.expression);
            }
        }
        Transform::Flatten { separator } => {
            for (item, column) in std::mem::take(&mut items).into_iter().zip(columns) {
                flatten_item(item, &column.sql_type, separator, &mut items);
            }
        }
        Transform::ChangeNameCase(name_case) => {
            for item in &mut items {
                item.name = match name_case {
                    NameCase::Lower => item.name.to_lowercase(),
                    NameCase::Upper => item.name.to_uppercase(),
                };
            }
        }
    }
    build_select_sql(&items)
}

impl SelectItem {
    fn from_column(column: &ResultColumn) -> Self {
        Self {
            name: column.name.clone(),
            expression: format!("src.{}", quote_identifier(&column.name)),
        }
    }
}

fn extract_single_query(sql: &str) -> Result<String> {
    let statements = split_query(sql)?;
    if !statements.setup.is_empty() {
        return Err(Error::query_error("a transform is one query")
            .with_hint("put set-up statements in settings.sql"));
    }
    Ok(sql[statements.query].to_owned())
}

fn require_column(columns: &[ResultColumn], name: &str) -> Result<usize> {
    find_column(columns, name).ok_or_else(|| {
        Error::query_error(format!("there is no column {name:?}"))
            .with_hint(format_unknown_column_hint(columns, name))
    })
}

/// Appends `item` to `output`, or if it is a struct, its members at any depth.
fn flatten_item(
    item: SelectItem,
    sql_type: &SqlType,
    separator: &str,
    output: &mut Vec<SelectItem>,
) {
    let SqlType::Struct(fields) = sql_type else {
        output.push(item);
        return;
    };
    for field in fields {
        let member = SelectItem {
            name: format!("{}{separator}{}", item.name, field.name),
            expression: format!("{}.{}", item.expression, quote_identifier(&field.name)),
        };
        flatten_item(member, &field.sql_type, separator, output);
    }
}

/// Rejects duplicate names, because DuckDB would silently add a number to them.
fn build_select_sql(items: &[SelectItem]) -> Result<String> {
    let mut expressions_by_name = HashMap::new();
    let mut select_list = Vec::new();
    for SelectItem { name, expression } in items {
        if let Some(previous) = expressions_by_name.insert(name.to_ascii_lowercase(), expression) {
            return Err(Error::query_error(format!(
                "the columns {} and {} would both be named {name:?}",
                previous.trim_prefix("src."),
                expression.trim_prefix("src.")
            )));
        }
        select_list.push(format!("{expression} AS {}", quote_identifier(name)));
    }
    Ok(format!("SELECT {} FROM src", select_list.join(", ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_columns(definitions: &[(&str, &str)]) -> Vec<ResultColumn> {
        definitions
            .iter()
            .map(|(name, type_name)| {
                ResultColumn::from_type_name(name.to_string(), type_name.to_string())
            })
            .collect()
    }

    #[test]
    fn source_placeholder_is_replaced_only_outside_quotes_and_comments() {
        let sql =
            r#"SELECT "<source>" /* <source> */ FROM <source> WHERE tag = '<source>'"#.to_owned();
        assert_eq!(
            build_user_sql(&Transform::Sql { sql }).unwrap().unwrap(),
            r#"SELECT "<source>" /* <source> */ FROM src WHERE tag = '<source>'"#
        );
    }

    #[test]
    fn sql_transform_rejects_setup_statements() {
        let sql = "SET x = 1; FROM src".to_owned();
        assert_eq!(
            build_user_sql(&Transform::Sql { sql })
                .unwrap_err()
                .to_string(),
            "a transform is one query"
        );
    }

    #[test]
    fn flatten_expands_nested_structs_but_not_lists() {
        let columns = build_columns(&[("a", "STRUCT(b STRUCT(c DATE), d STRUCT(e DATE)[])")]);
        let transform = Transform::Flatten {
            separator: "_".to_owned(),
        };
        assert_eq!(
            build_transform_sql(&transform, &columns).unwrap(),
            r#"SELECT src."a"."b"."c" AS "a_b_c", src."a"."d" AS "a_d" FROM src"#
        );
    }

    #[test]
    fn rename_rejects_duplicate_names() {
        let columns = build_columns(&[("a", "DATE"), ("b", "DATE")]);
        let mapping = [("B".to_owned(), "A".to_owned())].into();
        let error = build_transform_sql(&Transform::Rename { mapping }, &columns).unwrap_err();
        assert_eq!(
            error.to_string(),
            r#"the columns "a" and "b" would both be named "A""#
        );
    }
}
