//! Infers one column of a contract.

use super::name_roles::NameRole;
use super::number_range::NumberRange;
use crate::contract::ContractColumn;
use crate::profile::{CandidateTypes, ColumnStats, ValueFlags};
use crate::schema::{Column, detect_date_ambiguity, list_date_formats};
use crate::sql_type::SqlType;

/// A column of a contract, and what its reviewer should know.
#[derive(Debug, Clone)]
pub(super) struct InferredColumn {
    pub column: ContractColumn,
    pub comment: Option<String>,
    /// The date formats of which the user must choose one.
    pub format_choices: Vec<String>,
}

impl InferredColumn {
    pub fn from_column(sample: &Column, range: NumberRange) -> Self {
        let mut inferred = Self {
            column: ContractColumn::new(sample.name(), sample.sql_type().clone()),
            comment: None,
            format_choices: Vec::new(),
        };
        let stats = &sample.stats;
        if sample.is_declared() {
            // The user's own type stays.
        } else if !sample.has_values() {
            inferred.set_empty_column_type();
        } else if sample.sql_type().is_number() {
            inferred.set_number_type(sample, range);
        } else if has_dates_without_format(sample) {
            inferred.column.sql_type = if stats.has_any(ValueFlags::TIME_OF_DAY) {
                SqlType::TIMESTAMP
            } else {
                SqlType::Date
            };
        } else {
            inferred.comment.clone_from(&sample.inference_note);
        }
        if inferred.column.sql_type.is_number() {
            inferred.column.currency = sample.currency().map(str::to_owned);
            inferred.column.percent = stats.has_any(ValueFlags::PERCENT);
        } else if inferred.column.sql_type.is_date() {
            inferred.set_date_format(stats);
        }
        inferred
    }

    fn set_empty_column_type(&mut self) {
        self.column.sql_type = match NameRole::from_name(&self.column.name) {
            NameRole::Amount => NumberRange::default()
                .to_decimal_type()
                .unwrap_or(SqlType::Double),
            NameRole::Ratio => SqlType::Double,
            NameRole::Count => SqlType::BIGINT,
            NameRole::Identifier | NameRole::Unknown => SqlType::Text,
        };
        self.comment = Some("empty in the samples, so the type is a guess".to_owned());
    }

    fn set_number_type(&mut self, sample: &Column, range: NumberRange) {
        let stats = &sample.stats;
        let role = NameRole::from_name(sample.name());
        let has_currency = sample.currency().is_some();
        // `5.00` is written as an amount, and `1,200` may be one.
        let is_written_as_fraction = stats.has_any(ValueFlags::FRACTION)
            || sample.has_ambiguous_separator
            || (*sample.sql_type() == SqlType::Double && !stats.has_any(ValueFlags::STORED));
        let is_integer = range.fits_bigint(sample.sql_type()) && !is_written_as_fraction;
        self.column.sql_type = match role {
            _ if stats.has_any(ValueFlags::PERCENT) => SqlType::Double,
            NameRole::Identifier if !has_currency => SqlType::Text,
            NameRole::Ratio => SqlType::Double,
            NameRole::Count | NameRole::Unknown if is_integer && !has_currency => SqlType::BIGINT,
            _ => range.to_decimal_type().unwrap_or(SqlType::Double),
        };
    }

    fn set_date_format(&mut self, stats: &ColumnStats) {
        let depends_on_format = stats.has_any(
            ValueFlags::AMBIGUOUS_ORDER
                | ValueFlags::ONLY_DAY_FIRST
                | ValueFlags::ONLY_MONTH_FIRST
                | ValueFlags::SHORT_YEAR,
        );
        // Dates that were typed into a sheet may mix the formats that need no declaration.
        let may_mix_formats = stats.has_any(ValueFlags::SHEET_TEXT)
            && !depends_on_format
            && detect_date_ambiguity(stats).is_none();
        if may_mix_formats || stats.allows_any(CandidateTypes::DECLARED_DATE) {
            return;
        }
        let mut formats = list_date_formats(stats);
        if formats.len() == 1 && !stats.has_any(ValueFlags::UNKNOWN_CENTURY) {
            self.column.format = formats.pop();
        } else {
            self.format_choices = formats;
        }
    }
}

/// Whether the column is text only because its dates need a format. `10.11.12` is as likely a version.
fn has_dates_without_format(sample: &Column) -> bool {
    let stats = &sample.stats;
    let may_be_versions = stats.allows_any(CandidateTypes::DOTTED_DATE)
        && stats.has_any(ValueFlags::SHORT_YEAR)
        && !stats.has_any(ValueFlags::CERTAIN_DOTTED_DATE);
    let ambiguity = detect_date_ambiguity(stats);
    stats.allows_any(CandidateTypes::LOCAL_DATE)
        && ambiguity.is_some()
        && !may_be_versions
        && !list_date_formats(stats).is_empty()
}
