//! A cell that is retained so that a message can quote it.

use std::fmt;
use std::sync::Arc;

use crate::cell::{Cell, CellAddress, SourceInfo};
use crate::error::SourceLocation;

/// A cell's location and an excerpt of its value. Cloning is cheap.
#[derive(Debug, Clone)]
pub struct ExampleCell(Arc<ExampleCellDetails>);

#[derive(Debug)]
struct ExampleCellDetails {
    source: Arc<SourceInfo>,
    address: CellAddress,
    excerpt: String,
}

impl ExampleCell {
    pub fn new(source: &Arc<SourceInfo>, address: CellAddress, cell: Cell<'_>) -> Self {
        Self(Arc::new(ExampleCellDetails {
            source: source.clone(),
            address,
            excerpt: cell.to_excerpt(),
        }))
    }

    /// The start of the cell's text, unquoted, with control characters escaped.
    pub fn text(&self) -> &str {
        self.0.excerpt.trim_matches('"')
    }

    pub fn location(&self) -> SourceLocation {
        self.0.source.locate_cell(self.0.address)
    }
}

/// Formats as `"value" (location)`.
impl fmt::Display for ExampleCell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.0.excerpt, self.location())
    }
}
