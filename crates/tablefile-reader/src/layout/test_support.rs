//! In-memory sources for unit tests.

use std::sync::Arc;

use serde_json::Value;

use crate::cell::{Block, Cell, LineInfo, RowSource, SourceInfo, SourceTraits};
use crate::limits::Limits;
use crate::options::ReadOptions;

pub(crate) fn parse_options(options: Value) -> ReadOptions {
    ReadOptions::from_json(&options, Limits::default()).unwrap()
}

/// Splits each line of `text` at `delimiter`, with no quoting. The first line is `first_line`.
pub(crate) fn build_text_block(text: &str, delimiter: &str, first_line: u32) -> Block {
    let mut block = Block::default();
    for (line, number) in text.lines().zip(first_line..) {
        let byte_range = block.append_text(line);
        let mut field_count = 0;
        for field in line.split(delimiter) {
            if !field.is_empty() {
                block.push_cell(field_count, Cell::Field(field));
            }
            field_count += 1;
        }
        block.end_line(
            number,
            LineInfo {
                field_count,
                byte_range,
                ..LineInfo::default()
            },
        );
    }
    block
}

/// A delimited file named `in.csv`, with at most `block_row_count` lines in each block.
pub(crate) fn build_text_source(text: &str, delimiter: &str, block_row_count: usize) -> RowSource {
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let mut blocks = Vec::new();
    let mut first_line = 1;
    for chunk in lines.chunks(block_row_count) {
        blocks.push(Arc::new(build_text_block(
            &chunk.concat(),
            delimiter,
            first_line,
        )));
        first_line += chunk.len() as u32;
    }
    let info = SourceInfo {
        mail_headers: None,
        file: "in.csv".to_owned(),
        sheet: None,
        sheet_position: None,
        modified: jiff::Timestamp::UNIX_EPOCH,
        traits: SourceTraits::from_delimiter(delimiter),
        delimiter: Some(delimiter.to_owned()),
    };
    RowSource {
        info: Arc::new(info),
        blocks: Arc::new(blocks),
        merged_ranges: Vec::new(),
        formatting: Arc::default(),
    }
}

/// A comma-separated file of one block.
pub(crate) fn build_csv_source(text: &str) -> RowSource {
    build_text_source(text, ",", usize::MAX)
}
