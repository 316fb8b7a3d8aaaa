//! Says why a cell is invalid for its column, and what would accept it.

use crate::cell::{Cell, trim_whitespace};
use crate::options::DecimalSeparator;
use crate::schema::Column;
use crate::sql_type::SqlType;
use crate::value::{Currency, Decimal, Unit};

/// The rule that a cell breaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Violation {
    /// The column is not nullable.
    Null,
    /// The amount has this currency, and the column has another or none.
    Currency(Currency),
    MissingPercentSign,
    LeadingZero,
    Type,
}

impl Violation {
    /// Classifies a cell that conversion found invalid.
    pub fn from_invalid_cell(
        cell: Option<Cell<'_>>,
        column: &Column,
        separator: DecimalSeparator,
    ) -> Self {
        let text = cell.map(Cell::to_text).unwrap_or_default();
        let number = Decimal::parse_text(trim_whitespace(&text), separator)
            .filter(|_| column.sql_type().is_number());
        match number {
            Some(Decimal {
                unit: Unit::Currency(currency),
                ..
            }) if column.format.currency != Some(currency) => Self::Currency(currency),
            Some(number) if column.format.is_missing_percent_sign(number) => {
                Self::MissingPercentSign
            }
            Some(number) if number.looks_like_code && column.format.rejects_leading_zeros => {
                Self::LeadingZero
            }
            _ => Self::Type,
        }
    }

    pub fn format_reason(self, cell: Option<Cell<'_>>, column: &Column) -> String {
        let value = cell.map_or_else(|| "an empty cell".to_owned(), Cell::to_excerpt);
        let name = column.name();
        let sql_type = column.sql_type();
        match self {
            Self::Null => format!("{value} is NULL, and column {name:?} is not nullable"),
            Self::Currency(currency) => {
                let expected = column.currency().map_or_else(
                    || "has no currency".to_owned(),
                    |expected| format!("is in {expected}"),
                );
                format!(
                    "{value} is in {}, and column {name:?} {expected}",
                    currency.as_str()
                )
            }
            Self::MissingPercentSign => {
                format!("{value} has no percent sign, and column {name:?} holds percentages")
            }
            Self::LeadingZero => format!(
                "{value} has a leading zero, which does not fit {sql_type}, the type of column {name:?}"
            ),
            Self::Type => {
                let format = column
                    .format
                    .date_format
                    .as_ref()
                    .map(|format| format!(" in the format {format:?}"));
                format!(
                    "{value} does not fit {sql_type}{}, the type of column {name:?}",
                    format.unwrap_or_default()
                )
            }
        }
    }

    /// The change to a contract's column that accepts the cell.
    pub fn format_contract_remedy(self, column: &Column) -> String {
        match self {
            Self::Null => "set its nullable to true".to_owned(),
            Self::Currency(currency) if column.currency().is_none() => format!("set its currency to {:?}", currency.as_str()),
            Self::Currency(_) => "set its type to VARCHAR and remove its currency, to keep the currency of each amount".to_owned(),
            Self::MissingPercentSign => "remove its percent, if the file writes 12.5% as 0.125".to_owned(),
            Self::LeadingZero => "set its type to VARCHAR".to_owned(),
            Self::Type if column.sql_type().is_date() => "change its format or its type".to_owned(),
            Self::Type => "change its type".to_owned(),
        }
    }
}

/// The hint for a value that is invalid for a type of `read_options`.
pub(super) fn format_declared_type_hint(sql_type: &SqlType) -> String {
    let format_options = if sql_type.is_date() {
        "dateformat, timestampformat, "
    } else if sql_type.is_number() {
        "decimal_separator, "
    } else {
        ""
    };
    format!(
        "nothing is rounded or cut to fit: in read_options, set {format_options}nullstr or another type in types; --rejects sets such rows aside"
    )
}
