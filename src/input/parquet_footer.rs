//! The sizes that a Parquet file declares in its footer.
//!
//! DuckDB and the parquet crate both build the schema recursively, and a deep one overflows their stack. So the
//! footer, which uses Thrift's compact protocol, is scanned here before they read it.

use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

// Paths of field ids in `FileMetaData`.
const SCHEMA_ELEMENT_PATH: &[i64] = &[2];
const ROW_GROUP_ROW_COUNT_PATH: &[i64] = &[4, 3];
const METADATA_KEY_PATH: &[i64] = &[5, 1];
const REPETITION_TYPE_PATH: &[i64] = &[2, 3];
const CHILD_COUNT_PATH: &[i64] = &[2, 5];
const CHUNK_UNCOMPRESSED_SIZE_PATH: &[i64] = &[4, 1, 3, 6];

const REPETITION_REPEATED: i64 = 2;
/// Thrift's own recursion limit.
const MAX_THRIFT_DEPTH: usize = 64;
const MAX_VARINT_BYTES: usize = 10;
/// The footer's length and the magic bytes.
const TRAILER_BYTES: u64 = 8;

// Type ids of the compact protocol.
const TYPE_TRUE: u8 = 1;
const TYPE_FALSE: u8 = 2;
const TYPE_BYTE: u8 = 3;
const TYPE_I16: u8 = 4;
const TYPE_I32: u8 = 5;
const TYPE_I64: u8 = 6;
const TYPE_DOUBLE: u8 = 7;
const TYPE_BINARY: u8 = 8;
const TYPE_LIST: u8 = 9;
const TYPE_SET: u8 = 10;
const TYPE_STRUCT: u8 = 12;

/// The sizes of a Parquet file that the input limits apply to.
#[derive(Debug, Default)]
pub struct ParquetFooter {
    /// The size of the file.
    pub file_bytes: u64,
    /// The number of rows in all row groups.
    pub row_count: u64,
    /// The number of scalar columns and of scalar members of nested columns.
    pub leaf_column_count: u64,
    /// The depth of the most deeply nested column. A scalar column has 0.
    pub nesting_depth: u64,
    /// The uncompressed size of all column chunks.
    pub uncompressed_bytes: u64,
    /// The uncompressed size of the largest column chunk.
    pub max_chunk_bytes: u64,
    /// The encoded schema. Files with the same bytes have the same columns, unless they have `has_geometry_metadata`.
    pub schema_bytes: Vec<u8>,
    /// Whether the file has GeoParquet's metadata, which changes the types of columns.
    pub has_geometry_metadata: bool,
}

impl ParquetFooter {
    /// Scans the footer of a file. Gives `None` if the file has no complete footer.
    pub fn from_file(path: &Path) -> io::Result<Option<Self>> {
        let file = std::fs::File::open(path)?;
        let file_bytes = file.metadata()?.len();
        let Some(footer_end) = file_bytes.checked_sub(TRAILER_BYTES) else {
            return Ok(None);
        };
        let mut length_bytes = [0; 4];
        file.read_exact_at(&mut length_bytes, footer_end)?;
        let footer_length = u32::from_le_bytes(length_bytes);
        let Some(footer_start) = footer_end.checked_sub(footer_length.into()) else {
            return Ok(None);
        };
        let mut bytes = vec![0; footer_length as usize];
        file.read_exact_at(&mut bytes, footer_start)?;
        Ok(Self::from_bytes(&bytes).map(|footer| Self {
            file_bytes,
            ..footer
        }))
    }

    /// Scans the footer at the start of `bytes`, which leaves `file_bytes` at 0. Gives `None` if it is malformed.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let mut scanner = FooterScanner {
            remaining: bytes,
            ..FooterScanner::default()
        };
        scanner.scan_struct(0)?;
        Some(scanner.footer)
    }
}

/// An element of the schema, which the footer lists depth first from its root.
#[derive(Default)]
struct SchemaElement {
    remaining_child_count: u64,
    is_repeated: bool,
    nesting_depth: u64,
}

/// Each method gives `None` if the footer is malformed.
#[derive(Default)]
struct FooterScanner<'a> {
    remaining: &'a [u8],
    /// The ids of the fields that lead to the current value.
    field_path: Vec<i64>,
    element: SchemaElement,
    ancestors: Vec<SchemaElement>,
    footer: ParquetFooter,
}

