//! Several tables in one sheet, and crosstabs.

mod layout_support;
mod support;

use insta::assert_snapshot;
use layout_support::{read_csv, read_file, read_with_options};
use rust_xlsxwriter::{Table, TableColumn};
use serde_json::json;
use support::{build_sheet, build_workbook};
use tablefile_reader::ReadErrorKind::{AmbiguousLayout, SchemaMismatch};

const STACKED: &str = "Sales\nitem,n\ntea,1\nmilk,2\nTotal,3\n\nReturns\nreason,cases,refund\nlate,1,4.5\nlost,2,9.5\n";

#[test]
fn several_tables_are_error_that_lists_them() {
    assert_snapshot!(read_csv(STACKED).format_error(), @r#"
    in.csv: found 2 tables: 1) A2:B5 "Sales" with columns "item", "n"; 2) A8:C10 "Returns" with columns "reason", "cases", "refund"
    hint: set read_options.table to a position from 1, or to text from one table's title or header; read_options.range also selects one, and with header: true reads all its rows as one table
    "#);
}

#[test]
fn table_is_selected_by_position_title_header_or_range() {
    let sales = json!([["item", "n"], ["tea", 1], ["milk", 2]]);
    let returns = json!([
        ["reason", "cases", "refund"],
        ["late", 1, 4.5],
        ["lost", 2, 9.5]
    ]);
    for (options, expected) in [
        (json!({"table": 1}), &sales),
        (json!({"table": "sales"}), &sales),
        (json!({"range": "A2:B5"}), &sales),
        (json!({"table": 2}), &returns),
        (json!({"table": "Refund"}), &returns),
        (json!({"range": "A8:C10"}), &returns),
    ] {
        let result = read_with_options("in.csv", STACKED, options.clone());
        assert_eq!(result.to_json(), *expected, "{options}");
        assert_eq!(result.table().skipped_row_count(), 6, "{options}");
    }
    read_with_options("in.csv", STACKED, json!({"table": 3}))
        .assert_fails(AmbiguousLayout, &["table 3 matches no table", "2) A8:C10"]);
    read_with_options("in.csv", STACKED, json!({"table": "e"}))
        .assert_fails(AmbiguousLayout, &["matches 2 tables"]);
}

#[test]
fn tables_are_found_in_any_arrangement() {
    for (lines, second) in [
        (
            "a,n / x,1 / y,2 / b,m,k / z,3,4 / w,5,6",
            json!([["b", "m", "k"], ["z", 3, 4], ["w", 5, 6]]),
        ),
        (
            "a,n,m / x,1,2 / y,2,3 / item,cost,tax / z,3,4",
            json!([["item", "cost", "tax"], ["z", 3, 4]]),
        ),
        (
            "a,n / x,1 / y,2 // item,cost / z,3",
            json!([["item", "cost"], ["z", 3]]),
        ),
        (
            "a,2024,2025 / x,1,2 / y,3,4 // b,2025,2026 / z,5,6",
            json!([["b", "2025", "2026"], ["z", 5, 6]]),
        ),
        (
            "name,role,city / Ann,chef,Oslo / Bob,cook,Rome // day,n,cost / 1,2,3 / 4,5,6",
            json!([["day", "n", "cost"], [1, 2, 3], [4, 5, 6]]),
        ),
        (
            "day,n,cost / 1,2,3 / 4,5,6 // name,role,city / Ann,chef,Oslo",
            json!([["name", "role", "city"], ["Ann", "chef", "Oslo"]]),
        ),
        (
            "day,n / 2026-07-01,10 / 2026-07-02,20 // a,b,c,d,e,f / x,1,2,3,4,5",
            json!([["a", "b", "c", "d", "e", "f"], ["x", 1, 2, 3, 4, 5]]),
        ),
        (
            "name,city / Ann,Rome / Bob,Oslo // Suppliers, / product,supplier / bolts,Acme",
            json!([["product", "supplier"], ["bolts", "Acme"]]),
        ),
        (
            "Phase 1,kind / 1,x / 2,y // Phase 2:,kind / 1,z / 2,w",
            json!([["Phase 2:", "kind"], [1, "z"], [2, "w"]]),
        ),
        (
            "id / 1 / 2 / 3 / 4 // item,n / x,1",
            json!([["item", "n"], ["x", 1]]),
        ),
        (
            "item,n,,site,m / x,1,,north,3 / y,2,,,",
            json!([["site", "m"], ["north", 3]]),
        ),
        (
            "item,n,,item,n / x,1,,z,3 / y,2,,w,4",
            json!([["item", "n"], ["z", 3], ["w", 4]]),
        ),
        (
            "item,n,,site,cost / tea,1,,north,3 / milk,2,,south,4 / Total,3,,east,5",
            json!([["site", "cost"], ["north", 3], ["south", 4], ["east", 5]]),
        ),
        (
            "item,n,,, / x,1,,, / y,2,,site,m / z,3,,north,4 / w,4,,south,5",
            json!([["site", "m"], ["north", 4], ["south", 5]]),
        ),
    ] {
        let text = lines.replace(" // ", "\n\n").replace(" / ", "\n");
        let result = read_csv(&text);
        assert!(result.result.is_err(), "{lines}");
        result.assert_fails(AmbiguousLayout, &["found 2 tables"]);
        assert_eq!(
            read_with_options("in.csv", &text, json!({"table": 2})).to_json(),
            second,
            "{lines}"
        );
    }
}

