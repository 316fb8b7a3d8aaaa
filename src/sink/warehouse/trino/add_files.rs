//! The action `trino_iceberg_register`: adds files in a bucket to an Iceberg table without reading their rows.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use tablefile_reader::SqlType;

use super::config::TrinoConfig;
use super::dialect::TrinoDialect;
use super::session::TrinoSession;
use crate::error::{Error, Result};
use crate::runtime::RunContext;
use crate::sink::warehouse::connection_parts::ConnectionOrigin;
use crate::sink::warehouse::dialect::Dialect;
use crate::sink::warehouse::query_result::QueryResult;
use crate::sink::warehouse::rest_client::format_json_cell;
use crate::sink::warehouse::session::Session;
use crate::sink::warehouse::sql_builder::join_with_commas;
use crate::sink::warehouse::table_name::{NamePart, TableName};
use crate::sql::{quote_identifier, quote_literal};
use crate::store::Location;

/// The Trino release that introduced the procedure `add_files`.
const MIN_TRINO_VERSION: u32 = 461;

/// Files in a bucket to add to an Iceberg table, without reading their rows. Requires Trino 461.
#[derive(Deserialize, JsonSchema)]
pub struct AddFilesOptions {
    /// catalog.schema.table.
    table: String,
    /// append or replace.
    mode: String,
    /// The URI of the prefix that holds the files, as Trino accesses it.
    location: String,
    /// The Trino type of each column, in order. Trino does not validate the files against these types.
    schema: Map<String, Value>,
    /// PARQUET, ORC or AVRO [default: PARQUET]
    format: Option<String>,
    /// Whether subdirectories are read: true, false or fail [default: true]
    #[serde(default)]
    recursive_directory: Value,
    /// [default: true]
    create_table_if_missing: Option<bool>,
    /// The location of a new table's metadata and data files.
    table_location: Option<String>,
    /// Must be empty, because Trino cannot add files to a partitioned table.
    #[serde(default)]
    partitioning: Vec<String>,
}

/// Validated [`AddFilesOptions`], with the defaults applied.
#[derive(Debug)]
pub struct AddFilesRequest {
    table: Vec<NamePart>,
    replaces_rows: bool,
    creates_missing_table: bool,
    location: String,
    /// The name and the Trino type of each column.
    columns: Vec<(String, String)>,
    format: &'static str,
    recursive_directory: &'static str,
    table_location: Option<String>,
}

impl AddFilesOptions {
    /// Validates the options without I/O.
    pub fn validate(&self) -> Result<AddFilesRequest> {
        let location = Location::parse_writable("location", &self.location)
            .map_err(|error| error.with_setting("location"))?;
        if location.is_local() {
            return Err(invalid_option_error(
                "location",
                "a URI such as s3://bucket/events/",
            ));
        }
        if !self.partitioning.is_empty() {
            return Err(invalid_option_error("partitioning", "empty, because Trino cannot add files to a partitioned table")
                .with_hint("leave partitioning out, or load the files with tablefile load --table --partition-by"));
        }
        let recursive_directory = format_json_cell(&self.recursive_directory);
        Ok(AddFilesRequest {
            table: NamePart::parse_all(&self.table).map_err(|error| error.with_setting("table"))?,
            replaces_rows: parse_choice("mode", &self.mode, &["append", "replace"])? == "replace",
            creates_missing_table: self.create_table_if_missing.unwrap_or(true),
            location: self.location.clone(),
            columns: parse_columns(&self.schema).ok_or_else(|| {
                invalid_option_error(
                    "schema",
                    "a mapping of each column's name to one Trino type",
                )
            })?,
            format: parse_choice(
                "format",
                self.format.as_deref().unwrap_or("PARQUET"),
                &["PARQUET", "ORC", "AVRO"],
            )?,
            recursive_directory: parse_choice(
                "recursive_directory",
                recursive_directory.as_deref().unwrap_or("true"),
                &["true", "false", "fail"],
            )?,
            table_location: self.table_location.clone(),
        })
    }
}

/// Executes `request`, and returns the table's qualified name with the result of `add_files`.
///
/// The table is never dropped, because Trino would delete the files that were registered in it.
pub fn add_files(
    config: &TrinoConfig,
    origin: &ConnectionOrigin,
    request: &AddFilesRequest,
    context: &Arc<RunContext>,
) -> Result<(TableName, QueryResult)> {
    let session = TrinoSession::from_config(config, origin, context)?;
    validate_server_version(
        &session
            .execute_sql("SELECT version()")?
            .into_first_column()
            .concat(),
    )?;
    let table = session.resolve_table_name(&request.table)?;
    let previous_snapshot_id = prepare_table(&session, &table, request)?;
    let sql = format!(
        "ALTER TABLE {} EXECUTE add_files(location => {}, format => {}, recursive_directory => {})",
        TrinoDialect.quote_table_name(&table),
        quote_literal(&request.location),
        quote_literal(request.format),
        quote_literal(&request.recursive_directory.to_uppercase())
    );
    match (session.execute_sql(&sql), previous_snapshot_id) {
        (Ok(result), _) => Ok((table, result)),
        (Err(error), None) => Err(error.with_hint(
            "the table must not be partitioned, and its catalog needs iceberg.add-files-procedure.enabled=true \
             (iceberg.add_files-procedure.enabled before Trino 463)",
        )),
        (Err(error), Some(snapshot_id)) => {
            Err(restore_snapshot(&session, &table, &snapshot_id, error))
        }
    }
}

