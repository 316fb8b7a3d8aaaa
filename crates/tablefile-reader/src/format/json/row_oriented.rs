//! The row source of JSON that has one value for each row.

use std::sync::Arc;

use super::error::JsonParseError;
use super::records::RecordParser;
use super::split::JsonValueSplitter;
use crate::cell::{Block, BlockSource, RowSource, SourceTraits};
use crate::error::Result;
use crate::format::text::{LineSplitter, TextChunk, TextFile, split_text};
use crate::format::traits::create_source_info;
use crate::options::JsonLayout;

/// How the values of a file map to rows and columns.
pub(super) struct JsonStructure {
    pub layout: JsonLayout,
    /// The column that holds each entire value. `None` makes a column of each key.
    pub value_column: Option<String>,
}

struct JsonBlocks {
    text: TextFile,
    structure: JsonStructure,
    chunks: Vec<TextChunk>,
}

pub(super) fn create_row_source(text: TextFile, structure: JsonStructure) -> Result<RowSource> {
    let (chunks, traits) = match structure.layout {
        JsonLayout::Lines => (split_text(&text, &LineSplitter)?, SourceTraits::JSON_LINES),
        JsonLayout::Array | JsonLayout::Stream => {
            let splitter = JsonValueSplitter {
                is_array: structure.layout == JsonLayout::Array,
            };
            (split_text(&text, &splitter)?, SourceTraits::JSON_RECORDS)
        }
    };
    Ok(RowSource {
        info: Arc::new(create_source_info(&text.file, traits)),
        blocks: Arc::new(JsonBlocks {
            text,
            structure,
            chunks,
        }),
        merged_ranges: Vec::new(),
        formatting: Arc::default(),
    })
}

impl JsonBlocks {
    fn parse_records(&self, text: &str, index: usize) -> Result<Block, JsonParseError> {
        let chunk = self.chunks[index];
        let mut parser = RecordParser::new(text, self.structure.value_column.as_deref());
        match self.structure.layout {
            JsonLayout::Lines => parser.parse_lines(chunk.first_line)?,
            JsonLayout::Stream => parser.parse_stream(chunk.preceding_record_count + 1)?,
            JsonLayout::Array => {
                let is_first_chunk = index == 0;
                let is_last_chunk = index + 1 == self.chunks.len();
                parser.parse_array_items(
                    chunk.preceding_record_count + 1,
                    is_first_chunk,
                    is_last_chunk,
                )?;
            }
        }
        Ok(parser.into_block())
    }
}

impl BlockSource for JsonBlocks {
    fn block_count(&self) -> usize {
        self.chunks.len()
    }

    fn read_block(&self, index: usize) -> Result<Arc<Block>> {
        let chunk = self.chunks[index];
        self.text
            .parse_chunk(chunk, |text| match self.parse_records(text, index) {
                Ok(block) => Ok(Arc::new(block)),
                Err(error) => Err(error.to_read_error(&self.text, text, chunk.first_line)),
            })
    }
}
