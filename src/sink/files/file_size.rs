//! Measures files for the shrink guard: rows where they are cheap to count, and bytes otherwise.

use super::staged_files::OutputFile;
use super::stored_files::{read_parquet_tail, read_small_text, read_text_head};
use super::stored_schema::parse_footer;
use crate::error::{ErrorKind, Result};
use crate::sink::encode::OutputFormat;
use crate::sink::encode::xlsx::count_sheet_rows;
use crate::sink::sizes::{FileSize, RowFormat};
use crate::store::{ObjectMetadata, ObjectStore, is_permission_denied};

impl From<OutputFormat> for RowFormat {
    fn from(format: OutputFormat) -> Self {
        match format {
            OutputFormat::Parquet => Self::Parquet,
            OutputFormat::Csv(_) => Self::Csv,
            OutputFormat::Jsonl => Self::Jsonl,
            OutputFormat::Xlsx => Self::Xlsx,
        }
    }
}

impl FileSize {
    pub(super) fn from_output(file: &OutputFile) -> Result<Self> {
        let ranges = file.body.compute_part_ranges()?;
        Ok(Self {
            row_count: Some(file.partition.row_count),
            byte_count: ranges.last().map_or(0, |range| range.end),
        })
    }
}

/// The total size of `objects`. Files that cannot be parsed or may not be read have no row count.
pub(super) async fn measure_stored_files(
    store: &dyn ObjectStore,
    objects: &[&ObjectMetadata],
    format: RowFormat,
) -> Result<FileSize> {
    let row_count = match count_stored_rows(store, objects, format).await {
        Err(error)
            if error.kind() == ErrorKind::Infrastructure && !is_permission_denied(&error) =>
        {
            return Err(error);
        }
        result => result.ok().flatten(),
    };
    Ok(FileSize {
        row_count,
        byte_count: objects.iter().map(|object| object.size).sum(),
    })
}

/// The number of rows in `objects`, if their metadata gives it or they are small enough to count their lines.
///
/// In a small file, a header or compression makes the number of bytes say little about the number of rows.
async fn count_stored_rows(
    store: &dyn ObjectStore,
    objects: &[&ObjectMetadata],
    format: RowFormat,
) -> Result<Option<u64>> {
    let mut row_count = 0;
    for object in objects {
        if format == RowFormat::Parquet {
            row_count += parse_footer(&read_parquet_tail(store, object).await?)?.row_count;
        } else if format == RowFormat::Xlsx {
            let xml = read_text_head(store, object).await?;
            let Some(sheet_row_count) = count_sheet_rows(&String::from_utf8_lossy(&xml)) else {
                return Ok(None);
            };
            row_count += sheet_row_count;
        } else if let Some(text) = read_small_text(store, object).await? {
            row_count += count_records(&text, format);
        } else {
            return Ok(None);
        }
    }
    Ok(Some(row_count))
}

fn count_records(text: &[u8], format: RowFormat) -> u64 {
    let is_csv = format == RowFormat::Csv;
    let mut is_quoted = false;
    let mut line_count: u64 = 0;
    for byte in text {
        is_quoted ^= is_csv && *byte == b'"';
        line_count += u64::from(*byte == b'\n' && !is_quoted);
    }
    line_count.saturating_sub(is_csv.into())
}
