use rust_xlsxwriter::{Format, Formula, Table};
use serde_json::json;
use tablefile_reader::CellRange;

use crate::support::{build_sheet, build_workbook, build_zip};
use crate::{list_cells, list_row_formats, read_sheet};

const CALCULATED: &str = r#"<calcPr calcId="1"/>"#;

/// Reads a sheet of one row. `calculation` is the workbook's `<calcPr>` element.
fn read_row(cells: &str, calculation: &str, styles: &str) -> Vec<String> {
    let workbook =
        format!(r#"<workbook><sheets><sheet name="S" id="1"/></sheets>{calculation}</workbook>"#);
    let relationships = r#"<R><R Id="1" Type="/worksheet" Target="s.xml"/></R>"#;
    let sheet = format!("<worksheet><sheetData><row>{cells}</row></sheetData></worksheet>");
    let bytes = build_zip(&[
        ("xl/workbook.xml", workbook.as_bytes()),
        ("xl/_rels/workbook.xml.rels", relationships.as_bytes()),
        (
            "xl/styles.xml",
            format!("<styleSheet>{styles}</styleSheet>").as_bytes(),
        ),
        ("xl/s.xml", sheet.as_bytes()),
    ]);
    list_cells(&read_sheet(&bytes, json!({})).unwrap())
}

#[test]
fn formatting_is_read() {
    let mut sheet = build_sheet("S", json!([[], [null, 1], ["b", 2], ["Total"]]));
    sheet
        .write_with_format(0, 0, "name", &Format::new().set_bold())
        .unwrap();
    sheet
        .write_with_format(1, 0, "a", &Format::new().set_indent(2))
        .unwrap();
    sheet
        .write(3, 1, Formula::new("SUM(B2:B3)").set_result("3"))
        .unwrap();
    sheet.group_rows(1, 2).unwrap();
    sheet.set_freeze_panes(1, 0).unwrap();
    sheet.autofilter(0, 0, 2, 1).unwrap();
    let table = Table::new()
        .set_name("Costs")
        .set_header_row(false)
        .set_total_row(true);
    sheet.add_table(5, 3, 8, 4, &table).unwrap();

    let source = read_sheet(&build_workbook([sheet]), json!({})).unwrap();
    assert_eq!(
        list_row_formats(&source),
        ["1 bold", "2 level=1 indent=2", "3 level=1", "4 sum"]
    );
    assert_eq!(source.formatting.frozen_row_count, 1);
    assert_eq!(source.formatting.filter_range, CellRange::from_a1("A1:B3"));
    let table = &source.formatting.defined_tables[0];
    assert_eq!(
        (table.name.as_str(), Some(table.range)),
        ("Costs", CellRange::from_a1("D6:E9"))
    );
    assert!(!table.has_header_row && table.has_totals_row);
}

#[test]
fn zero_result_is_a_placeholder_only_in_a_workbook_that_was_never_calculated() {
    let zero = "<c><f>X1*2</f><v>0</v></c>";
    let on_load = r#"<calcPr fullCalcOnLoad="1"/>"#;
    for (other_cell, calculation, expected) in [
        ("", CALCULATED, "A1=Number(0.0)"),
        ("", on_load, r#"A1=Error("")"#),
        ("", "", r#"A1=Error("")"#),
        ("<c><f>X1*3</f><v>6</v></c>", on_load, "A1=Number(0.0)"),
        (
            "<c><f>FALSE()</f><v>0</v></c>",
            CALCULATED,
            "A1=Number(0.0)",
        ),
        ("<c><f>7</f><v>0</v></c>", CALCULATED, r#"A1=Error("")"#),
    ] {
        assert_eq!(
            read_row(&format!("{zero}{other_cell}"), calculation, "")[0],
            expected
        );
    }
}

#[test]
fn literal_formula_is_its_literal() {
    let cells = r#"<c><f t="shared" si="0">-2.5</f><v>0</v></c><c><f t="shared" si="0"/></c><c><f>"007"</f></c>"#;
    assert_eq!(
        read_row(cells, CALCULATED, ""),
        ["A1=Number(-2.5)", "B1=Number(-2.5)", r#"C1=Text("007")"#]
    );
}

#[test]
fn error_cell_with_no_value_is_empty() {
    let cells = r#"<c t="e"/><c t="e"><v>#N/A</v></c><c t="e"><f>X1</f></c>"#;
    assert_eq!(
        read_row(cells, CALCULATED, ""),
        [r##"B1=Error("#N/A")"##, r#"C1=Error("")"#]
    );
}

#[test]
fn alternate_content_counts_as_one_style() {
    let styles = r#"<cellXfs><mc:AlternateContent><mc:Choice><xf numFmtId="14"/></mc:Choice>
        <mc:Fallback><xf numFmtId="14"/></mc:Fallback></mc:AlternateContent><xf/><xf numFmtId="14"/></cellXfs>"#;
    let cells = r#"<c s="0"><v>25570</v></c><c s="1"><v>25570</v></c><c s="2"><v>25570</v></c>"#;
    assert_eq!(
        read_row(cells, CALCULATED, styles),
        ["A1=Date(1)", "B1=Number(25570.0)", "C1=Date(1)"]
    );
}
