//! Transcodes an Avro file to JSON records, within the limits.

use apache_avro::Schema;
use apache_avro::schema::{NamesRef, ResolvedSchema};
use apache_avro::types::Value;

use super::blocks::BlockReader;
use super::decoder::AvroDecoder;
use super::error::invalid_schema_error;
use super::to_json::{write_object, write_value};
use super::type_mapping::map_column_types;
use super::writer_schema::parse_writer_schema;
use crate::error::{ReadError, ReadErrorKind, Result, RowUnit, SourceLocation};
use crate::format::json::RecordSpool;
use crate::format::traits::{ReadContext, SingleSourceFile};
use crate::input_file::InputFile;
use crate::limits::Limits;

/// The only column of a file whose values are not records.
const VALUE_COLUMN: &str = "value";

/// The decoded size of a value.
struct ValueSize {
    /// The length of its strings, bytes and map keys, plus 1 for every other value in it.
    byte_count: u64,
    nesting_depth: u64,
}

pub(super) fn transcode_file(
    file: &InputFile,
    context: ReadContext<'_>,
) -> Result<SingleSourceFile> {
    let limits = &context.options.limits;
    let add_location = |error: ReadError| error.with_location(file.location());
    let blocks = BlockReader::new(file.open_handle()?, *limits).map_err(add_location)?;
    let schema = parse_writer_schema(blocks.schema_json()).map_err(add_location)?;
    let mut decoder = AvroDecoder::new(blocks, &schema, *limits).map_err(add_location)?;
    let resolved_schema = ResolvedSchema::new(&schema)
        .map_err(|source| add_location(invalid_schema_error(source)))?;
    let named_schemas = resolved_schema.get_names();
    let columns = map_column_types(&list_columns(&schema), named_schemas, limits.columns)
        .map_err(add_location)?;

    let compressed_bytes = file.read_size()?;
    let mut spool = RecordSpool::new(file, context)?;
    let mut json = Vec::new();
    let mut record_number = 0_u32;
    let mut inflated_bytes = 0;
    let mut json_bytes = 0;
    while let Some(value) = decoder.read_value().map_err(add_location)? {
        record_number = record_number.saturating_add(1);
        inflated_bytes += check_record(&value, limits)
            .map_err(|error| error.with_location(locate_record(file, record_number)))?;
        json.clear();
        if write_record(&mut json, &value, &schema, named_schemas).is_none() {
            let message =
                format!("record {record_number} holds a value that is out of its type's range");
            return Err(file.create_error(ReadErrorKind::InvalidValue, message));
        }
        // JSON repeats the field names in each record. They use disk space, so they count against
        // the size limit, but they do not indicate a decompression bomb.
        json_bytes += json.len() as u64;
        limits
            .check_inflation(compressed_bytes, inflated_bytes)
            .and_then(|()| limits.check_inflated_size(json_bytes))
            .map_err(add_location)?;
        spool.write_record(&json)?;
    }
    Ok(SingleSourceFile::with_declared_columns(
        spool.into_row_source()?,
        columns,
    ))
}

fn list_columns(schema: &Schema) -> Vec<(&str, &Schema)> {
    match schema {
        Schema::Record(record) => record
            .fields
            .iter()
            .map(|field| (field.name.as_str(), &field.schema))
            .collect(),
        _ => vec![(VALUE_COLUMN, schema)],
    }
}

/// Writes a top-level value as a JSON object with the keys of [`list_columns`].
fn write_record(
    json: &mut Vec<u8>,
    value: &Value,
    schema: &Schema,
    named_schemas: &NamesRef<'_>,
) -> Option<()> {
    match schema {
        Schema::Record(_) => write_value(json, value, schema, named_schemas),
        _ => write_object(json, [(VALUE_COLUMN, value, schema)], named_schemas),
    }
}

fn locate_record(file: &InputFile, record_number: u32) -> SourceLocation {
    SourceLocation {
        row: Some(record_number),
        row_unit: RowUnit::Record,
        ..file.location()
    }
}

/// Checks each cell of a top-level value against `limits`, and returns their total size in bytes.
fn check_record(value: &Value, limits: &Limits) -> Result<u64> {
    match value {
        Value::Record(fields) if !fields.is_empty() => fields
            .iter()
            .map(|(_, cell)| check_cell(cell, limits))
            .sum(),
        _ => check_cell(value, limits),
    }
}

fn check_cell(cell: &Value, limits: &Limits) -> Result<u64> {
    let size = measure_value(cell);
    limits
        .cell_bytes
        .check_count(size.byte_count, "bytes in one cell")?;
    limits.check_nesting(size.nesting_depth)?;
    Ok(size.byte_count)
}

fn measure_value(value: &Value) -> ValueSize {
    let length = match value {
        Value::Union(_, variant) => return measure_value(variant),
        Value::Array(items) => return measure_members(items.iter().map(|item| (0, item))),
        Value::Record(fields) => {
            return measure_members(fields.iter().map(|(_, field)| (0, field)));
        }
        Value::Map(entries) => {
            return measure_members(entries.iter().map(|(key, entry)| (key.len(), entry)));
        }
        Value::String(text) => text.len(),
        Value::Bytes(bytes) | Value::Fixed(_, bytes) => bytes.len(),
        _ => 1,
    };
    ValueSize {
        byte_count: length.max(1) as u64,
        nesting_depth: 0,
    }
}

/// Measures an array, record or map from the key length and the value of each member.
fn measure_members<'a>(members: impl Iterator<Item = (usize, &'a Value)>) -> ValueSize {
    let mut total = ValueSize {
        byte_count: 1,
        nesting_depth: 1,
    };
    for (key_length, member) in members {
        let size = measure_value(member);
        total.byte_count += key_length as u64 + size.byte_count;
        total.nesting_depth = total.nesting_depth.max(size.nesting_depth + 1);
    }
    total
}
