//! Decodes the rows of a query response.
//!
//! The login requests JSON results. Arrow is decoded too, because fakesnow, the emulator on which the integration
//! tests and users' local jobs run, ignores that parameter and always returns Arrow.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::Read;
use std::ops::Range;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use duckdb::arrow::array::{Array, AsArray};
use duckdb::arrow::datatypes::{Date32Type, Int32Type, Int64Type};
use duckdb::arrow::util::display::array_value_to_string;
use flate2::read::GzDecoder;
use jiff::SignedDuration;
use jiff::civil::DateTime;
use serde::Deserialize;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::secret::Secret;
use crate::sink::warehouse::query_result::{QueryResult, WireType};
use crate::sink::warehouse::rest_client::{RestClient, format_json_cell};

/// The values of `statementTypeId` for DML statements.
const DML_STATEMENT_TYPES: Range<u64> = 0x3000..0x4000;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const NANOS_PER_SECOND: i128 = 1_000_000_000;
const UNIX_EPOCH: DateTime = jiff::civil::datetime(1970, 1, 1, 0, 0, 0, 0);

type TextRow = Vec<Option<String>>;

/// The `data` of a query response.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SnowflakeResultSet {
    statement_type_id: Option<u64>,
    #[serde(rename = "rowtype")]
    columns: Option<Vec<SnowflakeColumn>>,
    #[serde(rename = "rowset")]
    json_rows: Option<Vec<Vec<Value>>>,
    #[serde(rename = "rowsetBase64")]
    arrow_base64: Option<String>,
    #[serde(rename = "total")]
    total_row_count: Option<u64>,
    /// The rows of a large result that are not in the response itself.
    chunks: Option<Vec<ResultChunk>>,
    /// The request headers for `chunks`, which include an encryption key.
    chunk_headers: Option<BTreeMap<String, Secret>>,
}

#[derive(Deserialize)]
struct SnowflakeColumn {
    name: String,
    #[serde(rename = "type")]
    logical_type: SnowflakeType,
}

/// The column types that are not strings.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SnowflakeType {
    Boolean,
    Fixed,
    Real,
    Binary,
    Date,
    Time,
    TimestampNtz,
    #[serde(alias = "timestamp_ltz")]
    TimestampTz,
    #[serde(other)]
    Other,
}

impl SnowflakeType {
    fn to_wire_type(self) -> WireType {
        match self {
            Self::Boolean => WireType::Boolean,
            Self::Fixed => WireType::Decimal,
            Self::Real => WireType::Float,
            Self::Binary => WireType::HexBinary,
            Self::Date => WireType::Date,
            Self::Time => WireType::Time,
            Self::TimestampNtz => WireType::Timestamp,
            Self::TimestampTz => WireType::TimestampTz,
            Self::Other => WireType::Text,
        }
    }
}

#[derive(Deserialize)]
struct ResultChunk {
    /// A presigned URL.
    url: Secret,
}

/// Converts `result_set`, and downloads its chunks until there are `max_rows` rows.
pub(super) fn read_result_set(
    result_set: SnowflakeResultSet,
    max_rows: usize,
    client: &RestClient,
) -> Result<QueryResult> {
    let columns = result_set.columns.unwrap_or_default();
    let mut rows = match result_set.arrow_base64.as_deref() {
        None | Some("") => format_json_rows(&result_set.json_rows.unwrap_or_default()),
        Some(encoded) => decode_arrow_rows(encoded, &columns)?,
    };
    let chunk_headers = result_set.chunk_headers.unwrap_or_default();
    for chunk in result_set.chunks.unwrap_or_default() {
        if rows.len() >= max_rows {
            break;
        }
        rows.extend(download_chunk(&chunk, &chunk_headers, client)?);
    }
    let is_dml = result_set
        .statement_type_id
        .is_some_and(|id| DML_STATEMENT_TYPES.contains(&id));
    if is_dml && let Some(row_count) = sum_affected_rows(&rows, &columns) {
        return Ok(QueryResult {
            affected_row_count: Some(row_count),
            ..QueryResult::default()
        });
    }
    Ok(QueryResult {
        returned_row_count: result_set.total_row_count.unwrap_or(rows.len() as u64),
        rows: rows
            .into_iter()
            .take(max_rows)
            .map(|row| format_row(row, &columns))
            .collect(),
        column_types: columns
            .iter()
            .map(|column| column.logical_type.to_wire_type())
            .collect(),
        columns: columns.into_iter().map(|column| column.name).collect(),
        affected_row_count: None,
    })
}

