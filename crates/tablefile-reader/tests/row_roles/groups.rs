//! Group rows, and the evidence for them.

use rust_xlsxwriter::{Format, Worksheet};
use serde_json::json;
use tablefile_reader::ReadErrorKind::MalformedRow;

use crate::assert_roles;
use crate::layout_support::{ReadResult, read_csv, read_file, read_xlsx};
use crate::support::{build_sheet, build_workbook};

#[test]
fn opening_amount_above_running_sum_is_not_group_row() {
    assert_roles(
        json!({}),
        &[(
            "Item,2024,2025,2026,2027 / New,,170,150,300 / Existing,6847,,, /   Cumulative,6847,7017,7167,7467 / Price,1,2,3,4",
            "hdddd",
        )],
    );
}

#[test]
fn capitals_show_group_row_among_years() {
    assert_roles(
        json!({}),
        &[(
            "year,a,b / 2025,1,2 / 2026,3,4 / PERCENT CHANGE,, / 2025,5,6 / 2026,7,8",
            "hddgdd",
        )],
    );
}

#[test]
fn line_with_wrong_delimiter_is_not_group_row() {
    read_csv("day,item,n\n2026-07-01,a,1\n2026-07-02 green tea 2\n2026-07-03,c,3\n")
        .assert_fails(MalformedRow, &["line 3"]);
    read_csv("item,n\na,1\nGREEN TEA;2\nc,3\n").assert_fails(MalformedRow, &["line 3"]);
}

#[track_caller]
fn list_groups(result: &ReadResult) -> String {
    assert_eq!(result.list_column_names().last(), Some(&"_group"));
    let rows = result.to_rows();
    let groups = rows.iter().filter_map(|row| {
        Some(format!(
            "{}={}",
            row[0].as_str()?,
            row.as_array()?.last()?.as_str().unwrap_or("NULL")
        ))
    });
    groups.collect::<Vec<_>>().join(", ")
}

#[test]
fn group_rows_label_the_rows_under_them() {
    for (lines, expected) in [
        ("a,n / Fruit:, / x,1 / Dairy:, / y,2", "x=Fruit, y=Dairy"),
        (
            "a,n / Fruit, /   x,1 /   y,2 / z,4",
            "  x=Fruit,   y=Fruit, z=NULL",
        ),
        (
            "a,n / Income, / x,1 / y,2 / Total Income,3 / Tax,9",
            "x=Income, y=Income, Tax=NULL",
        ),
        (
            "a,n / Income, / x,5 / Total Income,5 / Costs, / y,2 / z,1 / Total Costs,3",
            "x=Income, y=Costs, z=Costs",
        ),
        (
            "a,n / EUROPE, / North:, / x,1 / South:, / y,2 / ASIA, / East:, / z,3",
            "x=EUROPE / North, y=EUROPE / South, z=ASIA / East",
        ),
        (
            "a,n / Costs, / Staff, / x,1 / y,2 / Total Staff,3 / Rent, / z,4 / w,5 / Total Rent,9 / Total Costs,12",
            "x=Costs / Staff, y=Costs / Staff, z=Costs / Rent, w=Costs / Rent",
        ),
        (
            "sku,site,n,cost / North,,5,700.5 / a,N1,2,200.5 / b,N1,3,500 / South,,4,90 / c,S1,4,90 / Total,,9,790.5",
            "a=North, b=North, c=South",
        ),
        (
            "a,n,m / World,6120,915 / x,1000,300 / y,2120,315 / z,3000,300",
            "x=World, y=World, z=World",
        ),
        (
            "day,n / North, / 2026-07-01,1 / South, / 2026-07-02,2",
            "2026-07-01=North, 2026-07-02=South",
        ),
    ] {
        assert_eq!(
            list_groups(&read_csv(&lines.replace(" / ", "\n"))),
            expected,
            "{lines}"
        );
    }
}

#[test]
fn row_without_numbers_is_data_when_nothing_shows_grouping() {
    assert_roles(
        json!({}),
        &[
            ("a,n,m / x,1,2 / Pears,, / z,3,4", "hddd"),
            ("a,n,m / Pears,, / x,1,2 / z,3,4 / Total,4,6", "hdddT"),
            ("code,n,m / ABCD,1,2 / EFGH,, / IJKL,3,4", "hddd"),
            (
                "firm,n,m / Alder,1,2 / NASA,, / Birch,3,4 / Cedar,5,6",
                "hdddd",
            ),
            (
                "name,a,b,c / Ann,,, / Bob,1,2,3 / Cid,,, / Dan,4,5,6",
                "hdddd",
            ),
        ],
    );
}

#[test]
fn worksheet_styles_are_evidence_of_groups_and_totals() {
    let rows = json!([
        ["a", "n"],
        ["Fruit"],
        ["x", 1],
        ["y", 2],
        ["Dairy"],
        ["z", 4],
        ["w", 5]
    ]);
    assert_eq!(read_xlsx(rows.clone()).list_column_names(), ["a", "n"]);
    let styles: [fn(&mut Worksheet, u32, &str); 3] = [
        |sheet, row, label| drop(sheet.write_with_format(row, 0, label, &Format::new().set_bold())),
        |sheet, row, label| drop(sheet.merge_range(row, 0, row, 1, label, &Format::new())),
        |sheet, row, _| drop(sheet.group_rows(row + 1, row + 2)),
    ];
    for apply_style in styles {
        let mut sheet = build_sheet("Data", rows.clone());
        apply_style(&mut sheet, 1, "Fruit");
        apply_style(&mut sheet, 4, "Dairy");
        assert_eq!(
            list_groups(&read_file("in.xlsx", build_workbook([sheet]))),
            "x=Fruit, y=Fruit, z=Dairy, w=Dairy"
        );
    }

    let mut sheet = build_sheet(
        "Data",
        json!([["a", "n"], ["x", 1], ["y", 2], [], ["z", 4]]),
    );
    sheet
        .write_formula(
            3,
            1,
            rust_xlsxwriter::Formula::new("=SUM(B2:B3)").set_result("3"),
        )
        .unwrap();
    assert_eq!(
        read_file("in.xlsx", build_workbook([sheet])).format_row_kinds(5),
        "hddTd"
    );
}
