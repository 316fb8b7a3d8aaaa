//! Workbooks: xlsx, xlsm, xlsb, xls, ods, SpreadsheetML 2003, HTML and MHTML. Each backend parses
//! a sheet into a `GridBuilder`.

mod backend;
mod byte_reader;
mod cell_style;
mod cover_sheet;
mod formula;
mod html;
mod ods;
mod open_workbook;
mod package;
mod select;
mod serial_date;
mod sheet_builder;
mod spreadsheetml;
mod stored_number;
mod xls;
mod xlsb;
mod xlsx;
mod xml_outline;
mod xml_scanner;

use self::backend::WorkbookReader;
use self::html::HtmlReader;
use self::ods::OdsReader;
use self::open_workbook::OpenWorkbook;
use self::package::PartReader;
pub(crate) use self::serial_date::{DateEpoch, NumberFormatKind, parse_iso_text};
use self::spreadsheetml::SpreadsheetMlReader;
use self::xls::XlsReader;
use self::xlsb::XlsbReader;
use self::xlsx::XlsxReader;
use super::markup::{MarkupKind, detect_markup};
use super::traits::{DetectionRule, FileFormat, OpenFile, ReadContext};
use crate::container::{has_zip_signature, list_member_names, open_zip};
use crate::error::Result;
use crate::input_file::InputFile;
use crate::options::InputFormat;

/// The start of an OLE compound file: an xls workbook, or any encrypted workbook.
const COMPOUND_FILE_SIGNATURE: &[u8] = &[0xD0, 0xCF, 0x11, 0xE0];

pub(super) struct WorkbookFormat;

impl FileFormat for WorkbookFormat {
    fn input_format(&self) -> InputFormat {
        InputFormat::Workbook
    }

    fn description(&self) -> &'static str {
        "a workbook"
    }

    fn suffixes(&self) -> &'static [&'static str] {
        &[
            ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".html", ".htm", ".mhtml", ".mht",
        ]
    }

    fn detection_rule(&self) -> DetectionRule {
        DetectionRule::BinaryWithTextFallback
    }

    /// Any zip file matches, because `extract_input` has already replaced archives by their members.
    fn matches_signature(&self, head: &[u8]) -> bool {
        has_zip_signature(head)
            || head.starts_with(COMPOUND_FILE_SIGNATURE)
            || detect_markup(head).is_some_and(|kind| kind != MarkupKind::OtherXml)
    }

    fn open_file<'a>(
        &self,
        file: &'a InputFile,
        context: ReadContext<'a>,
    ) -> Result<Box<dyn OpenFile + 'a>> {
        let reader =
            create_reader(file, context).map_err(|error| error.with_location(file.location()))?;
        Ok(Box::new(OpenWorkbook::new(file, reader, context.options)?))
    }
}

fn create_reader<'a>(
    file: &'a InputFile,
    context: ReadContext<'_>,
) -> Result<Box<dyn WorkbookReader + 'a>> {
    let options = context.options;
    let head = file.read_head()?;
    if head.starts_with(COMPOUND_FILE_SIGNATURE) {
        return Ok(Box::new(XlsReader::new(file, options.text.encoding)?));
    }
    match detect_markup(&head) {
        Some(MarkupKind::Html) => return Ok(Box::new(HtmlReader::from_html(file, context)?)),
        Some(MarkupKind::Mhtml) => return Ok(Box::new(HtmlReader::from_mhtml(file, context)?)),
        Some(MarkupKind::SpreadsheetMl) => {
            return Ok(Box::new(SpreadsheetMlReader::new(file, context)?));
        }
        Some(MarkupKind::OtherXml) | None => {}
    }
    let archive = open_zip(file)?;
    let member_names = list_member_names(&archive);
    let parts = PartReader::new(archive, &member_names);
    if parts.find_index(xlsb::WORKBOOK_PART).is_some() {
        Ok(Box::new(XlsbReader::new(parts, options.limits)?))
    } else if parts.find_index(ods::CONTENT_PART).is_some() {
        Ok(Box::new(OdsReader::new(parts, options.limits)?))
    } else {
        Ok(Box::new(XlsxReader::new(file, parts, options.limits)?))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::error::ReadErrorKind;
    use crate::format::test_support::TestFile;

    /// A workbook with the sheets `Cover` (empty), `Data` and `Draft` (hidden).
    fn create_workbook(options: Value) -> TestFile {
        let mut workbook = rust_xlsxwriter::Workbook::new();
        workbook.add_worksheet().set_name("Cover").unwrap();
        for name in ["Data", "Draft"] {
            let sheet = workbook.add_worksheet().set_name(name).unwrap();
            sheet.write(0, 0, "id").unwrap().write(1, 0, 7).unwrap();
            sheet.set_hidden(name == "Draft");
        }
        TestFile::new("a.xlsx", workbook.save_to_buffer().unwrap(), options)
    }

    #[test]
    fn selected_sheets_are_read_in_order() {
        let input = create_workbook(json!({"sheet": ["Draft", "Data"]}));
        let mut workbook = WorkbookFormat
            .open_file(&input.file, input.context())
            .unwrap();
        for expected in ["Draft", "Data"] {
            assert_eq!(
                workbook
                    .read_next_source()
                    .unwrap()
                    .unwrap()
                    .info
                    .sheet
                    .as_deref(),
                Some(expected)
            );
        }
        assert!(workbook.read_next_source().unwrap().is_none());
        assert_eq!(workbook.check_unread_sheets(true).unwrap(), None);
        assert_eq!(
            input.read_rows(&WorkbookFormat).unwrap(),
            ["1: 0=id", "2: 0=7"]
        );
    }

    #[test]
    fn unread_sheets_are_a_warning_unless_the_default_sheet_has_no_data() {
        let input = create_workbook(json!({}));
        let mut workbook = WorkbookFormat
            .open_file(&input.file, input.context())
            .unwrap();
        let warning = workbook.check_unread_sheets(true).unwrap().unwrap();
        assert_eq!(
            warning.message,
            r#"a.xlsx: sheets with data that were not read: "Data", "Draft" (hidden)"#
        );
        assert_eq!(
            workbook.check_unread_sheets(false).unwrap_err().kind(),
            ReadErrorKind::AmbiguousLayout
        );
    }
}
