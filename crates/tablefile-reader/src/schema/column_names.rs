//! Column names: flattened from a header, generated, normalized and made unique.

use std::collections::{BTreeMap, HashMap};

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::cell::{CellAddress, CellTyping, SourceTraits};
use crate::layout::{Header, TableRegion};
use crate::text_format::format_column_letters;

const RESERVED_KEYWORDS: &str = include_str!("reserved_words.txt");
const UNRESERVED_KEYWORDS: &str = include_str!("unreserved_words.txt");

/// The rules for generated and normalized names.
///
/// They are those of DuckDB's `read_xlsx` and `read_csv`, so that existing queries keep working.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ColumnNaming {
    /// Generates `C1` or `B2`. A normalized name avoids DuckDB's reserved keywords.
    Worksheet,
    /// Generates `column1`. A normalized name avoids all of DuckDB's keywords.
    TextFile,
}

impl ColumnNaming {
    pub fn from_traits(traits: SourceTraits) -> Self {
        match traits.cells {
            CellTyping::Typed => Self::Worksheet,
            CellTyping::Text | CellTyping::Json => Self::TextFile,
        }
    }

    /// The name of the grid column `column`, which has no label.
    ///
    /// `position` counts from the table's first column, and `unlabelled_index` counts only the
    /// columns that have no label.
    pub fn generate_name(
        self,
        region: &TableRegion,
        column: u32,
        position: u32,
        unlabelled_index: usize,
    ) -> String {
        let header = &region.header;
        let has_header = header.rows.is_some();
        match self {
            Self::Worksheet if has_header && unlabelled_index == 0 => format!("C{position}"),
            Self::Worksheet if has_header => format!("_{unlabelled_index}"),
            Self::Worksheet if region.is_range_explicit => format_column_letters(column),
            Self::Worksheet => CellAddress {
                row: header.body_start,
                column,
            }
            .to_string(),
            Self::TextFile => {
                let width = header.field_count.saturating_sub(1).to_string().len();
                format!("column{column:0width$}")
            }
        }
    }

    /// Converts to lower case, joins words with `_`, and removes accents from Latin letters.
    /// Letters of other scripts are kept.
    pub fn normalize_name(self, name: &str) -> String {
        let mut retained = String::new();
        for c in name.to_lowercase().nfd() {
            let is_retained = if is_combining_mark(c) {
                retained
                    .chars()
                    .next_back()
                    .is_some_and(|base| !base.is_ascii())
            } else {
                c.is_alphanumeric() || c.is_whitespace() || c == '_'
            };
            if is_retained {
                retained.push(c);
            }
        }
        let words: Vec<_> = retained.split_whitespace().collect();
        let name: String = words.join("_").nfc().collect();
        let needs_prefix = name
            .chars()
            .next()
            .is_none_or(|first| first.is_ascii_digit())
            || contains_keyword(RESERVED_KEYWORDS, &name)
            || (self == Self::TextFile && contains_keyword(UNRESERVED_KEYWORDS, &name));
        if needs_prefix {
            format!("_{name}")
        } else {
            name
        }
    }
}

fn contains_keyword(keywords: &str, name: &str) -> bool {
    keywords
        .split_ascii_whitespace()
        .any(|keyword| keyword == name)
}

/// The name of each labelled grid column: its labels from top to bottom, joined with spaces.
pub(super) fn flatten_header(header: &Header) -> BTreeMap<u32, String> {
    let levels = &header.levels;
    let columns = levels.labelled_columns();
    columns
        .filter_map(|column| Some((column, levels.join_labels(column)?)))
        .collect()
}

/// Allocates names that SQL can distinguish: `a, a, A` become `a, a_1, A_2`.
#[derive(Default)]
pub(super) struct UniqueNames {
    /// For each name in use, in lower case, the first suffix to try for a duplicate.
    next_suffixes: HashMap<String, usize>,
}

impl UniqueNames {
    pub fn allocate_name(&mut self, base_name: &str) -> String {
        let name = to_valid_identifier(base_name);
        let key = name.to_ascii_lowercase();
        let Some(mut suffix) = self.next_suffixes.get(&key).copied() else {
            self.next_suffixes.insert(key, 1);
            return name;
        };
        while self.next_suffixes.contains_key(&format!("{key}_{suffix}")) {
            suffix += 1;
        }
        self.next_suffixes.insert(format!("{key}_{suffix}"), 1);
        self.next_suffixes.insert(key, suffix);
        format!("{name}_{suffix}")
    }
}

/// Replaces an empty name and NUL characters, neither of which SQL can quote.
pub(super) fn to_valid_identifier(name: &str) -> String {
    if name.is_empty() {
        "_".to_owned()
    } else {
        name.replace('\0', "\u{fffd}")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::layout::detect_first_region;
    use crate::layout::test_support::{build_csv_source, parse_options};

    #[test]
    fn duplicate_names_get_numbered_suffixes() {
        let mut names = UniqueNames::default();
        let actual = ["a", "a", "A", "a_1", ""].map(|name| names.allocate_name(name));
        assert_eq!(actual, ["a", "a_1", "A_2", "a_1_1", "_"]);
    }

    #[test]
    fn normalized_names_keep_letters_of_any_script() {
        let names = [
            "Café  Crème",
            "A-B",
            "2nd",
            "select",
            "name",
            "Май, итого",
            "売上 (円)",
            "नाम",
            "%",
        ];
        let expected = [
            "cafe_creme",
            "ab",
            "_2nd",
            "_select",
            "name",
            "май_итого",
            "売上_円",
            "नाम",
            "_",
        ];
        assert_eq!(
            names.map(|name| ColumnNaming::Worksheet.normalize_name(name)),
            expected
        );
        assert_eq!(ColumnNaming::TextFile.normalize_name("Name"), "_name");
    }

    #[test]
    fn header_levels_are_joined_from_top() {
        let source = build_csv_source(", Sales ,\nid,qty,sum\n1,2,3");
        let region = detect_first_region(
            &source,
            crate::cell::CellRange::ALL,
            &parse_options(json!({"header_rows": 2})),
        )
        .unwrap();
        let names: Vec<_> = flatten_header(&region.header).into_values().collect();
        assert_eq!(names, ["id", "Sales qty", "Sales sum"]);
    }
}
