//! Reads text with `widths`, and rejects aligned columns without it.

// Clippy's exemption for tests does not cover helper functions outside a `#[test]`.
#![allow(clippy::unwrap_used)]

mod layout_support;
mod support;

use layout_support::{ReadResult, read_csv, read_with_options};
use serde_json::{Value, json};
use tablefile_reader::{Limits, ReadErrorKind, ReadOptions};

const SALES: &str = "\
ID   NAME          AMOUNT
1    Анна Ли        10.50
22   John Smith      7.00
333  Eve           100.25
";

fn create_sales_json() -> Value {
    json!([
        ["ID", "NAME", "AMOUNT"],
        [1, "Анна Ли", 10.5],
        [22, "John Smith", 7.0],
        [333, "Eve", 100.25]
    ])
}

fn read_with_widths(text: &str, widths: Value) -> ReadResult {
    read_with_options("in.txt", text, json!({"widths": widths}))
}

/// Reads `text` with the widths that the error gives.
#[track_caller]
fn follow_hint(text: &str) -> Value {
    let result = read_csv(text);
    assert!(result.result.is_err(), "{text}");
    result.assert_fails(
        ReadErrorKind::AmbiguousLayout,
        &["aligned with spaces", "widths"],
    );
    let error = result.format_error();
    let widths = &error[error.find('[').unwrap()..=error.find(']').unwrap()];
    read_with_widths(text, serde_json::from_str(widths).unwrap()).to_json()
}

#[test]
fn hinted_widths_read_a_report_with_titles_and_notes() {
    let (header, rows) = SALES.split_once('\n').unwrap();
    let (first_row, later_rows) = rows.split_once('\n').unwrap();
    for text in [
        SALES.to_owned(),
        SALES.replace('\n', "\r\n"),
        SALES.replace("  ", "\u{A0}\u{A0}"),
        SALES.trim_end().to_owned(),
        SALES.replace('\n', "\n\n"),
        format!("Sales report for July 2026, all stores\n{SALES}"),
        format!("Alder Trading Company    Page 1\nJuly\n\n{SALES}\nEnd of report\n"),
        format!("{header}\n---- ------------ -------\n{rows}\n(3 rows affected)\n"),
        format!(
            "{header}\n{0}\n{rows}{0}\n     Total         117.75\n",
            "=".repeat(25)
        ),
        format!(
            "Sales report\n\n{header}\n{first_row}\n\x0CSales report\n\n{header}\n{later_rows}"
        ),
    ] {
        assert_eq!(follow_hint(&text), create_sales_json(), "{text}");
    }
}

#[test]
fn hinted_widths_keep_values_and_names_whole() {
    for (text, expected) in [
        (
            "name          amount\nLee, Ann    1,200.50\nRoy, Bob    3,000.00\n",
            json!([
                ["name", "amount"],
                ["Lee, Ann", 1200.5],
                ["Roy, Bob", 3000.0]
            ]),
        ),
        (
            "item   Unit price\ntea          2,50\ncocoa        3,75\n",
            json!([["item", "Unit price"], ["tea", 2.5], ["cocoa", 3.75]]),
        ),
        (
            "name      city\nAnn Lee   Oslo\nBob Roy   New York\n",
            json!([
                ["name", "city"],
                ["Ann Lee", "Oslo"],
                ["Bob Roy", "New York"]
            ]),
        ),
        (
            "id  units       note\n1            5  a\n2               b\n3           60\n",
            json!([
                ["id", "units", "note"],
                [1, 5, "a"],
                [2, null, "b"],
                [3, 60, null]
            ]),
        ),
        (
            "code units price\nA        1     2\nB        3     4\n",
            json!([["code", "units", "price"], ["A", 1, 2], ["B", 3, 4]]),
        ),
        (
            "sku day        qty\nA01 2026-07-01 100\nA02 2026-07-02 200\n",
            json!([
                ["sku", "day", "qty"],
                ["A01", "2026-07-01", 100],
                ["A02", "2026-07-02", 200]
            ]),
        ),
    ] {
        assert_eq!(follow_hint(text), expected);
    }
}

#[test]
fn hinted_widths_fit_a_long_value_beyond_the_sample() {
    let text = format!(
        "id   note\n{}1234 a longer note\n",
        "1    a\n".repeat(10_000)
    );
    assert_eq!(follow_hint(&text)[10_001], json!([1234, "a longer note"]));
}

#[test]
fn columns_that_are_aligned_only_on_a_screen_are_an_error() {
    read_csv("city      units\n東京都港  1\nNewcastle  2\n大阪      30\n")
        .assert_fails(ReadErrorKind::AmbiguousLayout, &["aligned"]);
}

