//! Avro object container files.
//!
//! The records are transcoded to JSON, and the file's schema declares their column types, so all
//! the rules for JSON records apply.

mod blocks;
mod decoder;
mod error;
mod to_json;
mod transcode;
mod type_mapping;
mod writer_schema;

use std::thread;

use super::traits::{DetectionRule, FileFormat, OpenFile, ReadContext};
use crate::error::{ReadError, ReadErrorKind, Result};
use crate::input_file::InputFile;
use crate::options::InputFormat;

/// The decoder recurses, with frames that in a debug build are too large for a worker's stack.
const DECODER_STACK_BYTES: usize = 64 << 20;

pub(super) struct AvroFormat;

impl FileFormat for AvroFormat {
    fn input_format(&self) -> InputFormat {
        InputFormat::Avro
    }

    fn description(&self) -> &'static str {
        "Avro"
    }

    fn suffixes(&self) -> &'static [&'static str] {
        &[".avro"]
    }

    fn detection_rule(&self) -> DetectionRule {
        DetectionRule::Binary
    }

    fn matches_signature(&self, head: &[u8]) -> bool {
        head.starts_with(b"Obj\x01")
    }

    fn has_raw_cells(&self) -> bool {
        false
    }

    fn open_file<'a>(
        &self,
        file: &'a InputFile,
        context: ReadContext<'a>,
    ) -> Result<Box<dyn OpenFile + 'a>> {
        let open_file = thread::scope(|scope| {
            let decoder_thread = thread::Builder::new()
                .stack_size(DECODER_STACK_BYTES)
                .spawn_scoped(scope, || transcode::transcode_file(file, context))
                .map_err(|source| {
                    ReadError::new(
                        ReadErrorKind::Io,
                        format!("cannot start a thread: {source}"),
                    )
                })?;
            decoder_thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })?;
        Ok(Box::new(open_file))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::format::test_support::TestFile;
    use crate::sql_type::SqlType;

    const SYNC_MARKER: &[u8] = b"0123456789abcdef";

    /// Encodes a non-negative Avro `long`.
    fn encode_long(number: usize) -> Vec<u8> {
        let mut zigzag = number << 1;
        let mut bytes = Vec::new();
        while zigzag >= 0x80 {
            bytes.push(zigzag as u8 | 0x80);
            zigzag >>= 7;
        }
        bytes.push(zigzag as u8);
        bytes
    }

    fn encode_string(text: &str) -> Vec<u8> {
        [&encode_long(text.len()), text.as_bytes()].concat()
    }

    /// Builds a file from the record count and the stored bytes of each block.
    fn build_container(schema: &str, codec: &str, blocks: &[(usize, Vec<u8>)]) -> Vec<u8> {
        let mut bytes = b"Obj\x01\x04".to_vec();
        for text in ["avro.schema", schema, "avro.codec", codec] {
            bytes.extend(encode_string(text));
        }
        bytes.push(0);
        bytes.extend(SYNC_MARKER);
        for (record_count, data) in blocks {
            bytes.extend(encode_long(*record_count));
            bytes.extend(encode_long(data.len()));
            bytes.extend(data);
            bytes.extend(SYNC_MARKER);
        }
        bytes
    }

    /// Builds a file of `string` values, with one block for each slice.
    fn build_file(blocks: &[&[&str]]) -> Vec<u8> {
        let encode_block = |values: &&[&str]| {
            let data = values.iter().flat_map(|value| encode_string(value));
            (values.len(), data.collect())
        };
        let blocks: Vec<_> = blocks.iter().map(encode_block).collect();
        build_container("\"string\"", "null", &blocks)
    }

    fn read_bytes(bytes: impl AsRef<[u8]>) -> Result<Vec<String>> {
        TestFile::new("a.avro", bytes, json!({})).read_rows(&AvroFormat)
    }

    #[test]
    fn bzip2_and_xz_codecs_are_read() {
        for bytes in [
            &include_bytes!("../../../tests/fixtures/containers/bzip2.avro")[..],
            include_bytes!("../../../tests/fixtures/containers/xz.avro"),
        ] {
            assert_eq!(
                read_bytes(bytes).unwrap(),
                ["1: item=tea", "2: item=coffee"]
            );
        }
    }

    #[test]
    fn writer_schema_may_have_invalid_names_and_defaults() {
        let schema = json!({"type": "record", "name": "Order-Line", "namespace": "db-1.public", "fields": [
            {"name": "order \"id\"", "type": "string", "default": null},
            {"name": "size", "type": {"type": "enum", "name": "2", "symbols": ["x-l"], "default": "m"}},
            {"name": "default", "type": "db-1.public.2", "default": 7},
        ]});
        let record = [encode_string("a"), vec![0, 0]].concat();
        let bytes = build_container(&schema.to_string(), "null", &[(1, record)]);
        let rows = read_bytes(bytes).unwrap();
        for expected in ["order \"id\"=a", "size=x-l", "default=x-l"] {
            assert!(rows[0].contains(expected), "{rows:?}");
        }
    }

    #[test]
    fn errors_name_the_schema_the_codec_or_the_block() {
        let two_values = [encode_string("a"), encode_string("b")].concat();
        for (bytes, expected) in [
            (
                build_container("\"text\"", "null", &[]),
                "schema is invalid",
            ),
            (build_container("\"string\"", "lz4", &[]), "codec \"lz4\""),
            (
                build_container("\"string\"", "null", &[(1, two_values)]),
                "more data than",
            ),
        ] {
            let error = read_bytes(bytes).unwrap_err();
            assert!(error.to_string().contains(expected), "{error}");
        }
    }

    #[test]
    fn schema_declares_the_columns_and_disables_sampling() {
        let input = TestFile::new("a.avro", build_file(&[&["a"]]), json!({}));
        let open_file = AvroFormat.open_file(&input.file, input.context()).unwrap();
        assert_eq!(
            open_file.declared_columns().unwrap(),
            [("value".to_owned(), SqlType::Text)]
        );
        assert!(!open_file.supports_sampling());
    }

    #[test]
    fn reading_continues_after_an_empty_block() {
        let input = TestFile::new("a.avro", build_file(&[&["a"], &[], &["b\n"]]), json!({}));
        assert_eq!(
            input.read_rows(&AvroFormat).unwrap(),
            ["1: value=a", "2: value=b\n"]
        );
    }

    #[test]
    fn truncation_inside_a_block_is_an_error() {
        let first_block_end = build_file(&[&["a"]]).len();
        // The second block's record count takes two bytes.
        let bytes = build_file(&[&["a"], &[""; 64]]);
        for length in first_block_end + 1..bytes.len() {
            let error = TestFile::new("a.avro", &bytes[..length], json!({}))
                .read_rows(&AvroFormat)
                .unwrap_err();
            assert_eq!(error.kind(), ReadErrorKind::CorruptInput, "{length} bytes");
        }
    }

    #[test]
    fn oversized_cell_error_has_the_record_number() {
        let mut input = TestFile::new("a.avro", build_file(&[&["a", "abc"]]), json!({}));
        input.options.limits.cell_bytes = input.options.limits.cell_bytes.with_max(2).unwrap();
        let error = input.read_rows(&AvroFormat).unwrap_err();
        assert_eq!(error.kind(), ReadErrorKind::LimitExceeded);
        assert_eq!(error.location().unwrap().to_string(), "a.avro, record 2");
    }
}
