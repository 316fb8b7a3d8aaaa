//! Fuzzes the HTML, MHTML and SpreadsheetML parsers. The input is a file, which its content identifies.
#![no_main]

mod common;

const OPTIONS: [&str; 3] = ["{}", r#"{"fill_merged": true}"#, r#"{"sheet": "*"}"#];

libfuzzer_sys::fuzz_target!(|content: &[u8]| {
    common::check_file("a.xls", content, OPTIONS[content.len() % OPTIONS.len()]);
});
