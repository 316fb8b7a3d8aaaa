//! The records of an xlsb part.

use std::io::{self, BufRead, BufReader, Read};

use crate::cell::{CellAddress, CellRange};
use crate::error::Result;
use crate::format::workbook::backend::{corrupt_workbook_error, malformed_record_error};
use crate::format::workbook::byte_reader::ByteReader;
use crate::format::workbook::package::{PartReader, open_binary_part};
use crate::limits::Limit;

/// The length of a string that is absent.
const NULL_STRING_LENGTH: u32 = u32::MAX;

pub(super) struct RecordReader<R> {
    part: BufReader<R>,
    buffer: Vec<u8>,
    size_limit: Limit,
}

/// Opens the part `part_name`, whose records may be as large as `size_limit`.
pub(super) fn open_records(
    parts: &mut PartReader,
    part_name: &str,
    size_limit: Limit,
) -> Result<Option<RecordReader<impl Read>>> {
    let Some(index) = parts.find_index(part_name) else {
        return Ok(None);
    };
    Ok(Some(RecordReader {
        part: BufReader::new(open_binary_part(&mut parts.archive, index)?),
        buffer: Vec::new(),
        size_limit,
    }))
}

/// Calls `on_record` with the type and the data of each record. `on_record` returns `None` if the
/// record is malformed. A missing part has no records.
pub(super) fn visit_records(
    parts: &mut PartReader,
    part_name: &str,
    size_limit: Limit,
    mut on_record: impl FnMut(u32, &mut ByteReader<'_>) -> Option<()>,
) -> Result<()> {
    let Some(mut records) = open_records(parts, part_name, size_limit)? else {
        return Ok(());
    };
    while let Some((id, mut data)) = records.read_record()? {
        on_record(id, &mut data).ok_or_else(|| malformed_record_error(id))?;
    }
    Ok(())
}

impl<R: Read> RecordReader<R> {
    /// Returns the type and the data of the next record, or `None` at the end of the part.
    pub fn read_record(&mut self) -> Result<Option<(u32, ByteReader<'_>)>> {
        if self
            .part
            .fill_buf()
            .map_err(corrupt_workbook_error)?
            .is_empty()
        {
            return Ok(None);
        }
        let id = self.read_varint().map_err(corrupt_workbook_error)?;
        let length = self.read_varint().map_err(corrupt_workbook_error)?;
        self.size_limit
            .check_count(length.into(), "bytes in one cell")?;
        self.buffer.resize(length as usize, 0);
        self.part
            .read_exact(&mut self.buffer)
            .map_err(corrupt_workbook_error)?;
        Ok(Some((id, ByteReader::new(&self.buffer))))
    }

    /// Reads up to four bytes of seven bits each.
    fn read_varint(&mut self) -> io::Result<u32> {
        let mut value = 0;
        for shift in [0, 7, 14, 21] {
            let mut byte = [0];
            self.part.read_exact(&mut byte)?;
            value |= u32::from(byte[0] & 0x7F) << shift;
            if byte[0] < 0x80 {
                break;
            }
        }
        Ok(value)
    }
}

/// Reads a length and that many UTF-16 code units. An absent string is empty.
pub(super) fn read_string(data: &mut ByteReader<'_>) -> Option<String> {
    match data.read_u32()? {
        NULL_STRING_LENGTH => Some(String::new()),
        length => data.read_utf16(length as usize),
    }
}

pub(super) fn read_range(data: &mut ByteReader<'_>) -> Option<CellRange> {
    let (first_row, last_row) = (data.read_u32()?, data.read_u32()?);
    CellRange::from_corners(
        CellAddress::from_indexes(first_row, data.read_u32()?),
        CellAddress::from_indexes(last_row, data.read_u32()?),
    )
}
