//! The words that label a total, in several languages.

use super::prefix_filter::PrefixFilter;
use crate::cell::trim_whitespace;

/// Words that mean "total" wherever they stand in a label.
const TOTAL_WORDS: [&str; 27] = [
    "total",
    "totals",
    "subtotal",
    "subtotals",
    "sub-total",
    "summe",
    "gesamt",
    "gesamtsumme",
    "gesamtergebnis",
    "zwischensumme",
    "insgesamt",
    "totale",
    "totaal",
    "totalt",
    "totaux",
    "sous-total",
    "razem",
    "toplam",
    "итого",
    "итог",
    "всего",
    "подытог",
    "合计",
    "合計",
    "总计",
    "小计",
    "小計",
];
/// Words that mean "total" only at the start of a label: `Lump sum` is no total.
const LEADING_TOTAL_WORDS: [&str; 3] = ["sum", "suma", "summa"];
/// Words that qualify a total without naming anything.
const GENERIC_WORDS: [&str; 14] = [
    "grand",
    "sub",
    "report",
    "page",
    "overall",
    "général",
    "general",
    "generale",
    "geral",
    "общий",
    "sum",
    "total",
    "all",
    "net",
];
/// Words that link a total to its scope: `Total for Alder`, `Итого по складу`.
const LINK_WORDS: [&str; 12] = [
    "for", "of", "by", "in", "all", "für", "pour", "de", "по", "за", "на", "для",
];
/// A longer text is a sentence, even if it starts with `Total`.
const MAX_LABEL_WORDS: usize = 12;

/// The form of a label, from the weakest evidence of a total to the strongest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TotalLabel {
    /// Followed directly by a name: `Total Income`, but also the company `Total Energies`.
    Named,
    /// `North Total`, `Total (EUR)`, `Total for Alder`.
    Qualified,
    /// `Total: Account`, which may cover more than the rows shown.
    Scoped,
    /// `Total`, `Grand total:`, `Subtotal`.
    Bare,
}

/// Whether `text` is a total label of any form. Most other text is excluded by its first and last two bytes.
#[inline(always)]
pub fn is_total_label(text: &str) -> bool {
    static PREFIXES: PrefixFilter = PrefixFilter::EMPTY
        .with_words(&TOTAL_WORDS)
        .with_words(&LEADING_TOTAL_WORDS)
        .with_words(&["grand"])
        .with_first_bytes(b' ', b' ')
        .with_first_bytes(b'*', b'*');
    // A label may end in a full-width colon or a no-break space.
    static SUFFIXES: PrefixFilter = PrefixFilter::EMPTY
        .with_endings(&TOTAL_WORDS)
        .with_endings(&["forward", "：", "\u{a0}"]);
    let may_end_in_label = match text.as_bytes() {
        [.., b':' | b' '] => true,
        [.., before_last, last] => SUFFIXES.may_match_bytes(*before_last, *last),
        _ => false,
    };
    (may_end_in_label || PREFIXES.may_match(text)) && parse_total_label(text).is_some()
}

