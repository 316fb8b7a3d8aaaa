//! Fuzzes the xls, xlsb and ods parsers. The first byte selects one, and the rest is its records or XML.
#![no_main]

mod common;
mod package;

use std::io::{Cursor, Write};

use package::build_package;

const XLS_START: &[u8] = b"\x09\x08\x02\x00\x00\x06";
const XLS_END: &[u8] = b"\x0A\x00\x00\x00";
/// Declares a worksheet at offset 0, so that the records are parsed as globals and as cells.
const XLS_SHEET: &[u8] = b"\x85\x00\x09\x00\0\0\0\0\0\0\x01\0a";
const XLSB_WORKBOOK: &[u8] = b"\x9C\x01\x14\0\0\0\0\0\0\0\0\x01\0\0\0a\0\x01\0\0\0a\0";
const XLSB_END: &[u8] = b"\x82\x01\x00";
const XLSB_RELATIONSHIPS: &[u8] = br#"<R><R Id="a" Type="worksheet" Target="a.bin"/></R>"#;

fn build_xls(records: &[u8]) -> Vec<u8> {
    let mut file = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    let stream = [XLS_START, XLS_SHEET, records, XLS_END].concat();
    file.create_stream("Workbook")
        .unwrap()
        .write_all(&stream)
        .unwrap();
    file.into_inner().into_inner()
}

fn build_xlsb(records: &[u8]) -> Vec<u8> {
    build_package(&[
        ("xl/workbook.bin", XLSB_WORKBOOK),
        ("xl/_rels/workbook.bin.rels", XLSB_RELATIONSHIPS),
        ("xl/styles.bin", records),
        ("xl/sharedStrings.bin", records),
        ("xl/a.bin", &[records, XLSB_END].concat()),
    ])
}

fn build_ods(xml: &[u8]) -> Vec<u8> {
    let content = [
        b"<spreadsheet><table><table-row>",
        xml,
        b"</table-row></table></spreadsheet>",
    ];
    build_package(&[("content.xml", &content.concat())])
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let [selector, content @ ..] = data {
        let build_workbook = [build_xls, build_xlsb, build_ods][usize::from(*selector) % 3];
        common::check_file("a.xlsx", &build_workbook(content), "{}");
    }
});
