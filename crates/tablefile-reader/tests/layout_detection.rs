//! Reports as people save them: each gives the right rows, or a message that names the cause.

mod layout_support;
mod support;

use insta::assert_snapshot;
use layout_support::{read_csv, read_file, read_with_options, read_xlsx};
use serde_json::{Value, json};
use tablefile_reader::ReadErrorKind::{AmbiguousLayout, CorruptInput, MalformedRow};
use tablefile_reader::{DataLoss, RowKind};

fn build_sales_table() -> Value {
    json!([
        ["day", "item", "cost"],
        ["2026-07-01", "Tea, black", 1234.5],
        ["2026-07-13", "Café", 0.25]
    ])
}

#[test]
fn csv_variants_give_same_rows() {
    for text in [
        "day,item,cost\n2026-07-01,\"Tea, black\",1234.5\n2026-07-13,Café,0.25",
        "\u{feff}day;item;cost\r\n01.07.2026;Tea, black;1.234,50\r\n13.07.2026;Café;0,25\r\n",
        "sep=|\nday|item|cost\r1 Jul 2026|Tea, black|1 234,5\r13 Jul 2026|Café|,25\r",
        "day\titem\tcost\t\n7/1/2026\tTea, black\t1,234.5\t\n\n\t\t\t\n7/13/2026\tCafé\t2.5e-1\t\n",
        "day, item, cost\n2026/07/01, \"Tea, black\", 1234.5\n2026/07/13, Café, 0.25\n",
        "day, item, cost\n2026/07/01,\"Tea, black\", 1234.5\n2026/07/13, Café, 0.25\n",
        "'day','item','cost'\n'01/07/2026','Tea, black','1234.5'\n'13/07/2026','Café','0.25'\n",
        "Sales, July\n\nday,item,cost\n2026-07-01,\"Tea, black\",\"1,234.50\"\n2026-07-13,Café,0.25\nTotal,,\"1,234.75\"\n(2 rows)\n",
        "Opening,100\nClosing,104\nCount,2\n\nday,item,cost\n2026-07-01,\"Tea, black\",1234.5\n2026-07-13,Café,0.25\n,,1234.75\n",
    ] {
        assert_eq!(read_csv(text).to_json(), build_sales_table(), "{text}");
    }
    let text = "\u{feff}day\titem\tcost\n01.07.2026\tTea, black\t1234,5\n13.07.2026\tCafé\t0,25\n";
    let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read_file("in.csv", utf16).to_json(), build_sales_table());
}

#[test]
fn delimiter_detection_ignores_commas_in_titles_and_numbers() {
    let table = read_csv("Acme, Inc.\nJuly, 2026\nitem;cost, EUR;n\ntea;0,93;1\n").to_json();
    assert_eq!(table, json!([["item", "cost, EUR", "n"], ["tea", 0.93, 1]]));
    assert_eq!(
        read_csv("id,tags\n1,a;b;c\n2,d;5;f\n").to_rows()[1],
        json!([2, "d;5;f"])
    );
}

#[test]
fn worksheet_variants_give_same_rows() {
    let header = json!(["day", "item", "cost"]);
    let first = json!([{"t": "2026-07-01"}, "Tea, black", 1234.5]);
    let second = json!([{"t": "2026-07-13"}, "Café", 0.25]);
    for rows in [
        json!([header, first, second]),
        json!([["Sales"], ["Printed", {"t": "2026-08-01"}], [], header, [], first, [" "], second, [], ["Draft"]]),
        json!([header, ["Итого", null, 1234.75], first, second]),
        json!([
            header,
            first,
            ["13.07.2026", "Café", "0,25"],
            ["Total:", null, 1235]
        ]),
    ] {
        assert_eq!(
            read_xlsx(rows.clone()).to_json(),
            build_sales_table(),
            "{rows}"
        );
    }
}