/// Returns the form of the total label that `text` is, in any letter case.
pub fn parse_total_label(text: &str) -> Option<TotalLabel> {
    // Bullets, footnote references and numbering surround many labels: `* Total 1/`.
    let label = trim_whitespace(text).trim_matches(|c: char| !c.is_alphabetic() && c != ')');
    if !may_be_label(label) {
        return None;
    }
    let (first_word, rest) = label.split_at(label.find(is_word_boundary).unwrap_or(label.len()));
    let last_word = label.rsplit(is_word_boundary).next()?;
    // The sum so far, at the end of a page and at the top of the next. Like a name, it counts only if it adds up.
    if last_word.eq_ignore_ascii_case("forward") {
        let is_carried = |word: &str| is_one_of(word, &["carried", "brought"]);
        return label
            .rsplit(is_word_boundary)
            .nth(1)
            .is_some_and(is_carried)
            .then_some(TotalLabel::Named);
    }
    let starts_with_total =
        is_one_of(first_word, &TOTAL_WORDS) || is_one_of(first_word, &LEADING_TOTAL_WORDS);
    let is_compound = || {
        let second_word = rest.split(is_word_boundary).nth(1);
        is_one_of(first_word, &GENERIC_WORDS)
            && second_word.is_some_and(|word| is_one_of(word, &TOTAL_WORDS))
    };
    if !starts_with_total && !is_one_of(last_word, &TOTAL_WORDS) && !is_compound() {
        return None;
    }
    let words: Vec<_> = label
        .split(is_word_boundary)
        .filter(|word| !word.is_empty())
        .collect();
    // `Percent of total` is a measure.
    let is_share =
        !starts_with_total
            && words.iter().rev().nth(1).is_some_and(|word| {
                is_one_of(word, &["of", "to", "in", "the", "du", "del", "von"])
            });
    if words.len() > MAX_LABEL_WORDS || is_share {
        return None;
    }
    let is_generic = |word: &&str| is_one_of(word, &GENERIC_WORDS) || is_one_of(word, &TOTAL_WORDS);
    let rest = rest.trim_start();
    let form = if words[1..].iter().all(is_generic) && (starts_with_total || is_generic(&words[0]))
    {
        TotalLabel::Bare
    } else if !starts_with_total {
        TotalLabel::Qualified
    } else if rest.starts_with([':', '：']) {
        TotalLabel::Scoped
    } else if rest.starts_with(['(', '[', ',', '-', '–', '—'])
        || is_one_of(words[1], &LINK_WORDS)
        || !can_be_name(first_word)
    {
        TotalLabel::Qualified
    } else {
        TotalLabel::Named
    };
    Some(form)
}

/// Whether the trimmed `label` starts or ends like a word that makes a label.
fn may_be_label(label: &str) -> bool {
    static PREFIXES: PrefixFilter = PrefixFilter::EMPTY
        .with_words(&TOTAL_WORDS)
        .with_words(&LEADING_TOTAL_WORDS)
        .with_words(&GENERIC_WORDS);
    static SUFFIXES: PrefixFilter = PrefixFilter::EMPTY
        .with_endings(&TOTAL_WORDS)
        .with_endings(&["forward"]);
    let [.., before_last, last] = label.as_bytes() else {
        return false;
    };
    PREFIXES.may_match(label) || SUFFIXES.may_match_bytes(*before_last, *last)
}

/// Whether a name may start with this total word. None starts with `Subtotal` or `Итого`.
fn can_be_name(word: &str) -> bool {
    !is_one_of(
        word,
        &[
            "subtotal",
            "subtotals",
            "sub-total",
            "zwischensumme",
            "итого",
        ],
    )
}

fn is_word_boundary(character: char) -> bool {
    character.is_whitespace() || matches!(character, ':' | '：' | ',' | '(' | '[' | '.')
}

/// Whether `word`, in any letter case, is one of the lowercase `choices`.
pub fn is_one_of(word: &str, choices: &[&str]) -> bool {
    // Letter case changes neither the length of these words nor the low five bits of their last bytes.
    let get_key = |text: &str| (text.len(), text.bytes().last().map(|byte| byte & 31));
    let key = get_key(word);
    choices.iter().any(|choice| {
        get_key(choice) == key && word.chars().flat_map(char::to_lowercase).eq(choice.chars())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn label_form_depends_on_words_around_total() {
        use TotalLabel::{Bare, Named, Qualified, Scoped};
        for (form, texts) in [
            (
                Some(Bare),
                &[
                    "Total",
                    "GRAND TOTAL:",
                    " Summe : ",
                    "ВСЕГО",
                    "Total Général",
                    "合计：",
                    "Sum",
                    "Total \\1",
                    "Report Total",
                ][..],
            ),
            (Some(Scoped), &["Total: Account"]),
            (
                Some(Qualified),
                &[
                    "North Total",
                    "Total (EUR)",
                    "Total for Alder",
                    "Итого по складу",
                    "World, total",
                    "Subtotal North",
                    "Grand total sales",
                    "МОСКВА ВСЕГО",
                    "Москва итог",
                    "Nord totale",
                    "東京 合計：",
                ],
            ),
            (
                Some(Named),
                &["Total Income", "Total Energies", "Carried forward"],
            ),
            (
                None,
                &[
                    "",
                    "Totally",
                    "Tota",
                    "Lump sum",
                    "the total cost",
                    "Percent of total",
                    "Central",
                ],
            ),
        ] {
            for text in texts {
                assert_eq!(parse_total_label(text), form, "{text}");
                assert_eq!(is_total_label(text), form.is_some(), "{text}");
            }
        }
    }
}
