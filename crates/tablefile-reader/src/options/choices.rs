//! The enums that options have as values.

use crate::python_regex::PythonRegex;
use crate::sql_type::SqlType;

/// The character between a number's integer part and its fraction.
///
/// The discriminant indexes arrays that hold one value for each separator.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DecimalSeparator {
    /// `1,234.5`.
    Dot = 0,
    /// `1.234,5`.
    Comma = 1,
}

impl DecimalSeparator {
    /// The separator as the value of `decimal_separator`.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Dot => ".",
            Self::Comma => ",",
        }
    }
}

/// Selects worksheets of a workbook.
#[derive(Debug, Clone)]
pub enum SheetSelector {
    /// The sheet with exactly this name.
    Name(String),
    /// The sheet at this position, counted from 1 and including hidden sheets.
    Position(usize),
    /// Every visible sheet.
    All,
    /// The visible sheets whose name matches the expression.
    Matching(PythonRegex),
}

/// How the records of a JSON file are delimited.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JsonLayout {
    /// The items of one array.
    Array,
    /// One value on each line.
    Lines,
    /// Concatenated values, with any whitespace between them.
    Stream,
}

/// The structure of a JSON file.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum JsonFormat {
    /// One value for each row, in a layout that is detected.
    #[default]
    Auto,
    /// One value for each row, in this layout.
    Rows(JsonLayout),
    /// One object with an entry for each column, as pandas writes by default.
    Columns,
}

impl JsonFormat {
    /// The layout, if the format specifies one.
    pub fn row_layout(self) -> Option<JsonLayout> {
        match self {
            Self::Rows(layout) => Some(layout),
            Self::Auto | Self::Columns => None,
        }
    }
}

/// The letter case that all column names are converted to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NameCase {
    /// `order_id`.
    Lower,
    /// `ORDER_ID`.
    Upper,
}

/// Declared types for some of the columns.
#[derive(Debug, Clone)]
pub enum TypeOverrides {
    /// Column names with their types.
    ByName(Vec<(String, SqlType)>),
    /// The types of the first columns.
    ByPosition(Vec<SqlType>),
}