#[test]
fn empty_column_inside_table_does_not_split_it() {
    for text in [
        "item,qty,cost,,qty,cost\nx,1,2,,3,4\ny,5,6,,7,8\nz,9,1,,,\n",
        "item,n,,note\nx,1,,late\ny,2,,\n",
        "id,name,,city,zip\n1,Ann,,Oslo,150\n2,Bob,,Rome,118\n",
    ] {
        assert_eq!(
            read_csv(text).table().fragments()[0]
                .report()
                .tables()
                .len(),
            1,
            "{text}"
        );
    }
}

#[test]
fn range_with_header_reads_one_table() {
    let result = read_with_options(
        "in.csv",
        "a,n\nx,1\ny,2\n\nitem,cost\nz,3\n",
        json!({"range": "A:B", "header": true}),
    );
    assert_eq!(result.to_rows().len(), 4);
}

#[test]
fn tables_with_one_header_are_joined_under_their_titles() {
    let text = "North\nitem,n\ntea,1\nmilk,2\nTotal,3\n\nSouth\nitem,n\nrice,4\nTotal,4\n";
    read_csv(text).assert_fails(AmbiguousLayout, &["found 2 tables", "table: \"*\""]);
    assert_eq!(
        read_with_options("in.csv", text, json!({"table": "*"})).to_json(),
        json!([
            ["item", "n", "_group"],
            ["tea", 1, "North"],
            ["milk", 2, "North"],
            ["rice", 4, "South"]
        ])
    );
}

#[test]
fn defined_table_is_selected_by_name() {
    let mut sheet = build_sheet(
        "Data",
        json!([
            ["a", "b", "c", "d"],
            ["x", "p", "y", "q"],
            ["z", "r", "w", "s"]
        ]),
    );
    for (name, first_column, labels) in [("Left", 0, ["a", "b"]), ("Right", 2, ["c", "d"])] {
        let table = Table::new()
            .set_name(name)
            .set_columns(&labels.map(|label| TableColumn::new().set_header(label)));
        sheet
            .add_table(0, first_column, 2, first_column + 1, &table)
            .unwrap();
    }
    let workbook = build_workbook([sheet]);
    read_file("in.xlsx", &workbook)
        .assert_fails(AmbiguousLayout, &["A1:B3 \"Left\"", "C1:D3 \"Right\""]);
    assert_eq!(
        read_with_options("in.xlsx", &workbook, json!({"table": "right"})).to_json(),
        json!([["c", "d"], ["y", "q"], ["w", "s"]])
    );
}

#[test]
fn unpivot_makes_row_of_each_cell() {
    let text = "Store,2025,,,2026,,\n,H1,H2,Total,H1,H2,Total\nNorth,1,2,3,4,,4\nSouth,5,6,11,7,8,15\nTotal,6,8,14,11,8,19\n";
    let suggestion = read_csv(text).table().suggest_unpivot().unwrap();
    assert_eq!(
        json!(suggestion),
        json!({"keep": ["Store"], "names": ["period", "label2"], "value": "value"})
    );
    let result = read_with_options("in.csv", text, json!({"unpivot": suggestion}));
    assert_eq!(
        result.format_column_types(),
        ["VARCHAR", "BIGINT", "VARCHAR", "BIGINT"]
    );
    assert_eq!(
        result.to_rows()[..5],
        [
            json!(["North", 2025, "H1", 1]),
            json!(["North", 2025, "H2", 2]),
            json!(["North", 2026, "H1", 4]),
            json!(["North", 2026, "H2", null]),
            json!(["South", 2025, "H1", 5]),
        ]
    );
    assert_eq!(
        (
            result.table().row_count(),
            result.table().source_row_count()
        ),
        (8, 2)
    );
    assert_eq!(result.table().count_nulls(3), 1);
    assert_eq!(
        read_csv("id,market,marginal\n1,2,3\n")
            .table()
            .suggest_unpivot(),
        None
    );
}

#[test]
fn unpivot_fails_when_it_does_not_fit_table() {
    let text = "Store,Jan,Feb,Total\nNorth,1,2,9\nSouth,3,4,17\n";
    let read = |keep: &str, names: &[&str], totals: &str| {
        read_with_options(
            "in.csv",
            text,
            json!({"unpivot": {"keep": [keep], "names": names, "value": "n"}, "totals": totals}),
        )
    };
    read("Shop", &["month"], "skip").assert_fails(SchemaMismatch, &["\"Shop\"", "\"Store\""]);
    read("Store", &["year", "month"], "skip").assert_fails(SchemaMismatch, &["2 names", "1 row"]);
    read("Store", &["month"], "verify")
        .assert_fails(AmbiguousLayout, &["\"Total\"", "totals: \"skip\""]);
    assert_eq!(read("Store", &["month"], "skip").to_rows().len(), 4);
}
