//! Notes and trailers, and the last rows that are data or damaged.

use serde_json::json;
use tablefile_reader::ReadErrorKind::{AmbiguousLayout, MalformedRow};

use crate::assert_roles;
use crate::layout_support::read_csv;

#[test]
fn row_with_only_its_name_is_data() {
    let with_long_name = "task,hours / spec,4 / test,2 / Update the customer documentation,";
    assert_roles(
        json!({}),
        &[
            (
                "title,author,year / Dune,Herbert,1965 / Emma,Austen,1815 / The Epic of Gilgamesh,,",
                "hddd",
            ),
            (
                "task,hours / spec,4 / QA, / test,2 / ship,1 / Update the customer documentation,",
                "hddddd",
            ),
            (
                "name,price / Apple,190 / IBM, / Nvidia,120 / AMD, / Intel,30",
                "hddddd",
            ),
            ("name,a,b / Page 1,1,2 / Page 2,, / Page 3,5,9", "hddd"),
            (with_long_name, "hddn"),
        ],
    );
    assert_roles(json!({"skip_footer": 0}), &[(with_long_name, "hddd")]);
}

#[test]
fn notes_are_skipped_and_sparse_rows_are_data() {
    assert_roles(
        json!({}),
        &[
            ("a,n / x,1 // Figures are provisional", "hd.n"),
            ("a,n / x,1 / Figures are provisional", "hdn"),
            (
                "a,n / x,1 / Source: registers, / * Estimated value,",
                "hdnn",
            ),
            ("a,n / x,1 / y,2 / 1,Waste is excluded.", "hddn"),
            ("a,n,k / x,10,p / y,20,q // Rows:,2,", "hdd.n"),
            ("a,n / x,1 / y,2 // (2 rows affected)", "hdd.n"),
            (
                "a,n,k / x,1,p / y,3,q / Total,4, // Director,,Signature",
                "hddT.n",
            ),
            (
                "day,item,n / 2026-07-01,a,1 / 2026-07-02,b,2 / End of report",
                "hddn",
            ),
            (
                "day,item,n / 2026-07-01,a,1 // Printed by,Ann,on,Monday,at,noon",
                "hd.n",
            ),
            ("day,item,n / No data available", "hn"),
            ("a,n / -----,----- / x,1 / -----,----- / Total,1", "hndnT"),
            ("a,n / x,1 / y, / z,2", "hddd"),
            ("name,n / Alder Ltd,1 / Birch Inc,2 / Cedar Inc.,", "hddd"),
            ("name,mail / Ann,a@x / Bob,b@x // Cid,", "hdd.d"),
            ("name,n,cost / Ann,1,2 // Bob,3,4 // Cid,,", "hd.d.d"),
            ("name,fee / Ann,1 / Bob,2 / Cid,pending", "hddd"),
            ("name,fee,tax / Ann,1,2 / Bob,2,3 // Cid,n/a,n/a", "hdd.d"),
            ("key,value / Name:,Ann / City:,Oslo / Role:,chef", "hddd"),
            ("item,cost / Rent:,10 / Power:,20 / Water:,5", "hddd"),
            (
                "id,text / 1,It works well. / 2,It broke after a week of use.",
                "hdd",
            ),
            ("title,n / Source Code,1 / Notes: a memoir,2", "hdd"),
        ],
    );
}

#[test]
fn stated_row_count_is_error_when_it_differs() {
    let lines = "a,n / x,1 / y,2 / (3 rows affected) / Finished at noon";
    read_csv(&lines.replace(" / ", "\n")).assert_fails(
        AmbiguousLayout,
        &["line 4", "states 3 rows", "skip_footer: 2"],
    );
    assert_roles(json!({"skip_footer": 2}), &[(lines, "hddss")]);
}

#[test]
fn error_message_instead_of_rows_is_error() {
    for text in [
        "day,n\nError 503: service unavailable\n",
        "day,n\n2026-07-01,1\nError 503: service unavailable\n",
        "day,n\n2026-07-01,1\n\nFATAL: connection lost\n",
    ] {
        read_csv(text).assert_fails(AmbiguousLayout, &["error message", "skip_footer: 1"]);
    }
    for text in ["Unauthorized\n", "404 Not Found\n", "No healthy upstream\n"] {
        assert!(
            read_csv(text).format_error().contains("only the line"),
            "{text}"
        );
    }
}

#[test]
fn truncated_only_row_is_error() {
    read_csv("day,n\n2026-07-0").assert_fails(MalformedRow, &["line 2"]);
}

#[test]
fn truncated_last_row_is_error() {
    for last in ["2026-07-0", "2026-07-03,c", "2026-07-03,green tea\n"] {
        read_csv(&format!(
            "day,item,n\n2026-07-01,a,1\n2026-07-02,b,2\n{last}"
        ))
        .assert_fails(MalformedRow, &["line 4"]);
    }
    for last in ["Cedar\n", "Cedar Inc", "Cedar Inc\n"] {
        read_csv(&format!("name,n\nAlder Ltd,1\nBirch Inc,2\n{last}"))
            .assert_fails(MalformedRow, &["line 4"]);
    }
}
