//! Detects the format of a file from its first bytes, its name and the requested format.

use super::markup::{MarkupKind, detect_markup};
use super::registry::{find_format_by_signature, find_format_by_suffix, get_file_format};
use super::traits::{DetectionRule, FileFormat};
use super::unsupported::describe_unsupported_file;
use crate::error::{ReadError, ReadErrorKind, Result};
use crate::input_file::InputFile;
use crate::options::{InputFormat, ReadOptions};

/// The format of text that neither a signature nor a suffix identifies.
const DEFAULT_FORMAT: InputFormat = InputFormat::Csv;

/// The formats that a file's content and name suggest.
struct FormatEvidence<'a> {
    by_signature: Option<&'static dyn FileFormat>,
    by_suffix: Option<&'static dyn FileFormat>,
    head: &'a [u8],
}

/// Returns the format to read `file` as.
///
/// Fails if the file is not in the `requested` format, or if `options` do not apply to its format. With no
/// `requested` format, the options of a format that may be mixed with this one are allowed.
pub(crate) fn detect_format(
    file: &InputFile,
    requested: Option<InputFormat>,
    options: &ReadOptions,
) -> Result<InputFormat> {
    let head = file.read_head()?;
    if let Some(description) = describe_unsupported_file(&head) {
        let message =
            format!("the file is {description}, which contains no table that can be read");
        return Err(file
            .create_error(ReadErrorKind::UnsupportedFormat, message)
            .with_hint("save it again as xlsx or CSV, or exclude it with filename_pattern"));
    }
    let evidence = FormatEvidence {
        by_signature: find_format_by_signature(&head),
        by_suffix: find_format_by_suffix(&file.name).map(get_file_format),
        head: &head,
    };
    let format = match requested {
        Some(requested) => validate_requested_format(file, requested, &evidence)?,
        None if options.log.line_pattern.is_some() || options.log.record_start.is_some() => {
            validate_requested_format(file, InputFormat::Log, &evidence)?
        }
        None => infer_format(file, &evidence)?,
    };
    if file.sheet_position.is_some() && format != InputFormat::Workbook {
        let message = format!("the file's format is {format}, which has no sheets to select");
        return Err(file.create_error(ReadErrorKind::UnsupportedFormat, message));
    }
    let mut formats = vec![format];
    if requested.is_none() {
        formats.extend(format.get_mixable_format());
    }
    validate_options(file, &formats, options)?;
    Ok(format)
}

/// Fails if an option applies to none of `formats`, the first of which is that of `file`.
pub(crate) fn validate_options(
    file: &InputFile,
    formats: &[InputFormat],
    options: &ReadOptions,
) -> Result<()> {
    let Err(error) = options.validate_for_formats(formats) else {
        return Ok(());
    };
    // A page in place of the report is the server's fault, and not the options'.
    if detect_markup(&file.read_head()?) == Some(MarkupKind::Html) {
        let message = format!("the file is an HTML page, which is read as a workbook: {error}");
        return Err(file.create_error(ReadErrorKind::UnsupportedFormat, message));
    }
    Err(error.with_location(file.location()))
}

fn validate_requested_format(
    file: &InputFile,
    requested: InputFormat,
    evidence: &FormatEvidence<'_>,
) -> Result<InputFormat> {
    if let Some(actual) = evidence.by_signature {
        if actual.input_format() == requested {
            return Ok(requested);
        }
        // The signature of a text format is only a heuristic, so the suffix must confirm it.
        let is_confirmed = evidence
            .by_suffix
            .is_some_and(|entry| entry.input_format() == actual.input_format());
        if is_binary(actual) || (requested == DEFAULT_FORMAT && is_confirmed) {
            return Err(format_mismatch_error(file, requested, actual, evidence));
        }
    }
    let expected = get_file_format(requested);
    match expected.detection_rule() {
        DetectionRule::Binary => {
            let message = format!(
                "input_format is {requested}, but the file does not start with that format's signature"
            );
            Err(file.create_error(ReadErrorKind::UnsupportedFormat, message))
        }
        DetectionRule::BinaryWithTextFallback if evidence.head.is_empty() => {
            Err(empty_file_error(file, expected))
        }
        DetectionRule::BinaryWithTextFallback => {
            let actual = evidence
                .by_signature
                .unwrap_or_else(|| get_file_format(DEFAULT_FORMAT));
            Err(format_mismatch_error(file, requested, actual, evidence))
        }
        DetectionRule::Text | DetectionRule::TextWithWeakSuffix => Ok(requested),
    }
}

fn infer_format(file: &InputFile, evidence: &FormatEvidence<'_>) -> Result<InputFormat> {
    if let Some(actual) = evidence.by_signature
        && is_binary(actual)
    {
        return Ok(actual.input_format());
    }
    let by_signature = evidence.by_signature.map(FileFormat::input_format);
    let Some(by_suffix) = evidence.by_suffix else {
        return Ok(by_signature.unwrap_or(DEFAULT_FORMAT));
    };
    match by_suffix.detection_rule() {
        DetectionRule::Binary => {
            let message = format!(
                "the file's suffix implies {}, but the file does not start with that format's signature",
                by_suffix.description()
            );
            Err(file
                .create_error(ReadErrorKind::CorruptInput, message)
                .with_hint("get the file again"))
        }
        DetectionRule::BinaryWithTextFallback if evidence.head.is_empty() => {
            Err(empty_file_error(file, by_suffix))
        }
        DetectionRule::BinaryWithTextFallback => Ok(by_signature.unwrap_or(DEFAULT_FORMAT)),
        DetectionRule::Text => Ok(by_suffix.input_format()),
        DetectionRule::TextWithWeakSuffix => Ok(by_signature.unwrap_or(by_suffix.input_format())),
    }
}

