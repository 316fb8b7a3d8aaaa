//! Text whose fields have fixed widths. It is a variant of CSV, which `read_options.widths` selects.

mod alignment;
mod column_spans;
mod cut_line;
mod line_model;
mod line_parser;
mod lines;

use std::sync::Arc;

pub(super) use self::alignment::validate_not_aligned;
use self::line_parser::LineParser;
use self::lines::{normalize_padding, read_complete_lines};
use super::text::{LineSplitter, TextChunk, TextFile, split_text};
use super::traits::{ReadContext, create_source_info};
use crate::cell::{Block, BlockSource, RowSource, SourceTraits};
use crate::error::Result;
use crate::input_file::InputFile;

/// How much of the file shows which columns are typed, and which are separated by spaces.
const SAMPLE_BYTES: usize = 1 << 16;

struct FixedWidthBlocks {
    text: TextFile,
    parser: LineParser,
    chunks: Vec<TextChunk>,
}

pub(super) fn open_row_source(
    file: &InputFile,
    text: TextFile,
    context: ReadContext<'_>,
) -> Result<RowSource> {
    let sample = read_complete_lines(&text, SAMPLE_BYTES)?;
    let parser = LineParser::new(&sample, context.options);
    let chunks = split_text(&text, &LineSplitter)?;
    // Like a tab, spaces say nothing about the locale.
    let traits = SourceTraits::from_delimiter("\t");
    Ok(RowSource {
        info: Arc::new(create_source_info(file, traits)),
        blocks: Arc::new(FixedWidthBlocks {
            text,
            parser,
            chunks,
        }),
        merged_ranges: Vec::new(),
        formatting: Arc::default(),
    })
}

impl BlockSource for FixedWidthBlocks {
    fn block_count(&self) -> usize {
        self.chunks.len()
    }

    fn read_block(&self, index: usize) -> Result<Arc<Block>> {
        let chunk = self.chunks[index];
        self.text.parse_chunk(chunk, |text| {
            Ok(Arc::new(
                self.parser
                    .parse_lines(&normalize_padding(text), chunk.first_line),
            ))
        })
    }
}
