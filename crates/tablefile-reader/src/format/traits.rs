//! The interface of a file format.

use std::fmt;
use std::path::Path;

use serde::Serialize;

use crate::cell::{RowSource, SourceInfo, SourceTraits};
use crate::error::{Diagnostic, Result};
use crate::input_file::InputFile;
use crate::options::{InputFormat, ReadOptions};
use crate::sql_type::SqlType;

/// A family of files that one parser reads.
pub(super) trait FileFormat: Sync {
    /// The value of `input_format` that requests this format.
    fn input_format(&self) -> InputFormat;

    /// The words that complete "the file is …" in a message.
    fn description(&self) -> &'static str;

    /// The file name suffixes, in lower case and with their dot.
    fn suffixes(&self) -> &'static [&'static str];

    fn detection_rule(&self) -> DetectionRule;

    /// Whether `head`, the first bytes of a file, identifies this format.
    fn matches_signature(&self, _head: &[u8]) -> bool {
        false
    }

    /// Whether the cells of its sources are the values as the file stores them.
    fn has_raw_cells(&self) -> bool {
        true
    }

    /// Opens a file that was detected as this format.
    fn open_file<'a>(
        &self,
        file: &'a InputFile,
        context: ReadContext<'a>,
    ) -> Result<Box<dyn OpenFile + 'a>>;
}

/// How a format's signature and suffixes count in detection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum DetectionRule {
    /// The signature decides. A file with the suffix and without the signature is corrupt.
    Binary,
    /// The signature decides. A file with the suffix and without the signature is read as text,
    /// because many programs export CSV under such a name.
    BinaryWithTextFallback,
    /// The suffix decides. The signature counts only for a file with no such suffix.
    Text,
    /// The suffix decides, unless the file has the signature of another text format.
    TextWithWeakSuffix,
}

/// What a format needs in order to read a file.
#[derive(Clone, Copy)]
pub(crate) struct ReadContext<'a> {
    pub options: &'a ReadOptions,
    /// The directory for transcoded copies. It must outlive the row sources.
    pub temp_dir: &'a Path,
    /// Whether a malformed row is skipped or rejected, and does not fail the read.
    pub skips_malformed_rows: bool,
}

/// An open file, which yields one row source, or one for each selected worksheet.
pub(crate) trait OpenFile {
    /// Reads the next source. The first call never returns `None`.
    fn read_next_source(&mut self) -> Result<Option<RowSource>>;

    /// All the sheets of a workbook, selected or not.
    fn sheets(&self) -> &[SheetInfo] {
        &[]
    }

    /// The column names and types, if the file has a schema.
    fn declared_columns(&self) -> Option<&[(String, SqlType)]> {
        None
    }

    /// Whether a schema may be inferred from a sample of the blocks.
    fn supports_sampling(&self) -> bool {
        false
    }

    /// Returns a warning that names the sheets which have data and were not selected.
    /// `has_data_rows` tells whether the table of the first source has any.
    fn check_unread_sheets(&mut self, _has_data_rows: bool) -> Result<Option<Diagnostic>> {
        Ok(None)
    }
}

/// One tab of a workbook.
#[derive(Debug, Clone, Serialize)]
pub struct SheetInfo {
    /// The name on the tab.
    pub name: String,
    /// Whether the tab is hidden.
    pub hidden: bool,
    /// False for a chart sheet or a macro sheet.
    #[serde(skip)]
    pub has_cells: bool,
}

impl fmt::Display for SheetInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.name)?;
        if self.hidden {
            f.write_str(" (hidden)")?;
        }
        Ok(())
    }
}

/// An open file that has exactly one row source.
pub(super) struct SingleSourceFile {
    source: Option<RowSource>,
    declared_columns: Option<Vec<(String, SqlType)>>,
}

impl SingleSourceFile {
    /// A file whose column types must be inferred.
    pub fn new(source: RowSource) -> Self {
        Self {
            source: Some(source),
            declared_columns: None,
        }
    }

    /// A file that has a schema.
    pub fn with_declared_columns(source: RowSource, columns: Vec<(String, SqlType)>) -> Self {
        Self {
            source: Some(source),
            declared_columns: Some(columns),
        }
    }
}

impl OpenFile for SingleSourceFile {
    fn read_next_source(&mut self) -> Result<Option<RowSource>> {
        Ok(self.source.take())
    }

    fn declared_columns(&self) -> Option<&[(String, SqlType)]> {
        self.declared_columns.as_deref()
    }

    fn supports_sampling(&self) -> bool {
        self.declared_columns.is_none()
    }
}

/// Describes a source of `file` that has no sheet name and no delimiter.
pub(super) fn create_source_info(file: &InputFile, traits: SourceTraits) -> SourceInfo {
    SourceInfo {
        file: file.name.clone(),
        sheet: None,
        sheet_position: None,
        modified: file.modified,
        mail_headers: file.mail_headers.clone(),
        traits,
        delimiter: None,
    }
}
