//! Numbers that a workbook stores as decimal text.

use crate::value::MAX_EXACT_INTEGER;

/// How many significant digits a spreadsheet keeps, and a DOUBLE always does.
const MAX_SPREADSHEET_DIGITS: usize = 15;

/// Returns `None` if `text` is not a finite number, or is an integer whose digits a DOUBLE may not
/// hold. The caller passes such a value on as a CSV field.
#[inline(always)]
pub(super) fn parse_stored_number(text: &[u8]) -> Option<f64> {
    let number: f64 = fast_float2::parse(text).ok()?;
    let is_exact =
        number.abs() < MAX_EXACT_INTEGER as f64 || (number.is_finite() && !is_long_integer(text));
    is_exact.then_some(number)
}

/// Also true if a DOUBLE happens to hold the digits, so that the cells of a column of long ids are alike.
#[cold]
fn is_long_integer(text: &[u8]) -> bool {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let digits = digits.strip_suffix(b".0").unwrap_or(digits);
    // With an exponent or a fraction, the writer printed a DOUBLE.
    digits.iter().all(u8::is_ascii_digit)
        && digits
            .iter()
            .skip(MAX_SPREADSHEET_DIGITS)
            .any(|digit| *digit != b'0')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integer_is_no_number_when_a_double_may_round_it() {
        for text in [
            "9007199254740993",
            "9007199254740994",
            "-1234567890123456789",
            "1e999",
            "nan",
            "x",
        ] {
            assert_eq!(parse_stored_number(text.as_bytes()), None, "{text}");
        }
        for text in [
            "9007199254740991",
            "1.2345678901234568E+18",
            "123456789012345000000",
        ] {
            assert_eq!(parse_stored_number(text.as_bytes()), text.parse().ok());
        }
    }
}