fn is_binary(format: &dyn FileFormat) -> bool {
    matches!(
        format.detection_rule(),
        DetectionRule::Binary | DetectionRule::BinaryWithTextFallback
    )
}

fn format_mismatch_error(
    file: &InputFile,
    requested: InputFormat,
    actual: &dyn FileFormat,
    evidence: &FormatEvidence<'_>,
) -> ReadError {
    let description =
        detect_markup(evidence.head).map_or(actual.description(), MarkupKind::description);
    let message = format!("the file is {description}, but input_format is {requested}");
    let hint = format!(
        "set input_format to {}, or exclude the file with filename_pattern",
        actual.input_format()
    );
    file.create_error(ReadErrorKind::UnsupportedFormat, message)
        .with_hint(hint)
}

fn empty_file_error(file: &InputFile, expected: &dyn FileFormat) -> ReadError {
    let message = format!(
        "expected {}, but the file is empty (0 bytes)",
        expected.description()
    );
    file.create_error(ReadErrorKind::CorruptInput, message)
}

#[cfg(test)]
mod tests {
    use InputFormat::{Avro, Csv, Json, Log, Parquet, Workbook};
    use serde_json::json;

    use super::*;
    use crate::format::test_support::TestFile;

    fn detect_bytes(
        name: &str,
        content: &[u8],
        requested: Option<InputFormat>,
    ) -> Result<InputFormat> {
        let input = TestFile::new(name, content, json!({}));
        detect_format(&input.file, requested, &input.options)
    }

    #[test]
    fn format_is_inferred_from_signature_and_suffix() {
        let cases: [(&str, &[u8], InputFormat); 13] = [
            ("a.csv", b"PK\x03\x04", Workbook),
            ("a", b"\xD0\xCF\x11\xE0", Workbook),
            ("a.json", b"PAR1\x15", Parquet),
            ("a", b"Obj\x01", Avro),
            ("a", b"PAR1,PAR2", Csv),
            ("a.xls", b"a\tb", Csv),
            ("a.xlsx", b"[{}]", Json),
            ("a.txt", b"\xEF\xBB\xBF {\"a\": 1}", Json),
            ("a.txt", b"[id],[name]", Csv),
            ("a.csv", b"[\"a\"],b", Csv),
            ("a.JSONL.gz", b"1", Json),
            ("a.log", b"{\"a\": 1}", Json),
            ("a", b"", Csv),
        ];
        for (name, content, expected) in cases {
            assert_eq!(
                detect_bytes(name, content, None).unwrap(),
                expected,
                "{name}: {content:?}"
            );
        }
    }

    #[test]
    fn requested_text_format_overrides_suffix_and_heuristic_signature() {
        assert_eq!(detect_bytes("a.txt", b"[\"a\"],b", Some(Csv)).unwrap(), Csv);
        assert_eq!(detect_bytes("a.parquet", b"a,b", Some(Csv)).unwrap(), Csv);
        assert_eq!(detect_bytes("a.csv", b"1", Some(Json)).unwrap(), Json);
    }

    #[test]
    fn line_pattern_implies_log_format() {
        let input = TestFile::new("a.json", "{}", json!({"line_pattern": "(?P<line>.*)"}));
        assert_eq!(
            detect_format(&input.file, None, &input.options).unwrap(),
            Log
        );
    }

    #[test]
    fn detection_rejects_content_that_contradicts_request_or_suffix() {
        let cases: [(&str, &[u8], Option<InputFormat>, &str); 9] = [
            (
                "a",
                b"PK\x03\x04",
                Some(Csv),
                "is a workbook, but input_format is csv",
            ),
            (
                "a.json",
                b"{}",
                Some(Csv),
                "is JSON, but input_format is csv",
            ),
            (
                "a",
                b"a,b",
                Some(Workbook),
                "is text, but input_format is xlsx",
            ),
            ("a", b"a,b", Some(Avro), "signature"),
            ("a.parquet", b"a,b", None, "signature"),
            (
                "a.xlsx",
                b"",
                None,
                "expected a workbook, but the file is empty",
            ),
            ("a.xls", b" <HTML>", Some(Csv), "an HTML page"),
            ("a.xls", b"<?xml version", None, "an XML document"),
            ("a.csv", b"%PDF-1.7", Some(Csv), "a PDF document"),
        ];
        for (name, content, requested, fragment) in cases {
            let error = detect_bytes(name, content, requested).unwrap_err();
            assert_eq!(error.location().unwrap().file, name);
            assert!(error.to_string().contains(fragment), "{error}");
        }
    }
}
