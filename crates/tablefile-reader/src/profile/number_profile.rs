//! The profile of a number that is written as text.

use super::flags::{CandidateTypes, ValueFlags};
use super::profile_type::{CellProfile, ValueKind};
use crate::options::{DecimalSeparator, ReadOptions};
use crate::value::{Decimal, Sign, Unit};

/// Profiles `text` as a number, with each decimal separator that the options allow.
#[inline]
pub(super) fn profile_numeric_text(text: &str, options: &ReadOptions) -> Option<CellProfile> {
    if let Some(separator) = options.numbers.decimal_separator {
        let number = Decimal::parse_text(text, separator)?;
        // With a declared separator, four dotted groups are a number and not an IP address.
        if number.looks_like_code {
            return None;
        }
        let profile = profile_decimal(number, separator);
        return (!profile.candidates.is_empty()).then_some(profile);
    }
    let with_dot = match profile_with_separator(text, DecimalSeparator::Dot) {
        Some((profile, false)) => {
            return Some(profile.with_candidates(profile.candidates.to_comma_counterparts()));
        }
        Some((profile, true)) => Some(profile),
        None => None,
    };
    // A number that is valid with the dot is valid with the comma only as `1,234` or `1.234`.
    let may_be_valid_with_comma = match with_dot {
        Some(_) => ends_with_group_of_three(text),
        None => memchr::memchr2(b',', b'.', text.as_bytes()).is_some(),
    };
    let with_comma = if may_be_valid_with_comma {
        profile_with_separator(text, DecimalSeparator::Comma)
    } else {
        None
    };
    match (with_dot, with_comma) {
        (Some(dot), Some((comma, _))) => {
            let ambiguity = if text.contains(',') {
                ValueFlags::AMBIGUOUS_COMMA
            } else {
                ValueFlags::AMBIGUOUS_DOT
            };
            Some(CellProfile {
                candidates: dot.candidates | comma.candidates,
                flags: (dot.flags & comma.flags) | ambiguity,
                amount: [dot.amount[0], comma.amount[1]],
                ..dot
            })
        }
        (Some(dot), None) => Some(dot.with_flags(ValueFlags::ONLY_DOT)),
        (None, Some((comma, _))) => Some(comma.with_flags(ValueFlags::ONLY_COMMA)),
        (None, None) => None,
    }
}

/// Whether a dot or a comma precedes the last three digits of `text`.
#[inline]
pub(super) fn ends_with_group_of_three(text: &str) -> bool {
    let mut bytes = text.bytes().rev().skip_while(|byte| !byte.is_ascii_digit());
    matches!(bytes.nth(3), Some(b'.' | b','))
}

/// Returns the profile of `text` as a number with `separator`, and whether it depends on the separator.
#[inline]
fn profile_with_separator(text: &str, separator: DecimalSeparator) -> Option<(CellProfile, bool)> {
    let number = Decimal::parse_text(text, separator)
        .filter(|number| !number.looks_like_code && !number.looks_like_ip_address)?;
    let profile = profile_decimal(number, separator);
    (!profile.candidates.is_empty()).then_some((profile, number.depends_on_separator))
}

#[inline(always)]
pub(super) fn profile_decimal(number: Decimal, separator: DecimalSeparator) -> CellProfile {
    let is_bigint = number.is_integer
        && number
            .to_scaled(0)
            .is_some_and(|integer| i64::try_from(integer).is_ok());
    let exact_double = number.to_exact_double();
    let mut candidates = CandidateTypes::empty();
    if is_bigint {
        candidates |= CandidateTypes::from_integer_separator(separator);
    }
    if exact_double.is_some() {
        candidates |= CandidateTypes::from_double_separator(separator);
    }
    let mut flags = match number {
        Decimal {
            has_bare_exponent: true,
            ..
        } => ValueFlags::BARE_EXPONENT,
        Decimal {
            is_integer: false, ..
        } => ValueFlags::FRACTION,
        _ => ValueFlags::empty(),
    };
    flags |= match number.unit {
        Unit::None => ValueFlags::empty(),
        Unit::Percent => ValueFlags::PERCENT,
        Unit::Currency(_) => ValueFlags::CURRENCY,
    };
    let is_bare_integer =
        number.is_integer && !number.depends_on_separator && number.unit == Unit::None;
    match number.sign {
        Sign::Plus | Sign::TrailingMinus if is_bare_integer => flags |= ValueFlags::AMBIGUOUS_SIGN,
        Sign::Plus | Sign::TrailingMinus => flags |= ValueFlags::ARITHMETIC_SIGN,
        Sign::Parentheses if is_bare_integer && is_bigint => {
            candidates |= CandidateTypes::PARENTHESIZED_CODE
        }
        _ => {}
    }
    let amount = exact_double.unwrap_or_else(|| number.to_double());
    CellProfile {
        kind: ValueKind::Number,
        candidates,
        flags,
        amount: [amount; 2],
        unit: number.unit,
    }
}
