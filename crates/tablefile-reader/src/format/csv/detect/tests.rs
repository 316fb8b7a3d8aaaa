use serde_json::{Value, json};

use super::*;
use crate::format::test_support::TestFile;

fn sniff_with_options(content: &str, options: Value) -> CsvDialect {
    let input = TestFile::new("a.csv", content, options);
    let text = TextFile::open_file(&input.file, input.context()).unwrap();
    detect_dialect(&text, input.context()).unwrap().0
}

fn sniff_text(content: &str) -> CsvDialect {
    sniff_with_options(content, json!({}))
}

#[test]
fn sniffer_detects_each_candidate_delimiter() {
    for delimiter in [",", "|", ";", "\t"] {
        let expected = CsvDialect {
            delimiter: delimiter.to_owned(),
            ..CsvDialect::default()
        };
        assert_eq!(
            sniff_text(&"id,name\n1,a\n2,b\n".replace(',', delimiter)),
            expected
        );
    }
}

#[test]
fn semicolon_wins_when_commas_are_decimal_separators() {
    assert_eq!(sniff_text("a;1,5\nb;2,5\nc;3,5\n").delimiter, ";");
}

#[test]
fn header_outweighs_titles_with_commas() {
    let content = "Sales, north\nJuly, final\nBy Ann, Bob\nDraft, internal\nsku;qty\na;1\n";
    assert_eq!(sniff_text(content).delimiter, ";");
}

#[test]
fn delimiter_in_one_value_of_a_single_column_is_ignored() {
    assert_eq!(
        sniff_text("name\nAnn\nBob;Cy\nDi\nEd\n"),
        CsvDialect::default()
    );
}

#[test]
fn sep_line_sets_delimiter_unless_the_option_does() {
    let dialect = sniff_text("sep=|\na,b|c\n1,2|3\n");
    assert_eq!(dialect.delimiter, "|");
    assert!(dialect.has_sep_line);
    assert_eq!(
        sniff_with_options("sep=|\na,b|c\n", json!({"delim": ","})).delimiter,
        ","
    );
    assert!(sniff_text("\"SEP=;;;\"\na;b\n").has_sep_line);
    assert!(!sniff_text("sep=;x\na;b\n").has_sep_line);
}

#[test]
fn space_after_delimiter_is_detected_only_when_every_row_has_it() {
    assert!(sniff_text("id, name\n1, a\n2,\"b\"\n").has_space_after_delimiter);
    assert!(!sniff_text("id, name\n1, a\n2,b\n").has_space_after_delimiter);
    assert!(!sniff_text("id,name\n1,\"a, b\"\n").has_space_after_delimiter);
}

#[test]
fn backslash_escape_is_detected_only_when_it_gives_more_rows() {
    assert_eq!(
        sniff_text("id,name\n1,\"a \\\"b\\\" c\"\n").escape,
        Some(b'\\')
    );
    assert_eq!(sniff_text("id,path\n1,\"C:\\\"\n2,\"D:\\\"\n").escape, None);
}

#[test]
fn single_quote_is_detected_but_apostrophe_is_not() {
    assert_eq!(sniff_text("'id','name'\n1,'a'\n").quote, Some(b'\''));
    assert_eq!(sniff_text("id,name\n1,'a,b'\n2,c\n").quote, Some(b'\''));
    assert_eq!(sniff_text("id,name\n1,O'Hara\n").quote, Some(b'"'));
}

#[test]
fn skipped_lines_and_comments_do_not_count() {
    let table = "a;b\nc;d\n";
    let long_preamble = "x,y,\"z\n".repeat(10_000);
    assert_eq!(
        sniff_with_options(&(long_preamble + table), json!({"skip": 10_000})).delimiter,
        ";"
    );
    assert_eq!(
        sniff_with_options(&("#x,y\n".repeat(5) + table), json!({"comment": "#"})).delimiter,
        ";"
    );
}

#[test]
fn delimiter_is_detected_among_titles_notes_and_rulers() {
    for (expected, content) in [
        (
            ";",
            "Sales\nsku;qty\na;1\nNotes\nDraft, internal\nBy Ann\nEnd\n",
        ),
        (
            "|",
            "Stock\n-------\n|sku|qty|\n-------\n|a|1,5|\n-------\n",
        ),
        ("\t", "a\tb\n1\t2\n\nc\td\te\n1,5\t2\t3\nSource: x, y\n"),
        (",", "id,text\n1,\"a\nb\tc\n0\t1\n2\t3\n4\t5\"\n"),
    ] {
        assert_eq!(sniff_text(content).delimiter, expected, "{content}");
    }
}

#[test]
fn dialect_does_not_depend_on_the_size_of_the_file() {
    let base = CsvDialect::default();
    for (repeated_row, late_row, expected) in [
        (
            "1,a\n",
            "2,\"b \\\"c\\\" d\"\n",
            base.with_backslash_escape(),
        ),
        ("1,a\n", "2,\"C:\\\"\n", base.clone()),
        ("1,a\n", "2,'b,c'\n", base.with_single_quote()),
        ("1,a\n", "2,'-1.50\n", base.clone()),
        ("1, a\n", "2,b\n", base.clone()),
        ("1, a\n", "2, \"b, c\"\n", base.with_space_after_delimiter()),
        (
            "1, a\n",
            "2, \"b \\\"c\\\"\"\n",
            base.with_space_after_delimiter().with_backslash_escape(),
        ),
    ] {
        for row_count in [3, 70_000] {
            let content = repeated_row.repeat(row_count) + late_row + repeated_row;
            assert_eq!(
                sniff_text(&content),
                expected,
                "{row_count} rows, then {late_row}"
            );
        }
    }
}