/// A DML statement returns one row, with columns such as `number of rows inserted`.
fn sum_affected_rows(rows: &[TextRow], columns: &[SnowflakeColumn]) -> Option<u64> {
    rows.iter()
        .flatten()
        .zip(columns)
        .filter(|(_, column)| column.name.starts_with("number of rows"))
        .filter_map(|(count, _)| count.as_ref()?.parse::<u64>().ok())
        .reduce(|total, count| total + count)
}

fn format_json_rows(rows: &[Vec<Value>]) -> Vec<TextRow> {
    rows.iter()
        .map(|row| row.iter().map(format_json_cell).collect())
        .collect()
}

fn download_chunk(
    chunk: &ResultChunk,
    headers: &BTreeMap<String, Secret>,
    client: &RestClient,
) -> Result<Vec<TextRow>> {
    let response = client.send_request(|client| {
        let mut request = client.get(chunk.url.expose());
        for (name, value) in headers {
            request = request.header(name, value.expose());
        }
        request
    })?;
    decode_json_chunk(&response.error_for_status()?.body)
}

/// A chunk is a comma-separated sequence of JSON arrays, which may be compressed with gzip.
fn decode_json_chunk(body: &[u8]) -> Result<Vec<TextRow>> {
    let mut json = vec![b'['];
    if body.starts_with(&GZIP_MAGIC) {
        GzDecoder::new(body)
            .read_to_end(&mut json)
            .map_err(decode_error)?;
    } else {
        json.extend_from_slice(body);
    }
    json.push(b']');
    let rows: Vec<Vec<Value>> = serde_json::from_slice(&json).map_err(decode_error)?;
    Ok(format_json_rows(&rows))
}

/// Decodes a base64-encoded Arrow IPC stream into the wire format of JSON results.
fn decode_arrow_rows(encoded: &str, columns: &[SnowflakeColumn]) -> Result<Vec<TextRow>> {
    let bytes = BASE64_STANDARD.decode(encoded).map_err(decode_error)?;
    let mut rows = Vec::new();
    for batch in
        arrow_ipc::reader::StreamReader::try_new(bytes.as_slice(), None).map_err(decode_error)?
    {
        let batch = batch.map_err(decode_error)?;
        for row_index in 0..batch.num_rows() {
            let arrays = batch.columns().iter().zip(columns);
            rows.push(
                arrays
                    .map(|(array, column)| decode_arrow_cell(array, row_index, column.logical_type))
                    .collect(),
            );
        }
    }
    Ok(rows)
}

fn decode_arrow_cell(
    array: &dyn Array,
    row_index: usize,
    logical_type: SnowflakeType,
) -> Option<String> {
    if array.is_null(row_index) {
        return None;
    }
    match (logical_type, array.as_struct_opt()) {
        (SnowflakeType::TimestampNtz | SnowflakeType::TimestampTz, Some(fields)) => {
            let seconds = fields
                .column_by_name("epoch")?
                .as_primitive_opt::<Int64Type>()?
                .value(row_index);
            let nanos = fields
                .column_by_name("fraction")?
                .as_primitive_opt::<Int32Type>()?
                .value(row_index);
            Some(format_seconds(
                i128::from(seconds) * NANOS_PER_SECOND + i128::from(nanos),
            ))
        }
        (SnowflakeType::Time, _) => Some(format_seconds(
            array
                .as_primitive_opt::<Int64Type>()?
                .value(row_index)
                .into(),
        )),
        (SnowflakeType::Date, _) => Some(
            array
                .as_primitive_opt::<Date32Type>()?
                .value(row_index)
                .to_string(),
        ),
        _ => array_value_to_string(array, row_index).ok(),
    }
}

/// Formats `nanos` as seconds with nine decimal digits.
fn format_seconds(nanos: i128) -> String {
    let sign = if nanos < 0 { "-" } else { "" };
    format!(
        "{sign}{}.{:09}",
        nanos.abs() / NANOS_PER_SECOND,
        nanos.abs() % NANOS_PER_SECOND
    )
}

fn format_row(row: TextRow, columns: &[SnowflakeColumn]) -> TextRow {
    row.into_iter()
        .zip(columns)
        .map(|(cell, column)| {
            cell.map(|value| format_wire_value(&value, column.logical_type).unwrap_or(value))
        })
        .collect()
}

