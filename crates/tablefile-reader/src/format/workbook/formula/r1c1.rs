//! References in R1C1 notation, as SpreadsheetML stores them.

use crate::cell::CellAddress;

/// Rewrites the cell references in a formula of the cell at `origin`. Anything else, such as a
/// reference to an entire row, is copied.
pub(in crate::format::workbook) fn convert_r1c1_to_a1(
    formula: &str,
    origin: CellAddress,
) -> String {
    let mut converted = String::with_capacity(formula.len());
    let mut rest = formula;
    let mut is_quoted = false;
    while let Some(character) = rest.chars().next() {
        if !is_quoted
            && !converted.ends_with(char::is_alphanumeric)
            && let Some((address, after_reference)) = parse_reference(rest, origin)
        {
            converted += &address.to_string();
            rest = after_reference;
            continue;
        }
        is_quoted ^= character == '"';
        converted.push(character);
        rest = &rest[character.len_utf8()..];
    }
    converted
}

fn parse_reference(text: &str, origin: CellAddress) -> Option<(CellAddress, &str)> {
    let (row, rest) = parse_coordinate(text.strip_prefix('R')?, origin.row)?;
    let (column_number, rest) = parse_coordinate(rest.strip_prefix('C')?, origin.column + 1)?;
    let column = column_number.checked_sub(1)?;
    Some((CellAddress { row, column }, rest))
}

/// Parses an absolute number, an offset such as `[-2]`, or nothing, which stands for `own_number`.
fn parse_coordinate(text: &str, own_number: u32) -> Option<(u32, &str)> {
    let relative_text = text.strip_prefix('[');
    let number_text = relative_text.unwrap_or(text);
    let is_number_part = |character: char| {
        character.is_ascii_digit() || (character == '-' && relative_text.is_some())
    };
    let rest = number_text.trim_start_matches(is_number_part);
    let number = &number_text[..number_text.len() - rest.len()];
    if relative_text.is_some() {
        let row_or_column = own_number.checked_add_signed(number.parse().ok()?)?;
        Some((row_or_column, rest.strip_prefix(']')?))
    } else if number.is_empty() {
        Some((own_number, rest))
    } else {
        Some((number.parse().ok()?, rest))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_are_resolved_outside_names_and_strings() {
        for (formula, expected) in [
            ("=ROUND(SUM(R[-7]C:R[-1]C),2)", "=ROUND(SUM(B2:B8),2)"),
            ("=R1C3-RC[-1]", "=C1-A9"),
            (r#"=SEARCH("RC",R[-99]C)"#, r#"=SEARCH("RC",R[-99]C)"#),
        ] {
            let origin = CellAddress::from_a1("B9").unwrap();
            assert_eq!(convert_r1c1_to_a1(formula, origin), expected);
        }
    }
}
