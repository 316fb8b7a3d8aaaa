//! Makes a row of each cell of a crosstab.

use crate::cell::{Block, LineInfo, Row};

/// Converts rows to the kept cells, then one cell for each level of labels, and then the value.
pub(crate) struct Unpivoter {
    pub kept_columns: Vec<u32>,
    pub value_columns: Vec<u32>,
    /// One row for each of `value_columns`, with its labels by level.
    pub labels: Block,
    pub level_count: u32,
}

impl Unpivoter {
    /// Returns one row for each of `rows` and each value column. It has the number of its source row.
    pub fn unpivot_rows(&self, rows: &[Row<'_>]) -> Block {
        let first_level = self.kept_columns.len() as u32;
        let mut block = Block::default();
        for row in rows {
            // A rejected value rejects its whole source row, so the rejects file needs all of it.
            let byte_range = match row.raw_text() {
                Some(text) => block.append_text(text),
                None => {
                    let texts: Vec<_> = row.cells().map(|(_, cell)| cell.to_text()).collect();
                    block.append_text(&texts.join(" | "))
                }
            };
            for (value_column, labels) in self.value_columns.iter().zip(self.labels.rows()) {
                for (index, column) in (0..).zip(&self.kept_columns) {
                    if let Some(cell) = row.get_cell(*column) {
                        block.push_cell(index, cell);
                    }
                }
                for (level, label) in labels.cells() {
                    block.push_cell(first_level + level, label);
                }
                if let Some(cell) = row.get_cell(*value_column) {
                    block.push_cell(first_level + self.level_count, cell);
                }
                block.end_line(
                    row.number,
                    LineInfo {
                        byte_range,
                        ..LineInfo::default()
                    },
                );
            }
        }
        block
    }
}
