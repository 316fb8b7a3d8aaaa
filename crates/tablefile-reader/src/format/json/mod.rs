//! JSON: one array, one value per line, concatenated values, or one object of columns.

mod column_oriented;
mod error;
mod fast_path;
mod records;
mod row_oriented;
mod sniff;
mod split;
mod spool;

pub(crate) use self::error::SINGLE_COLUMN_HINT;
pub(super) use self::spool::RecordSpool;
use super::text::TextFile;
use super::traits::{DetectionRule, FileFormat, OpenFile, ReadContext, SingleSourceFile};
use crate::error::Result;
use crate::input_file::InputFile;
use crate::options::{InputFormat, JsonFormat};

pub(super) struct JsonFileFormat;

impl FileFormat for JsonFileFormat {
    fn input_format(&self) -> InputFormat {
        InputFormat::Json
    }

    fn description(&self) -> &'static str {
        "JSON"
    }

    fn suffixes(&self) -> &'static [&'static str] {
        &[".json", ".jsonl", ".ndjson"]
    }

    fn detection_rule(&self) -> DetectionRule {
        DetectionRule::Text
    }

    fn matches_signature(&self, head: &[u8]) -> bool {
        sniff::has_json_signature(head)
    }

    fn open_file<'a>(
        &self,
        file: &'a InputFile,
        context: ReadContext<'a>,
    ) -> Result<Box<dyn OpenFile + 'a>> {
        let text = TextFile::open_file(file, context)?;
        let source = if matches!(context.options.json.format, JsonFormat::Columns) {
            column_oriented::transpose_columns(&text, context)?
        } else {
            let structure = sniff::sniff_structure(&text, context)?;
            row_oriented::create_row_source(text, structure)?
        };
        Ok(Box::new(SingleSourceFile::new(source)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::error::ReadErrorKind;
    use crate::format::test_support::TestFile;

    fn read_rows(content: &str, options: Value) -> Result<Vec<String>> {
        TestFile::new("a.json", content, options).read_rows(&JsonFileFormat)
    }

    #[test]
    fn every_layout_gives_the_same_records() {
        for content in [
            r#"[{"a": 1, "b": "x"}, {"b": [2], "a": null}]"#,
            "{\"a\": 1, \"b\": \"x\"}\n{\"b\": [2], \"a\": null}\n",
            "{\n\"a\": 1, \"b\": \"x\"\n}{\"b\": [2], \"a\": null}",
        ] {
            assert_eq!(
                read_rows(content, json!({})).unwrap(),
                ["1: a=1 b=x", "2: b=[2]"],
                "{content}"
            );
        }
    }

    #[test]
    fn values_that_are_not_objects_fill_one_column() {
        assert_eq!(
            read_rows("[1, [2]]", json!({})).unwrap(),
            ["1: json=1", "2: json=[2]"]
        );
    }

    #[test]
    fn malformed_line_does_not_affect_other_lines_or_add_keys() {
        let input = TestFile::new(
            "a.json",
            "{\"a\": 1}\n{\"b\": 1, \"b\": 2}\n3\n{\"a\": 4}",
            json!({}),
        );
        assert_eq!(
            input.read_rows(&JsonFileFormat).unwrap(),
            [
                "1: a=1",
                "2: the object has the key \"b\" twice",
                "3: the value is not an object",
                "4: a=4"
            ]
        );
        let block = input
            .read_source(&JsonFileFormat)
            .unwrap()
            .blocks
            .read_block(0)
            .unwrap();
        assert_eq!(block.keys.len(), 1);
    }

    #[test]
    fn truncated_array_is_an_error_with_its_position() {
        let error = read_rows("[\n{\"a\": 1},\n{\"a\": 2}", json!({})).unwrap_err();
        assert_eq!(error.kind(), ReadErrorKind::CorruptInput);
        assert_eq!(
            error.to_string(),
            "a.json, line 3: the JSON is malformed or cut off at character 9: expected `,` or `]`"
        );
    }

    #[test]
    fn column_oriented_json_is_transposed() {
        let options = json!({"format": "columns"});
        assert_eq!(
            read_rows(r#"{"a": [1, 2], "b": ["x", null]}"#, options.clone()).unwrap(),
            ["1: a=1 b=x", "2: a=2"]
        );
        assert_eq!(
            read_rows(r#"{"a": {"p": 1}, "b": {"q": 2, "p": 3}}"#, options).unwrap(),
            ["1: index=p a=1 b=3", "2: index=q b=2"]
        );
    }

    #[test]
    fn column_oriented_json_rejects_inconsistent_columns() {
        for (content, fragment) in [
            (r#"{"a": [1], "b": [1, 2]}"#, "\"b\" differs in length"),
            (r#"{"a": {"0": 1, "0": 2}}"#, "one row label twice"),
            (r#"{"a": [1], "a": [2]}"#, "is given twice"),
            (r#"{"a": 1}"#, "neither an object nor an array"),
            (r#"{"index": {"p": 1}}"#, "\"index\""),
            ("[]", "not one object"),
        ] {
            let error = read_rows(content, json!({"format": "columns"})).unwrap_err();
            assert!(error.to_string().contains(fragment), "{error}");
        }
    }
}