impl FooterScanner<'_> {
    fn scan_struct(&mut self, depth: usize) -> Option<()> {
        let mut field_id = 0_i64;
        while let header @ 1.. = *self.remaining.split_off_first()? {
            let id_delta = header >> 4;
            let type_id = header & 0xF;
            field_id = if id_delta == 0 {
                self.read_zigzag()?
            } else {
                field_id.checked_add(id_delta.into())?
            };
            // The value of a boolean field is its type id.
            if type_id > TYPE_FALSE {
                self.field_path.push(field_id);
                let value_start = self.remaining;
                self.scan_value(type_id, depth + 1)?;
                self.record_field(&value_start[..value_start.len() - self.remaining.len()]);
                self.field_path.pop();
            }
        }
        if self.field_path == SCHEMA_ELEMENT_PATH {
            self.finish_element();
        }
        Some(())
    }

    fn scan_value(&mut self, type_id: u8, depth: usize) -> Option<()> {
        if depth > MAX_THRIFT_DEPTH {
            return None;
        }
        match type_id {
            TYPE_TRUE | TYPE_FALSE | TYPE_BYTE => self.skip_bytes(1),
            TYPE_I16 | TYPE_I32 | TYPE_I64 => {
                let value = self.read_zigzag()?;
                self.record_integer(value);
                Some(())
            }
            TYPE_DOUBLE => self.skip_bytes(8),
            TYPE_BINARY => {
                let byte_count = self.read_varint()?;
                self.skip_bytes(byte_count)
            }
            TYPE_LIST | TYPE_SET => self.scan_list(depth),
            TYPE_STRUCT => self.scan_struct(depth),
            // No version of the format has a map.
            _ => None,
        }
    }

    fn scan_list(&mut self, depth: usize) -> Option<()> {
        let header = *self.remaining.split_off_first()?;
        let item_count = match header >> 4 {
            0xF => self.read_varint()?,
            short_count => short_count.into(),
        };
        for _ in 0..item_count {
            self.scan_value(header & 0xF, depth + 1)?;
        }
        Some(())
    }

    fn record_field(&mut self, encoded: &[u8]) {
        match self.field_path.as_slice() {
            SCHEMA_ELEMENT_PATH => self.footer.schema_bytes = encoded.to_vec(),
            METADATA_KEY_PATH => self.footer.has_geometry_metadata |= encoded == b"\x03geo",
            _ => {}
        }
    }

    fn record_integer(&mut self, value: i64) {
        let unsigned_value = value.max(0) as u64;
        match self.field_path.as_slice() {
            ROW_GROUP_ROW_COUNT_PATH => {
                self.footer.row_count = self.footer.row_count.saturating_add(unsigned_value);
            }
            REPETITION_TYPE_PATH => self.element.is_repeated = value == REPETITION_REPEATED,
            CHILD_COUNT_PATH => self.element.remaining_child_count = unsigned_value,
            CHUNK_UNCOMPRESSED_SIZE_PATH => {
                self.footer.uncompressed_bytes = self
                    .footer
                    .uncompressed_bytes
                    .saturating_add(unsigned_value);
                self.footer.max_chunk_bytes = self.footer.max_chunk_bytes.max(unsigned_value);
            }
            _ => {}
        }
    }

    fn finish_element(&mut self) {
        let mut element = std::mem::take(&mut self.element);
        let is_group = element.remaining_child_count > 0;
        while self
            .ancestors
            .pop_if(|ancestor| ancestor.remaining_child_count == 0)
            .is_some()
        {}
        if let Some(parent) = self.ancestors.last_mut() {
            parent.remaining_child_count -= 1;
            // A list or a map is two groups, of which the inner one is repeated. They count as one level.
            let adds_level = is_group && (!element.is_repeated || parent.is_repeated);
            element.nesting_depth = parent.nesting_depth + u64::from(adds_level);
        }
        self.footer.leaf_column_count += u64::from(!is_group);
        self.footer.nesting_depth = self.footer.nesting_depth.max(element.nesting_depth);
        self.ancestors.push(element);
    }

    fn skip_bytes(&mut self, byte_count: u64) -> Option<()> {
        self.remaining
            .split_off(..usize::try_from(byte_count).ok()?)?;
        Some(())
    }

    fn read_zigzag(&mut self) -> Option<i64> {
        let encoded = self.read_varint()?;
        Some((encoded >> 1) as i64 ^ -((encoded & 1) as i64))
    }

    fn read_varint(&mut self) -> Option<u64> {
        let last_index = self
            .remaining
            .iter()
            .take(MAX_VARINT_BYTES)
            .position(|byte| byte & 0x80 == 0)?;
        let bytes = self.remaining.split_off(..=last_index)?;
        Some(
            bytes
                .iter()
                .rev()
                .fold(0, |value, byte| value << 7 | u64::from(byte & 0x7F)),
        )
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use parquet::file::writer::SerializedFileWriter;
    use parquet::schema::parser::parse_message_type;

    use super::*;

    fn write_empty_parquet(schema: &str) -> Vec<u8> {
        let schema = Arc::new(parse_message_type(schema).unwrap());
        SerializedFileWriter::new(Vec::new(), schema, Arc::default())
            .unwrap()
            .into_inner()
            .unwrap()
    }

    fn scan_bytes(bytes: &[u8]) -> Option<ParquetFooter> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        ParquetFooter::from_file(file.path()).unwrap()
    }

    #[test]
    fn list_counts_as_one_nesting_level() {
        let bytes = write_empty_parquet(
            "message m { required int32 id; optional group tags (LIST) { repeated group list {
                optional group element { optional int32 a; optional int32 b; } } } }",
        );
        let footer = scan_bytes(&bytes).unwrap();
        assert_eq!(footer.leaf_column_count, 3);
        assert_eq!(footer.nesting_depth, 2);
        assert_eq!(footer.file_bytes, bytes.len() as u64);
    }

    #[test]
    fn truncated_file_has_no_footer() {
        let bytes = write_empty_parquet("message m { required int32 id; }");
        assert!(scan_bytes(&bytes[..4]).is_none());
        assert!(scan_bytes(&bytes[10..]).is_none());
    }
}
