//! Builds an xls of one sheet from its records.

use std::io::{Cursor, Write};

pub const BIFF5: u16 = 0x0500;
pub const BIFF8: u16 = 0x0600;

/// Encodes each number in two bytes.
pub fn encode_words(words: &[u16]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// Builds a record whose data is `words`, then `bytes`.
pub fn build_record(id: u16, words: &[u16], bytes: &[u8]) -> Vec<u8> {
    let length = (2 * words.len() + bytes.len()) as u16;
    [&encode_words(&[id, length]), &encode_words(words), bytes].concat()
}

pub fn build_number(row: u16, column: u16, style: u16, number: f64) -> Vec<u8> {
    build_record(0x0203, &[row, column, style], &number.to_le_bytes())
}

pub fn build_formula(row: u16, column: u16, result: [u8; 8], flags: u16, tokens: &[u8]) -> Vec<u8> {
    let fields = encode_words(&[flags, 0, 0, tokens.len() as u16]);
    build_record(
        0x0006,
        &[row, column, 0],
        &[&result[..], &fields, tokens].concat(),
    )
}

pub fn build_stream(
    version: u16,
    global_records: &[Vec<u8>],
    sheet_records: &[Vec<u8>],
) -> Vec<u8> {
    let start = build_record(0x0809, &[version, 0], &[]);
    let end = build_record(0x000A, &[], &[]);
    let name: &[u8] = if version == BIFF5 {
        b"\x01S"
    } else {
        b"\x01\0S"
    };
    let build_globals = |offset: usize| {
        let sheet = build_record(0x0085, &[offset as u16, 0, 0], name);
        [&start[..], &global_records.concat(), &sheet, &end].concat()
    };
    let globals = build_globals(build_globals(0).len());
    [&globals[..], &start, &sheet_records.concat(), &end].concat()
}

pub fn build_compound_file(stream: &[u8]) -> Vec<u8> {
    let buffer = Cursor::new(Vec::new());
    let mut file = cfb::CompoundFile::create_with_version(cfb::Version::V3, buffer).unwrap();
    file.create_stream("Workbook")
        .unwrap()
        .write_all(stream)
        .unwrap();
    file.into_inner().into_inner()
}

pub fn build_xls(version: u16, global_records: &[Vec<u8>], sheet_records: &[Vec<u8>]) -> Vec<u8> {
    build_compound_file(&build_stream(version, global_records, sheet_records))
}
