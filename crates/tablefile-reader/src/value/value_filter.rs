//! A cheap test that spares most text cells the parsers of numbers, dates and keywords.

use super::keywords::PLACEHOLDER_WORDS;
use super::month_names::MONTH_NAMES;
use super::prefix_filter::PrefixFilter;
use crate::currency::{CODES, Currency, SYMBOLS};

/// ASCII below the letters, the first bytes of dashes and of non-ASCII spaces, and the prefixes of keywords.
static VALUE_PREFIXES: PrefixFilter = PrefixFilter::EMPTY
    .with_first_bytes(0, b'@')
    .with_first_bytes(b'[', b'[')
    .with_first_bytes(0xC2, 0xC2)
    .with_first_bytes(0xE1, 0xE3)
    .with_words(&["true", "false"])
    .with_words(PLACEHOLDER_WORDS);

/// The prefixes of the words that may precede a number: currencies and month names.
static WORD_PREFIXES: PrefixFilter = {
    let mut filter = PrefixFilter::EMPTY.with_words(SYMBOLS).with_words(CODES);
    let mut month_index = 0;
    while month_index < MONTH_NAMES.len() {
        filter = filter.with_words(MONTH_NAMES[month_index]);
        month_index += 1;
    }
    filter
};

/// False only if `text` is no number, date, time, boolean or missing value, and has no whitespace at either end.
#[inline(always)]
pub fn may_be_value(text: &str) -> bool {
    let [.., before_last, last] = *text.as_bytes() else {
        return true;
    };
    VALUE_PREFIXES.may_match(text)
        || match last {
            ..=b' ' => true,
            b'!'..=b'9' => WORD_PREFIXES.may_match(text) && may_follow_word(text),
            b'M' | b'm' => {
                matches!(before_last | 0x20, b'a' | b'p') && WORD_PREFIXES.may_match(text)
            }
            // The last bytes but one of non-ASCII spaces and dashes. Those of most letters are higher.
            0x80.. => matches!(before_last, 0x80 | 0x81 | 0x88 | 0x9A | 0xC2),
            _ => false,
        }
}

/// Whether the word that `text` starts with is a currency, or is followed by what could be a day and a year.
///
/// This excludes most names with a number, such as `Product 12` and `INV-0042`.
#[inline(never)]
fn may_follow_word(text: &str) -> bool {
    let length = text.bytes().take_while(u8::is_ascii_alphabetic).count();
    let (word, rest) = text.split_at(length);
    match rest.trim_prefix('.').as_bytes() {
        [b'$' | 0x80.., ..] => true,
        [b' ', b'0'..=b'9', b'0'..=b'9', after_day, _, _, ..]
        | [b' ', b'0'..=b'9', after_day, _, _, ..]
            if !after_day.is_ascii_digit() =>
        {
            true
        }
        _ if length > 3 => false,
        _ => rest.starts_with('.') || Currency::parse(word).is_some(),
    }
}
