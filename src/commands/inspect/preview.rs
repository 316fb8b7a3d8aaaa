//! The few rows of a grid that show its layout: its start, its end, and the rows between that are not data.

use std::collections::{BTreeMap, BTreeSet};

use tablefile_reader::{
    Block, Cell, CellRange, Row, RowKind, RowSource, SourceShape, TableFragment,
};

use crate::error::Result;

/// Of consecutive rows of one kind, the preview has this many from the start, and the last.
const LEADING_ROW_COUNT: usize = 3;
/// The groups of rows shown at the start and at the end of the grid.
const LEADING_GROUP_COUNT: usize = 5;
const TRAILING_GROUP_COUNT: usize = 4;
const MAX_CELLS_PER_ROW: usize = 40;
const MAX_CELL_CHARS: usize = 200;
const UNCLASSIFIED_ROW_COUNT: usize = 15;

/// Selected rows of a grid.
pub struct Preview {
    /// The indexes of the columns in which any row has a cell.
    pub column_indexes: BTreeSet<u32>,
    pub rows: Vec<PreviewRow>,
    /// Whether the rows have kinds. They have none if no table was detected.
    pub is_classified: bool,
}

pub struct PreviewRow {
    /// The row's number in the file.
    pub number: u32,
    /// `None` for data.
    pub kind: Option<RowKind>,
    /// Whether the preview omits rows directly before this one.
    pub follows_omitted_rows: bool,
    /// The non-empty cells, by column index.
    pub cells: BTreeMap<u32, String>,
}

impl Preview {
    /// The layout of a table; `None` for records, which have no layout.
    pub(super) fn from_fragment(fragment: &TableFragment) -> Result<Option<Self>> {
        let source = fragment.source();
        if !has_grid_rows(source) {
            return Ok(None);
        }
        // The blocks in the middle of a long file are nearly always just more data.
        let last_index = source.blocks.block_count() - 1;
        let first_block = source.blocks.read_block(0)?;
        let mut rows = select_rows(&first_block, fragment, true, last_index == 0);
        if last_index > 0 {
            let last_block = source.blocks.read_block(last_index)?;
            rows.extend(select_rows(&last_block, fragment, false, true));
        }
        Ok(Self::new(rows, true))
    }

    /// The first rows of a grid in which no table was detected.
    pub(super) fn from_first_rows(source: &RowSource) -> Result<Option<Self>> {
        if !has_grid_rows(source) {
            return Ok(None);
        }
        let block = source.blocks.read_block(0)?;
        let rows = block
            .rows()
            .filter(|row| !row.is_blank())
            .take(UNCLASSIFIED_ROW_COUNT);
        Ok(Self::new(
            rows.map(|row| PreviewRow::new(row, None, false)).collect(),
            false,
        ))
    }

    fn new(rows: Vec<PreviewRow>, is_classified: bool) -> Option<Self> {
        if rows.is_empty() {
            return None;
        }
        let column_indexes = rows
            .iter()
            .flat_map(|row| row.cells.keys().copied())
            .collect();
        Some(Self {
            column_indexes,
            rows,
            is_classified,
        })
    }
}

impl PreviewRow {
    fn new(row: Row<'_>, kind: Option<RowKind>, follows_omitted_rows: bool) -> Self {
        let mut cells = BTreeMap::new();
        for (column_index, cell) in row.cells().take(MAX_CELLS_PER_ROW) {
            cells.insert(column_index, format_cell(cell));
        }
        Self {
            number: row.number,
            kind,
            follows_omitted_rows,
            cells,
        }
    }
}

fn has_grid_rows(source: &RowSource) -> bool {
    source.info.traits.shape == SourceShape::Grid && source.blocks.block_count() > 0
}

/// Groups a block's consecutive rows by kind, and selects the start and the end of the outer groups.
fn select_rows(
    block: &Block,
    fragment: &TableFragment,
    is_first_block: bool,
    is_last_block: bool,
) -> Vec<PreviewRow> {
    let report = fragment.report();
    let has_other_tables = report.tables().len() > 1;
    let range = if has_other_tables {
        fragment.range()
    } else {
        CellRange::ALL
    };
    let rows: Vec<_> = block
        .rows()
        .map(|row| (row.clip_to(&range), report.get_row_kind(row.number)))
        .filter(|(row, kind)| !row.is_blank() && *kind != Some(RowKind::OtherTable))
        .collect();
    let groups: Vec<_> = rows
        .chunk_by(|(_, left_kind), (_, right_kind)| left_kind == right_kind)
        .collect();

    let mut selected_rows = Vec::new();
    let mut follows_omitted_rows = !is_first_block;
    for (group_index, group) in groups.iter().enumerate() {
        let is_group_shown = (is_first_block && group_index < LEADING_GROUP_COUNT)
            || (is_last_block && group_index + TRAILING_GROUP_COUNT >= groups.len());
        // A group at the edge of a block may continue in a block that is not read.
        let starts_in_block = is_first_block || group_index > 0;
        let ends_in_block = is_last_block || group_index + 1 < groups.len();
        // One omitted row would take as much space as its ellipsis.
        let leading_row_count =
            LEADING_ROW_COUNT + usize::from(group.len() == LEADING_ROW_COUNT + 2);

        for (row_index, (row, kind)) in group.iter().enumerate() {
            let is_leading = starts_in_block && row_index < leading_row_count;
            let is_last = ends_in_block && row_index + 1 == group.len();
            let is_selected = is_group_shown && (is_leading || is_last);
            if is_selected {
                selected_rows.push(PreviewRow::new(*row, *kind, follows_omitted_rows));
            }
            follows_omitted_rows = !is_selected;
        }
    }
    selected_rows
}

fn format_cell(cell: Cell<'_>) -> String {
    match cell {
        // Rounded to the 15 significant digits that a spreadsheet shows.
        Cell::Number(number) => format!("{number:.14e}")
            .parse()
            .unwrap_or(number)
            .to_string(),
        // A formula with no cached result.
        Cell::Error("") => "=?".to_owned(),
        _ => cell.to_text().chars().take(MAX_CELL_CHARS).collect(),
    }
}
