//! Infers the structure of row-oriented JSON from the start of the file.

use super::row_oriented::JsonStructure;
use crate::error::Result;
use crate::format::text::TextFile;
use crate::format::traits::ReadContext;
use crate::options::JsonLayout;
use crate::value::json::create_parser;

const SAMPLE_BYTES: usize = 1 << 16;
const SAMPLE_LINE_COUNT: usize = 20;
/// The name of the only column, if values are not split by key and the options declare none.
const DEFAULT_VALUE_COLUMN: &str = "json";

/// Whether `head` starts as a JSON object does, or as an array of objects, arrays or strings.
pub(super) fn has_json_signature(head: &[u8]) -> bool {
    // `decode` follows a byte order mark, so it also reads UTF-16.
    let (text, ..) = encoding_rs::UTF_8.decode(head);
    match text.trim_start().split_at_checked(1) {
        Some(("{", rest)) => is_next_character_in(rest, "\"}"),
        Some(("[", rest)) => is_next_character_in(rest, "{[]\""),
        _ => false,
    }
}

pub(super) fn sniff_structure(text: &TextFile, context: ReadContext<'_>) -> Result<JsonStructure> {
    let options = context.options;
    let sample = String::from_utf8_lossy_owned(text.read_head(SAMPLE_BYTES)?);
    let layout = options
        .json
        .format
        .row_layout()
        .unwrap_or_else(|| detect_layout(&sample, context.skips_malformed_rows));
    if options
        .json
        .records
        .unwrap_or_else(|| has_object_values(&sample, layout))
    {
        return Ok(JsonStructure {
            layout,
            value_column: None,
        });
    }
    let value_column = match options.types.columns.as_slice() {
        [(name, _)] => name.clone(),
        _ => DEFAULT_VALUE_COLUMN.to_owned(),
    };
    Ok(JsonStructure {
        layout,
        value_column: Some(value_column),
    })
}

fn detect_layout(sample: &str, skips_malformed_rows: bool) -> JsonLayout {
    let lines: Vec<_> = sample
        .lines()
        .filter(|line| !line.trim().is_empty())
        .take(SAMPLE_LINE_COUNT)
        .collect();
    let Some(first_line) = lines.first() else {
        return JsonLayout::Lines;
    };
    let is_first_line_complete = is_complete_value(first_line);
    if first_line.trim_start().starts_with('[') && (lines.len() == 1 || !is_first_line_complete) {
        return JsonLayout::Array;
    }
    let is_pretty_printed = lines.iter().any(|line| line.trim_end() == "{");
    if is_first_line_complete && !is_pretty_printed {
        return JsonLayout::Lines;
    }
    if skips_malformed_rows
        && lines
            .iter()
            .any(|line| line.starts_with('{') && is_complete_value(line))
    {
        return JsonLayout::Lines;
    }
    JsonLayout::Stream
}

/// Whether the rows are objects. True if the sample has no rows.
fn has_object_values(sample: &str, layout: JsonLayout) -> bool {
    match layout {
        JsonLayout::Array => sample
            .trim_start()
            .strip_prefix('[')
            .is_none_or(|items| is_next_character_in(items, "{]")),
        JsonLayout::Stream => is_next_character_in(sample, "{]"),
        // A malformed first line must not decide, so one object among the first lines is enough.
        JsonLayout::Lines => {
            is_next_character_in(sample, "{]")
                || sample
                    .lines()
                    .take(SAMPLE_LINE_COUNT)
                    .any(|line| line.starts_with('{'))
        }
    }
}

fn is_complete_value(line: &str) -> bool {
    let mut parser = create_parser(line);
    parser.next_skip().is_ok() && parser.finish().is_ok()
}

/// Whether the first character of `text` after whitespace is one of `characters`, or there is none.
fn is_next_character_in(text: &str, characters: &str) -> bool {
    text.trim_start()
        .chars()
        .next()
        .is_none_or(|character| characters.contains(character))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn layout_is_detected_from_the_first_lines() {
        assert_eq!(detect_layout("[1, 2]\n", false), JsonLayout::Array);
        assert_eq!(detect_layout("[\n1\n]", false), JsonLayout::Array);
        assert_eq!(detect_layout("[1]\n[2]\n", false), JsonLayout::Lines);
        assert_eq!(detect_layout("{}\n{\n}\n", false), JsonLayout::Stream);
    }

    #[test]
    fn malformed_first_line_gives_lines_only_when_malformed_rows_are_skipped() {
        let sample = "{\"a\": \n{\"a\": 1}\n";
        assert_eq!(detect_layout(sample, false), JsonLayout::Stream);
        assert_eq!(detect_layout(sample, true), JsonLayout::Lines);
    }
}