#[test]
fn json_variants_give_same_rows() {
    let first = r#"{"day": "2026-07-01", "item": "Tea, black", "cost": 1234.50}"#;
    let second = "{\"cost\": 25e-2,\n\"item\": \"Caf\\u00e9\", \"day\": \"2026-07-13\"}";
    for text in [
        format!("[{first},{second}]"),
        format!("\u{feff}{first}\r\n\r\n{}\r\n", second.replace('\n', "")),
        format!("{first}{second}"),
    ] {
        assert_eq!(
            read_file("in.json", &text).to_json(),
            build_sales_table(),
            "{text}"
        );
    }
}

#[test]
fn leading_spaces_are_kept_when_one_row_has_none() {
    let table = read_csv("id, s\n1, x\n2, x\n3,y\n4, x\n").to_json();
    assert_eq!(
        table,
        json!([["id", "s"], [1, " x"], [2, " x"], [3, "y"], [4, " x"]])
    );
}

#[test]
fn short_unterminated_line_is_reported_as_truncation() {
    assert_snapshot!(read_csv("a,b,c\n1,2,3\n4,5").format_error(), @r#"
    in.csv, line 3: "4,5" has 2 fields, and the table has 3
    hint: the file may be cut off, so get it again; if it is complete, read_options.skip_footer: 1 drops this line; --rejects sets bad rows aside
    "#);
}

#[test]
fn hints_for_wrong_field_counts_give_right_table() {
    for (text, hint, options, expected) in [
        (
            "a,b\n1,2,3\n4,5,6\n",
            "names to all names",
            json!({"header": false, "skip": 1, "names": ["a", "b", "c"]}),
            json!([["a", "b", "c"], [1, 2, 3], [4, 5, 6]]),
        ),
        (
            "a,b,c\n1,2,3\n4,5",
            "skip_footer: 1",
            json!({"skip_footer": 1}),
            json!([["a", "b", "c"], [1, 2, 3]]),
        ),
        (
            "a,b,c\n1,2\n4,5,6\n-----\nTotal_Rows,2\n",
            "null_padding",
            json!({"null_padding": true}),
            json!([["a", "b", "c"], [1, 2, null], [4, 5, 6]]),
        ),
    ] {
        read_csv(text).assert_fails(MalformedRow, &[hint]);
        assert_eq!(
            read_with_options("in.csv", text, options).to_json(),
            expected,
            "{text}"
        );
    }
}

#[test]
fn single_column_with_commas_requires_delim() {
    let text = "name\nSmith, John\nDoe, Jane\n";
    read_csv(text).assert_fails(
        AmbiguousLayout,
        &["line 2", "line 1 heads one column", "delim"],
    );
    let table = read_with_options("in.csv", text, json!({"delim": "\t"})).to_json();
    assert_eq!(table, json!([["name"], ["Smith, John"], ["Doe, Jane"]]));
}

#[test]
fn non_numeric_values_are_not_header_in_first_row_or_after_blank_row() {
    for value in ["<5", "$3"] {
        let rows = read_csv(&format!(
            "a,b,c\nx,{value},{value}\ny,1,2\nz,3,4\nw,5,6\n\nv,{value},{value}\n"
        ))
        .to_rows();
        assert_eq!(rows[0], json!(["x", value, value]));
        assert_eq!(rows[4], json!(["v", value, value]));
    }
    assert_eq!(read_csv("a,b,c\n1,2,3\n4,5,x\n").to_rows().len(), 2);
    assert_eq!(
        read_csv("a,b,c\nx,open,open\ny,1,2\nz,3,open\nw,open,6\nv,7,8\n")
            .to_rows()
            .len(),
        5
    );
}

#[test]
fn single_row_subtotal_is_skipped_only_when_next_total_agrees() {
    for (text, expected) in [
        (
            "a,n\nx,4\nSubtotal,4\ny,1\nz,2\nSubtotal,3\nw,5\nSubtotal,5\nTotal,12\n",
            json!(["x", "y", "z", "w"]),
        ),
        (
            "a,n\nShell,10\nTotal,10\nBP,20\nGrand total,40\n",
            json!(["Shell", "Total", "BP"]),
        ),
        (
            "a,n\nShell,10\nTotal,10\nBP,20\n",
            json!(["Shell", "Total", "BP"]),
        ),
    ] {
        let actual: Value = read_csv(text)
            .to_rows()
            .iter()
            .map(|row| row[0].clone())
            .collect();
        assert_eq!(actual, expected, "{text}");
    }
}

#[test]
fn unlabelled_last_row_is_data_when_only_near_sum() {
    assert_eq!(
        read_xlsx(json!([["a", "n"], ["x", 0.6], ["y", 0.7], [null, 1]]))
            .to_rows()
            .len(),
        3
    );
    assert_eq!(
        read_xlsx(json!([
            ["a", "n"],
            ["x", 600.6],
            ["y", 700.7],
            [null, 1301]
        ]))
        .to_rows()
        .len(),
        2
    );
}

#[test]
fn header_with_numbers_warns() {
    read_csv("north,west,20\nsouth,30,40\neast,1,2\n")
        .assert_warns("header_has_numbers", &["line 1", "read_options.header"]);
}

#[test]
fn invalid_bytes_are_located_with_any_line_terminator() {
    for terminator in ["\n", "\r\n", "\r"] {
        let content = [format!("a{terminator}").repeat(30_000).as_bytes(), b"\x81 "].concat();
        read_with_options("in.csv", content, json!({"encoding": "shift_jis"}))
            .assert_fails(CorruptInput, &["line 30001:"]);
    }
}

/// A file of several blocks with `line` as its line 30,002.
fn build_long_csv(line: &[u8]) -> Vec<u8> {
    let rows = "2026-07-01,\"some text,\nin two lines\",1\n".repeat(15_000);
    [b"day,text,n\n", rows.as_bytes(), line, rows.as_bytes()].concat()
}

#[test]
fn irregular_line_is_located_in_long_file() {
    for (line, kind, fragment) in [
        (&b"2026-07-01,x\n"[..], MalformedRow, "2 fields"),
        (b"2026-07-01,\xff,1\n", CorruptInput, "encoding"),
    ] {
        read_file("in.csv", build_long_csv(line)).assert_fails(kind, &["line 30002", fragment]);
    }
    let result = read_file("in.csv", build_long_csv(b"Subtotal,,15000\n"));
    assert_eq!(
        result.table().fragments()[0].report().get_row_kind(30_002),
        Some(RowKind::Total)
    );
    assert_eq!(result.to_rows().len(), 30_000);
}

#[test]
fn data_loss_is_found_unless_skipped_rows_are_certain() {
    for (text, options, expected) in [
        ("Sales\na,n\nx,1\ny,2\nTotal,3\n", json!({}), None),
        (
            "a,n\nx,1\ny,2\n",
            json!({"ignore_errors": true, "types": {"n": "INTEGER"}}),
            None,
        ),
        (
            "a,n\nx,1\ny,2\nz,3,4\n",
            json!({"ignore_errors": true}),
            Some(DataLoss::RejectedRows),
        ),
        (
            "a,n\nx,1\n\ny,2\n",
            json!({"stop_at_empty": true}),
            Some(DataLoss::ExcludedCells),
        ),
        (
            "a,n\nx,1\n",
            json!({"truncate_rows": true}),
            Some(DataLoss::TruncatedFields),
        ),
        (
            "a,n\nx,10\ny,20\n,30\n",
            json!({}),
            Some(DataLoss::SkippedRowsWithWarning),
        ),
    ] {
        let result = read_with_options("in.csv", text, options);
        assert_eq!(
            result.table().find_data_loss().get("in.csv").copied(),
            expected,
            "{text}"
        );
    }
    let options = json!({"ignore_errors": true, "types": {"n": "INTEGER"}});
    let result = read_with_options("in.json", r#"{"n": "x"}"#, options);
    assert_eq!(
        result.table().find_data_loss()["in.json"],
        DataLoss::NulledValues
    );
}
