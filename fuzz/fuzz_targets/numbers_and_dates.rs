//! Fuzzes the number and date parsers. The input is a value, then optionally a `dateformat` line.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| tablefile_reader::fuzzing::check_value_parsers(data));
