//! Totals, and the rows that only resemble one.

use insta::assert_snapshot;
use serde_json::json;
use tablefile_reader::ReadErrorKind::AmbiguousLayout;

use crate::assert_roles;
use crate::layout_support::{read_csv, read_with_options};

#[test]
fn totals_are_skipped_on_evidence() {
    assert_roles(
        json!({}),
        &[
            ("a,n / x,1 / y,2 / Total,3", "hddT"),
            ("a,n / Total,3 / x,1 / y,2", "hTdd"),
            (
                "a,n / x,1 / y,2 / Subtotal,3 / z,4 / w,5 / Subtotal,9 / Total,12",
                "hddTddTT",
            ),
            (
                "a,n / x,1 / y,2 / North Total,3 / z,4 / South Total,4 / Grand Total,7",
                "hddTdTT",
            ),
            ("a,n / x,1.25 / y,2.5 / Total (EUR),3.75", "hddT"),
            ("a,n / x,10 / y,20 / Report Total,30", "hddT"),
            ("a,n / x,10 / y,20 / Sum,30", "hddT"),
            ("a,n / x,10 / y,20 / Total Income,30", "hddT"),
            ("склад,n / а,10 / б,20 / Итого по складу,30", "hddT"),
            ("a,n / x,0.33 / y,0.33 / z,0.33 / Total,1.00", "hdddT"),
            (
                "a,n,rate,balance / x,10,0.5,110 / y,20,0.7,130 / Total,30,0.63,130",
                "hddT",
            ),
            ("a,n / x,$10.50 / y,$20.00 / Total,$30.50", "hddT"),
            ("a,hours / x,1:30:00 / y,2:15:00 / Total,3:45:00", "hddT"),
            ("a,n / x,10 / y,20 / ,30", "hddT"),
            (
                "a,n,cost / x,1,10 / y,3,20 / Total,4,30 / Average,2,15",
                "hddTT",
            ),
            ("a,n / x,1 / y,3 / Average,2 / Total,4", "hddTT"),
            ("day,n / 2026-07-01,1 / 2026-07-02,3 / Average,2", "hddT"),
            ("a,n / x,0 / y,0 / Total,0", "hddT"),
            ("a,n / Total,0", "hT"),
            (
                "a,b,n / North,x,1 / North,y,2 / North,Total,3 / South,x,4 / South,y,5 / South,Total,9",
                "hddTddT",
            ),
            (
                "a,n,m / Total North,30,3 / x,10,1 / y,20,2 / Total South,70,7 / z,30,3 / w,40,4",
                "hTddTdd",
            ),
            (
                "a,n,cost / x,1,10.5 / y,2,20.25 / ,3,30.75 / z,4,40.5 / w,5,50.25 / ,9,90.75",
                "hddTddT",
            ),
        ],
    );
}

#[test]
fn marked_row_is_total_when_it_adds_up() {
    assert_roles(
        json!({}),
        &[
            (
                "Center,Account,Amount / 4100,600100,10.5 / 4100,600200,20.25 / * 4100,,30.75 / 4200,600100,5 / * 4200,,5 / **,,35.75",
                "hddTdTT",
            ),
            (
                "Month,Sales / Jan,10 / Feb,20 / Mar,35 / Q1,65 / Apr,1 / May,2 / Jun,4 / 2nd quarter,7 / H1 2026,72",
                "hdddTdddTT",
            ),
            ("Quarter,Sales / Q1,100 / Q2,200 / Q3,300 / Q4,50", "hdddd"),
            ("Month,Sales / Jan,10 / Feb,20 / Q1,31 / Apr,1", "hdddd"),
            ("Flag,Count / a,1 / b,2 / *,7 / c,1", "hdddd"),
        ],
    );
}

#[test]
fn marked_totals_are_found_among_ordinary_rows() {
    for mark in ["Q1", "**"] {
        let group = format!("Jan,10\nFeb,20\nMar,35\n{mark},65\n");
        let result = read_csv(&format!("Month,Sales\n{}", group.repeat(500)));
        assert_eq!(result.to_rows().len(), 1500, "{mark}");
    }
}

#[test]
fn taxes_and_fees_of_invoice_are_not_items() {
    assert_roles(
        json!({}),
        &[
            (
                "Item,Qty,Price,Amount / Design,2,100,200 / Hosting,1,80,80 / ,,Subtotal,280 / ,,VAT 20%,56 / ,,Shipping,10 / ,,Total,346",
                "hddTTTT",
            ),
            (
                "Region,Rep,Sales / East,Ann,10 / ,Bob,20 / ,Total,30",
                "hddT",
            ),
        ],
    );
}

#[test]
fn total_word_in_ordinary_row_is_data() {
    assert_roles(
        json!({}),
        &[
            ("firm,n / Shell,10 / Total,25 / BP,20", "hddd"),
            ("firm,n / Total Energies,90 / Shell,10 / BP,20", "hddd"),
            ("firm,n / Shell,10 / BP,20 / Total Energies,35", "hddd"),
            (
                "day,firm,n / 2026-07-01,Shell,10 / 2026-07-02,BP,20 / 2026-07-03,Total Energies,30",
                "hddd",
            ),
            (
                "id,firm,n / A1,Shell,10 / A2,BP,20 / A3,Total Energies,30",
                "hddd",
            ),
            (
                "id,firm,n / 1,Shell,10 / 2,BP,20 / 3,Total Energies,30",
                "hddd",
            ),
            (
                "id,product,n / 1,Soap,10 / 2,Colgate Total,25 / 3,Brush,20",
                "hddd",
            ),
            ("product,n / Soap,10 / Colgate Total,25 / Brush,20", "hddd"),
            ("name,plan / Ann,Basic / Bob,Total", "hdd"),
            ("age,rate / Total,61.7 / young,55.3 / old,68.1", "hddd"),
            ("a,n / x,3 / y,1 / z,2", "hddd"),
            ("a,n / x,1 / y,2 / z,3", "hddd"),
            ("stat,n / Min,1 / Max,9 / Average,5", "hddd"),
        ],
    );
}

