//! One rejected row, and its line in the rejects file.

use std::fmt::{self, Display};

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use crate::cell::{Row, SourceInfo};
use crate::error::SourceLocation;
use crate::text_format::format_column_letters;

/// A row that was rejected. It serializes as a line of the rejects file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RejectedRow {
    location: SourceLocation,
    reason: String,
    content: RejectedContent,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum RejectedContent {
    /// The line of a text file, as written.
    Text(String),
    /// The cells of a worksheet row, by column letter.
    Cells(Map<String, Value>),
}

impl RejectedRow {
    pub(super) fn new(source: &SourceInfo, row: Row<'_>, reason: String) -> Self {
        let content = match row.raw_text() {
            Some(text) => RejectedContent::Text(text.to_owned()),
            None => RejectedContent::Cells(
                row.cells()
                    .map(|(column, cell)| (format_column_letters(column), cell.to_text().into()))
                    .collect(),
            ),
        };
        Self {
            location: source.locate_row(row.number),
            reason,
            content,
        }
    }

    /// The file, the sheet and the number of the row.
    pub fn location(&self) -> &SourceLocation {
        &self.location
    }

    /// Why the row was rejected.
    pub fn reason(&self) -> &str {
        &self.reason
    }
}

impl Serialize for RejectedRow {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct RejectsFileLine<'a> {
            file: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            sheet: Option<&'a str>,
            row: Option<u32>,
            reason: &'a str,
            #[serde(flatten)]
            content: &'a RejectedContent,
        }

        let line = RejectsFileLine {
            file: &self.location.file,
            sheet: self.location.sheet.as_deref(),
            row: self.location.row,
            reason: &self.reason,
            content: &self.content,
        };
        line.serialize(serializer)
    }
}

impl Display for RejectedRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.location, self.reason)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cell::{Block, Cell};
    use crate::layout::test_support::{build_csv_source, build_text_block};

    #[test]
    fn rejected_row_serializes_its_text_or_cells() {
        let source = build_csv_source("");
        let mut block = Block::default();
        block.push_cell(1, Cell::Number(2.0));
        block.end_row(7);
        let from_cells = RejectedRow::new(&source.info, block.get_row(0), "why".to_owned());
        assert_eq!(
            serde_json::to_string(&from_cells).unwrap(),
            r#"{"file":"in.csv","row":7,"reason":"why","cells":{"B":"2"}}"#
        );
        let block = build_text_block("a,b", ",", 3);
        let from_text = RejectedRow::new(&source.info, block.get_row(0), "why".to_owned());
        assert_eq!(
            serde_json::to_string(&from_text).unwrap(),
            r#"{"file":"in.csv","row":3,"reason":"why","text":"a,b"}"#
        );
    }
}
