//! Fuzzes fixed-width text, and the detection of aligned columns. The first byte selects the read options.
#![no_main]

mod common;

const OPTIONS: [&str; 5] = [
    "{}",
    r#"{"widths": [5, 11, 9]}"#,
    r#"{"widths": [1], "truncate_rows": true}"#,
    r#"{"widths": [3, 5, 4], "header": false, "ignore_errors": true}"#,
    r##"{"widths": [2, 18446744073709551615, 2], "skip": 1, "comment": "#"}"##,
];

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let [selector, content @ ..] = data {
        let options = OPTIONS[usize::from(*selector) % OPTIONS.len()];
        common::check_file("a.txt", content, options);
    }
});
