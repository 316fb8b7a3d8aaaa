//! Single values in the format of DuckDB's JSON output.

/// Whether any byte of `bytes` must be escaped in a JSON string.
#[inline]
pub(super) fn needs_escapes(bytes: &[u8]) -> bool {
    // With no early exit, this compiles to vector code.
    bytes
        .iter()
        .fold(false, |any, byte| any | is_escaped(*byte))
}

/// Writes a string with quotes and escapes.
pub(super) fn write_string(output: &mut Vec<u8>, mut string: &[u8]) {
    const HEX_DIGITS: &[u8; 16] = b"0123456789ABCDEF";
    output.push(b'"');
    while let Some(offset) = string.iter().position(|byte| is_escaped(*byte)) {
        output.extend_from_slice(&string[..offset]);
        match string[offset] {
            byte @ (b'"' | b'\\') => output.extend_from_slice(&[b'\\', byte]),
            byte @ (8..=10 | 12 | 13) => {
                output.extend_from_slice(&[b'\\', b"btn_fr"[usize::from(byte - 8)]])
            }
            byte => {
                let high_digit = HEX_DIGITS[usize::from(byte >> 4)];
                let low_digit = HEX_DIGITS[usize::from(byte & 15)];
                output.extend_from_slice(&[b'\\', b'u', b'0', b'0', high_digit, low_digit]);
            }
        }
        string = &string[offset + 1..];
    }
    output.extend_from_slice(string);
    output.push(b'"');
}

/// Appends the first `length` bytes of `padded`. A copy of fixed size needs no call and no branch.
#[inline(always)]
pub(super) fn write_prefix<const N: usize>(output: &mut Vec<u8>, padded: &[u8; N], length: usize) {
    let end = output.len() + length;
    output.extend_from_slice(padded);
    output.truncate(end);
}

#[inline(always)]
pub(super) fn write_integer(output: &mut Vec<u8>, value: i64) {
    if !(0..100_000_000).contains(&value) {
        output.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
        return;
    }
    // Computes all eight digits at once: two halves, then four pairs, then single digits, each in its own lane.
    let halves = (value as u64 / 10_000) | (value as u64 % 10_000) << 32;
    let hundreds = ((halves * 10_486) >> 20) & 0x7F_0000_007F;
    let pairs = hundreds | (halves - hundreds * 100) << 16;
    let tens = ((pairs * 103) >> 10) & 0x000F_000F_000F_000F;
    let digits = tens | (pairs - tens * 10) << 8;
    let leading_zero_count = (digits | 1 << 56).trailing_zeros() / 8;
    let ascii_digits = (digits | 0x3030_3030_3030_3030) >> (leading_zero_count * 8);
    write_prefix(
        output,
        &ascii_digits.to_le_bytes(),
        8 - leading_zero_count as usize,
    );
}

/// Writes the shortest digits that round-trip, with an exponent from 1e21 and below 1e-6.
///
/// NaN and infinities are written as `null`, for which this returns 1; otherwise it returns 0.
/// `-0.0` is written as `0.0`, although DuckDB keeps the sign.
#[inline(always)]
pub(super) fn write_double(output: &mut Vec<u8>, value: f64) -> u64 {
    let magnitude = value.abs();
    if magnitude < 1e15 && value as i64 as f64 == value {
        write_integer(output, value as i64);
        output.extend_from_slice(b".0");
    } else if let Some(cents) = to_cents(value) {
        write_integer(output, cents / 100);
        let tenths = (cents / 10 % 10) as u8;
        let hundredths = (cents % 10) as u8;
        write_prefix(
            output,
            &[b'.', b'0' + tenths, b'0' + hundredths],
            2 + usize::from(hundredths != 0),
        );
    } else if (1e-4..1e15).contains(&magnitude) {
        output.extend_from_slice(zmij::Buffer::new().format_finite(value).as_bytes());
    } else if value.is_finite() {
        write_extreme_double(output, value);
    } else {
        output.extend_from_slice(b"null");
        return 1;
    }
    0
}

