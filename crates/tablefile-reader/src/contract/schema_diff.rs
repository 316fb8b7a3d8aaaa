//! Compares the columns that are expected with those that a file, a result or a table has.

use std::collections::HashMap;

use super::model::ContractColumn;
use crate::sql_type::SqlType;

/// The Jaro-Winkler similarity above which a new name is taken for a changed one.
const MIN_RENAME_SIMILARITY: f64 = 0.75;

/// A column that is compared with the expected ones.
#[derive(Debug, Clone, Copy)]
pub struct ActualColumn<'a> {
    /// The column's name.
    pub name: &'a str,
    /// `None` for a column of a header, whose values can be converted to any type.
    pub sql_type: Option<&'a SqlType>,
}

impl<'a> ActualColumn<'a> {
    /// A column of a header.
    pub fn from_name(name: &'a str) -> Self {
        Self {
            name,
            sql_type: None,
        }
    }
}

/// How actual columns differ from the expected ones. Each number is an index into one of the two lists.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SchemaDiff {
    /// For each expected column, the actual column that has its name or an alias.
    pub matches: Vec<Option<usize>>,
    /// The required columns that have no match.
    pub missing: Vec<usize>,
    /// The actual columns that match no expected one.
    pub extra: Vec<usize>,
    /// The expected columns whose match has another type.
    pub retyped: Vec<usize>,
    /// Pairs of an expected column with no match, and the extra column that it was probably renamed to.
    pub renames: Vec<(usize, usize)>,
}

/// Matches columns by name or alias, in any order, letter case and spacing.
///
/// An exact match takes precedence over an inexact one, and a name over an alias.
///
/// ```
/// use tablefile_reader::{ActualColumn, ContractColumn, SqlType, diff_schema};
///
/// let expected = [ContractColumn::new("Order ID", SqlType::Text), ContractColumn::new("cost", SqlType::Double)];
/// let actual = ["Spend", "orderid"].map(ActualColumn::from_name);
///
/// let diff = diff_schema(&expected, &actual);
/// assert_eq!(diff.matches, [Some(1), None]);
/// assert_eq!(diff.renames, [(1, 0)]);
/// ```
pub fn diff_schema(expected: &[ContractColumn], actual: &[ActualColumn<'_>]) -> SchemaDiff {
    let mut diff = SchemaDiff {
        matches: vec![None; expected.len()],
        extra: (0..actual.len()).collect(),
        ..SchemaDiff::default()
    };
    for uses_aliases in [false, true] {
        for to_key in [str::to_owned, str::to_lowercase, to_loose_key] {
            diff.match_names(expected, actual, uses_aliases, to_key);
        }
    }
    for (index, (column, matched_index)) in expected.iter().zip(&diff.matches).enumerate() {
        match matched_index.map(|matched_index| actual[matched_index].sql_type) {
            None if column.required => diff.missing.push(index),
            Some(Some(actual_type)) if *actual_type != column.sql_type => diff.retyped.push(index),
            _ => {}
        }
    }
    diff.renames = diff.detect_renames(expected, actual);
    diff
}

impl SchemaDiff {
    /// Matches the columns that are still unmatched, and whose names have equal keys.
    fn match_names(
        &mut self,
        expected: &[ContractColumn],
        actual: &[ActualColumn<'_>],
        uses_aliases: bool,
        to_key: fn(&str) -> String,
    ) {
        let mut indexes_by_key = HashMap::new();
        for (index, column) in expected
            .iter()
            .enumerate()
            .filter(|(index, _)| self.matches[*index].is_none())
        {
            for name in column
                .list_names()
                .take(if uses_aliases { usize::MAX } else { 1 })
            {
                indexes_by_key.entry(to_key(name)).or_insert(index);
            }
        }
        self.extra.retain(|actual_index| {
            match indexes_by_key.get(&to_key(actual[*actual_index].name)) {
                Some(index) if self.matches[*index].is_none() => {
                    self.matches[*index] = Some(*actual_index);
                    false
                }
                _ => true,
            }
        });
    }

    /// Pairs columns by similar names, then by position, and then the last missing column with the last extra one.
    fn detect_renames(
        &self,
        expected: &[ContractColumn],
        actual: &[ActualColumn<'_>],
    ) -> Vec<(usize, usize)> {
        let mut unmatched: Vec<_> = (0..expected.len())
            .filter(|index| self.matches[*index].is_none())
            .collect();
        let mut extra = self.extra.clone();
        let mut renames = Vec::new();
        unmatched.retain(|index| {
            let name = to_loose_key(&expected[*index].name);
            let similarities = extra
                .iter()
                .map(|other| strsim::jaro_winkler(&name, &to_loose_key(actual[*other].name)));
            let best = similarities
                .enumerate()
                .max_by(|left, right| left.1.total_cmp(&right.1));
            let similar = best.filter(|(_, similarity)| *similarity > MIN_RENAME_SIMILARITY);
            renames.extend(similar.map(|(offset, _)| (*index, extra.remove(offset))));
            similar.is_none()
        });
        unmatched.retain(|index| {
            let offset = extra
                .iter()
                .position(|other| other == index)
                .filter(|_| expected[*index].required);
            renames.extend(offset.map(|offset| (*index, extra.remove(offset))));
            offset.is_none() && expected[*index].required
        });
        if let ([index], [other]) = (unmatched.as_slice(), extra.as_slice()) {
            renames.push((*index, *other));
        }
        renames
    }
}

/// The name in lower case, without whitespace.
fn to_loose_key(name: &str) -> String {
    name.to_lowercase().split_whitespace().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn diff_names(expected: &[ContractColumn], actual: &[&str]) -> SchemaDiff {
        let actual: Vec<_> = actual
            .iter()
            .copied()
            .map(ActualColumn::from_name)
            .collect();
        diff_schema(expected, &actual)
    }

    fn create_columns(names: &[&str]) -> Vec<ContractColumn> {
        names
            .iter()
            .map(|name| ContractColumn::new(*name, SqlType::Text))
            .collect()
    }

    #[test]
    fn exact_name_takes_precedence_over_loose_name_and_alias() {
        let mut expected = create_columns(&["a b", "ab", "cost"]);
        expected[2].aliases.push("Spend".to_owned());
        let diff = diff_names(&expected, &["Spend", "ab", "A  B", "COST"]);
        assert_eq!(diff.matches, [Some(2), Some(1), Some(3)]);
        assert_eq!(diff.extra, [0]);
    }

    #[test]
    fn renames_follow_similarity_before_position() {
        let expected = create_columns(&["clicks", "day", "cost"]);
        assert_eq!(
            diff_names(&expected, &["Region", "day", "Spend", "Clicks (all)"]).renames,
            [(0, 3), (2, 2)]
        );
    }

    #[test]
    fn optional_column_is_not_missing_but_other_type_is_reported() {
        let mut expected = create_columns(&["id", "note"]);
        expected[1].required = false;
        let diff = diff_schema(
            &expected,
            &[ActualColumn {
                name: "id",
                sql_type: Some(&SqlType::BIGINT),
            }],
        );
        assert_eq!((diff.missing, diff.retyped), (vec![], vec![0]));
    }
}