/// Creates `table` if it is missing, or empties it in the mode `replace`. Returns the snapshot id before emptying.
fn prepare_table(
    session: &TrinoSession,
    table: &TableName,
    request: &AddFilesRequest,
) -> Result<Option<String>> {
    if session.describe_table(table)?.is_empty() {
        if !request.creates_missing_table && !request.replaces_rows {
            return Err(Error::validation_error(format!(
                "{table} does not exist, and create_table_if_missing is false"
            )));
        }
        if !session.has_schema(&table.parent())? {
            session.create_schema(&table.parent())?;
        }
        session.execute_sql(&format!(
            "CREATE TABLE {}",
            format_table_definition(table, request)
        ))?;
        return Ok(None);
    }
    if !request.replaces_rows {
        return Ok(None);
    }
    let refs_table =
        TrinoDialect.quote_table_name(&table.with_name(&format!("{}$refs", table.name())));
    let snapshots = session.execute_sql(&format!(
        "SELECT snapshot_id FROM {refs_table} WHERE name = 'main'"
    ))?;
    session.execute_sql(&format!(
        "CREATE OR REPLACE TABLE {}",
        format_table_definition(table, request)
    ))?;
    Ok(snapshots.into_first_column().pop())
}

/// `table (columns) WITH (properties)`.
fn format_table_definition(table: &TableName, request: &AddFilesRequest) -> String {
    let columns = request
        .columns
        .iter()
        .map(|(name, type_name)| format!("{} {type_name}", quote_identifier(name)));
    let mut properties = vec![format!("format = {}", quote_literal(request.format))];
    if let Some(location) = &request.table_location {
        properties.push(format!("location = {}", quote_literal(location)));
    }
    let table = TrinoDialect.quote_table_name(table);
    format!(
        "{table} ({}) WITH ({})",
        join_with_commas(columns),
        join_with_commas(properties)
    )
}

/// Accepts a `version` that does not start with a number, as a vendor's build may have.
fn validate_server_version(version: &str) -> Result<()> {
    let digits = version
        .split(|c: char| !c.is_ascii_digit())
        .next()
        .unwrap_or_default();
    if digits
        .parse::<u32>()
        .is_ok_and(|release| release < MIN_TRINO_VERSION)
    {
        let message = format!(
            "registering files needs add_files, which requires Trino {MIN_TRINO_VERSION}, and the server is {version}"
        );
        return Err(Error::validation_error(message)
            .with_hint("upgrade Trino, or load the files with tablefile load --table"));
    }
    Ok(())
}

/// Rolls `table` back to `snapshot_id`, and returns `error` with the state in which that leaves the table.
fn restore_snapshot(
    session: &TrinoSession,
    table: &TableName,
    snapshot_id: &str,
    error: Error,
) -> Error {
    let catalog = quote_identifier(&table.0[0]);
    let schema = quote_literal(&table.0[1]);
    let name = quote_literal(table.name());
    match session.execute_sql(&format!(
        "CALL {catalog}.system.rollback_to_snapshot({schema}, {name}, {snapshot_id})"
    )) {
        Ok(_) => error.with_detail(format!("{table} has its old rows again")),
        Err(_) => error.with_hint(format!(
            "{table} is empty; its old rows are in the snapshot {snapshot_id}"
        )),
    }
}

/// Returns `None` if `schema` is empty, or if a value is not exactly one SQL type.
fn parse_columns(schema: &Map<String, Value>) -> Option<Vec<(String, String)>> {
    let mut columns = Vec::new();
    for (name, type_name) in schema {
        let type_name = type_name.as_str()?;
        SqlType::parse(type_name)?;
        columns.push((name.clone(), type_name.to_owned()));
    }
    (!columns.is_empty()).then_some(columns)
}

/// Returns the element of `choices` that equals `value` in any letter case.
fn parse_choice(setting: &str, value: &str, choices: &[&'static str]) -> Result<&'static str> {
    let choice = choices
        .iter()
        .copied()
        .find(|choice| choice.eq_ignore_ascii_case(value));
    choice.ok_or_else(|| invalid_option_error(setting, &format!("one of {}", choices.join(", "))))
}

fn invalid_option_error(setting: &str, expected: &str) -> Error {
    Error::validation_error(format!("{setting} must be {expected}")).with_setting(setting)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn validate_with(key: &str, value: Value) -> Result<AddFilesRequest> {
        let mut options = json!({"table": "t", "mode": "Replace", "location": "s3://lake/in/", "schema": {"id": "INTEGER"}});
        options[key] = value;
        serde_json::from_value::<AddFilesOptions>(options)
            .unwrap()
            .validate()
    }

    #[test]
    fn table_definition_uses_defaults() {
        let request = validate_with("partitioning", json!([])).unwrap();
        assert!(request.replaces_rows && request.creates_missing_table);
        assert_eq!(request.recursive_directory, "true");
        assert_eq!(
            format_table_definition(&TableName(vec!["t".into()]), &request),
            r#""t" ("id" INTEGER) WITH (format = 'PARQUET')"#
        );
    }

    #[test]
    fn invalid_option_error_names_its_setting() {
        for (key, value) in [
            ("location", json!("local/path")),
            ("table", json!("a..b")),
            ("mode", json!("merge")),
            ("format", json!("csv")),
            ("partitioning", json!(["day(ts)"])),
            ("recursive_directory", json!(1)),
            ("schema", json!({})),
            ("schema", json!({"id": "INT); DROP TABLE t"})),
        ] {
            assert_eq!(validate_with(key, value).unwrap_err().setting(), Some(key));
        }
    }

    #[test]
    fn server_version_must_support_add_files() {
        for (version, is_valid) in [
            ("434", false),
            ("460-e.1", false),
            ("461", true),
            ("testversion", true),
        ] {
            assert_eq!(
                validate_server_version(version).is_ok(),
                is_valid,
                "{version}"
            );
        }
    }
}
