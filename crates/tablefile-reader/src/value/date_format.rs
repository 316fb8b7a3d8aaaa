//! Derives a `strptime` format from the text of a date.

use super::date_cursor::DateFormat;
use super::datetime::ParsedDateTime;
use super::month_names::parse_month_name;

/// The order of the parts of a date whose month is a number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}

/// Returns the format of the date that trimmed `text` starts with, if one parses it. A time needs no format.
///
/// `order` applies unless a month's name or a leading year of four digits decides it.
pub fn derive_date_format(text: &str, order: DateOrder) -> Option<String> {
    let parsed = ParsedDateTime::parse_any(text)?;
    let year = if parsed.short_year.is_some() {
        "%y"
    } else {
        "%Y"
    };
    let specifiers: &[&str] = match (parsed.format, order) {
        (DateFormat::Named, _) => &["%d", year],
        (DateFormat::Iso | DateFormat::YearFirst, _) | (_, DateOrder::Ymd) => &[year, "%m", "%d"],
        (_, DateOrder::Dmy) => &["%d", "%m", year],
        (_, DateOrder::Mdy) => &["%m", "%d", year],
    };
    let mut format = String::new();
    let mut rest = text;
    for specifier in specifiers {
        let start = rest.find(|character: char| character.is_ascii_digit())?;
        format += &replace_month_name(&rest[..start]);
        format += specifier;
        rest = rest[start..].trim_start_matches(|character: char| character.is_ascii_digit());
    }
    if parsed.time.is_none() {
        format += rest;
    }
    ParsedDateTime::parse_with_format(text, &format).map(|_| format)
}

/// Replaces the month's name in `text`, and the dot of an abbreviation, with `%b`.
fn replace_month_name(text: &str) -> String {
    let mut words = text.split(|character: char| !character.is_alphabetic());
    match words.find(|word| parse_month_name(word).is_some()) {
        Some(name) => text.replacen(name, "%b", 1).replacen("%b. ", "%b ", 1),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::DateOrder::{Dmy, Mdy, Ymd};
    use super::*;

    #[test]
    fn format_follows_text_and_order() {
        for (text, order, expected) in [
            ("1/2/26 9:05 AM", Mdy, Some("%m/%d/%y")),
            ("01-02-2026", Dmy, Some("%d-%m-%Y")),
            ("26.07.01", Ymd, Some("%y.%m.%d")),
            ("2026/07/01", Dmy, Some("%Y/%m/%d")),
            ("28/Jun/86", Mdy, Some("%d/%b/%y")),
            ("July 1, 86", Dmy, Some("%b %d, %y")),
            ("1 janv. 86", Dmy, Some("%d %b %y")),
            ("13 июля 2026 г.", Dmy, Some("%d %b %Y г.")),
            ("13/7/26", Mdy, None),
        ] {
            assert_eq!(
                derive_date_format(text, order).as_deref(),
                expected,
                "{text}"
            );
        }
    }
}
