//! Workbooks beside files that are not workbooks.

use std::io::Cursor;

use serde_json::json;
use tablefile_reader::ReadErrorKind;

use crate::create_reader;
use crate::layout_support::read_file;
use crate::support::{TempInput, build_sheet, build_workbook};

#[test]
fn workbooks_and_csv_files_form_one_table_with_the_options_of_both() {
    let sheet = build_sheet("Data", json!([["item", "units"], ["tea", 3]]));
    let inputs = [
        TempInput::new("a.csv", "units;item\n4;coffee\n"),
        TempInput::new("b.xlsx", build_workbook([sheet])),
        TempInput::new("c.json", r#"[{"item": "cocoa", "units": 5}]"#),
    ];
    let files = inputs.each_ref().map(|input| input.file().clone());
    let reader = create_reader(&json!({"sheet": "Data", "delim": ";"})).unwrap();
    let table = reader.read_table(&files[..2]).unwrap();
    assert_eq!(table.row_count(), 2);
    assert_eq!(table.columns()[0].sql_type().to_string(), "DOUBLE");

    let error = reader.read_table(&files[..1]).unwrap_err();
    assert_eq!(
        error.to_string(),
        "a.csv: read_options.sheet does not apply to csv files"
    );
    let error = create_reader(&json!({}))
        .unwrap()
        .read_table(&files)
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "c.json: the file is json, but a.csv is csv"
    );
}

#[test]
fn unsupported_file_is_an_error_that_says_what_it_is() {
    let mut message = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    message.create_stream("__properties_version1.0").unwrap();
    let dbase = [
        &b"\x03\x7E\x07\x01\x01\0\0\0\x41\0\x05\0"[..],
        &[0; 20],
        b"ID\0\0\0\0\0\0\0\0\0N",
    ]
    .concat();
    for (content, description) in [
        (&message.into_inner().into_inner()[..], "Outlook message"),
        (&dbase, "DBF"),
        (b"<orders>\n<order id=\"1\"/>\n</orders>\n", "XML"),
        (b"%PDF-1.7\n", "PDF"),
        (b"{\\rtf1\\ansi a}", "RTF"),
        (b"SQLite format 3\0", "SQLite"),
        (b"\x09\x04\x06\0\0\0\x10\0", "Excel 4"),
    ] {
        read_file("in.xls", content).assert_fails(ReadErrorKind::UnsupportedFormat, &[description]);
    }
}
