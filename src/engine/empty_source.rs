//! `src` for files that have a header and no rows, so that the names of the query's columns can be found.

use tablefile_reader::Table;

use super::connection::DuckDbConnection;
use crate::error::Result;
use crate::sql::quote_identifier;

/// Creates the view `src`, with the columns of `table` and no rows. No cell says what their types are, so they have
/// the type of NULL, which most functions accept.
pub(super) fn create_empty_view(connection: &DuckDbConnection, table: &Table) -> Result<()> {
    let items: Vec<_> = table
        .columns()
        .iter()
        .map(|column| format!("NULL AS {}", quote_identifier(column.name())))
        .collect();
    if !connection.is_duckdb_1()? {
        connection.set_global("legacy_disable_null_type", "false")?;
    }
    connection.execute_sql(&format!(
        "CREATE OR REPLACE VIEW src AS SELECT {} WHERE false",
        items.join(", ")
    ))?;
    Ok(())
}