#[test]
fn name_is_data_when_one_small_column_adds_up_by_chance() {
    assert_roles(
        json!({}),
        &[
            (
                "name,n,amount / Acme,1,100 / Bolt,1,250 / Total Wine,2,80 / Zed,4,30",
                "hdddd",
            ),
            (
                "name,n,amount / Total Wine,5,80 / Acme,1,100 / Bolt,1,250 / Zed,3,70",
                "hdddd",
            ),
            (
                "name,n,price / Crest,2,3.5 / Oral-B,3,4.2 / Colgate Total,5,3.9 / Zed,1,6",
                "hdddd",
            ),
            (
                "test,result,unit / Albumin,4.2,g/dL / \"Bilirubin, Total\",0.8,mg/dL / Glucose,92,mg/dL",
                "hddd",
            ),
        ],
    );
}

#[test]
fn summary_rows_of_exports_are_totals() {
    assert_roles(
        json!({}),
        &[
            (
                "name,reach,views,spend / ,250,600,60.5 / a,100,200,20 / b,120,250,30.5 / c,90,150,10",
                "hTddd",
            ),
            (
                "page,views,users / a,100,80 / b,50,40 / c,20,15 / ,170,110",
                "hdddT",
            ),
            (
                "region,a,b / North,10,20 / South,15,25 / All regions,25,45",
                "hddT",
            ),
            (
                "shop,a,b / North,10,20 / South,15,25 / All Saints,12,45",
                "hddd",
            ),
            (
                "day,payee,n / 2026-07-01,a,10 / 2026-07-02,b,-20 / 2026-07-03,c,35 // ,Total credits,45 / ,Total debits,-20",
                "hddd.TT",
            ),
            (
                "day,item,n / 2026-07-01,a,10 / 2026-07-02,b,20 / ,Carried forward,30 / day,item,n / ,Brought forward,30 / 2026-07-03,c,5 / ,Total,35",
                "hddTrTdT",
            ),
            (
                ",Total / Income, / Sales,1000 / Services,500 / Total Income,1500",
                "hgddT",
            ),
        ],
    );
}

#[test]
fn total_is_error_when_rows_may_be_missing() {
    assert_snapshot!(read_csv("firm,n\nShell,10\nBP,20\nTotal,45\nPrinted on Monday\n").format_error(), @r#"
    in.csv, line 4: "Total,45" is labelled as a total, but no column adds up to it, such as "n"
    hint: check that no rows are missing; in read_options, totals: "skip" skips totals without a check, skip_footer: 2 drops this row and those below it, and skip_footer: 0 keeps it as data
    "#);
    let cases = [
        "item,fee,amount / a,0,10 / b,0,20 / Total,0,999",
        "item,n,cost / a,1,10 / b,2,20 / Total,3,45",
        "item,n / a,1 / b,2 / Total,4",
        "item,n / a,10 / b,20 / North Total,45",
    ];
    for lines in cases {
        read_csv(&lines.replace(" / ", "\n"))
            .assert_fails(AmbiguousLayout, &["line 4", "skip_footer: 1"]);
        assert_roles(json!({"totals": "skip"}), &[(lines, "hddT")]);
        assert_roles(json!({"skip_footer": 1}), &[(lines, "hdds")]);
        assert_roles(json!({"skip_footer": 0}), &[(lines, "hddd")]);
    }
    let lines = "a,n / x,1 / y,2 / Subtotal,9 / z,4 / w,5";
    read_csv(&lines.replace(" / ", "\n"))
        .assert_fails(AmbiguousLayout, &["line 4", "totals: \"skip\""]);
    assert_roles(json!({"totals": "skip"}), &[(lines, "hddTdd")]);
    read_csv("a,n\nTotal,7\n").assert_fails(AmbiguousLayout, &["line 2"]);
}

#[test]
fn total_that_may_cover_more_rows_is_skipped_with_warning() {
    for (text, line) in [
        ("a,n\nTotal,50\nx,10\ny,20\n", "line 2"),
        ("a,n\nx,10\ny,20\nTotal: Account,50\n", "line 4"),
    ] {
        let result = read_csv(text);
        result.assert_warns("total_not_verified", &[line]);
        assert_eq!(result.to_rows(), [json!(["x", 10]), json!(["y", 20])]);
    }
}

#[test]
fn total_pattern_adds_labels() {
    let lines = "a,n / x,1 / y,2 / Yhteensä,3";
    assert_roles(json!({}), &[(lines, "hddd")]);
    assert_roles(json!({"total_pattern": "^Yhteensä"}), &[(lines, "hddT")]);
}

#[test]
fn totals_keep_loads_totals_and_group_rows_with_their_kind() {
    let text = "a,n\nFruit:,\nx,1\ny,2\nTotal,3\nSource: shop\n";
    assert_eq!(
        read_with_options("in.csv", text, json!({"totals": "keep"})).to_json(),
        json!([
            ["a", "n", "_group", "_row_kind"],
            ["Fruit:", null, "Fruit", "group"],
            ["x", 1, "Fruit", "data"],
            ["y", 2, "Fruit", "data"],
            ["Total", 3, "Fruit", "total"]
        ])
    );
}
