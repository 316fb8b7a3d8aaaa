//! Fixtures for the unit tests of the formats.

use serde_json::Value;
use tempfile::TempDir;

use super::traits::{FileFormat, ReadContext};
use crate::cell::{Block, RowSource};
use crate::error::Result;
use crate::input_file::{InputFile, write_test_file};
use crate::limits::Limits;
use crate::options::ReadOptions;

/// A file in a temporary directory, and the options to read it with.
pub(super) struct TestFile {
    pub file: InputFile,
    pub options: ReadOptions,
    temp_dir: TempDir,
}

impl TestFile {
    pub fn new(name: &str, content: impl AsRef<[u8]>, options: Value) -> Self {
        let temp_dir = TempDir::new().unwrap();
        Self {
            file: write_test_file(temp_dir.path(), name, content),
            options: ReadOptions::from_json(&options, Limits::default()).unwrap(),
            temp_dir,
        }
    }

    pub fn context(&self) -> ReadContext<'_> {
        ReadContext {
            options: &self.options,
            temp_dir: self.temp_dir.path(),
            skips_malformed_rows: false,
        }
    }

    pub fn read_source(&self, format: &dyn FileFormat) -> Result<RowSource> {
        let source = format
            .open_file(&self.file, self.context())?
            .read_next_source()?;
        Ok(source.unwrap())
    }

    /// Reads the first source, and formats its rows with [`format_rows`].
    pub fn read_rows(&self, format: &dyn FileFormat) -> Result<Vec<String>> {
        let blocks = self.read_source(format)?.read_all_blocks()?;
        Ok(blocks.iter().flat_map(|block| format_rows(block)).collect())
    }
}

/// Formats each row as `number: column=value …`, or as `number: error`. A record's column is its key.
pub(super) fn format_rows(block: &Block) -> Vec<String> {
    let mut rows = Vec::new();
    for row in block.rows() {
        if let Some(error) = row.parse_error() {
            rows.push(format!("{}: {error}", row.number));
            continue;
        }
        let mut text = format!("{}:", row.number);
        for (column, cell) in row.cells() {
            let key = block.keys.get_index(column as usize).cloned();
            text += &format!(
                " {}={}",
                key.unwrap_or_else(|| column.to_string()),
                cell.to_text()
            );
        }
        rows.push(text);
    }
    rows
}
