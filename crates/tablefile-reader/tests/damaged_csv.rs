//! Damaged CSV files fail at the damaged line, and following the hint gives the table.

// Clippy's exemption for tests does not cover helper functions outside a `#[test]`.
#![allow(clippy::unwrap_used)]

mod layout_support;
mod support;

use layout_support::{create_builder, read_csv, read_with_builder, read_with_options};
use serde_json::{Value, json};
use tablefile_reader::ReadErrorKind::{CorruptInput, MalformedRow};
use tablefile_reader::{Limits, ReadOptions, ReaderBuilder};

/// Reads `content` as `--rejects` does.
fn read_with_rejects(content: &str) -> Vec<Value> {
    read_with_builder(
        "in.csv",
        content,
        create_builder(json!({})).with_rejects(true),
    )
    .to_rows()
}

#[test]
fn unclosed_quote_is_one_rejected_row() {
    let content = "id,name\n1,\"a\"\n2,\"b\n3,c\n4,\"d\"\n";
    read_csv(content).assert_fails(
        CorruptInput,
        &["line 3", "hint: correct the line", "--rejects"],
    );
    assert_eq!(
        read_csv(&content.replace("b\n", "b\"\n")).to_rows().len(),
        4
    );
    let expected = [json!([1, "a"]), json!([3, "c"]), json!([4, "d"])];
    assert_eq!(read_with_rejects(content), expected);
    assert_eq!(
        read_with_options("in.csv", content, json!({"ignore_errors": true})).to_rows(),
        expected
    );
}

#[test]
fn unclosed_quote_is_one_rejected_row_when_the_rest_exceeds_the_row_limit() {
    let row = format!("3,{}\r\n", "c".repeat(200));
    let content = format!("id,name\r\n1,a\r\n2,\"b\r\n{}", row.repeat(5000));
    let limits = Limits::from_json(&json!({"row_bytes": 1000})).unwrap();
    let options = ReadOptions::from_json(&json!({"ignore_errors": true}), limits).unwrap();
    let result = read_with_builder("in.csv", content, ReaderBuilder::new(options));
    assert_eq!(result.table().row_count(), 5001);
}

#[test]
fn hint_disables_quoting_in_a_file_whose_quotes_are_literal() {
    for (title, kind) in [
        ("\"Heroes\" live", MalformedRow),
        ("\"Heroes", CorruptInput),
    ] {
        let content = format!("id\ttitle\n1\tLow\n2\t{title}\n3\tLodger\n");
        read_csv(&content).assert_fails(kind, &["line 3", "set read_options.quote to \"\""]);
        let rows = read_with_options("in.csv", &content, json!({"quote": ""})).to_rows();
        assert_eq!(
            rows,
            [json!([1, "Low"]), json!([2, title]), json!([3, "Lodger"])]
        );
    }
}

#[test]
fn file_that_ends_inside_quotes_is_reported_as_cut_off() {
    read_csv("id,name\n1,a\n2,\"b").assert_fails(CorruptInput, &["line 3", "cut off"]);
}

#[test]
fn shifted_row_fails_wherever_it_is() {
    for shifted_row in ["7,,x,\n", ",7,x,\n"] {
        for (above_count, below_count) in [(0, 3), (3, 0), (400, 400)] {
            let content = format!(
                "id,item,note\n{}{shifted_row}{}",
                "1,a,\n".repeat(above_count),
                "2,b,\n".repeat(below_count)
            );
            let line = format!("line {}", above_count + 2);
            read_csv(&content).assert_fails(MalformedRow, &[&line, "remove its extra delimiter"]);
            let row_count = above_count + below_count;
            assert_eq!(read_with_rejects(&content).len(), row_count);
            assert_eq!(
                read_csv(&content.replace(shifted_row, "7,x,\n"))
                    .to_rows()
                    .len(),
                row_count + 1
            );
        }
    }
}

#[test]
fn value_of_another_type_shows_a_shift() {
    let content = "item,count,note\na,1,x\nb,2,\nnuts,bolts,3,\nc,4,\n";
    read_csv(content).assert_fails(MalformedRow, &["line 4", "\"bolts\"", "field 2"]);
}

#[test]
fn trailing_delimiter_is_ignored_when_no_value_has_shifted() {
    for content in [
        "id,item,note\n1,a,\n2,b,,\n3,c,late\n",
        "id,item,note\n1,a,,\n2,b,late,\n3,c,,\n",
        "id,item,note\n1,a,,\" \"\n2,b,,\"\n\"\n3,c,late,\n",
    ] {
        let table = read_csv(content).to_json();
        assert_eq!(table[0], json!(["id", "item", "note"]));
        assert_eq!(table.as_array().unwrap().len(), 4);
    }
}
