//! The read options, together with what the caller of the reader adds to them.

use std::sync::Arc;

use crate::layout::RejectSpool;
use crate::options::ReadOptions;
use crate::sql_type::SqlType;

/// Everything that decides how files become a table.
#[derive(Debug, Clone, Default)]
pub(crate) struct ReadSettings {
    pub options: ReadOptions,
    /// Whether the caller collects rejected rows.
    pub collects_rejects: bool,
    /// Takes the text of every rejected row, if the caller writes them out.
    pub reject_spool: Option<Arc<RejectSpool>>,
    /// The columns that the table must start with, in this order.
    pub expected_schema: Vec<(String, SqlType)>,
    /// The names of the columns that are read as text unless their type is declared.
    pub text_columns: Vec<String>,
}

impl ReadSettings {
    /// Whether a malformed row is rejected, where it would otherwise be an error.
    pub fn rejects_malformed_rows(&self) -> bool {
        self.collects_rejects || self.options.types.ignore_errors
    }
}
