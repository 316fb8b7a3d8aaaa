//! Matching and formatting of names and counts.

/// The Jaro-Winkler similarity that a name must exceed to be suggested.
const MIN_SUGGESTION_SIMILARITY: f64 = 0.85;

/// Returns the index of `name` in `names`: the exact match, or else the first match in any letter case.
///
/// ```
/// use tablefile_reader::find_column_index;
///
/// assert_eq!(find_column_index(["ID", "id"], "id"), Some(1));
/// assert_eq!(find_column_index(["ID", "id"], "Id"), Some(0));
/// ```
pub fn find_column_index<I>(names: I, name: &str) -> Option<usize>
where
    I: IntoIterator,
    I::Item: AsRef<str>,
{
    // Case conversion allocates, so it runs only if no name matches exactly.
    let mut other_names = Vec::new();
    for candidate in names {
        if candidate.as_ref() == name {
            return Some(other_names.len());
        }
        other_names.push(candidate);
    }
    other_names
        .iter()
        .position(|candidate| is_same_name(candidate.as_ref(), name))
}

/// Whether two names differ at most in letter case.
pub fn is_same_name(left: &str, right: &str) -> bool {
    if left.is_ascii() && right.is_ascii() {
        return left.eq_ignore_ascii_case(right);
    }
    left.to_lowercase() == right.to_lowercase() || left.to_uppercase() == right.to_uppercase()
}

/// Returns the hint `did you mean "x"?` for the valid name that is most similar to `name`, if any is similar.
pub fn suggest_name<'a>(
    name: &str,
    valid_names: impl IntoIterator<Item = &'a str>,
) -> Option<String> {
    let name = name.to_lowercase();
    let (similarity, suggestion) = valid_names
        .into_iter()
        .map(|valid_name| {
            (
                strsim::jaro_winkler(&name, &valid_name.to_lowercase()),
                valid_name,
            )
        })
        .max_by(|left, right| left.0.total_cmp(&right.0))?;
    (similarity > MIN_SUGGESTION_SIMILARITY).then(|| format!("did you mean {suggestion:?}?"))
}

/// Formats a count with its noun: `1 row`, `2 rows`.
pub fn format_count(count: u64, noun: &str) -> String {
    let plural_suffix = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{plural_suffix}")
}

/// Formats a column index as spreadsheet letters: `A` for 0, `AA` for 26.
pub fn format_column_letters(column_index: u32) -> String {
    let letter = char::from(b'A' + (column_index % 26) as u8);
    match column_index / 26 {
        0 => letter.to_string(),
        quotient => format!("{}{letter}", format_column_letters(quotient - 1)),
    }
}

/// Quotes any string as an SQL identifier.
pub fn quote_identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn find_column_index_prefers_exact_match() {
        let names = ["Сумма", "сумма", "Straße"].map(String::from);
        assert_eq!(find_column_index(&names, "сумма"), Some(1));
        assert_eq!(find_column_index(&names, "СУММА"), Some(0));
        assert_eq!(find_column_index(&names, "STRASSE"), Some(2));
        assert_eq!(find_column_index(&names, "sum"), None);
    }

    #[test]
    fn suggest_name_returns_only_similar_names() {
        let valid_names = ["header", "skip_footer"];
        assert_eq!(
            suggest_name("HAEDER", valid_names).unwrap(),
            "did you mean \"header\"?"
        );
        assert_eq!(suggest_name("encoding", valid_names), None);
        assert_eq!(suggest_name("header", []), None);
    }

    #[test]
    fn format_count_pluralizes_all_but_one() {
        assert_eq!(
            [0, 1, 2].map(|count| format_count(count, "row")),
            ["0 rows", "1 row", "2 rows"]
        );
    }

    #[test]
    fn column_letters_carry_after_z() {
        let letters = [0, 25, 26, 701, 702, 16_383].map(format_column_letters);
        assert_eq!(letters, ["A", "Z", "AA", "ZZ", "AAA", "XFD"]);
    }

    #[test]
    fn quote_identifier_doubles_quotes() {
        assert_eq!(quote_identifier(r#"a"b"#), r#""a""b""#);
    }
}
