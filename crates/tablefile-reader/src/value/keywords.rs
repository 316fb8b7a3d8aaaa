//! Strings that stand for a boolean or for a missing value.

use crate::currency::Currency;
use crate::options::ReadOptions;

/// The abbreviations and words that mean "no value", in lower case.
#[rustfmt::skip]
pub(super) const PLACEHOLDER_WORDS: &[&str] = &[
    "n/a", "na", "n.a.", "n.a", "n. a.", "n/d", "n.d.", "n/v", "n.v.", "n.v.t.", "k.a.", "k. a.", "nan", "nat", "nil", "none",
    "null", "\\n", "no data", "not available", "not applicable", "not set",
];
const MAX_PLACEHOLDER_BYTES: usize = 24;

/// The error values of spreadsheets, as their English, German, French, Spanish and Russian editions export them.
#[rustfmt::skip]
const ERROR_VALUES: &[&str] = &[
    "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!", "#GETTING_DATA",
    "#NV", "#WERT!", "#BEZUG!", "#ZAHL!", "#VALEUR!", "#NOM?", "#NOMBRE!", "#N/D", "#¡DIV/0!", "#¡VALOR!", "#¡REF!",
    "#Н/Д", "#ДЕЛ/0!", "#ЗНАЧ!", "#ССЫЛКА!", "#ИМЯ?", "#ЧИСЛО!",
];

/// Whether untrimmed `text` is listed in the option `nullstr`, as it is or as the option `trim` leaves it.
#[inline]
pub fn is_null_string(text: &str, options: &ReadOptions) -> bool {
    options.nulls.nullstr.iter().any(|null_string| {
        null_string == text || (options.nulls.trim == Some(true) && null_string == text.trim())
    })
}

/// Whether trimmed `text` is dashes, dots or a word such as `n/a` or `(NA)`, in any letter case.
#[inline]
pub fn is_placeholder(text: &str) -> bool {
    match text.as_bytes() {
        [] | [.., b'0'..=b'9'] | [b'0'..=b'9', ..] => false,
        [b'(', .., b')'] | [b'<', .., b'>'] | [b'[', .., b']'] => {
            is_bare_placeholder(&text[1..text.len() - 1])
        }
        _ => is_bare_placeholder(text),
    }
}

fn is_bare_placeholder(text: &str) -> bool {
    const DASHES: [char; 6] = ['-', '‐', '‒', '–', '—', '−'];
    if text.len() > MAX_PLACEHOLDER_BYTES {
        return false;
    }
    if text.starts_with(DASHES) || text.ends_with(DASHES) {
        // The accounting format of spreadsheets keeps the currency: `$ -`.
        let rest = text.trim_matches(DASHES).trim();
        return rest.is_empty() || Currency::parse(rest).is_some();
    }
    if text.starts_with(['.', '…']) {
        return text.trim_matches(['.', '…']).is_empty();
    }
    PLACEHOLDER_WORDS
        .iter()
        .any(|word| word.eq_ignore_ascii_case(text))
}

/// Whether `text` is a spreadsheet's error value, such as `#N/A`. With `all_varchar`, text is never one.
#[inline]
pub fn is_error_value(text: &str, options: &ReadOptions) -> bool {
    text.starts_with('#') && !options.types.all_varchar && ERROR_VALUES.contains(&text.trim_end())
}

/// Parses `true` or `false`, in any letter case.
#[inline]
pub fn parse_bool(text: &str) -> Option<bool> {
    (text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false"))
        .then_some(text.len() == "true".len())
}
