//! Fuzzes table detection in CSV and JSON. The first byte selects the file name and read options.
#![no_main]

mod common;

const NAMES_AND_OPTIONS: [(&str, &str); 10] = [
    ("a.csv", "{}"),
    ("a.json", "{}"),
    ("a.csv", r#"{"header": false}"#),
    ("a.csv", r#"{"header_rows": 2, "normalize_names": true}"#),
    (
        "a.csv",
        r#"{"delim": ";", "decimal_separator": ",", "null_padding": true}"#,
    ),
    (
        "a.csv",
        r#"{"skip": 1, "skip_footer": 1, "ignore_errors": true}"#,
    ),
    (
        "a.csv",
        r##"{"delim": "||", "escape": "\\", "comment": "#"}"##,
    ),
    ("a.jsonl", r#"{"ignore_errors": true}"#),
    ("a.json", r#"{"flatten": "_"}"#),
    ("a.txt", "{}"),
];

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let [selector, content @ ..] = data {
        let (name, options) = NAMES_AND_OPTIONS[usize::from(*selector) % NAMES_AND_OPTIONS.len()];
        common::check_file(name, content, options);
    }
});
