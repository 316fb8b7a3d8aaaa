//! The sign and the unit that surround the digits of a number.

use crate::currency::Currency;

/// The hyphen, the minus sign and the en dash.
const MINUS_SIGNS: [char; 3] = ['-', '−', '–'];
/// Longer text before or after the digits is prose.
const MAX_AFFIX_BYTES: usize = 16;

/// What a number measures, as far as its text says.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Unit {
    #[default]
    None,
    Percent,
    Currency(Currency),
}

/// How a number's sign is written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Sign {
    #[default]
    None,
    /// `+1.50`.
    Plus,
    /// `-1.50`, or `'-1.50` as escaped for spreadsheets.
    Minus,
    /// `1.50-`.
    TrailingMinus,
    /// `(1.50)`.
    Parentheses,
}

/// The meaning of the text before and after a number's digits.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Affixes {
    pub sign: Sign,
    pub unit: Unit,
}

impl Sign {
    #[inline(always)]
    pub fn is_negative(self) -> bool {
        !matches!(self, Self::None | Self::Plus)
    }
}

/// Splits `text` into what precedes its first digit, the digits with their separators, and what follows the last.
#[inline]
pub(super) fn split_affixes(text: &str) -> Option<(&str, &str, &str)> {
    let bytes = text.as_bytes();
    let mut start = bytes
        .iter()
        .take(MAX_AFFIX_BYTES)
        .position(u8::is_ascii_digit)?;
    let suffix_length = bytes
        .iter()
        .rev()
        .take(MAX_AFFIX_BYTES)
        .position(u8::is_ascii_digit)?;
    // The dot of `$.50` is a decimal separator, and that of `Rs.50` ends an abbreviation.
    if let Some(before) = text[..start].strip_suffix(['.', ','])
        && !before.ends_with(char::is_alphabetic)
    {
        start -= 1;
    }
    let end = text.len() - suffix_length;
    Some((&text[..start], &text[start..end], &text[end..]))
}

impl Affixes {
    /// Parses at most one sign and one unit, in either order.
    #[inline]
    pub fn parse(prefix: &str, suffix: &str) -> Option<Self> {
        let mut affixes = Self::default();
        let mut rest = match prefix.strip_prefix('\'') {
            Some(escaped) if escaped.starts_with(['-', '+']) => escaped,
            _ => prefix,
        };
        while let Some(token) = read_token(&mut rest) {
            match token {
                "(" => affixes.set_sign(Sign::Parentheses)?,
                "+" => affixes.set_sign(Sign::Plus)?,
                _ if token.starts_with(MINUS_SIGNS) => affixes.set_sign(Sign::Minus)?,
                _ => affixes.set_unit(Unit::Currency(Currency::parse(token)?))?,
            }
        }
        let mut is_parenthesis_open = affixes.sign == Sign::Parentheses;
        let mut rest = suffix;
        while let Some(token) = read_token(&mut rest) {
            match token {
                ")" if is_parenthesis_open => is_parenthesis_open = false,
                "%" => affixes.set_unit(Unit::Percent)?,
                _ if token.starts_with(MINUS_SIGNS) => affixes.set_sign(Sign::TrailingMinus)?,
                _ => affixes.set_trailing_currency(Currency::parse(token)?)?,
            }
        }
        (!is_parenthesis_open).then_some(affixes)
    }

    fn set_sign(&mut self, sign: Sign) -> Option<()> {
        (self.sign == Sign::None).then(|| self.sign = sign)
    }

    fn set_unit(&mut self, unit: Unit) -> Option<()> {
        (self.unit == Unit::None).then(|| self.unit = unit)
    }

    /// The code of `$5.00 CAD` says which dollar is meant.
    fn set_trailing_currency(&mut self, currency: Currency) -> Option<()> {
        if let Unit::Currency(symbol) = self.unit
            && symbol.as_str() == "$"
            && currency.is_alphabetic()
        {
            self.unit = Unit::None;
        }
        self.set_unit(Unit::Currency(currency))
    }
}

/// Consumes whitespace, and then one sign, parenthesis or word.
#[inline]
fn read_token<'a>(rest: &mut &'a str) -> Option<&'a str> {
    if rest.is_empty() {
        return None;
    }
    let text = rest.trim_start();
    let first = text.chars().next()?;
    let length = if is_delimiter(first) {
        first.len_utf8()
    } else {
        text.find(is_delimiter).unwrap_or(text.len())
    };
    let token;
    (token, *rest) = text.split_at(length);
    Some(token)
}

#[inline]
fn is_delimiter(character: char) -> bool {
    matches!(character, '(' | ')' | '+' | '%')
        || MINUS_SIGNS.contains(&character)
        || character.is_whitespace()
}
