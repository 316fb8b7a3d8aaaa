//! The fast path for a record that has the keys of the previous records in the same order, as
//! nearly all records do.
//!
//! It returns `None` for anything else, including malformed JSON. The general parser then reads
//! the record from its start.

use wide::u8x16;

use crate::cell::{Block, Cell};
use crate::value::json::{create_parser, read_cell};

/// Returns `key` as it appears in JSON, with its quotes and colon.
pub(super) fn encode_key(key: &str) -> Vec<u8> {
    format!("{}:", serde_json::Value::from(key)).into_bytes()
}

/// Adds the cells of the object at `offset` to the open row, and returns the offset after it.
/// The block's text must start with `text`.
#[inline(always)]
pub(super) fn parse_record(
    text: &str,
    mut offset: usize,
    encoded_keys: &[Vec<u8>],
    block: &mut Block,
) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut separator = b'{';
    for (key, column) in encoded_keys.iter().zip(0..) {
        match *bytes.get(offset)? {
            byte if byte == separator => offset = skip_one_space(bytes, offset + 1),
            b'}' if column > 0 => break,
            _ => return None,
        }
        separator = b',';
        if !is_same_key(bytes.get(offset..offset + key.len())?, key) {
            return None;
        }
        offset = skip_one_space(bytes, offset + key.len());
        offset = match &bytes[offset..] {
            [b'"', rest @ ..] if let Some(length) = measure_unescaped_string(rest) => {
                block.push_json_string(column, offset + 1..offset + 1 + length);
                offset + length + 2
            }
            [b'-' | b'0'..=b'9', ..] => {
                let end = find_number_end(bytes, offset)?;
                block.push_json_number(column, offset..end);
                end
            }
            [b'n', b'u', b'l', b'l', ..] => offset + 4,
            literal @ ([b't', b'r', b'u', b'e', ..] | [b'f', b'a', b'l', b's', b'e', ..]) => {
                block.push_cell(column, Cell::Bool(literal[0] == b't'));
                offset + 4 + usize::from(literal[0] == b'f')
            }
            _ => offset + parse_general_value(&text[offset..], column, block)?,
        };
    }
    let is_complete = separator == b',' && bytes.get(offset) == Some(&b'}');
    is_complete.then_some(offset + 1)
}

/// Adds the non-null value at the start of `text` to the open row, and returns its length.
fn parse_general_value(text: &str, column: u32, block: &mut Block) -> Option<usize> {
    let mut parser = create_parser(text);
    let next = parser.peek().ok()?;
    block.push_cell(column, read_cell(&mut parser, text, next).ok()??);
    Some(parser.current_index())
}

/// Compares slices of equal length. Keys are short, so calling `memcmp` would cost more.
#[inline(always)]
fn is_same_key(actual: &[u8], expected: &[u8]) -> bool {
    match expected.len() {
        4..8 => {
            actual.first_chunk::<4>() == expected.first_chunk()
                && actual.last_chunk::<4>() == expected.last_chunk()
        }
        8..=16 => {
            actual.first_chunk::<8>() == expected.first_chunk()
                && actual.last_chunk::<8>() == expected.last_chunk()
        }
        _ => actual == expected,
    }
}

#[inline(always)]
fn skip_one_space(bytes: &[u8], offset: usize) -> usize {
    if bytes.get(offset) == Some(&b' ') {
        offset + 1
    } else {
        offset
    }
}

/// Returns the length of the string whose content starts `bytes`, if it has no escape sequence
/// or control character.
#[inline(always)]
fn measure_unescaped_string(bytes: &[u8]) -> Option<usize> {
    let mut offset = 0;
    loop {
        let lanes = u8x16::from(*bytes[offset..].first_chunk::<16>()?);
        let controls = lanes.min(u8x16::splat(0x1F)).simd_eq(lanes);
        let stops =
            lanes.simd_eq(u8x16::splat(b'"')) | lanes.simd_eq(u8x16::splat(b'\\')) | controls;
        let stop_mask = stops.to_bitmask();
        if stop_mask != 0 {
            let length = offset + stop_mask.trailing_zeros() as usize;
            return (bytes[length] == b'"').then_some(length);
        }
        offset += 16;
    }
}

/// Returns the end of the number at `start`. It stops early at an exponent or after 16 integer
/// digits; the caller then finds no separator, and falls back to the general parser.
#[inline(always)]
fn find_number_end(bytes: &[u8], start: usize) -> Option<usize> {
    let integer_start = start + usize::from(bytes[start] == b'-');
    let integer_length = count_digits(bytes, integer_start)?;
    if integer_length == 0 || (integer_length > 1 && bytes[integer_start] == b'0') {
        return None;
    }
    let mut end = integer_start + integer_length;
    if bytes.get(end) == Some(&b'.') {
        let fraction_length = count_digits(bytes, end + 1)?;
        if fraction_length == 0 {
            return None;
        }
        end += 1 + fraction_length;
        while bytes.get(end).is_some_and(u8::is_ascii_digit) {
            end += 1;
        }
    }
    Some(end)
}

/// Counts up to 16 consecutive digits at `offset`. Returns `None` if fewer than 16 bytes remain.
#[inline(always)]
fn count_digits(bytes: &[u8], offset: usize) -> Option<usize> {
    let lanes = u8x16::from(*bytes.get(offset..)?.first_chunk::<16>()?) - u8x16::splat(b'0');
    Some(
        lanes
            .min(u8x16::splat(9))
            .simd_eq(lanes)
            .to_bitmask()
            .trailing_ones() as usize,
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::value::json::visit_object_entries;

    const VALUE_PATTERN: &str = r#" ?(-?[0-9]{0,3}(\.[0-9]{0,18})?(e1)?|[0-9]{15,17}|"([a-zé]|\\n|\\|\t){0,20}"|nul?l|true|false|\[1,?\]|NaN)"#;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 20_000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn fast_path_matches_general_parser(
            values in [VALUE_PATTERN; 2],
            terminator in "[},]",
            has_second_entry in any::<bool>(),
        ) {
            let mut text = format!("{{\"a\":{}", values[0]);
            if has_second_entry {
                text += &format!(",\"a long key\":{}", values[1]);
            }
            text += &terminator;
            text += &" ".repeat(20);
            let mut block = Block::default();
            block.set_text(text.clone());
            if let Some(end) = parse_record(&text, 0, &["a", "a long key"].map(encode_key), &mut block) {
                prop_assert_eq!(end, text.trim_end().len());
                let mut expected = Vec::new();
                let is_object = visit_object_entries(&text, |_, cell| {
                    if let Some(cell) = cell {
                        expected.push(format!("{cell:?}"));
                    }
                });
                prop_assert!(is_object);
                let actual: Vec<_> =
                    (0..block.cell_count()).map(|index| format!("{:?}", block.get_cell(index))).collect();
                prop_assert_eq!(actual, expected);
            }
        }
    }
}
