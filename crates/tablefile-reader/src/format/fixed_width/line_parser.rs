//! Cuts lines into fields. A title or a note stays one field, as it is in a CSV file.

use std::ops::Range;

use super::cut_line::CutLine;
use super::line_model::LineModel;
use super::lines::{PAGE_BREAK, is_ruler, split_lines};
use crate::cell::{Block, LineInfo};
use crate::options::{CsvOptions, ReadOptions};

const WIDTH_MISMATCH_HINT: &str = "correct read_options.widths, or the line";
/// About the size of a padded field.
const BYTES_PER_CELL: usize = 8;

pub(super) struct LineParser {
    options: CsvOptions,
    model: LineModel,
}

impl LineParser {
    /// `sample` is the first lines of the file.
    pub fn new(sample: &str, options: &ReadOptions) -> Self {
        let widths = &options.csv.widths;
        let mut lines = Vec::new();
        let skipped_count = options.layout.skip.unwrap_or(0) as usize;
        for ((_, text), number) in split_lines(sample).zip(1..).skip(skipped_count) {
            if !is_ruler(text) && !is_comment(text, &options.csv) {
                let mut line = CutLine::default();
                line.cut_text(text, widths);
                lines.push((number, line));
            }
        }
        Self {
            options: options.csv.clone(),
            model: LineModel::from_sample(&lines, widths.len()),
        }
    }

    pub fn parse_lines(&self, text: &str, first_line: u32) -> Block {
        let mut block = Block::with_capacity(text.len() / BYTES_PER_CELL);
        block.parse_error_hint = WIDTH_MISMATCH_HINT;
        let mut line = CutLine::default();
        for ((offset, line_text), number) in split_lines(text).zip(first_line..) {
            let line_end = offset + line_text.len();
            let mut info = LineInfo {
                field_count: 1,
                byte_range: (offset as u32, line_end as u32),
                is_comment: is_comment(line_text, &self.options),
                is_unterminated: line_end == text.len(),
                ..LineInfo::default()
            };
            line.cut_text(line_text, &self.options.widths);
            if info.is_comment || self.model.is_free_text(&line, number) {
                // The title of a printed page is no heading of the rows below it.
                info.is_comment |=
                    text[..offset].ends_with(PAGE_BREAK) && self.model.repeats_title(line_text);
                push_trimmed_field(&mut block, 0, text, offset..line_end);
                block.end_line(number, info);
                continue;
            }
            for (field, column) in line.fields.iter().zip(0..) {
                push_trimmed_field(
                    &mut block,
                    column,
                    text,
                    offset + field.start..offset + field.end,
                );
            }
            // A line may lack its trailing spaces, but a short last line may also be cut off.
            info.field_count = if info.is_unterminated {
                line.fields.len() as u32
            } else {
                self.options.widths.len() as u32
            };
            match self.find_width_mismatch(&line) {
                Some(message) => block.end_malformed_line(number, info, message),
                None => block.end_line(number, info),
            }
        }
        block.set_text(text.to_owned());
        block
    }

    /// Returns why `line` does not fit the widths, if it does not.
    #[inline]
    fn find_width_mismatch(&self, line: &CutLine<'_>) -> Option<String> {
        if !line.get_excess().is_empty() && !self.options.truncate_rows {
            let total_width: usize = self.options.widths.iter().sum();
            let length = line.text.trim_ascii_end().chars().count();
            return Some(format!(
                "the line has {length} characters, and read_options.widths add up to {total_width}"
            ));
        }
        let position = self.model.find_overflow(line)? + 1;
        Some(format!(
            "a value crosses the end of field {position} of read_options.widths"
        ))
    }
}

fn is_comment(line: &str, options: &CsvOptions) -> bool {
    let prefix = options.comment.as_deref();
    prefix.is_some_and(|prefix| line.starts_with(prefix))
}

#[inline]
fn push_trimmed_field(block: &mut Block, column: u32, text: &str, byte_range: Range<usize>) {
    let unpadded = text.as_bytes()[byte_range.clone()].trim_ascii_start();
    let start = byte_range.end - unpadded.len();
    let length = unpadded.trim_ascii_end().len();
    if length > 0 {
        block.push_field(column, start..start + length);
    }
}
