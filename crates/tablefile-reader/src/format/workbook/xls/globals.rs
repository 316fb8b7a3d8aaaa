//! The first substream of an xls: the list of sheets, the styles and the shared strings.

use std::collections::HashMap;
use std::sync::Arc;

use encoding_rs::Encoding;

use super::record::{BOF, XlsRecord, XlsString, visit_records};
use crate::cell::{CellAddress, CellRange, SharedStrings};
use crate::error::Result;
use crate::format::traits::SheetInfo;
use crate::format::workbook::backend::encrypted_workbook_error;
use crate::format::workbook::byte_reader::ByteReader;
use crate::format::workbook::cell_style::{
    MIN_BOLD_WEIGHT, StyleDefinitions, StyleRecord, StyleTable,
};
use crate::format::workbook::formula::BiffVersion;
use crate::format::workbook::serial_date::{DateEpoch, NumberFormatKind};

const NAME: u16 = 0x0018;
const DATE_MODE: u16 = 0x0022;
const FILE_PASSWORD: u16 = 0x002F;
const FONT: u16 = 0x0031;
const CODE_PAGE: u16 = 0x0042;
const BOUND_SHEET: u16 = 0x0085;
const CELL_STYLE: u16 = 0x00E0;
const SHARED_STRINGS: u16 = 0x00FC;
const NUMBER_FORMAT: u16 = 0x041E;

/// No font has this index.
const SKIPPED_FONT_INDEX: usize = 4;
const BUILTIN_NAME_FLAG: u16 = 0x0020;
/// The built-in name `_FilterDatabase`.
const FILTER_NAME: &str = "\r";

pub(super) struct XlsGlobals {
    pub version: BiffVersion,
    /// The encoding of Excel 95 text.
    pub encoding: Option<&'static Encoding>,
    pub sheets: Vec<SheetInfo>,
    /// For each sheet, the offset of its substream.
    pub sheet_offsets: Vec<usize>,
    pub styles: StyleTable,
    pub shared_strings: Arc<SharedStrings>,
    /// The range that each sheet was last filtered on, by sheet index.
    pub filter_ranges: HashMap<usize, CellRange>,
}

struct SheetRecord<'a> {
    offset: usize,
    name: XlsString<'a>,
    is_hidden: bool,
    has_cells: bool,
}

#[derive(Default)]
struct GlobalsParser<'a> {
    version: BiffVersion,
    code_page: Option<u16>,
    epoch: DateEpoch,
    is_encrypted: bool,
    sheets: Vec<SheetRecord<'a>>,
    styles: StyleDefinitions,
    shared_strings: SharedStrings,
    filter_ranges: HashMap<usize, CellRange>,
}

impl XlsGlobals {
    /// `configured_encoding` overrides the workbook's code page.
    pub fn from_stream(
        stream: &[u8],
        configured_encoding: Option<&'static Encoding>,
    ) -> Result<Self> {
        let mut parser = GlobalsParser::default();
        let result = visit_records(stream, |record| parser.parse_record(record));
        if parser.is_encrypted {
            return Err(encrypted_workbook_error());
        }
        result?;
        let encoding = configured_encoding.or_else(|| find_encoding(parser.code_page?));
        let mut sheets = Vec::new();
        for sheet in &parser.sheets {
            sheets.push(SheetInfo {
                name: sheet.name.decode_text(encoding)?.replace('\0', ""),
                hidden: sheet.is_hidden,
                has_cells: sheet.has_cells,
            });
        }
        Ok(Self {
            version: parser.version,
            encoding,
            sheets,
            sheet_offsets: parser.sheets.iter().map(|sheet| sheet.offset).collect(),
            styles: StyleTable::new(&parser.styles, parser.epoch),
            shared_strings: Arc::new(parser.shared_strings),
            filter_ranges: parser.filter_ranges,
        })
    }
}

impl<'a> GlobalsParser<'a> {
    fn parse_record(&mut self, record: &mut XlsRecord<'a>) -> Option<()> {
        let data = &mut record.data;
        match record.id {
            BOF if (1..0x0600).contains(&data.read_u16()?) => self.version = BiffVersion::Biff5,
            FILE_PASSWORD => self.is_encrypted = true,
            CODE_PAGE => self.code_page = data.read_u16(),
            DATE_MODE if data.read_u16()? == 1 => self.epoch = DateEpoch::Year1904,
            FONT => self.parse_font(data),
            CELL_STYLE => self.parse_cell_style(data)?,
            NUMBER_FORMAT => self.parse_number_format(record)?,
            BOUND_SHEET => self.parse_sheet(record)?,
            SHARED_STRINGS => self.parse_shared_strings(record)?,
            NAME => self
                .filter_ranges
                .extend(parse_filter_name(record, self.version)),
            _ => {}
        }
        Some(())
    }

