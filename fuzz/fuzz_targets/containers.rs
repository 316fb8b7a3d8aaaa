//! Fuzzes the containers, and the blocks of Avro. The input is a file, or the `EncryptionInfo` of a workbook.
//!
//! The files in the reader's `tests/fixtures/containers` are good seeds.
#![no_main]

mod common;

use std::io::{Cursor, Read, Write};

use tablefile_reader::{InputFile, Limits, extract_input};
use tempfile::TempDir;

const MAX_INFLATED_BYTES: u64 = 1 << 20;

fn build_encrypted_workbook(info: &[u8]) -> Vec<u8> {
    let mut file = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    let package = [&16_u64.to_le_bytes()[..], &[0; 16]].concat();
    for (name, content) in [("EncryptionInfo", info), ("EncryptedPackage", &package)] {
        file.create_stream(name)
            .unwrap()
            .write_all(content)
            .unwrap();
    }
    file.into_inner().into_inner()
}

fn check_extraction(content: &[u8]) {
    let temp_dir = TempDir::new().unwrap();
    let path = temp_dir.path().join("input");
    std::fs::write(&path, content).unwrap();
    let mut file = InputFile::from_path(path).unwrap();
    file.password = Some("dummy-päss".into());
    let mut limits = Limits::default();
    limits.inflated_bytes = limits.inflated_bytes.with_max(MAX_INFLATED_BYTES).unwrap();

    let Ok(extracted) = extract_input(file, None, &limits, temp_dir.path()) else {
        return;
    };
    for file in extracted.files {
        assert_eq!(file.path.parent(), Some(temp_dir.path()));
        let actual = std::fs::read(&file.path).unwrap();
        if file.containers == ["bzip2"] {
            let mut expected = Vec::new();
            bzip2::read::MultiBzDecoder::new(content)
                .read_to_end(&mut expected)
                .unwrap();
            assert_eq!(actual, expected);
        }
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    match data {
        [b'O', b'b', b'j', 1, ..] => common::check_file("a.avro", data, "{}"),
        [2..=4, 0, 2 | 4, 0, ..] => check_extraction(&build_encrypted_workbook(data)),
        _ => check_extraction(data),
    }
});
