use serde_json::json;
use tablefile_reader::{CellRange, ReadErrorKind, Result, RowSource};

use crate::layout_support::{read_file, read_with_options};
use crate::{list_cells, list_row_formats, read_sheet};

const STYLES: &str = r#"<Styles><Style ss:ID="day"><NumberFormat ss:Format="Short Date"/></Style>
    <Style ss:ID="stamp"><NumberFormat ss:Format="dd/mm/yyyy\ hh:mm"/></Style>
    <Style ss:ID="hours"><NumberFormat ss:Format="[h]:mm"/></Style>
    <Style ss:ID="amount"><NumberFormat ss:Format="Standard"/></Style>
    <Style ss:ID="bold"><Font ss:Bold="1"/></Style>
    <Style ss:ID="child" ss:Parent="bold"><Alignment ss:Indent="2"/></Style></Styles>"#;

fn build_workbook(sheets: &str) -> String {
    format!(
        r#"<?xml version="1.0"?><Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet">{STYLES}{sheets}</Workbook>"#
    )
}

fn build_cell(attributes: &str, data_type: &str, value: &str) -> String {
    format!(r#"<Cell {attributes}><Data ss:Type="{data_type}">{value}</Data></Cell>"#)
}

fn build_id_sheet(name: &str, id: &str, options: &str) -> String {
    let (header, value) = (build_cell("", "String", "id"), build_cell("", "Number", id));
    format!(
        r#"<Worksheet ss:Name="{name}"><Table><Row>{header}</Row><Row>{value}</Row></Table>{options}</Worksheet>"#
    )
}

fn read_table(rows: &str, options: &str) -> Result<RowSource> {
    let xml = build_workbook(&format!(
        "<Worksheet><Table>{rows}</Table>{options}</Worksheet>"
    ));
    read_sheet(xml.as_bytes(), json!({}))
}

fn read_row(cells: &[String]) -> Vec<String> {
    list_cells(&read_table(&format!("<Row>{}</Row>", cells.concat()), "").unwrap())
}

#[test]
fn cells_follow_indexes_and_merges() {
    let one = |attributes| build_cell(attributes, "Number", "1");
    let rows = format!(
        r#"<Row>{}{}<Cell/>{}</Row><Row ss:Span="2"/><Row>{}</Row><Row ss:Index="2000000">{}</Row>"#,
        one(r#"ss:MergeAcross="1" ss:MergeDown="2""#),
        one(""),
        one(""),
        one(r#"ss:Index="3""#),
        one(r#"ss:Index="16384""#)
    );
    let source = read_table(&rows, "").unwrap();
    assert_eq!(
        list_cells(&source),
        ["A1", "C1", "E1", "C5", "XFD2000000"].map(|address| format!("{address}=Number(1.0)"))
    );
    assert_eq!(source.merged_ranges, [CellRange::from_a1("A1:B3").unwrap()]);
}

#[test]
fn values_follow_their_type() {
    let cells = [
        build_cell("", "String", "<B>a</B> &amp;&#10;<![CDATA[<b>]]>"),
        build_cell("", "Boolean", "1"),
        build_cell("", "Error", "#N/A"),
        build_cell("", "Number", "9007199254740993"),
        build_cell(r#"ss:StyleID="amount""#, "Number", " 1.5 "),
        build_cell("", "Number", " "),
        "<Cell><Comment><ss:Data>note</ss:Data></Comment></Cell>".to_owned(),
    ];
    assert_eq!(
        read_row(&cells),
        [
            r#"A1=Text("a &\n<b>")"#,
            "B1=Bool(true)",
            r##"C1=Error("#N/A")"##,
            r#"D1=Field("9007199254740993")"#,
            "E1=Number(1.5)"
        ]
    );
}

#[test]
fn dates_follow_their_format() {
    for (style, data_type, value, expected) in [
        ("day", "DateTime", "1970-01-02T00:00:00.000", "Date(1)"),
        ("none", "DateTime", "1970-01-02T00:00:00.000", "Date(1)"),
        (
            "stamp",
            "DateTime",
            "1970-01-01T00:00:00.000",
            "Timestamp(0)",
        ),
        ("day", "Number", "25570", "Date(1)"),
        (
            "none",
            "DateTime",
            "1899-12-31T00:00:01.000",
            "Time(1000000)",
        ),
        (
            "hours",
            "DateTime",
            "1900-01-01T00:00:01.000",
            "Duration(86401000000)",
        ),
    ] {
        let cell = build_cell(&format!(r#"ss:StyleID="{style}""#), data_type, value);
        assert_eq!(read_row(&[cell]), [format!("A1={expected}")], "{value}");
    }
    let cell = build_cell("", "Number", "25570");
    let rows = format!(
        r#"<Column ss:Index="2" ss:StyleID="day"/><Row>{}</Row>"#,
        cell.repeat(3)
    );
    assert_eq!(
        list_cells(&read_table(&rows, "").unwrap()),
        ["A1=Number(25570.0)", "B1=Date(1)", "C1=Number(25570.0)"]
    );
}

#[test]
fn formulas_and_formatting_are_read() {
    let rows = [
        build_cell(r#"ss:StyleID="child""#, "Number", "1"),
        r#"<Cell ss:Formula="=R[-1]C*2"/>"#.to_owned(),
        build_cell(r#"ss:Formula="=SUM(R[-2]C:R[-1]C)""#, "Number", "3"),
    ];
    let options = r#"<WorksheetOptions><FreezePanes/><SplitHorizontal>1</SplitHorizontal></WorksheetOptions>
        <AutoFilter x:Range="R1C1:R3C1"/>"#;
    let source = read_table(
        &rows.map(|cell| format!("<Row>{cell}</Row>")).concat(),
        options,
    )
    .unwrap();
    assert_eq!(
        list_cells(&source),
        ["A1=Number(1.0)", r#"A2=Error("")"#, "A3=Number(3.0)"]
    );
    assert_eq!(list_row_formats(&source), ["1 indent=2 bold", "3 sum"]);
    assert_eq!(source.formatting.frozen_row_count, 1);
    assert_eq!(source.formatting.filter_range, CellRange::from_a1("A1:A3"));
}

#[test]
fn default_sheet_is_the_first_visible_one() {
    let hidden = "<WorksheetOptions><Visible>SheetHidden</Visible></WorksheetOptions>";
    let sheets = [("Draft", "1", hidden), ("June", "2", ""), ("July", "3", "")];
    let xml = build_workbook(
        &sheets
            .map(|(name, id, options)| build_id_sheet(name, id, options))
            .concat(),
    );
    let default = read_file("in.xml", &xml);
    assert_eq!(default.to_rows(), [json!([2.0])]);
    default.assert_warns("unread_sheets", &[r#""Draft" (hidden), "July""#]);
    assert_eq!(
        read_with_options("in.xls", &xml, json!({"sheet": "*"})).to_rows(),
        [json!([2.0]), json!([3.0])]
    );
}

#[test]
fn declared_encoding_is_decoded() {
    let xml = build_workbook(&build_id_sheet("S", "1", "")).replace(">id<", ">Ж<");
    let encode = |xml: &str| encoding_rs::WINDOWS_1251.encode(xml).0.into_owned();
    let declared = encode(&xml.replace("?>", r#" encoding="windows-1251"?>"#));
    assert_eq!(read_file("in.xls", declared).list_column_names(), ["Ж"]);
    read_file("in.xls", encode(&xml))
        .assert_fails(ReadErrorKind::CorruptInput, &["line 6", "encoding"]);
}

#[test]
fn truncated_or_misplaced_cells_are_an_error() {
    let xml = build_workbook(&build_id_sheet("S", "1", ""));
    for length in xml.find("<Styles").unwrap()..xml.len() {
        read_file("in.xls", &xml[..length]).assert_fails(ReadErrorKind::CorruptInput, &["cut off"]);
    }
    for (index, kind) in [
        ("x", ReadErrorKind::CorruptInput),
        ("16385", ReadErrorKind::LimitExceeded),
    ] {
        let cell = build_cell(&format!(r#"ss:Index="{index}""#), "Number", "1");
        assert_eq!(
            read_table(&format!("<Row>{cell}</Row>"), "")
                .err()
                .unwrap()
                .kind(),
            kind
        );
    }
}

#[test]
fn unescaped_text_is_an_error_that_names_the_cell() {
    let number = build_cell("", "Number", "1");
    for text in ["a <b> c", "a<br>b<br>c", "a & b"] {
        let row = format!(
            "<Row>{number}{}{number}</Row>",
            build_cell("", "String", text)
        );
        let xml = build_workbook(&format!("<Worksheet><Table>{row}</Table></Worksheet>"));
        read_file("in.xls", xml).assert_fails(ReadErrorKind::CorruptInput, &["cell B1"]);
    }
}