    fn parse_font(&mut self, data: &mut ByteReader<'_>) {
        let fonts = &mut self.styles.bold_fonts;
        if fonts.len() == SKIPPED_FONT_INDEX {
            fonts.push(false);
        }
        let weight = data.read_bytes(6).and_then(|_| data.read_u16());
        fonts.push(weight >= Some(MIN_BOLD_WEIGHT));
    }

    fn parse_cell_style(&mut self, data: &mut ByteReader<'_>) -> Option<()> {
        self.styles.records.push(StyleRecord {
            font_index: data.read_u16()?.into(),
            format_id: data.read_u16()?.into(),
            indent: match (self.version, data.rest.get(4)) {
                (BiffVersion::Biff8, Some(flags)) => flags & 0x0F,
                _ => 0,
            },
        });
        Some(())
    }

    fn parse_number_format(&mut self, record: &mut XlsRecord<'_>) -> Option<()> {
        let id = record.data.read_u16()?;
        let length = match self.version {
            BiffVersion::Biff5 => record.data.read_u8()?.into(),
            _ => record.data.read_u16()?.into(),
        };
        // The tokens of dates are ASCII, so the code page does not matter.
        let kind = match record.read_string(length, self.version)? {
            XlsString::Unicode(code) => NumberFormatKind::from_format_code(&code),
            XlsString::Encoded(code) => {
                NumberFormatKind::from_format_code(&String::from_utf8_lossy(code))
            }
        };
        self.styles.custom_formats.insert(id.into(), kind);
        Some(())
    }

    fn parse_sheet(&mut self, record: &mut XlsRecord<'a>) -> Option<()> {
        let offset = record.data.read_u32()? as usize;
        let [visibility, sheet_type, name_length] = record.data.read_array()?;
        self.sheets.push(SheetRecord {
            offset,
            name: record.read_string(name_length.into(), self.version)?,
            is_hidden: visibility & 0x03 != 0,
            has_cells: sheet_type == 0,
        });
        Some(())
    }

    /// Some writers declare too many strings or too few, so all that are there are read.
    fn parse_shared_strings(&mut self, record: &mut XlsRecord<'_>) -> Option<()> {
        let _counts = record.data.read_bytes(8)?;
        while !record.is_at_end()
            && let Some(length) = record.data.read_u16()
            && let Some(text) = record.read_unicode_string(length.into())
        {
            self.shared_strings.push_string(&text);
        }
        Some(())
    }
}

/// Returns the sheet index and the range, if the record defines the name of a filter.
fn parse_filter_name(
    record: &mut XlsRecord<'_>,
    version: BiffVersion,
) -> Option<(usize, CellRange)> {
    let flags = record.data.read_u16()?;
    let [_, name_length, ..] = record.data.read_array::<6>()?;
    let sheet_index = record.data.read_u16()?.checked_sub(1)?;
    record.data.read_bytes(4)?;
    let name = record.read_string(name_length.into(), version)?;
    let data = &mut record.data;
    let is_area = data.read_u8()? & 0x1F == 0x1B;
    if flags & BUILTIN_NAME_FLAG == 0 || name.decode_text(None).ok()? != FILTER_NAME || !is_area {
        return None;
    }
    let (first_row, last_row, first_column, last_column) = if version == BiffVersion::Biff5 {
        data.read_bytes(14)?;
        let rows = (data.read_u16()? & 0x3FFF, data.read_u16()? & 0x3FFF);
        (rows.0, rows.1, data.read_u8()?, data.read_u8()?)
    } else {
        data.read_bytes(2)?;
        let rows = (data.read_u16()?, data.read_u16()?);
        let [first_column, _, last_column, _] = data.read_array()?;
        (rows.0, rows.1, first_column, last_column)
    };
    let range = CellRange::from_corners(
        CellAddress::from_indexes(first_row.into(), first_column.into()),
        CellAddress::from_indexes(last_row.into(), last_column.into()),
    )?;
    Some((sheet_index.into(), range))
}

fn find_encoding(code_page: u16) -> Option<&'static Encoding> {
    match code_page {
        // Excel's own numbers for these two.
        0x8000 => Some(encoding_rs::MACINTOSH),
        0x8001 => Some(encoding_rs::WINDOWS_1252),
        // UTF-16 cannot apply to strings of bytes.
        _ => codepage::to_encoding(code_page).filter(|encoding| encoding.is_ascii_compatible()),
    }
}
