//! The roles that a row can have besides data.

use std::fmt::{self, Display};

use serde::Serialize;

/// Why a row is not data.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RowKind {
    /// A row of the header.
    Header,
    /// A title or metadata above the header.
    Title,
    /// A total or a subtotal.
    Total,
    /// A row that heads a group of rows. Its label is in their column `_group`.
    Group,
    /// The header or a title again, as on each printed page.
    RepeatedHeader,
    /// Text below the table, or a line of dashes.
    Note,
    /// A row of a table that `table` does not select.
    OtherTable,
    /// A comment line, or a `sep=` line.
    Comment,
    /// Excluded by `skip`.
    Skip,
    /// Excluded by `skip_after_header`.
    SkipAfterHeader,
    /// Excluded by `skip_footer`.
    SkipFooter,
    /// Excluded by `range`.
    OutsideRange,
    /// Excluded by `stop_at_empty`.
    BelowBlankRow,
    /// Malformed, or invalid for a declared type.
    Rejected,
}

/// The kind of a row that is not data, and the reason for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct RowRole {
    pub kind: RowKind,
    /// The features that decided `kind`, as a noun phrase.
    pub evidence: &'static str,
}

impl RowKind {
    /// Whether a row of this kind is excluded on purpose: it is neither the header nor rejected.
    pub fn is_skipped(self) -> bool {
        !matches!(self, Self::Header | Self::Rejected)
    }
}

impl Display for RowKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Header => "header",
            Self::Title => "title",
            Self::Total => "total",
            Self::Group => "group",
            Self::RepeatedHeader => "repeated header",
            Self::Note => "note",
            Self::OtherTable => "other table",
            Self::Comment => "comment",
            Self::Skip => "skip",
            Self::SkipAfterHeader => "skip_after_header",
            Self::SkipFooter => "skip_footer",
            Self::OutsideRange => "outside range",
            Self::BelowBlankRow => "stop_at_empty",
            Self::Rejected => "rejected",
        })
    }
}

impl RowRole {
    pub const RULER: Self = Self::new(RowKind::Note, "a line of dashes");

    pub const fn new(kind: RowKind, evidence: &'static str) -> Self {
        Self { kind, evidence }
    }

    /// The role of a row that an option excludes.
    pub const fn from_option(kind: RowKind) -> Self {
        Self::new(kind, "read_options")
    }
}
