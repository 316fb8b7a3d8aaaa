//! Recognizes notes, trailers and page numbers by their wording.

use super::row_features::RowFeatures;

/// The first words of notes, in lower case.
const NOTE_WORDS: [&str; 22] = [
    "note",
    "notes",
    "source",
    "sources",
    "footnote",
    "footnotes",
    "generated",
    "printed",
    "prepared",
    "copyright",
    "disclaimer",
    "legend",
    "signature",
    "quelle",
    "hinweis",
    "anmerkung",
    "fonte",
    "fuente",
    "nota",
    "источник",
    "примечание",
    "подпись",
];
/// The first words of error messages, before a colon or a code.
const ERROR_WORDS: [&str; 6] = [
    "error",
    "fatal",
    "fatal error",
    "exception",
    "traceback",
    "http error",
];
const HTTP_ERRORS: [&str; 10] = [
    "access denied",
    "bad gateway",
    "bad request",
    "forbidden",
    "gateway timeout",
    "internal server error",
    "no healthy upstream",
    "not found",
    "service unavailable",
    "unauthorized",
];
/// The words that name what a trailer counts.
const ROW_WORDS: [&str; 12] = [
    "row",
    "rows",
    "rowcount",
    "record",
    "records",
    "lines",
    "zeilen",
    "datensätze",
    "lignes",
    "строк",
    "записей",
    "строки",
];
/// The other words of a trailer that states the number of rows.
const ROW_COUNT_WORDS: [&str; 14] = [
    "total",
    "count",
    "number",
    "of",
    "no",
    "s",
    "affected",
    "selected",
    "returned",
    "exported",
    "anzahl",
    "всего",
    "итого",
    "количество",
];

/// Whether the row is a mark such as `1` or `*`, and then a sentence in the next cell.
pub(super) fn is_marked_footnote(row: &RowFeatures) -> bool {
    let [mark, text] = row.cells.as_slice() else {
        return false;
    };
    let text = row.get_text(text.column);
    row.get_text(mark.column).chars().count() <= 2
        && text.contains(' ')
        && (text.ends_with('.') || text.split_whitespace().count() > 5)
}

/// Whether `text` ends as a sentence does, or explains a symbol.
pub(super) fn is_sentence(text: &str) -> bool {
    let last_word = text.rsplit(' ').next().unwrap_or_default();
    let ends_with_period = last_word.ends_with('.')
        && last_word.len() > 4
        && !last_word.starts_with(char::is_uppercase);
    let starts_with_symbol = text.split_once(' ').is_some_and(|(first_word, _)| {
        first_word.chars().count() <= 2 && first_word.ends_with([')', '/', '*', '—'])
    });
    text.contains(' ') && (ends_with_period || starts_with_symbol || text.contains(": "))
}

/// Whether every long word starts with a capital, as in the name of a book or a company.
pub(super) fn is_title_case(text: &str) -> bool {
    let mut long_words = text.split_whitespace().filter(|word| word.len() > 3);
    text.contains(char::is_lowercase)
        && long_words.all(|word| !word.starts_with(char::is_lowercase))
}

/// Whether `text` starts with `Source:` or with a footnote's mark, or says that there is no data.
pub(super) fn starts_like_note(text: &str) -> bool {
    let lower_case = text.to_lowercase();
    let first_word = lower_case
        .split(|c: char| !c.is_alphabetic())
        .next()
        .unwrap_or_default();
    let word_count = text.split_whitespace().count();
    let rest = lower_case[first_word.len()..].trim_start();
    let is_note_word = NOTE_WORDS.contains(&first_word)
        && (rest.starts_with([':', '：', '.', '(']) || word_count > 3);
    let has_mark = text.starts_with(['*', '†', '‡', '©', '\\', '¹', '²', '³']) && word_count > 1;
    let has_number_mark = word_count > 3
        && text.split_whitespace().next().is_some_and(|mark| {
            let digits = mark.trim_matches(['(', ')', '[', ']', '/']);
            digits.len() < mark.len()
                && (digits.len() == 1 || digits.len() == 2 && digits.parse::<u8>().is_ok())
        });
    let is_no_data = [
        "no data",
        "no records",
        "no results",
        "no rows",
        "нет данных",
        "keine daten",
    ]
    .iter()
    .any(|phrase| lower_case.starts_with(phrase));
    let is_stamp = ["confidential", "draft", "end of report", "end of file"]
        .contains(&lower_case.trim_matches(['*', '-', ' ']));
    is_note_word || is_stamp || has_mark || has_number_mark || is_no_data
}

/// Whether `text` is what a server or a program writes when it fails.
pub(crate) fn is_error_message(text: &str) -> bool {
    let text = text.trim().to_lowercase();
    let has_details = |rest: &str| {
        rest.trim_start()
            .starts_with(|character: char| character.is_ascii_digit() || ":(".contains(character))
    };
    let starts_with_error = ERROR_WORDS
        .iter()
        .any(|word| text.strip_prefix(word).is_some_and(has_details));
    let status = text.trim_matches(|character: char| !character.is_alphabetic());
    starts_with_error || text.starts_with("{\"error") || HTTP_ERRORS.contains(&status)
}

/// The number in a trailer such as `Total_Rows 3` or `(3 rows affected)`.
pub(super) fn parse_row_count(row: &RowFeatures) -> Option<u64> {
    if row.cell_count() > 3 {
        return None;
    }
    let text = row.join_texts().to_lowercase();
    let text = text.replace([',', '\u{a0}'], "");
    let words: Vec<_> = text
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let (numbers, words): (Vec<&str>, Vec<&str>) = words
        .into_iter()
        .partition(|word| word.bytes().all(|byte| byte.is_ascii_digit()));
    let is_row_count = words.iter().any(|word| ROW_WORDS.contains(word))
        && words
            .iter()
            .all(|word| ROW_WORDS.contains(word) || ROW_COUNT_WORDS.contains(word));
    // `Records | 12` in a table of two columns is data; a trailer has another word or a colon.
    let is_marked = words.len() > 1 || row.cell_count() == 1 || text.contains(':');
    match numbers.as_slice() {
        [number] if is_row_count && is_marked => number.parse().ok(),
        _ => None,
    }
}

/// Whether `text` has `Page 2`, in one of several languages.
pub(super) fn is_page_number(text: &str) -> bool {
    const PAGE_WORDS: [&str; 8] = [
        "page",
        "seite",
        "página",
        "pagina",
        "страница",
        "стр",
        "лист",
        "strona",
    ];
    let text = text.to_lowercase();
    let words: Vec<_> = text
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    words
        .array_windows()
        .any(|[word, next]| PAGE_WORDS.contains(word) && next.parse::<u32>().is_ok())
}