/// Copies the output of `to_json`, and makes its `NaN`, `Infinity` and `.5` valid JSON.
///
/// Returns how many values became `null`.
pub(super) fn write_normalized_json(output: &mut Vec<u8>, json: &[u8]) -> u64 {
    let mut offset = 0;
    let mut copied_end = 0;
    let mut null_count = 0;
    while let Some(byte) = json.get(offset) {
        let rest = &json[offset + 1..];
        let (invalid_length, replacement): (usize, &[u8]) = match (byte, rest) {
            (b'"', _) => {
                offset += 2 + find_closing_quote(rest);
                continue;
            }
            (b'N' | b'I' | b'i', _)
            | (b'-', [b'N' | b'n' | b'I' | b'i', ..])
            | (b'n', [b'a' | b'A', ..]) => {
                null_count += 1;
                (
                    1 + rest
                        .iter()
                        .take_while(|byte| byte.is_ascii_alphabetic())
                        .count(),
                    b"null",
                )
            }
            (b'.', _) if offset == 0 || !json[offset - 1].is_ascii_digit() => (1, b"0."),
            _ => {
                offset += 1;
                continue;
            }
        };
        output.extend_from_slice(&json[copied_end..offset]);
        output.extend_from_slice(replacement);
        offset += invalid_length;
        copied_end = offset;
    }
    output.extend_from_slice(&json[copied_end..]);
    null_count
}

#[inline]
fn is_escaped(byte: u8) -> bool {
    (byte < 0x20) | (byte == b'"') | (byte == b'\\')
}

/// The offset of the first unescaped quote in `bytes`, or else their length.
#[inline]
fn find_closing_quote(bytes: &[u8]) -> usize {
    let mut offset = 0;
    while let Some(byte) = bytes.get(offset) {
        match byte {
            b'"' => return offset,
            b'\\' => offset += 2,
            _ => offset += 1,
        }
    }
    bytes.len()
}

/// The hundredths of a positive number with at most two decimals. Most fractions in a report are such amounts.
#[inline(always)]
fn to_cents(value: f64) -> Option<i64> {
    let cents = (value * 100.0 + 0.5) as i64;
    ((1..100_000_000_000_000).contains(&cents) && cents as f64 / 100.0 == value).then_some(cents)
}

/// Writes a very large or very small number, for which `zmij` switches to an exponent sooner than DuckDB does.
#[cold]
fn write_extreme_double(output: &mut Vec<u8>, value: f64) {
    let mut buffer = zmij::Buffer::new();
    let formatted = buffer.format_finite(value.abs());
    if value < 0.0 {
        output.push(b'-');
    }
    let Some((mantissa, exponent)) = formatted.split_once('e') else {
        output.extend_from_slice(formatted.as_bytes());
        return;
    };
    let exponent: i32 = exponent.parse().expect("zmij writes an integer exponent");
    let digits = mantissa.replace('.', "");
    let reformatted = match exponent {
        0..21 => format!("{digits:0<width$}.0", width = exponent as usize + 1),
        -6..0 => format!("0.{}{digits}", "0".repeat((-exponent - 1) as usize)),
        _ => format!("{mantissa}e{exponent}"),
    };
    output.extend_from_slice(reformatted.as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integer_fast_path_matches_standard_formatting() {
        let boundaries = [-1, 99_999_999, 100_000_000, i64::MIN];
        for value in (0..20_000)
            .chain((0..200_000).map(|index| index * 509))
            .chain(boundaries)
        {
            let mut output = Vec::new();
            write_integer(&mut output, value);
            assert_eq!(output, value.to_string().as_bytes());
        }
    }

    #[test]
    fn doubles_use_duckdb_notation() {
        for (value, expected) in [
            (-0.0, "0.0"),
            (10.5, "10.5"),
            (0.07, "0.07"),
            (-1.25, "-1.25"),
            (-1.5e20, "-150000000000000000000.0"),
            (1e21, "1e21"),
            (1.5e-6, "0.0000015"),
            (-1e-7, "-1e-7"),
            (f64::NAN, "null"),
        ] {
            let mut output = Vec::new();
            assert_eq!(
                write_double(&mut output, value),
                u64::from(expected == "null")
            );
            assert_eq!(String::from_utf8(output).unwrap(), expected);
        }
    }

    #[test]
    fn invalid_json_is_normalized_only_outside_strings() {
        let mut output = Vec::new();
        let json = br#"{"NaN\\":[NaN,-Infinity,nan,null,-.5,1.5],"\" .5":.25}"#;
        assert_eq!(write_normalized_json(&mut output, json), 3);
        assert_eq!(
            String::from_utf8(output).unwrap(),
            r#"{"NaN\\":[null,null,null,null,-0.5,1.5],"\" .5":0.25}"#
        );
    }
}
