//! The description of one cell that profiling gives.

use super::flags::{CandidateTypes, ValueFlags};
use crate::value::Unit;

/// The broad category of a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ValueKind {
    Number,
    /// A date or a timestamp.
    Date,
    /// A time of day or a duration.
    Time,
    Bool,
    Text,
    /// Dashes, dots or a word such as `n/a`: NULL among numbers or dates, and text elsewhere.
    Placeholder,
    /// A spreadsheet error, stored or as text, which is always NULL.
    Error,
    /// Whitespace, or a string of the option `nullstr`.
    Null,
}

impl ValueKind {
    pub const TYPED: [Self; 4] = [Self::Number, Self::Date, Self::Time, Self::Bool];
    pub(super) const COUNT: usize = Self::Null as usize + 1;

    /// Whether the kind is one of [`ValueKind::TYPED`].
    pub fn is_typed(self) -> bool {
        matches!(self, Self::Number | Self::Date | Self::Time | Self::Bool)
    }
}

/// The result of trying every parser on one cell.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct CellProfile {
    pub kind: ValueKind,
    pub candidates: CandidateTypes,
    pub flags: ValueFlags,
    /// What the cell adds to a total, indexed by [`DecimalSeparator`]. A time adds its seconds.
    pub amount: [f64; 2],
    /// The currency or the percent sign of a number.
    pub unit: Unit,
}

impl CellProfile {
    pub(super) const TEXT: Self = Self::new(ValueKind::Text, CandidateTypes::empty());

    pub(super) const fn new(kind: ValueKind, candidates: CandidateTypes) -> Self {
        Self {
            kind,
            candidates,
            flags: ValueFlags::empty(),
            amount: [0.0; 2],
            unit: Unit::None,
        }
    }

    /// The profile of a cell that has no value, and so excludes no type.
    pub(super) const fn from_missing(kind: ValueKind) -> Self {
        Self::new(kind, CandidateTypes::all())
    }

    #[inline(always)]
    pub(super) fn from_stored(kind: ValueKind, candidates: CandidateTypes) -> Self {
        Self::new(kind, candidates).with_flags(ValueFlags::STORED)
    }

    #[inline(always)]
    pub(super) fn with_candidates(self, candidates: CandidateTypes) -> Self {
        Self {
            candidates: self.candidates | candidates,
            ..self
        }
    }

    #[inline(always)]
    pub(super) fn with_flags(self, flags: ValueFlags) -> Self {
        Self {
            flags: self.flags | flags,
            ..self
        }
    }

    #[inline(always)]
    pub(super) fn with_amount(self, amount: f64) -> Self {
        Self {
            amount: [amount; 2],
            ..self
        }
    }
}
