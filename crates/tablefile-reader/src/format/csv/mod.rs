//! Delimited text.

mod detect;
mod dialect;
mod quote_hint;
mod quoting;
mod row_tally;
mod sample;
mod search;
mod sniff;
mod split;
mod tokenizer;

use std::sync::Arc;

use self::detect::detect_dialect;
use self::dialect::CsvDialect;
use self::quote_hint::select_quote_hint;
use self::tokenizer::{UNCLOSED_QUOTE_MESSAGE, tokenize_text};
use super::fixed_width;
use super::text::{TextChunk, TextFile};
use super::traits::{
    DetectionRule, FileFormat, OpenFile, ReadContext, SingleSourceFile, create_source_info,
};
use crate::cell::{Block, BlockSource, RowSource, SourceInfo, SourceTraits};
use crate::error::{ReadErrorKind, Result};
use crate::input_file::InputFile;
use crate::limits::MAX_COLUMNS;
use crate::options::InputFormat;

pub(super) struct CsvFormat;

struct CsvBlocks {
    text: TextFile,
    info: Arc<SourceInfo>,
    dialect: CsvDialect,
    chunks: Vec<TextChunk>,
    skips_malformed_rows: bool,
}

impl FileFormat for CsvFormat {
    fn input_format(&self) -> InputFormat {
        InputFormat::Csv
    }

    fn description(&self) -> &'static str {
        "text"
    }

    fn suffixes(&self) -> &'static [&'static str] {
        &[".csv", ".tsv"]
    }

    fn detection_rule(&self) -> DetectionRule {
        DetectionRule::Text
    }

    fn open_file<'a>(
        &self,
        file: &'a InputFile,
        context: ReadContext<'a>,
    ) -> Result<Box<dyn OpenFile + 'a>> {
        let text = TextFile::open_file(file, context)?;
        let options = context.options;
        if !options.csv.widths.is_empty() {
            let source = fixed_width::open_row_source(file, text, context)?;
            return Ok(Box::new(SingleSourceFile::new(source)));
        }
        let (dialect, chunks) = detect_dialect(&text, context)?;
        if options.csv.delim.is_none() && options.csv.new_line.is_none() && !dialect.has_sep_line {
            fixed_width::validate_not_aligned(&text, &dialect.delimiter, options)?;
        }
        let info = Arc::new(SourceInfo {
            delimiter: Some(dialect.delimiter.clone()),
            ..create_source_info(file, SourceTraits::from_delimiter(&dialect.delimiter))
        });
        Ok(Box::new(SingleSourceFile::new(RowSource {
            info: Arc::clone(&info),
            blocks: Arc::new(CsvBlocks {
                text,
                info,
                dialect,
                chunks,
                skips_malformed_rows: context.skips_malformed_rows,
            }),
            merged_ranges: Vec::new(),
            formatting: Arc::default(),
        })))
    }
}

impl BlockSource for CsvBlocks {
    fn block_count(&self) -> usize {
        self.chunks.len()
    }

    fn read_block(&self, index: usize) -> Result<Arc<Block>> {
        let chunk = self.chunks[index];
        let tokenized = self.text.parse_chunk(chunk, |text| {
            Ok(tokenize_text(text, chunk.first_line, &self.dialect))
        })?;
        let mut block = tokenized.block;
        block.parse_error_hint = select_quote_hint(&block, &self.dialect);
        // Even in a title or a note, because the lines after it may be the rest of a truncated field.
        if let Some(line) = tokenized.unclosed_quote_line
            && !self.skips_malformed_rows
        {
            let error =
                self.info
                    .row_error(ReadErrorKind::CorruptInput, line, UNCLOSED_QUOTE_MESSAGE);
            return Err(error.with_hint(format!(
                "{}; --rejects sets bad rows aside",
                block.parse_error_hint
            )));
        }
        if let Some(line) = tokenized.overlong_line {
            let message = format!("the row has more than {MAX_COLUMNS} fields");
            let error = self
                .info
                .row_error(ReadErrorKind::LimitExceeded, line, message);
            return Err(error.with_hint("check read_options.delim and new_line"));
        }
        Ok(Arc::new(block))
    }
}
