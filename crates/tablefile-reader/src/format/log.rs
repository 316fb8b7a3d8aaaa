//! Log files. A record is a line, or the lines from one match of `record_start` to the next. Each named group of
//! `line_pattern` is a column; without that option, the record is the column `message`.

use std::borrow::Cow;
use std::sync::Arc;

use super::text::{LineSplitter, RecordBoundary, RecordSplitter, TextChunk, TextFile, split_text};
use super::traits::{
    DetectionRule, FileFormat, OpenFile, ReadContext, SingleSourceFile, create_source_info,
};
use crate::cell::{Block, BlockSource, Cell, LineInfo, RowSource, SourceTraits};
use crate::error::Result;
use crate::input_file::InputFile;
use crate::options::{InputFormat, LogOptions};
use crate::python_regex::PythonRegex;
use crate::sql_type::SqlType;

const MESSAGE_COLUMN: &str = "message";

pub(super) struct LogFormat;

struct LogBlocks {
    text: TextFile,
    options: LogOptions,
    chunks: Vec<TextChunk>,
}

struct LogRecord<'a> {
    text: Cow<'a, str>,
    first_line: u32,
}

/// Splits before a line that matches `record_start`.
struct RecordStartSplitter<'a>(&'a PythonRegex);

impl FileFormat for LogFormat {
    fn input_format(&self) -> InputFormat {
        InputFormat::Log
    }

    fn description(&self) -> &'static str {
        "a log"
    }

    fn suffixes(&self) -> &'static [&'static str] {
        &[".log"]
    }

    /// Many logs are JSON Lines.
    fn detection_rule(&self) -> DetectionRule {
        DetectionRule::TextWithWeakSuffix
    }

    fn open_file<'a>(
        &self,
        file: &'a InputFile,
        context: ReadContext<'a>,
    ) -> Result<Box<dyn OpenFile + 'a>> {
        let text = TextFile::open_file(file, context)?;
        let options = context.options.log.clone();
        let chunks = match &options.record_start {
            Some(pattern) => split_text(&text, &RecordStartSplitter(pattern))?,
            None => split_text(&text, &LineSplitter)?,
        };
        let has_pattern = options.line_pattern.is_some();
        // Like a JSON string, a message is exact: no rule trims it or reads it as NULL.
        let traits = if has_pattern {
            SourceTraits::LOG_LINES
        } else {
            SourceTraits::JSON_LINES
        };
        let source = RowSource {
            info: Arc::new(create_source_info(file, traits)),
            blocks: Arc::new(LogBlocks {
                text,
                options,
                chunks,
            }),
            merged_ranges: Vec::new(),
            formatting: Arc::default(),
        };
        if has_pattern {
            return Ok(Box::new(SingleSourceFile::new(source)));
        }
        let columns = vec![(MESSAGE_COLUMN.to_owned(), SqlType::Text)];
        Ok(Box::new(SingleSourceFile::with_declared_columns(
            source, columns,
        )))
    }
}

impl RecordSplitter for RecordStartSplitter<'_> {
    fn find_last_boundary(&self, window: &[u8], _: u32, _: bool) -> Option<RecordBoundary> {
        // Only a complete line can be matched. If the search fails here, it fails with its line number in parsing.
        let mut line_feeds = memchr::memrchr_iter(b'\n', window);
        let mut line_end = line_feeds.next()?;
        for line_feed in line_feeds {
            let line = String::from_utf8_lossy(&window[line_feed + 1..line_end]);
            let line = line.split('\r').next().unwrap_or_default();
            if self.0.is_match(line).unwrap_or(false) {
                return Some(RecordBoundary::from_offset(line_feed + 1));
            }
            line_end = line_feed;
        }
        None
    }
}

impl LogBlocks {
    fn split_records<'a>(&self, text: &'a str, first_line: u32) -> Result<Vec<LogRecord<'a>>> {
        // A clone has its own search cache, which threads would otherwise contend for.
        let record_start = self.options.record_start.clone();
        let mut records: Vec<LogRecord<'a>> = Vec::new();
        let lines = text.lines().flat_map(|line| line.split('\r'));
        for (line, line_number) in lines.zip(first_line..) {
            if let (Some(pattern), Some(record)) = (&record_start, records.last_mut())
                && pattern
                    .capture_groups(line)
                    .map_err(|error| error.with_location(self.text.locate_line(line_number)))?
                    .is_none()
            {
                record.text.to_mut().extend(["\n", line]);
                continue;
            }
            records.push(LogRecord {
                text: line.into(),
                first_line: line_number,
            });
        }
        Ok(records)
    }

    fn match_records(&self, records: &[LogRecord<'_>], pattern: PythonRegex) -> Result<Block> {
        let groups: Vec<_> = pattern.named_groups().collect();
        let mut block = Block::default();
        block.keys = groups.iter().map(|(_, name)| (*name).to_owned()).collect();
        for record in records {
            let text = record.text.trim_end_matches('\n');
            if text.trim().is_empty() {
                continue;
            }
            let line_info = append_record(&mut block, text);
            let captures = pattern
                .capture_groups(text)
                .map_err(|error| error.with_location(self.text.locate_line(record.first_line)))?;
            let Some(captures) = captures else {
                let message = "read_options.line_pattern does not match it".to_owned();
                block.end_malformed_line(record.first_line, line_info, message);
                continue;
            };
            for ((group_index, _), column) in groups.iter().zip(0..) {
                if let Some(group) = captures.get(*group_index)
                    && !group.as_str().is_empty()
                {
                    block.push_cell(column, Cell::Field(group.as_str()));
                }
            }
            block.end_line(record.first_line, line_info);
        }
        Ok(block)
    }
}

fn build_message_block(records: &[LogRecord<'_>]) -> Block {
    let mut block = Block::default();
    block.keys.insert(MESSAGE_COLUMN.to_owned());
    for record in records {
        let line_info = append_record(&mut block, &record.text);
        block.push_cell(0, Cell::JsonString(&record.text));
        block.end_line(record.first_line, line_info);
    }
    block
}

fn append_record(block: &mut Block, text: &str) -> LineInfo {
    LineInfo {
        byte_range: block.append_text(text),
        ..LineInfo::default()
    }
}

impl BlockSource for LogBlocks {
    fn block_count(&self) -> usize {
        self.chunks.len()
    }

    fn read_block(&self, index: usize) -> Result<Arc<Block>> {
        let chunk = self.chunks[index];
        let block = self.text.parse_chunk(chunk, |text| {
            let records = self.split_records(text, chunk.first_line)?;
            match self.options.line_pattern.clone() {
                Some(pattern) => self.match_records(&records, pattern),
                None => Ok(build_message_block(&records)),
            }
        })?;
        Ok(Arc::new(block))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cell::{CellTyping, SourceShape};
    use crate::format::test_support::TestFile;

    fn create_log() -> TestFile {
        let options = json!({"line_pattern": r"^(?P<level>[A-Z]+)( (?P<code>\d+))?$"});
        TestFile::new("a.log", "INFO 7\r\n\nWARN\rtraceback\n", options)
    }

    #[test]
    fn log_is_keyed_records_of_text_cells() {
        let traits = create_log().read_source(&LogFormat).unwrap().info.traits;
        assert_eq!(traits.shape, SourceShape::Records);
        assert_eq!(traits.cells, CellTyping::Text);
    }

    #[test]
    fn named_groups_become_columns() {
        assert_eq!(
            create_log().read_rows(&LogFormat).unwrap(),
            [
                "1: level=INFO code=7",
                "3: level=WARN",
                "4: read_options.line_pattern does not match it"
            ]
        );
    }
}
