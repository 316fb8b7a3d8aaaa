//! The names of the months in the major European languages.

use std::collections::HashMap;
use std::sync::LazyLock;

/// The shortest abbreviation of a name, in characters.
const MIN_NAME_LENGTH: usize = 3;

/// The names of each month, from January, in the grammatical cases that dates use. Each starts with the English name.
///
/// The languages are English, German, Dutch, the Scandinavian ones, French, Spanish, Portuguese, Italian, Romanian,
/// Polish, Czech, Finnish, Turkish, Greek, Russian and Ukrainian.
#[rustfmt::skip]
pub(super) const MONTH_NAMES: [&[&str]; 12] = [
    &["january", "januari", "jänner", "janvier", "enero", "janeiro", "gennaio", "ianuarie", "stycznia", "styczeń", "ledna",
      "leden", "tammikuuta", "ocak", "ιανουαρίου", "января", "январь", "січня", "січень"],
    &["february", "februari", "février", "fevrier", "febrero", "fevereiro", "febbraio", "februarie", "lutego", "luty",
      "února", "helmikuuta", "şubat", "φεβρουαρίου", "февраля", "февраль", "лютого", "лютий"],
    &["march", "mar", "märz", "maerz", "mrz", "maart", "mrt", "mars", "marts", "marzo", "março", "marco", "martie", "marca",
      "marzec", "března", "březen", "maaliskuuta", "μαρτίου", "марта", "березня", "березень"],
    &["april", "avril", "abril", "aprile", "aprilie", "kwietnia", "kwiecień", "dubna", "duben", "huhtikuuta", "nisan",
      "απριλίου", "апреля", "апрель", "квітня", "квітень"],
    &["may", "mai", "mei", "maj", "mayo", "maio", "maggio", "maja", "května", "květen", "toukokuuta", "mayıs", "μαΐου",
      "μαϊ", "мая", "май", "травня", "травень"],
    &["june", "juni", "juin", "junio", "junho", "giugno", "iunie", "czerwca", "czerwiec", "června", "červen", "kesäkuuta",
      "haziran", "ιουνίου", "июня", "июнь", "червня", "червень"],
    &["july", "juli", "juillet", "julio", "julho", "luglio", "iulie", "lipca", "lipiec", "července", "červenec",
      "heinäkuuta", "temmuz", "ιουλίου", "июля", "июль", "липня", "липень"],
    &["august", "augustus", "augusti", "août", "aout", "agosto", "sierpnia", "sierpień", "srpna", "srpen", "elokuuta",
      "ağustos", "αυγούστου", "августа", "серпня", "серпень"],
    &["september", "septembre", "septiembre", "setiembre", "setembro", "settembre", "septembrie", "września", "wrzesień",
      "září", "syyskuuta", "eylül", "σεπτεμβρίου", "сентября", "сентябрь", "вересня", "вересень"],
    &["october", "oktober", "octobre", "octubre", "outubro", "ottobre", "octombrie", "października", "října", "říjen",
      "lokakuuta", "ekim", "οκτωβρίου", "октября", "октябрь", "жовтня", "жовтень"],
    &["november", "novembre", "noviembre", "novembro", "noiembrie", "listopada", "listopadu", "marraskuuta", "kasım",
      "νοεμβρίου", "ноября", "ноябрь", "листопада"],
    &["december", "dezember", "desember", "décembre", "decembre", "diciembre", "dezembro", "dicembre", "decembrie",
      "grudnia", "grudzień", "prosince", "prosinec", "joulukuuta", "aralık", "δεκεμβρίου", "декабря", "декабрь", "грудня",
      "грудень"],
];

/// The month of each name and abbreviation. It is `None` for an abbreviation of two months, such as `jui`.
static MONTHS_BY_NAME: LazyLock<HashMap<&str, Option<u32>>> = LazyLock::new(|| {
    let mut months = HashMap::new();
    for (names, month) in MONTH_NAMES.iter().zip(1..) {
        for name in *names {
            for (end, _) in name.char_indices().skip(MIN_NAME_LENGTH) {
                let entry = months.entry(&name[..end]).or_insert(Some(month));
                *entry = entry.filter(|earlier| *earlier == month);
            }
        }
    }
    // A complete name wins over an abbreviation: `červen` is June, although `červenec` is July.
    for (names, month) in MONTH_NAMES.iter().zip(1..) {
        months.extend(names.iter().map(|name| (*name, Some(month))));
    }
    months
});

/// Returns the number, from 1, of the month that `name` names or abbreviates, in any letter case.
pub fn parse_month_name(name: &str) -> Option<u32> {
    *MONTHS_BY_NAME.get(name.to_lowercase().as_str())?
}

/// Whether a word of `text` names or abbreviates a month.
pub fn contains_month_name(text: &str) -> bool {
    text.split(|character: char| !character.is_alphabetic())
        .any(|word| parse_month_name(word).is_some())
}

/// Whether `name` is the English name of a month, or abbreviates it.
pub(super) fn is_english_month_name(name: &str) -> bool {
    parse_month_name(name)
        .is_some_and(|month| get_english_name(month).starts_with(&name.to_lowercase()))
}

/// Returns the English name of `month`, which counts from 1, in lower case.
pub(super) fn get_english_name(month: u32) -> &'static str {
    MONTH_NAMES[month as usize - 1][0]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_gives_its_month() {
        for (names, month) in MONTH_NAMES.iter().zip(1..) {
            for name in *names {
                assert_eq!(parse_month_name(name), Some(month), "{name}");
            }
        }
    }

    #[test]
    fn abbreviation_must_identify_one_month() {
        for (name, expected) in [
            ("JUIL", Some(7)),
            ("jui", None),
            ("Mar", Some(3)),
            ("marras", Some(11)),
            ("Sept", Some(9)),
            ("ja", None),
        ] {
            assert_eq!(parse_month_name(name), expected, "{name}");
        }
    }
}
