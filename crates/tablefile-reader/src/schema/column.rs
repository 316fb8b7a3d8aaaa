//! A column of a table.

use super::value_format::ValueFormat;
use crate::contract::ContractColumn;
use crate::profile::ColumnStats;
use crate::sql_type::SqlType;
use crate::value::Currency;

/// The name and type of one column of a table.
#[derive(Debug, Clone)]
pub struct Column {
    pub(super) name: String,
    pub(super) sql_type: SqlType,
    pub(super) is_declared: bool,
    /// Why the column is text, if its values resemble another type.
    pub(crate) inference_note: Option<String>,
    /// Whether the type is declared, and the statistics do not prove every value valid for it.
    pub(crate) needs_validation: bool,
    pub(crate) format: ValueFormat,
    /// The statistics of the column in all fragments.
    pub(crate) stats: ColumnStats,
    /// What the contract says of the column.
    pub(crate) contract: Option<ContractColumn>,
    /// Whether the dot was assumed for numbers that may have a decimal comma.
    pub(crate) has_ambiguous_separator: bool,
    /// Whether every fragment that has a table has the column.
    pub(crate) is_in_every_fragment: bool,
}

impl Column {
    pub(super) fn new(name: String, declared_type: Option<SqlType>) -> Self {
        Self {
            name,
            is_declared: declared_type.is_some(),
            sql_type: declared_type.unwrap_or(SqlType::Text),
            inference_note: None,
            needs_validation: false,
            format: ValueFormat::DEFAULT,
            stats: ColumnStats::default(),
            contract: None,
            has_ambiguous_separator: false,
            is_in_every_fragment: true,
        }
    }

    /// The name, which SQL can distinguish from that of every other column.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The declared or inferred type.
    #[inline]
    pub fn sql_type(&self) -> &SqlType {
        &self.sql_type
    }

    /// Whether the type was declared, and not inferred from the values.
    pub fn is_declared(&self) -> bool {
        self.is_declared
    }

    /// The currency symbol or code that was removed from the column's amounts, as the file writes it.
    pub fn currency(&self) -> Option<&'static str> {
        self.format.currency.map(Currency::as_str)
    }

    /// Whether some profiled cell holds a value.
    pub fn has_values(&self) -> bool {
        self.stats.value_count() > 0
    }

    /// Whether a value may be NULL, as it may unless a contract forbids that.
    pub fn is_nullable(&self) -> bool {
        self.contract
            .as_ref()
            .is_none_or(|expected| expected.nullable)
    }

    pub(super) fn declare_type(&mut self, sql_type: SqlType) {
        self.sql_type = sql_type;
        self.is_declared = true;
    }

    /// Whether the same cells give the same array in both columns.
    pub(super) fn is_equivalent_to(&self, other: &Self) -> bool {
        self.name == other.name
            && self.sql_type == other.sql_type
            && self.format == other.format
            && self.needs_validation == other.needs_validation
            && self.has_values() == other.has_values()
    }
}

/// Whether a placeholder such as `-` or `n/a` is NULL in a column of `sql_type`.
pub(crate) fn treats_placeholders_as_null(sql_type: &SqlType) -> bool {
    sql_type.is_number()
        || sql_type.is_date()
        || matches!(sql_type, SqlType::Time | SqlType::Interval)
}
