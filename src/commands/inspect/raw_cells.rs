//! A sheet's cells as they are stored, for comparison with other readers.

use serde_json::{Value, json};
use tablefile_reader::calendar::MICROS_PER_DAY;
use tablefile_reader::{Cell, Row, SourceShape};

use super::inspector::open_source;
use crate::config::SourceConfig;
use crate::error::{Error, Result};
use crate::runtime::RunContext;

/// The output has an entry for every empty cell between the filled ones.
const MAX_CELLS: u64 = 50_000_000;

/// `{"sheet": …, "rows": [[…], …]}` for a source of one file. A sheet is trimmed to the rectangle of its cells.
pub fn read_raw_cells(source: &SourceConfig, context: &RunContext) -> Result<Value> {
    let (files, reader) = open_source(source, context)?;
    let [file] = files.as_slice() else {
        return Err(Error::validation_error(format!(
            "--cells shows one file, and there are {}",
            files.len()
        )));
    };
    let row_source = reader.open_row_source(file)?;
    let info = &row_source.info;
    if info.traits.shape == SourceShape::Records {
        let message = format!("{} holds keyed records, and so has no cells", file.name);
        return Err(Error::validation_error(message).with_hint("use --json"));
    }

    let blocks = row_source.read_all_blocks()?;
    let rows: Vec<_> = blocks.iter().flat_map(|block| block.rows()).collect();
    if let Some(delimiter) = &info.delimiter {
        let lines: Vec<_> = rows.iter().map(convert_fields).collect();
        return Ok(json!({"delimiter": delimiter, "rows": lines}));
    }
    let grid = build_dense_grid(&rows).map_err(|error| error.with_context(info))?;
    Ok(json!({"sheet": info.sheet, "rows": grid}))
}

fn convert_fields(row: &Row<'_>) -> Vec<Value> {
    let column_indexes = 0..row.line.field_count;
    column_indexes
        .map(|index| row.get_cell(index).map_or("".into(), convert_cell))
        .collect()
}

fn build_dense_grid(rows: &[Row<'_>]) -> Result<Vec<Vec<Value>>> {
    let mut cells = Vec::new();
    for row in rows {
        for (column_index, cell) in row.cells() {
            // A formula with no cached result counts as empty.
            if cell != Cell::Error("") {
                cells.push((row.number, column_index, cell));
            }
        }
    }
    let (first_row, height) = compute_extent(cells.iter().map(|(row_number, _, _)| *row_number));
    let (first_column, width) =
        compute_extent(cells.iter().map(|(_, column_index, _)| *column_index));
    if u64::from(height) * u64::from(width) > MAX_CELLS {
        let message =
            format!("the cells span {height} rows and {width} columns, too many to print");
        return Err(Error::read_error(message));
    }

    let mut grid = vec![vec![Value::Null; width as usize]; height as usize];
    for (row_number, column_index, cell) in cells {
        grid[(row_number - first_row) as usize][(column_index - first_column) as usize] =
            convert_cell(cell);
    }
    Ok(grid)
}

/// The lowest of the numbers, and the length of the range that holds them all.
fn compute_extent(numbers: impl Iterator<Item = u32> + Clone) -> (u32, u32) {
    match (numbers.clone().min(), numbers.max()) {
        (Some(min), Some(max)) => (min, max - min + 1),
        _ => (0, 0),
    }
}

fn convert_cell(cell: Cell<'_>) -> Value {
    match cell {
        Cell::Number(number) => convert_number(number),
        Cell::Bool(boolean) => boolean.into(),
        Cell::Error(code) => json!({"e": code}),
        Cell::Duration(micros) => json!({"d": convert_number(micros as f64 / 1e6)}),
        Cell::Timestamp(micros) if micros % MICROS_PER_DAY == 0 => {
            convert_cell(Cell::Date((micros / MICROS_PER_DAY) as i32))
        }
        Cell::Date(_) | Cell::Time(_) | Cell::Timestamp(_) => {
            json!({"t": cell.to_text().replace(' ', "T")})
        }
        _ => cell.to_text().into(),
    }
}

fn convert_number(number: f64) -> Value {
    let is_exact_integer = number.fract() == 0.0 && number.abs() < 1e15;
    if is_exact_integer {
        json!(number as i64)
    } else {
        json!(number)
    }
}