#[test]
fn one_column_and_padded_csv_are_not_aligned_columns() {
    for (text, column_count) in [
        ("name\nAnn Lee\nBob Roy\nEve Kim\n", 1),
        ("Full name\nAnna Lee\nBoyd Roy\nEvan Kim\n", 1),
        ("address\n12 Main St\n14 Park Av\n16 Hill Rd\n", 1),
        ("Start time\n2026-07-01 10:00:00\n2026-07-02 11:00:00\n", 1),
        (
            "comment\nIt works.  Thank you.\nThe box was late.  Not good.\nFine.\nNo  way to open it\n",
            1,
        ),
        ("code\n\"AB   1\"\n\"CD   2\"\n\"EF   3\"\n", 1),
        ("name    ,units\nAnn     ,    1\nBob     ,   20\n", 2),
        (
            "Account:   4711\nPeriod:    July\nCurrency:  EUR\n\nitem,units\ntea,3\n",
            2,
        ),
        ("name,units\nAnn    Lee,1\nBob    Roy,2\n", 2),
        ("time,units\n1 Jul  10:00,1\n2 Jul  11:00,2\n", 2),
    ] {
        assert_eq!(
            read_csv(text).list_column_names().len(),
            column_count,
            "{text}"
        );
    }
    assert_eq!(
        read_with_options("in.txt", SALES, json!({"delim": "\t"}))
            .to_rows()
            .len(),
        3
    );
}

#[test]
fn fields_may_touch() {
    let options = json!({"widths": [3, 5, 4], "header": false, "names": ["code", "name", "units"]});
    assert_eq!(
        read_with_options("in.dat", "007Alder1200\n008Elm    30\n009Birch\n", options).to_rows(),
        [
            json!(["007", "Alder", 1200]),
            json!(["008", "Elm", 30]),
            json!(["009", "Birch", null])
        ]
    );
    let text = "IDNAME    CITY\n1 Ann     Oslo\n2 Bob     Rome\n3 Mary AnnYork\n";
    assert_eq!(
        read_with_widths(text, json!([2, 8, 4])).to_json(),
        json!([
            ["ID", "NAME", "CITY"],
            [1, "Ann", "Oslo"],
            [2, "Bob", "Rome"],
            [3, "Mary Ann", "York"]
        ])
    );
}

#[test]
fn line_that_does_not_fit_is_an_error_that_names_it() {
    for (line, fragment) in [
        ("4    Ivy             1.00  x\n", "add up to 25"),
        ("4    Ivy     123456789.00\n", "end of field 2"),
        ("4    Iv", "cut off"),
    ] {
        read_with_widths(&format!("{SALES}{line}"), json!([5, 11, 9]))
            .assert_fails(ReadErrorKind::MalformedRow, &["line 5", fragment]);
    }
    read_with_widths(&SALES.replace("AMOUNT", "AMOUNT_EUR"), json!([5, 11, 9]))
        .assert_fails(ReadErrorKind::MalformedRow, &["line 1", "add up to 25"]);
    let options = json!({"widths": [5, 11], "truncate_rows": true});
    assert_eq!(
        read_with_options("in.txt", SALES, options).list_column_names(),
        ["ID", "NAME"]
    );
}

#[test]
fn invalid_widths_are_rejected() {
    for options in [
        json!({"widths": []}),
        json!({"widths": [0]}),
        json!({"widths": 3}),
        json!({"widths": [3], "delim": ";"}),
    ] {
        let error = ReadOptions::from_json(&options, Limits::default()).unwrap_err();
        assert_eq!(error.setting(), Some("read_options.widths"));
    }
}

#[test]
fn page_titles_with_commas_are_neither_csv_nor_rows() {
    let text = "\
ACME LEDGER, JULY 2026        PAGE 1

DATE        DESCRIPTION            DEBIT     CREDIT
2026-07-01  Rent of office      1,200.00
2026-07-02  Sale                           2,300.50
2026-07-03  New desks           1,000.00
\x0CACME LEDGER, JULY 2026        PAGE 2

DATE        DESCRIPTION            DEBIT     CREDIT
2026-07-04  Fee                     5.00
TOTAL                           2,205.00   2,300.50
";
    let expected = json!([
        ["DATE", "DESCRIPTION", "DEBIT", "CREDIT"],
        ["2026-07-01", "Rent of office", 1200.0, null],
        ["2026-07-02", "Sale", null, 2300.5],
        ["2026-07-03", "New desks", 1000.0, null],
        ["2026-07-04", "Fee", 5.0, null]
    ]);
    assert_eq!(
        read_with_widths(text, json!([12, 18, 10, 11])).to_json(),
        expected
    );
    assert_eq!(follow_hint(text), expected);
}

#[test]
fn first_record_of_zero_padded_codes_is_data() {
    let text = "0001Ann Lee   0001050\n0022Bob       0000700\n0023Christine 0000100\n";
    let result = read_with_widths(text, json!([4, 10, 7]));
    assert_eq!(result.to_rows()[0], json!(["0001", "Ann Lee", "0001050"]));
    result.assert_warns("first_row_read_as_data", &["line 1"]);
}

#[test]
fn first_hint_for_padded_postcodes_keeps_one_column() {
    let text = "Postcode\nSW1A  1AA\nEC1A  1BB\nW1A   0AX\nM1    1AE\n";
    let error = read_csv(text).format_error();
    assert!(error.find("delim").unwrap() < error.find("widths").unwrap());
    let result = read_with_options("in.csv", text, json!({"delim": "\t"}));
    assert_eq!(result.to_json()[1], json!(["SW1A  1AA"]));
}
