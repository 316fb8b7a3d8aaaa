//! Fuzzes workbook number formats. The input is the eight bytes of a number, then a format code.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| tablefile_reader::fuzzing::check_number_format(data));