/// On the wire, a date is days since 1970, a time or timestamp is seconds, and a boolean is a digit.
///
/// Returns `None` if `value` needs no conversion or is not in that format.
fn format_wire_value(value: &str, logical_type: SnowflakeType) -> Option<String> {
    match logical_type {
        SnowflakeType::Boolean => {
            Some((value == "1" || value.eq_ignore_ascii_case("true")).to_string())
        }
        SnowflakeType::Date => {
            let day_count = i64::from(value.parse::<i32>().ok()?);
            Some(
                UNIX_EPOCH
                    .checked_add(SignedDuration::from_hours(day_count * 24))
                    .ok()?
                    .date()
                    .to_string(),
            )
        }
        SnowflakeType::Time => Some(parse_epoch_seconds(value)?.time().to_string()),
        SnowflakeType::TimestampNtz => Some(parse_epoch_seconds(value)?.to_string()),
        SnowflakeType::TimestampTz => Some(format!("{}Z", parse_epoch_seconds(value)?)),
        _ => None,
    }
}

/// Ignores the UTC offset that follows the seconds of a `TIMESTAMP_TZ` after a space.
fn parse_epoch_seconds(value: &str) -> Option<DateTime> {
    let seconds = value.split(' ').next()?;
    let duration: SignedDuration = format!("{seconds}s").parse().ok()?;
    UNIX_EPOCH.checked_add(duration).ok()
}

fn decode_error(source: impl Display) -> Error {
    Error::infrastructure_error(format!("cannot decode Snowflake's result rows: {source}"))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use duckdb::arrow::array::{ArrayRef, Date32Array, Int64Array, RecordBatch};
    use serde_json::json;

    use super::*;
    use crate::sink::warehouse::rest_client::test_support::{MockServer, create_context};

    fn read_json(data: Value, max_rows: usize) -> QueryResult {
        let client = RestClient::new("Snowflake", None, &create_context()).unwrap();
        read_result_set(client.parse_value(data).unwrap(), max_rows, &client).unwrap()
    }

    #[test]
    fn wire_values_are_formatted_by_column_type() {
        for (type_name, value, expected) in [
            ("boolean", "1", "true"),
            ("date", "-1", "1969-12-31"),
            ("time", "3723.000000000", "01:02:03"),
            ("timestamp_ntz", "-1.500000000", "1969-12-31T23:59:58.5"),
            ("timestamp_ltz", "0.000000000", "1970-01-01T00:00:00Z"),
            (
                "timestamp_tz",
                "86400.250000000 1620",
                "1970-01-02T00:00:00.25Z",
            ),
            ("fixed", "007", "007"),
        ] {
            let result = read_json(
                json!({"rowtype": [{"name": "C", "type": type_name}], "rowset": [[value], [null]]}),
                9,
            );
            assert_eq!(result.rows, [[Some(expected.to_owned())], [None]]);
        }
    }

    #[test]
    fn dml_result_sums_affected_rows() {
        let columns = ["inserted", "updated"]
            .map(|verb| json!({"name": format!("number of rows {verb}"), "type": "fixed"}));
        let result = read_json(
            json!({"statementTypeId": 0x3400, "rowtype": columns, "rowset": [["2", "3"]]}),
            9,
        );
        assert_eq!(result.affected_row_count, Some(5));
        assert!(result.rows.is_empty());
    }

    #[test]
    fn chunks_are_downloaded_until_max_rows() {
        let server = MockServer::start_with(vec![(200, r#"["b"],["c"]"#.to_owned())]);
        let data = json!({
            "rowtype": [{"name": "C", "type": "text"}], "rowset": [["a"]], "total": 5,
            "chunks": [{"url": server.url}, {"url": server.url}], "chunkHeaders": {"key": "dummy"},
        });
        let result = read_json(data, 2);
        assert_eq!(result.returned_row_count, 5);
        assert_eq!(result.into_first_column(), ["a", "b"]);
        assert_eq!(server.take_requests()[0].headers["key"], "dummy");
    }

    #[test]
    fn arrow_rows_are_formatted_like_json_rows() {
        let dates: ArrayRef = Arc::new(Date32Array::from(vec![Some(-1), None]));
        let times: ArrayRef = Arc::new(Int64Array::from(vec![Some(1_500_000_000), None]));
        let batch = RecordBatch::try_from_iter([("D", dates), ("T", times)]).unwrap();
        let mut writer =
            arrow_ipc::writer::StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
        writer.write(&batch).unwrap();
        let encoded = BASE64_STANDARD.encode(writer.into_inner().unwrap());
        let columns = json!([{"name": "D", "type": "date"}, {"name": "T", "type": "time"}]);
        let result = read_json(json!({"rowtype": columns, "rowsetBase64": encoded}), 9);
        assert_eq!(
            result.rows,
            [
                [Some("1969-12-31".to_owned()), Some("00:00:01.5".to_owned())],
                [None, None]
            ]
        );
    }
}
