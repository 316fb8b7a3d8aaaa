//! Parquet. This crate only detects it: the file has typed columns already, so the caller reads
//! it with a Parquet library or a query engine.

use super::traits::{DetectionRule, FileFormat, OpenFile, ReadContext};
use crate::error::{ReadErrorKind, Result};
use crate::input_file::InputFile;
use crate::options::InputFormat;

pub(super) struct ParquetFormat;

impl FileFormat for ParquetFormat {
    fn input_format(&self) -> InputFormat {
        InputFormat::Parquet
    }

    fn description(&self) -> &'static str {
        "Parquet"
    }

    fn suffixes(&self) -> &'static [&'static str] {
        &[".parquet"]
    }

    fn detection_rule(&self) -> DetectionRule {
        DetectionRule::Binary
    }

    /// A control byte must follow the magic number, because text may start with `PAR1` too.
    fn matches_signature(&self, head: &[u8]) -> bool {
        matches!(head, [b'P', b'A', b'R', b'1', 0..0x20, ..])
    }

    fn has_raw_cells(&self) -> bool {
        false
    }

    fn open_file<'a>(
        &self,
        file: &'a InputFile,
        _: ReadContext<'a>,
    ) -> Result<Box<dyn OpenFile + 'a>> {
        Err(file.create_error(
            ReadErrorKind::UnsupportedFormat,
            "the file's format is parquet, which has no cells",
        ))
    }
}
