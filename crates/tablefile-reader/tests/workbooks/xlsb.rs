use serde_json::json;
use tablefile_reader::{CellRange, ReadErrorKind, Result, RowSource};

use crate::support::{SeededRng, build_zip};
use crate::xls_builder::encode_words;
use crate::{list_cells, list_row_formats, read_sheet};

/// Builds a record whose data is `integers` of four bytes each, then `bytes`.
fn build_record(id: u16, integers: &[u32], bytes: &[u8]) -> Vec<u8> {
    let data: Vec<u8> = integers
        .iter()
        .flat_map(|integer| integer.to_le_bytes())
        .chain(bytes.iter().copied())
        .collect();
    [
        &[id as u8 | 0x80, (id >> 7) as u8, data.len() as u8],
        &data[..],
    ]
    .concat()
}

fn encode_string(text: &str) -> Vec<u8> {
    [
        encode_words(&[text.len() as u16, 0]),
        encode_words(&Vec::from_iter(text.encode_utf16())),
    ]
    .concat()
}

/// Reads `sheet` in a workbook of the 1904 epoch, whose styles are a bold unit and an indented date.
fn read_records(sheet: &[u8]) -> Result<RowSource> {
    let workbook = [
        build_record(153, &[1], &[]),
        build_record(
            156,
            &[0, 1],
            &[encode_string("1"), encode_string("S")].concat(),
        ),
    ];
    let styles = [
        build_record(
            44,
            &[],
            &[encode_words(&[164]), encode_string("0.0 kWh")].concat(),
        ),
        build_record(43, &[0, 700], &[]),
        build_record(617, &[], &[]),
        build_record(47, &[], &encode_words(&[0, 164, 0, 0, 0, 0])),
        build_record(47, &[], &encode_words(&[0, 14, 1, 0, 0, 0x0200])),
    ];
    let bytes = build_zip(&[
        ("xl/workbook.bin", &workbook.concat()),
        (
            "xl/_rels/workbook.bin.rels",
            br#"<R><R Id="1" Type="/worksheet" Target="s.bin"/></R>"#,
        ),
        ("xl/styles.bin", &styles.concat()),
        (
            "xl/sharedStrings.bin",
            &build_record(19, &[], &[vec![0], encode_string("a")].concat()),
        ),
        ("xl/s.bin", sheet),
    ]);
    read_sheet(&bytes, json!({}))
}

fn build_sheet_records() -> Vec<u8> {
    let row = |index, level: u32| build_record(0, &[index, 0, level << 24], &[]);
    // The two rows above the cell, as offsets.
    let sum = [
        &b"\x2D"[..],
        &encode_words(&[0xFFFE, 0xF, 0xFFFF, 0xF, 0xC000, 0xC000]),
        b"\x19\x10\0\0",
    ]
    .concat();
    let shared_cell = [&2_f64.to_le_bytes()[..], b"\0\0\x05\0\0\0\x01\x02\0\0\0"].concat();
    [
        row(0, 0),
        build_record(5, &[0, 0], &1.5_f64.to_le_bytes()),
        build_record(18, &[0, 0], &[]),
        row(1, 1),
        build_record(2, &[0, 1, 1 << 2 | 2], &[]),
        row(2, 0),
        build_record(9, &[0, 2], &shared_cell),
        build_record(427, &[2, 9, 0, 0, sum.len() as u32], &sum),
        row(2_000_000, 0),
        build_record(9, &[0, 2], &shared_cell),
        build_record(176, &[4, 4, 0, 1], &[]),
        build_record(130, &[], &[]),
    ]
    .concat()
}

#[test]
fn cells_and_formatting_are_read() {
    let source = read_records(&build_sheet_records()).unwrap();
    assert_eq!(
        list_cells(&source),
        [
            "A1=Number(1.5)",
            r#"B1=Text("a")"#,
            "A2=Date(-24106)",
            "A3=Number(2.0)",
            "A2000001=Number(2.0)"
        ]
    );
    assert_eq!(
        list_row_formats(&source),
        ["1 bold", "2 level=1 indent=2", "3 sum", "2000001 sum"]
    );
    assert_eq!(source.merged_ranges, [CellRange::from_a1("A5:B5").unwrap()]);
}

#[test]
fn truncated_sheet_is_an_error() {
    let records = build_sheet_records();
    for length in 0..records.len() {
        assert_eq!(
            read_records(&records[..length]).err().unwrap().kind(),
            ReadErrorKind::CorruptInput
        );
    }
}

#[test]
fn damaged_records_never_panic() {
    let original = build_sheet_records();
    for seed in 0..200 {
        let mut rng = SeededRng::new(seed);
        let mut records = original.clone();
        records[rng.next_in_range(0..original.len())] = rng.choose_item(&[0, 1, 0x7F, 0xFF]);
        if let Err(error) = read_records(&records) {
            assert_ne!(error.kind(), ReadErrorKind::Internal, "seed {seed}");
        }
    }
}
