//! Reads the header and the blocks of an object container file.
//!
//! The library's own reader ends at a block with no records and at some truncations, validates the schema too
//! strictly, and needs a C library for xz.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};

use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value;
use apache_avro::{Codec, Schema, util};

use super::error::{convert_avro_error, corrupt_avro_error, oversized_block_error};
use crate::container::create_xz_decoder;
use crate::error::{ReadError, ReadErrorKind, Result};
use crate::limits::{Limits, MAX_NESTING};

const READ_BUFFER_BYTES: usize = 1 << 16;

pub(super) struct BlockReader {
    input: BufReader<File>,
    schema_json: Vec<u8>,
    codec: BlockCodec,
    sync_marker: [u8; 16],
    max_block_bytes: usize,
    limits: Limits,
}

pub(super) struct RecordBlock {
    pub record_count: u64,
    /// The decompressed records.
    pub data: Vec<u8>,
}

enum BlockCodec {
    Library(Codec),
    Xz,
}

impl BlockReader {
    pub fn new(handle: File, limits: Limits) -> Result<Self> {
        // Both settings are process-wide, and only their first call has an effect. One level of
        // nesting can take three frames: a union, a name and a record.
        util::max_decode_recursion_depth(3 * (MAX_NESTING as usize + 2));
        let max_block_bytes = util::max_allocation_bytes(
            util::DEFAULT_MAX_ALLOCATION_BYTES.max(limits.row_bytes.max() as usize),
        );
        let mut reader = Self {
            input: BufReader::with_capacity(READ_BUFFER_BYTES, handle),
            schema_json: Vec::new(),
            codec: BlockCodec::Library(Codec::Null),
            sync_marker: [0; 16],
            max_block_bytes,
            limits,
        };
        let _signature: [u8; 4] = reader.read_array()?;
        if let Value::Map(metadata) = reader.read_value(&Schema::map(Schema::Bytes).build())? {
            for (key, value) in metadata {
                match (key.as_str(), value) {
                    ("avro.schema", Value::Bytes(json)) => reader.schema_json = json,
                    ("avro.codec", Value::Bytes(name)) => reader.codec = parse_codec(&name)?,
                    _ => {}
                }
            }
        }
        reader.sync_marker = reader.read_array()?;
        Ok(reader)
    }

    pub fn schema_json(&self) -> &[u8] {
        &self.schema_json
    }

    /// Returns the next block, or `None` at the end of the file.
    pub fn read_block(&mut self) -> Result<Option<RecordBlock>> {
        if self
            .input
            .fill_buf()
            .map_err(corrupt_avro_error)?
            .is_empty()
        {
            return Ok(None);
        }
        let (Value::Long(record_count @ 0..), Value::Bytes(data)) = (
            self.read_value(&Schema::Long)?,
            self.read_value(&Schema::Bytes)?,
        ) else {
            return Err(corrupt_avro_error("a block has a negative record count"));
        };
        if self.read_array()? != self.sync_marker {
            return Err(corrupt_avro_error(
                "a block does not end with the sync marker",
            ));
        }
        Ok(Some(RecordBlock {
            record_count: record_count as u64,
            // A block with no records is not decompressed, because the limits count only records.
            data: if record_count == 0 {
                Vec::new()
            } else {
                self.decompress_block(data)?
            },
        }))
    }

    fn decompress_block(&self, mut data: Vec<u8>) -> Result<Vec<u8>> {
        if let BlockCodec::Library(codec) = self.codec {
            codec
                .decompress(&mut data)
                .map_err(|source| convert_avro_error(&source, &self.limits))?;
            return Ok(data);
        }
        let mut decompressed = Vec::new();
        create_xz_decoder(&*data)
            .take(self.max_block_bytes as u64 + 1)
            .read_to_end(&mut decompressed)
            .map_err(corrupt_avro_error)?;
        if decompressed.len() > self.max_block_bytes {
            return Err(oversized_block_error(self.max_block_bytes, &self.limits));
        }
        Ok(decompressed)
    }

    fn read_value(&mut self, schema: &Schema) -> Result<Value> {
        GenericDatumReader::builder(schema)
            .build()
            .and_then(|reader| reader.read_value(&mut self.input))
            .map_err(|source| convert_avro_error(&source, &self.limits))
    }

    fn read_array<const LENGTH: usize>(&mut self) -> Result<[u8; LENGTH]> {
        let mut bytes = [0; LENGTH];
        self.input
            .read_exact(&mut bytes)
            .map_err(corrupt_avro_error)?;
        Ok(bytes)
    }
}

fn parse_codec(name: &[u8]) -> Result<BlockCodec> {
    let name = String::from_utf8_lossy(name);
    if name == "xz" {
        return Ok(BlockCodec::Xz);
    }
    name.parse().map(BlockCodec::Library).map_err(|_| {
        let message = format!(
            "the file has the codec {name:?}, and not deflate, snappy, zstandard, bzip2 or xz"
        );
        ReadError::new(ReadErrorKind::UnsupportedFormat, message)
    })
}
