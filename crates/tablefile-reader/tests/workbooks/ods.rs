use serde_json::json;
use tablefile_reader::{CellRange, ReadErrorKind, Result, RowSource};

use crate::layout_support::read_with_options;
use crate::support::build_zip;
use crate::{list_cells, list_row_formats, read_sheet};

const STYLES: &str = r#"<n:date-style s:name="minutes"><n:year/><n:hours/></n:date-style>
    <n:time-style s:name="elapsed" n:truncate-on-overflow="false"><n:hours/></n:time-style>
    <s:style s:name="stamp" s:data-style-name="minutes"/><s:style s:name="hours" s:data-style-name="elapsed"/>
    <s:style s:name="bold"><s:text-properties f:font-weight="bold"/></s:style>
    <s:style s:name="off"><s:table-properties t:display="false"/></s:style>"#;

/// Reads a workbook that has a hidden sheet, and then one with this content.
fn read_table(content: &str) -> Result<RowSource> {
    let xml = format!(
        r#"<document>{STYLES}<o:spreadsheet><t:table t:name="Hidden" t:style-name="off"/>
        <t:table t:name="S">{content}</t:table></o:spreadsheet></document>"#
    );
    read_sheet(&build_zip(&[("content.xml", xml.as_bytes())]), json!({}))
}

fn read_row(cells: &str) -> Vec<String> {
    list_cells(&read_table(&format!("<table-row>{cells}</table-row>")).unwrap())
}

#[test]
fn text_is_the_cell_s_own_paragraphs_with_or_without_a_type() {
    let cells = r#"<table-cell><annotation><p>x</p></annotation><p>a<s c="2"/><span>&amp;b</span></p><p>c</p></table-cell>
        <table-cell value-type="string" string-value="d"><p>x</p></table-cell>
        <table-cell o:value-type="string" o:string-value="" c:value-type="error"><p>#N/A</p></table-cell>"#;
    assert_eq!(
        read_row(cells),
        [
            r#"A1=Text("a  &b\nc")"#,
            r#"B1=Text("d")"#,
            r##"C1=Error("#N/A")"##
        ]
    );
}

#[test]
fn numbers_and_formulas_follow_the_rules_of_xlsx() {
    let cells = r#"<table-cell value-type="float" value="9007199254740993"/>
        <table-cell formula="of:=[.A1]*2"/><table-cell formula="of:=2.5" value-type="float" value="0"/>"#;
    assert_eq!(
        read_row(cells),
        [
            r#"A1=Field("9007199254740993")"#,
            r#"B1=Error("")"#,
            "C1=Number(2.5)"
        ]
    );
}

#[test]
fn dates_follow_the_style_of_their_cell_or_column() {
    let content = r#"<table-column/><table-column default-cell-style-name="stamp"/><table-row>
        <table-cell value-type="date" date-value="1970-01-02" number-columns-repeated="2"/>
        <table-cell value-type="time" time-value="PT00H00M01S" style-name="hours"/></table-row>"#;
    assert_eq!(
        list_cells(&read_table(content).unwrap()),
        [
            "A1=Date(1)",
            "B1=Timestamp(86400000000)",
            "C1=Duration(1000000)"
        ]
    );
}

#[test]
fn formatting_is_read() {
    let content = r#"<table-row><table-cell style-name="bold" number-columns-spanned="2"><p>a</p></table-cell></table-row>
        <table-row-group><table-row number-rows-repeated="2"><table-cell value="1"/></table-row></table-row-group>
        <table-row><table-cell formula="of:=SUM([.A2:.A3])" value="2"/></table-row>"#;
    let source = read_table(content).unwrap();
    assert_eq!(
        list_row_formats(&source),
        ["1 bold", "2 level=1", "3 level=1", "4 sum"]
    );
    assert_eq!(source.merged_ranges, [CellRange::from_a1("A1:B1").unwrap()]);
}

#[test]
fn distant_cell_is_read_without_the_empty_ones_before_it() {
    let content = r#"<table-row number-rows-repeated="2000000"><table-cell number-columns-repeated="99999"/></table-row>
        <table-row><table-cell number-columns-repeated="16383"/><table-cell value="1"/></table-row>"#;
    assert_eq!(
        list_cells(&read_table(content).unwrap()),
        ["XFD2000001=Number(1.0)"]
    );
}

#[test]
fn repetition_beyond_a_limit_is_an_error() {
    for content in [
        r#"<table-row><table-cell value="1" number-columns-repeated="16385"/></table-row>"#,
        r#"<table-row number-rows-repeated="1000000"><table-cell value="1" number-columns-repeated="1000"/></table-row>"#,
        r#"<table-row number-rows-repeated="1048570"><table-cell value="1" number-columns-repeated="90"/></table-row>"#,
        r#"<table-row><table-cell><p><s c="9000000000"/></p></table-cell></table-row>"#,
    ] {
        assert_eq!(
            read_table(content).err().unwrap().kind(),
            ReadErrorKind::LimitExceeded
        );
    }
}

#[test]
fn repeated_rows_and_spaces_are_not_cut_at_the_bounds_of_excel() {
    let content = r#"<table-row><table-cell><p>a<s c="40000"/></p></table-cell></table-row>
        <table-row number-rows-repeated="1100000"><table-cell value="1"/></table-row>"#;
    let blocks = read_table(content).unwrap().read_all_blocks().unwrap();
    assert_eq!(blocks[0].get_cell(0).to_text().len(), 40_001);
    assert_eq!(
        blocks.iter().map(|block| block.row_count()).sum::<usize>(),
        1_100_001
    );
}

#[test]
fn fill_merged_fills_covered_cells() {
    let rows = r#"<table-row><table-cell><p>store</p></table-cell><table-cell><p>units</p></table-cell></table-row>
        <table-row><table-cell number-rows-spanned="2"><p>North</p></table-cell><table-cell value="1"/></table-row>
        <table-row><covered-table-cell/><table-cell value="2"/></table-row>"#;
    let xml = format!("<spreadsheet><table>{rows}</table></spreadsheet>");
    let bytes = build_zip(&[("content.xml", xml.as_bytes())]);
    assert_eq!(
        read_with_options("in.ods", bytes, json!({"fill_merged": true})).to_rows(),
        [json!(["North", 1.0]), json!(["North", 2.0])]
    );
}
