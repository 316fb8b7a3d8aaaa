//! The list of formats, and of their file name suffixes.

use super::avro::AvroFormat;
use super::csv::CsvFormat;
use super::json::JsonFileFormat;
use super::log::LogFormat;
use super::parquet::ParquetFormat;
use super::traits::{FileFormat, OpenFile, ReadContext};
use super::workbook::WorkbookFormat;
use crate::cell::RowSource;
use crate::container::{list_compression_suffixes, list_container_suffixes};
use crate::error::{ReadErrorKind, Result};
use crate::input_file::InputFile;
use crate::options::InputFormat;

static FORMATS: &[&dyn FileFormat] = &[
    &WorkbookFormat,
    &ParquetFormat,
    &AvroFormat,
    &JsonFileFormat,
    &CsvFormat,
    &LogFormat,
];

pub(super) fn get_file_format(format: InputFormat) -> &'static dyn FileFormat {
    FORMATS
        .iter()
        .copied()
        .find(|entry| entry.input_format() == format)
        .expect("every InputFormat has an entry in FORMATS")
}

/// Returns the format whose signature `head`, the first bytes of a file, starts with.
pub(super) fn find_format_by_signature(head: &[u8]) -> Option<&'static dyn FileFormat> {
    FORMATS
        .iter()
        .copied()
        .find(|entry| entry.matches_signature(head))
}

/// Returns the format that the suffix of `name` implies, in any letter case and before any
/// compression suffix.
///
/// ```
/// use tablefile_reader::{InputFormat, find_format_by_suffix};
///
/// assert_eq!(find_format_by_suffix("sales.TSV.gz"), Some(InputFormat::Csv));
/// assert_eq!(find_format_by_suffix("sales.csv.bak"), None);
/// ```
pub fn find_format_by_suffix(name: &str) -> Option<InputFormat> {
    let name = name.to_lowercase();
    let mut uncompressed_name = name.as_str();
    for suffix in list_compression_suffixes() {
        uncompressed_name = uncompressed_name.trim_end_matches(suffix);
    }
    FORMATS
        .iter()
        .find(|entry| {
            entry
                .suffixes()
                .iter()
                .any(|suffix| uncompressed_name.ends_with(suffix))
        })
        .map(|entry| entry.input_format())
}

/// Returns the file name suffixes of `format`, in lower case and with their dot.
pub fn get_format_suffixes(format: InputFormat) -> &'static [&'static str] {
    get_file_format(format).suffixes()
}

/// Whether `name` ends with the suffix of any format or container, in any letter case.
pub fn has_known_suffix(name: &str) -> bool {
    let name = name.to_lowercase();
    FORMATS
        .iter()
        .flat_map(|entry| entry.suffixes().iter().copied())
        .chain(list_container_suffixes())
        .any(|suffix| name.ends_with(suffix))
}

/// Opens `file` as `format`, which `detect_format` returned for it.
pub(crate) fn open_file<'a>(
    file: &'a InputFile,
    format: InputFormat,
    context: ReadContext<'a>,
) -> Result<Box<dyn OpenFile + 'a>> {
    get_file_format(format).open_file(file, context)
}

/// Reads the first selected source of `file`, with its cells as the file stores them.
pub(crate) fn read_raw_source(
    file: &InputFile,
    format: InputFormat,
    context: ReadContext<'_>,
) -> Result<RowSource> {
    if !get_file_format(format).has_raw_cells() {
        let message = format!("the file's format is {format}, which has no cells");
        return Err(file.create_error(ReadErrorKind::UnsupportedFormat, message));
    }
    let source = open_file(file, format, context)?.read_next_source()?;
    Ok(source.expect("an open file has at least one source"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_input_format_is_registered_with_its_own_suffixes() {
        for (_, format) in InputFormat::NAMES {
            let suffixes = get_format_suffixes(format);
            assert!(!suffixes.is_empty());
            for suffix in suffixes {
                assert_eq!(find_format_by_suffix(&format!("a{suffix}")), Some(format));
            }
        }
    }

    #[test]
    fn known_suffixes_include_logs_and_containers() {
        for name in [
            "app.log", "APP.LOG", "a.ndjson", "a.xlsb", "a.avro", "a.zip", "a.gz", "a.zst",
        ] {
            assert!(has_known_suffix(name), "{name}");
        }
        for name in ["app.log.1", "sales.csv.bak", "sales_2026", "catalog"] {
            assert!(!has_known_suffix(name), "{name}");
        }
    }
}
