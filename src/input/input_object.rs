//! One listed input.

use std::fmt;

use crate::store::{Location, ObjectMetadata};

/// One version of a file to read.
#[derive(Debug, Clone)]
pub struct InputObject {
    /// The location, as the user or the listing wrote it.
    pub location: Location,
    /// The version to read.
    pub metadata: ObjectMetadata,
    /// The number after `#` in `report.xlsx#2`.
    pub sheet_number: Option<usize>,
}

impl InputObject {
    /// A string that is equal for all paths to one local file, differs between files, and contains no secret.
    pub fn to_identity(&self) -> String {
        if self.location.is_local() {
            return self.location.canonicalize().key;
        }
        match self.location.compute_query_digest() {
            Some(digest) => format!("{}{digest}", self.location),
            None => self.location.to_string(),
        }
    }
}

impl fmt::Display for InputObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.location)?;
        if let Some(sheet_number) = self.sheet_number {
            write!(f, "#{sheet_number}")?;
        }
        Ok(())
    }
}
