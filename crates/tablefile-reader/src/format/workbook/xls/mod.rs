//! The backend for xls, from Excel 5 on. [MS-XLS] specifies its records.

mod globals;
mod record;
mod sheet;

use std::io::{BufReader, Read};

use cfb::CompoundFile;
use encoding_rs::Encoding;

use self::globals::XlsGlobals;
use self::sheet::read_sheet;
use super::backend::{
    ReadExtent, WorkbookReader, corrupt_workbook_error, encrypted_workbook_error, no_sheets_error,
};
use super::serial_date::DateEpoch;
use crate::cell::GridBuilder;
use crate::error::{ReadError, ReadErrorKind, Result};
use crate::format::traits::SheetInfo;
use crate::input_file::InputFile;

pub(super) struct XlsReader {
    stream: Vec<u8>,
    globals: XlsGlobals,
}

impl XlsReader {
    /// `encoding` overrides the code page of an Excel 95 workbook.
    pub fn new(file: &InputFile, encoding: Option<&'static Encoding>) -> Result<Self> {
        let stream = read_workbook_stream(file)?;
        let globals = XlsGlobals::from_stream(&stream, encoding)?;
        Ok(Self { stream, globals })
    }
}

impl WorkbookReader for XlsReader {
    fn sheets(&self) -> &[SheetInfo] {
        &self.globals.sheets
    }

    fn epoch(&self) -> DateEpoch {
        self.globals.styles.epoch
    }

    fn read_cells(&mut self, sheet_index: usize, _: ReadExtent) -> Result<GridBuilder> {
        let offset = self.globals.sheet_offsets[sheet_index];
        let substream = self.stream.get(offset..).unwrap_or_default();
        read_sheet(substream, &self.globals, sheet_index)
    }
}

fn read_workbook_stream(file: &InputFile) -> Result<Vec<u8>> {
    let mut container =
        CompoundFile::open(BufReader::new(file.open_handle()?)).map_err(corrupt_workbook_error)?;
    // An encrypted xlsx is a compound file too.
    if container.is_stream("EncryptedPackage") {
        return Err(encrypted_workbook_error());
    }
    let Some(name) = ["Workbook", "Book"]
        .into_iter()
        .find(|name| container.is_stream(name))
    else {
        if container.is_stream("__properties_version1.0") {
            let message = "the file is an Outlook message (.msg), not a workbook";
            return Err(ReadError::new(ReadErrorKind::UnsupportedFormat, message)
                .with_hint("save its attachment, or save the message as .eml"));
        }
        return Err(no_sheets_error());
    };
    let mut bytes = Vec::new();
    container
        .open_stream(name)
        .and_then(|mut stream| stream.read_to_end(&mut bytes))
        .map_err(corrupt_workbook_error)?;
    Ok(bytes)
}
