//! Parsers of single values: numbers, dates, JSON and keywords. They do not depend on a value's column.

mod affixes;
mod date_cursor;
mod date_format;
mod datetime;
mod digits;
pub mod json;
mod keywords;
mod month_names;
mod number;
mod prefix_filter;
mod text_formula;
mod total_label;
mod value_filter;

pub use crate::currency::Currency;
pub use affixes::{Sign, Unit};
pub use date_cursor::DateFormat;
pub use date_format::{DateOrder, derive_date_format};
pub use datetime::{ParsedDateTime, parse_duration, parse_iso_cell};
pub use keywords::{is_error_value, is_null_string, is_placeholder, parse_bool};
pub use month_names::{contains_month_name, parse_month_name};
pub use number::{Decimal, MAX_EXACT_INTEGER};
pub use text_formula::{find_formula_literal, unwrap_text_formula};
pub use total_label::{TotalLabel, is_one_of, is_total_label, parse_total_label};
pub use value_filter::may_be_value;
