//! Classifies a formula by its tokens.

use crate::cell::{Cell, CellAddress, CellRange};

/// The kind of a formula.
#[derive(Debug, Clone, PartialEq)]
pub(in crate::format::workbook) enum Formula {
    Number(f64),
    Text(String),
    Bool(bool),
    /// `SUM` or `SUBTOTAL` of two or more other rows of the cell's own column.
    ColumnSum,
    /// Any other arithmetic on numbers and references.
    Arithmetic,
    Other,
}

/// A part of a formula that decides its kind. Parentheses and separators do not.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum FormulaToken {
    Number(f64),
    Text(String),
    Bool(bool),
    Reference(CellRange),
    /// `SUM` or `SUBTOTAL`.
    Sum,
    /// `ROUND`, which accounting programs put around a sum.
    Round,
    Plus,
    Minus,
    /// Multiplication or division.
    Product,
}

impl Formula {
    /// Classifies the formula of the cell at `address`. `tokens` may be in infix or postfix order.
    pub(super) fn from_tokens(tokens: &[FormulaToken], address: CellAddress) -> Self {
        use FormulaToken::{Bool, Minus, Number, Plus, Product, Round, Sum, Text};
        match tokens {
            [Number(number)] | [Plus, Number(number)] | [Number(number), Plus] => {
                Self::Number(*number)
            }
            [Minus, Number(number)] | [Number(number), Minus] => Self::Number(-number),
            [Text(text)] => Self::Text(text.clone()),
            [Bool(value)] => Self::Bool(*value),
            _ if is_column_sum(tokens, address) => Self::ColumnSum,
            // A unary plus passes text through, so a plus alone proves nothing.
            _ if tokens
                .iter()
                .any(|token| matches!(token, Sum | Round | Minus | Product)) =>
            {
                Self::Arithmetic
            }
            _ => Self::Other,
        }
    }

    /// Returns the value of a formula that is only a literal.
    pub fn to_literal(&self) -> Option<Cell<'_>> {
        match self {
            Self::Number(number) => Some(Cell::Number(*number)),
            Self::Text(text) => Some(Cell::Text(text)),
            Self::Bool(value) => Some(Cell::Bool(*value)),
            Self::ColumnSum | Self::Arithmetic | Self::Other => None,
        }
    }
}

fn is_column_sum(tokens: &[FormulaToken], address: CellAddress) -> bool {
    let mut row_count = 0;
    for token in tokens {
        match token {
            FormulaToken::Minus | FormulaToken::Product => return false,
            FormulaToken::Reference(range) => {
                let is_own_column =
                    range.first.column == address.column && range.last.column == address.column;
                if !is_own_column || range.contains_row(address.row) {
                    return false;
                }
                row_count += u64::from(range.first.row.abs_diff(range.last.row)) + 1;
            }
            _ => {}
        }
    }
    row_count >= 2 && tokens.contains(&FormulaToken::Sum)
}
