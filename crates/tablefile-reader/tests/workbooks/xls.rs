use serde_json::json;
use tablefile_reader::{CellRange, ReadErrorKind};

use crate::support::SeededRng;
use crate::xls_builder::*;
use crate::{list_cells, list_row_formats, read_sheet};

const ZERO: [u8; 8] = [0; 8];
const EMPTY_TEXT: [u8; 8] = [3, 0, 0, 0, 0, 0, 0xFF, 0xFF];
/// The tokens of `A1*A1`.
const PRODUCT: &[u8] = b"\x44\0\0\0\0\x44\0\0\0\0\x05";

fn read_cells(global_records: &[Vec<u8>], sheet_records: &[Vec<u8>]) -> Vec<String> {
    let bytes = build_xls(BIFF8, global_records, sheet_records);
    list_cells(&read_sheet(&bytes, json!({})).unwrap())
}

/// A sheet with every kind of formatting evidence.
fn build_formatted_stream() -> Vec<u8> {
    let font = |weight| build_record(0x0031, &[200, 0, 0, weight], &[]);
    let style = |font, indent| build_record(0x00E0, &[font, 0, 0, 0, indent], &[]);
    let filter = [&b"\0\x0D\x3B"[..], &encode_words(&[0, 0, 2, 0, 1])].concat();
    let mut globals = vec![font(400); 4];
    globals.extend([font(700), style(0, 0), style(5, 0), style(0, 2)]);
    globals.push(build_record(
        0x0018,
        &[0x21, 0x0100, 11, 0, 1, 0, 0],
        &filter,
    ));

    // The two rows above the cell, as offsets.
    let shared_sum = [
        &b"\x2D"[..],
        &encode_words(&[0xFFFE, 0xFFFF, 0xC000, 0xC000]),
        b"\x19\x10\0\0",
    ]
    .concat();
    let shared_reference = b"\x01\x03\0\x01\0";
    let mut table = vec![0; 99];
    table[4..12].copy_from_slice(&encode_words(&[0, 3, 0, 1]));
    (table[19], table[43], table[47]) = (1, 1, 1);
    table.extend(b"\x01\0\0T");
    let sheet = [
        build_record(0x0208, &[2, 0, 0, 0, 0, 0, 0x0102, 0], &[]),
        build_number(0, 1, 0, 1.0),
        build_number(0, 0, 1, 1.0),
        build_number(2, 0, 2, 1.0),
        build_formula(3, 1, 2_f64.to_le_bytes(), 8, shared_reference),
        build_record(0x04BC, &[3, 6, 0x0101, 0, 13], &shared_sum),
        build_formula(6, 1, 2_f64.to_le_bytes(), 8, shared_reference),
        build_record(0x023E, &[0x08, 0], &[]),
        build_record(0x0041, &[0, 1], &[]),
        build_record(0x009D, &[2], &[]),
        build_record(0x00E5, &[2, 8, 8, 0, 2, 9, 8, 0, 0], &[]),
        build_record(0x0872, &[], &table),
    ];
    build_stream(BIFF8, &globals, &sheet)
}

#[test]
fn formatting_is_read() {
    let source = read_sheet(&build_compound_file(&build_formatted_stream()), json!({})).unwrap();
    assert_eq!(
        list_row_formats(&source),
        ["1 bold", "3 level=2 indent=2", "4 sum", "7 sum"]
    );
    assert_eq!(source.merged_ranges, [CellRange::from_a1("A9:C9").unwrap()]);
    assert_eq!(source.formatting.frozen_row_count, 1);
    assert_eq!(source.formatting.filter_range, CellRange::from_a1("A1:B3"));
    let table = &source.formatting.defined_tables[0];
    assert_eq!(
        (table.name.as_str(), Some(table.range)),
        ("T", CellRange::from_a1("A1:B4"))
    );
    assert!(table.has_header_row && table.has_totals_row);
}

#[test]
fn damaged_records_never_panic() {
    let original = build_formatted_stream();
    for seed in 0..500 {
        let mut rng = SeededRng::new(seed);
        let mut stream = original.clone();
        for _ in 0..3 {
            stream[rng.next_in_range(0..original.len())] = rng.choose_item(&[0, 1, 0x3C, 0xFF]);
        }
        if let Err(error) = read_sheet(&build_compound_file(&stream), json!({})) {
            assert_ne!(error.kind(), ReadErrorKind::Internal, "seed {seed}");
        }
    }
}

#[test]
fn truncated_stream_is_an_error() {
    let stream = build_formatted_stream();
    for length in (0..stream.len()).step_by(4) {
        let result = read_sheet(&build_compound_file(&stream[..length]), json!({}));
        assert_eq!(result.err().unwrap().kind(), ReadErrorKind::CorruptInput);
    }
}

