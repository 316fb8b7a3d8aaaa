//! Resolves the SQL of a job: its transforms, its query, and the constraints on the result.

use std::path::Path;

use tablefile_reader::SqlType;

use super::options::{DestinationOptions, QueryOptions};
use super::values::{parse_choice, setting_error};
use crate::airflow::TemplateContext;
use crate::engine::{QueryConfig, RowOrder, Transform, TransformStep};
use crate::error::{Error, Result};
use crate::sink::PartitionColumn;
use crate::sql::SqlSyntax;

const ROW_ORDERS: [(&str, RowOrder); 2] = [("all", RowOrder::All), ("query", RowOrder::Query)];

/// `templates` renders the content of `sql_file`. `destination` decides the row order.
pub fn resolve_query(
    options: &QueryOptions,
    destination: &DestinationOptions,
    templates: &TemplateContext,
) -> Result<QueryConfig> {
    let sql = resolve_sql(options, templates)?;
    tracing::debug!("the query is:\n{sql}");
    let checks = options.check.clone().unwrap_or_default();
    for check in &checks {
        validate_not_blank("check", check)?;
    }
    if let Some(latest_by) = &options.latest_by {
        validate_not_blank("latest_by", latest_by)?;
    }
    // Sorting makes a retry of a partition write the same bytes. A single named file and an Arrow stream keep the
    // query's order.
    let default_order = if destination.files.dest_file.is_some() || destination.is_arrow_stream() {
        RowOrder::Query
    } else {
        RowOrder::All
    };
    Ok(QueryConfig {
        steps: resolve_steps(options.steps.clone().unwrap_or_default())?,
        sql,
        order: parse_choice("order", destination.common.order.as_deref(), &ROW_ORDERS)?
            .unwrap_or(default_order),
        checks,
        unique: options
            .unique
            .iter()
            .flatten()
            .map(|columns| split_column_list(columns))
            .collect(),
        partition_by: PartitionColumn::parse_list(
            destination
                .common
                .partition_by
                .as_deref()
                .unwrap_or_default(),
        )
        .map_err(|error| error.with_setting("partition_by"))?
        .into_iter()
        .map(|column| column.name)
        .collect(),
        latest_by: options.latest_by.clone(),
    })
}

fn resolve_sql(options: &QueryOptions, templates: &TemplateContext) -> Result<String> {
    match (&options.sql, &options.sql_file) {
        (Some(_), Some(_)) => Err(setting_error("sql", "and sql_file cannot both be set")),
        (Some(sql), None) if is_sql_file_name(sql.trim()) => {
            Err(setting_error("sql", "is the name of a file").with_hint("set sql_file instead"))
        }
        (Some(sql), None) => {
            validate_not_blank("sql", sql)?;
            Ok(sql.clone())
        }
        (None, Some(path)) => {
            validate_not_blank("sql_file", path)?;
            read_sql_file(path, templates).map_err(|error| error.with_setting("sql_file"))
        }
        (None, None) => Ok(QueryConfig::DEFAULT_SQL.to_owned()),
    }
}

fn is_sql_file_name(text: &str) -> bool {
    text.ends_with(".sql") && !text.contains(char::is_whitespace)
}

fn read_sql_file(path: &str, templates: &TemplateContext) -> Result<String> {
    let subject = format!("sql_file {path:?}");
    let content = std::fs::read_to_string(path)
        .map_err(|source| Error::validation_error(format!("{subject} cannot be read: {source}")))?;
    tracing::info!("the query is in {path:?}");
    let template = content.trim_start_matches('\u{feff}');
    let sql = templates.render_sql(
        &subject,
        template,
        SqlSyntax::DUCKDB,
        Path::new(path).parent(),
    )?;
    if sql.trim().is_empty() {
        return Err(Error::validation_error(format!("{subject} is blank")));
    }
    Ok(sql)
}

/// Labels the steps that have no label, and validates the types of casts.
fn resolve_steps(mut steps: Vec<TransformStep>) -> Result<Vec<TransformStep>> {
    for (index, step) in steps.iter_mut().enumerate() {
        if step.label.is_empty() {
            step.label = format!("step {}", index + 1);
        }
        if let Transform::Cast { columns } = &step.transform
            && let Some(type_name) = columns
                .values()
                .find(|type_name| SqlType::parse(type_name).is_none())
        {
            return Err(
                Error::validation_error(format!("{type_name:?} is not one SQL type"))
                    .with_context(&step.label)
                    .with_setting("steps"),
            );
        }
    }
    Ok(steps)
}

fn split_column_list(columns: &str) -> Vec<String> {
    columns
        .split(',')
        .map(|name| name.trim().to_owned())
        .collect()
}

fn validate_not_blank(key: &str, text: &str) -> Result<()> {
    if text.trim().is_empty() {
        return Err(setting_error(key, "is blank"));
    }
    Ok(())
}
