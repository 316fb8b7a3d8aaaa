//! Formulas as text in A1 notation, as xlsx stores them.

use super::kind::{Formula, FormulaToken};
use crate::cell::{CellAddress, CellRange};

/// Classifies the formula of the cell at `address`.
pub(in crate::format::workbook) fn parse_text_formula(text: &str, address: CellAddress) -> Formula {
    let text = text.trim();
    match split_tokens(text.strip_prefix('=').unwrap_or(text)) {
        Some(tokens) => Formula::from_tokens(&tokens, address),
        None => Formula::Other,
    }
}

/// Returns `None` at the first part that is no [`FormulaToken`].
fn split_tokens(mut rest: &str) -> Option<Vec<FormulaToken>> {
    let mut tokens = Vec::new();
    while let Some(first_byte) = rest.bytes().next() {
        let (token, length) = match first_byte {
            b' ' | b'(' | b')' | b',' | b';' => {
                rest = &rest[1..];
                continue;
            }
            b'+' => (FormulaToken::Plus, 1),
            b'-' => (FormulaToken::Minus, 1),
            b'*' | b'/' => (FormulaToken::Product, 1),
            b'"' => (parse_string_literal(rest)?, rest.len()),
            b'0'..=b'9' | b'.' => {
                let (number, length) = fast_float2::parse_partial::<f64, _>(rest).ok()?;
                (
                    number.is_finite().then_some(FormulaToken::Number(number))?,
                    length,
                )
            }
            _ => {
                let is_name_byte = |byte: &u8| byte.is_ascii_alphanumeric() || b"$:".contains(byte);
                let length = rest.bytes().take_while(is_name_byte).count();
                let (name, after_name) = rest.split_at(length);
                (parse_name(name, after_name.starts_with('('))?, length)
            }
        };
        tokens.push(token);
        rest = &rest[length..];
    }
    Some(tokens)
}

/// Parses a string literal that extends to the end of `text`.
fn parse_string_literal(text: &str) -> Option<FormulaToken> {
    let content = text.strip_prefix('"')?.strip_suffix('"')?;
    if content.split("\"\"").any(|part| part.contains('"')) {
        return None;
    }
    Some(FormulaToken::Text(content.replace("\"\"", "\"")))
}

fn parse_name(name: &str, is_function: bool) -> Option<FormulaToken> {
    let is_named = |expected: &str| name.eq_ignore_ascii_case(expected);
    if is_named("TRUE") || is_named("FALSE") {
        Some(FormulaToken::Bool(is_named("TRUE")))
    } else if is_function && (is_named("SUM") || is_named("SUBTOTAL")) {
        Some(FormulaToken::Sum)
    } else if is_function {
        is_named("ROUND").then_some(FormulaToken::Round)
    } else if name.contains(':') {
        CellRange::from_a1(name).map(FormulaToken::Reference)
    } else {
        let first = CellAddress::from_a1(name)?;
        Some(FormulaToken::Reference(CellRange { first, last: first }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_are_classified_relative_to_their_cell() {
        let cases: [(Formula, &[&str]); 7] = [
            (Formula::Number(2250.0), &["2250.00", "=+2.25E3", "(2250)"]),
            (Formula::Number(-0.5), &["-.5"]),
            (Formula::Text("0\"1".into()), &[r#""0""1""#]),
            (Formula::Bool(true), &["TRUE", "true()"]),
            (
                Formula::ColumnSum,
                &[
                    "SUM(B2:B8)",
                    "+sum($B$10:$B$11)",
                    "SUBTOTAL(9,B2:B8)",
                    "ROUND(SUM(B2,B5),5)",
                ],
            ),
            (
                Formula::Arithmetic,
                &["SUM(B8)", "SUM(A2:A8)", "SUM(B2:B9)", "SUM(B2:B8)/7", "1-2"],
            ),
            (
                Formula::Other,
                &["", "A1", "1+2", "5%", r#""a"&"b""#, "SUM(Jan!B2:B8)", "é"],
            ),
        ];
        let address = CellAddress::from_a1("B9").unwrap();
        for (expected, texts) in cases {
            for text in texts {
                assert_eq!(parse_text_formula(text, address), expected, "{text}");
            }
        }
    }
}
