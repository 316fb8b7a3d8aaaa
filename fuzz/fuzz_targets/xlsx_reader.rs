//! Fuzzes the xlsx scanner. The input is a sheet's XML, a zero byte, and the shared strings' XML.
#![no_main]

mod common;
mod package;

const WORKBOOK: &str = r#"<workbook><sheets><sheet name="a" id="1"/></sheets></workbook>"#;
const RELATIONSHIPS: &str =
    r#"<Relationships><Relationship Id="1" Type="worksheet" Target="a.xml"/></Relationships>"#;
const STYLES: &str = r#"<styleSheet><cellXfs><xf/><xf numFmtId="14"/><xf numFmtId="21"/><xf numFmtId="22"/>
    <xf numFmtId="46"/></cellXfs></styleSheet>"#;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut parts = data.splitn(2, |byte| *byte == 0);
    let package = package::build_package(&[
        ("xl/workbook.xml", WORKBOOK.as_bytes()),
        ("xl/_rels/workbook.xml.rels", RELATIONSHIPS.as_bytes()),
        ("xl/styles.xml", STYLES.as_bytes()),
        ("xl/a.xml", parts.next().unwrap_or_default()),
        ("xl/sharedStrings.xml", parts.next().unwrap_or(b"<sst/>")),
    ]);
    let options = if data.len().is_multiple_of(4) {
        r#"{"fill_merged": true}"#
    } else {
        "{}"
    };
    common::check_file("a.xlsx", &package, options);
});
