//! Decodes every value of an Avro file.

use std::io::Cursor;

use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value;

use super::blocks::BlockReader;
use super::error::{convert_avro_error, corrupt_avro_error, invalid_schema_error};
use crate::error::Result;
use crate::limits::Limits;

pub(super) struct AvroDecoder<'s> {
    blocks: BlockReader,
    datum_reader: GenericDatumReader<'s>,
    block_data: Cursor<Vec<u8>>,
    /// The number of records in `block_data` that have not been read.
    remaining_count: u64,
    limits: Limits,
}

impl<'s> AvroDecoder<'s> {
    pub fn new(blocks: BlockReader, schema: &'s Schema, limits: Limits) -> Result<Self> {
        let datum_reader = GenericDatumReader::builder(schema).build();
        Ok(Self {
            blocks,
            datum_reader: datum_reader.map_err(invalid_schema_error)?,
            block_data: Cursor::default(),
            remaining_count: 0,
            limits,
        })
    }

    /// Returns the next value, or `None` at the end of the file.
    pub fn read_value(&mut self) -> Result<Option<Value>> {
        while self.remaining_count == 0 {
            if self.block_data.position() < self.block_data.get_ref().len() as u64 {
                return Err(corrupt_avro_error(
                    "a block has more data than its record count",
                ));
            }
            let Some(block) = self.blocks.read_block()? else {
                return Ok(None);
            };
            self.remaining_count = block.record_count;
            self.block_data = Cursor::new(block.data);
        }
        self.remaining_count -= 1;
        self.datum_reader
            .read_value(&mut self.block_data)
            .map(Some)
            .map_err(|source| convert_avro_error(&source, &self.limits))
    }
}
