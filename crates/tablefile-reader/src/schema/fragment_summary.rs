//! What one fragment contributes to the schema of a table, for a caller that reads only some of its files again.

use super::fragment::TableFragment;
use super::union::is_notice;
use crate::profile::{ColumnStats, ValueFlags};
use crate::value::Unit;

/// The flags with which one fragment decides how the values of another are read.
const DECIDING_FLAGS: [(ValueFlags, &str); 6] = [
    (ValueFlags::ONLY_DOT, "decimal dot"),
    (ValueFlags::ONLY_COMMA, "decimal comma"),
    (ValueFlags::ONLY_DAY_FIRST, "day first"),
    (ValueFlags::ONLY_MONTH_FIRST, "month first"),
    (ValueFlags::CERTAIN_DOTTED_DATE, "dotted dates"),
    (ValueFlags::ARITHMETIC_SIGN, "arithmetic signs"),
];

impl TableFragment {
    /// The names of the fragment's columns, in order.
    pub fn column_names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.name.as_str())
    }

    /// Whether this is a grid that has no header, or one line in place of a table.
    pub fn holds_no_table(&self) -> bool {
        self.is_grid() && (self.columns.is_empty() || is_notice(self))
    }

    /// Each column's name with each number or date convention that its values prove, such as `day first`.
    pub fn list_format_evidence(&self) -> Vec<(&str, &'static str)> {
        let mut evidence = Vec::new();
        for column in &self.columns {
            for (flag, convention) in DECIDING_FLAGS {
                if column.stats.has_any(flag) {
                    evidence.push((column.name.as_str(), convention));
                }
            }
            // Numbers of different units are text together.
            evidence.extend(
                column
                    .stats
                    .units
                    .iter()
                    .map(|(unit, _)| (column.name.as_str(), format_unit(*unit))),
            );
        }
        evidence
    }

    /// Whether the format evidence of other fragments can change a value of this one, such as `1,200` or `03/04/2026`.
    pub fn has_ambiguous_values(&self) -> bool {
        self.columns
            .iter()
            .any(|column| is_ambiguous(&column.stats))
    }
}

fn format_unit(unit: Unit) -> &'static str {
    match unit {
        Unit::None => "no unit",
        Unit::Percent => "%",
        Unit::Currency(currency) => currency.as_str(),
    }
}

fn is_ambiguous(stats: &ColumnStats) -> bool {
    let is_undecided = |left, right| stats.has_any(left) == stats.has_any(right);
    stats.has_any(
        ValueFlags::CURRENCY
            | ValueFlags::PERCENT
            | ValueFlags::SHORT_YEAR
            | ValueFlags::AMBIGUOUS_SIGN,
    ) || (stats.has_any(ValueFlags::AMBIGUOUS_SEPARATOR)
        && is_undecided(ValueFlags::ONLY_DOT, ValueFlags::ONLY_COMMA))
        || (stats.has_any(ValueFlags::AMBIGUOUS_ORDER)
            && is_undecided(ValueFlags::ONLY_DAY_FIRST, ValueFlags::ONLY_MONTH_FIRST))
}