#[test]
fn shared_string_changes_its_width_in_a_continuation() {
    let globals = [
        build_record(0x00FC, &[2, 0, 2, 0], b"\x03\0\x08\x01\0a\xE9"),
        build_record(0x003C, &[], b"\x01\x4F\x04\0\0"),
        build_record(0x003C, &[], b"\0\0\x01\0\0z"),
    ];
    let labels = [0, 1].map(|index| build_record(0x00FD, &[0, index, 0, index, 0], &[]));
    assert_eq!(
        read_cells(&globals, &labels),
        [r#"A1=Text("aéя")"#, r#"B1=Text("z")"#]
    );
}

#[test]
fn numbers_follow_the_epoch_and_the_number_format() {
    let globals = [
        build_record(0x0022, &[1], &[]),
        build_record(0x041E, &[164, 7], b"\x000.0 kWh"),
        build_record(0x00E0, &[0, 164], &[]),
        build_record(0x00E0, &[0, 14], &[]),
        build_record(0x00E0, &[0, 46], &[]),
    ];
    let sheet = [
        build_record(0x00BD, &[0, 0, 0, 125 << 2 | 3, 0, 1, 2, 0, 1], &[]),
        build_number(0, 2, 2, 0.5),
    ];
    assert_eq!(
        read_cells(&globals, &sheet),
        [
            "A1=Number(1.25)",
            "B1=Date(-24107)",
            "C1=Duration(43200000000)"
        ]
    );
}

#[test]
fn placeholder_results_are_not_values() {
    let literal = build_formula(0, 1, ZERO, 0, b"\x1E\x07\0\x13");
    let calculated = build_formula(0, 1, 4_f64.to_le_bytes(), 2, PRODUCT);
    let cases: [(&[Vec<u8>], &[&str]); 5] = [
        (
            &[build_formula(0, 0, ZERO, 0, PRODUCT)],
            &["A1=Number(0.0)"],
        ),
        (
            &[build_formula(0, 0, ZERO, 2, PRODUCT)],
            &[r#"A1=Error("")"#],
        ),
        (
            &[build_formula(0, 0, EMPTY_TEXT, 0, PRODUCT)],
            &[r#"A1=Error("")"#],
        ),
        (
            &[build_formula(0, 0, ZERO, 0, PRODUCT), literal],
            &[r#"A1=Error("")"#, "B1=Number(-7.0)"],
        ),
        (
            &[build_formula(0, 0, ZERO, 2, PRODUCT), calculated],
            &["A1=Number(0.0)", "B1=Number(4.0)"],
        ),
    ];
    for (records, expected) in cases {
        assert_eq!(read_cells(&[], records), expected);
    }
}

#[test]
fn excel_95_text_needs_a_code_page_or_the_hinted_encoding() {
    let label = [build_record(0x0204, &[1, 0, 0, 2], b"\xE4\xE0")];
    let expected = [r#"A2=Text("да")"#];
    let declared = build_xls(BIFF5, &[build_record(0x0042, &[1251], &[])], &label);
    assert_eq!(
        list_cells(&read_sheet(&declared, json!({})).unwrap()),
        expected
    );

    let undeclared = build_xls(BIFF5, &[], &label);
    let error = read_sheet(&undeclared, json!({})).err().unwrap();
    assert!(error.to_string().contains("cell A2"), "{error}");
    let hint = error.hint().unwrap();
    assert!(hint.contains("read_options.encoding"));
    let encoding = hint.split('"').nth(1).unwrap();
    assert_eq!(
        list_cells(&read_sheet(&undeclared, json!({"encoding": encoding})).unwrap()),
        expected
    );
}

#[test]
fn damaged_compound_file_never_panics() {
    let original = build_compound_file(&build_formatted_stream());
    for seed in 0..100 {
        let mut rng = SeededRng::new(seed);
        let mut bytes = original.clone();
        for _ in 0..3 {
            // The fields that locate data are at the start of each sector.
            let offset =
                rng.next_in_range(0..original.len() / 512) * 512 + rng.next_in_range(0..256);
            bytes[offset] = rng.choose_item(&[0, 1, 2, 3, 0x80, 0xFE, 0xFF]);
        }
        if let Err(error) = read_sheet(&bytes, json!({})) {
            assert_ne!(error.kind(), ReadErrorKind::Internal, "seed {seed}");
        }
    }
}

#[test]
fn distant_cell_is_stored_without_the_empty_ones_before_it() {
    let cells = [
        build_number(0, 0, 0, 1.0),
        build_number(65_535, 255, 0, 2.0),
    ];
    assert_eq!(
        read_cells(&[], &cells),
        ["A1=Number(1.0)", "IV65536=Number(2.0)"]
    );
}
