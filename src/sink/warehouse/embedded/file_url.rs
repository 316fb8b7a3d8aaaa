//! URLs that name a file, such as `duckdb:warehouse.duckdb?lock_timeout=5`.

use serde_json::{Map, Value};

use crate::airflow::{Connection, Extras};

/// A connection whose extras are the keys of the URL's `query`, and `settings`.
pub fn build_file_connection(
    conn_type: &str,
    query: &str,
    settings: &[(&str, &str)],
) -> Connection {
    let mut extras: Map<String, Value> = form_urlencoded::parse(query.as_bytes())
        .map(|(key, value)| (key.into_owned(), value.into()))
        .collect();
    for &(key, value) in settings {
        extras.insert(key.to_owned(), value.into());
    }
    Connection {
        conn_type: Some(conn_type.to_owned()),
        extras: Extras::new(extras),
        ..Connection::default()
    }
}
