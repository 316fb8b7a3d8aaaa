use super::*;

/// Builds row 2, in which each cell holds its column index.
fn build_block(columns: &[u32]) -> Block {
    let mut block = Block::default();
    for column in columns {
        block.push_cell(*column, Cell::Number((*column).into()));
    }
    block.end_row(2);
    block
}

#[test]
fn block_round_trips_every_cell_variant() {
    let cells = [
        Cell::Field("a"),
        Cell::Text("é"),
        Cell::Number(-1.5),
        Cell::Bool(true),
        Cell::Date(-1),
        Cell::Timestamp(-2),
        Cell::Time(3),
        Cell::Duration(-4),
        Cell::Error("#N/A"),
        Cell::JsonString(""),
        Cell::JsonNumber("1e3"),
        Cell::JsonNested("[]"),
    ];
    let mut block = Block::default();
    for (column, cell) in (0..).zip(cells) {
        block.push_cell(column, cell);
    }
    block.end_row(1);
    assert_eq!(
        Vec::from_iter(block.get_row(0).cells()),
        Vec::from_iter((0..).zip(cells))
    );
}

#[test]
fn get_cell_finds_columns_of_sparse_row() {
    let columns = [0, 1, 3, 7, 8, 20];
    let block = build_block(&columns);
    for column in 0..25 {
        let expected = columns
            .contains(&column)
            .then(|| Cell::Number(column.into()));
        assert_eq!(block.get_row(0).get_cell(column), expected, "{column}");
    }
}

#[test]
fn clip_to_drops_outside_cells_and_keeps_width() {
    let block = build_block(&[0, 1, 3, 7]);
    let row = block
        .get_row(0)
        .clip_to(&CellRange::from_a1("B1:D2").unwrap());
    assert_eq!(
        Vec::from_iter(row.cells().map(|(column, _)| column)),
        [1, 3]
    );
    assert_eq!(row.width, 8);
    assert!(row.clip_to(&CellRange::from_a1("3:4").unwrap()).is_blank());
}

#[test]
fn sort_open_row_reports_duplicate_column() {
    let mut block = build_block(&[5]);
    block.push_cell(5, Cell::Bool(true));
    block.push_cell(2, Cell::Bool(true));
    assert_eq!(block.sort_open_row(), Ok(()));
    block.push_cell(2, Cell::Bool(false));
    assert_eq!(block.sort_open_row(), Err(2));
    block.clear_open_row();
    assert_eq!(block.cell_count(), 1);
}

#[test]
fn malformed_line_keeps_text_and_error() {
    let mut block = Block::default();
    block.end_line(1, LineInfo::default());
    let byte_range = block.append_text("a,\"b");
    block.end_malformed_line(
        2,
        LineInfo {
            byte_range,
            ..LineInfo::default()
        },
        "unclosed quote".to_owned(),
    );
    assert_eq!(block.get_row(0).parse_error(), None);
    assert_eq!(block.get_row(1).parse_error(), Some("unclosed quote"));
    assert_eq!(block.get_row(1).raw_text(), Some("a,\"b"));
}
