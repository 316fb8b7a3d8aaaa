//! The `Table` element of SpreadsheetML. A row, a column or a cell follows the previous one,
//! unless it has an `Index`.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use super::styles::NamedStyles;
use super::value::read_data;
use crate::cell::{CellAddress, GridBuilder};
use crate::error::Result;
use crate::format::workbook::backend::{ReadExtent, too_many_columns_error};
use crate::format::workbook::cell_style::StyleTable;
use crate::format::workbook::formula::{convert_r1c1_to_a1, parse_text_formula};
use crate::format::workbook::sheet_builder::{CellHeader, SheetBuilder};
use crate::format::workbook::xml_scanner::{
    ScanStop, TagKind, XmlCursor, XmlTag, parse_count, scan_document, unescape_text,
};
use crate::limits::{Limits, MAX_SHEET_COLUMNS};

struct SheetParser<'a> {
    builder: SheetBuilder<'a>,
    styles: &'a NamedStyles,
    style_table: &'a StyleTable,
    extent: ReadExtent,
    limits: Limits,
    table_style: usize,
    /// The indexes of each run of columns, and their style.
    column_styles: Vec<(Range<u32>, Option<usize>)>,
    row_style: Option<usize>,
    /// The indexes of the rows that the current row element stands for.
    rows: Range<u32>,
    next_column: u32,
    /// The text of the current cell.
    text: String,
}

/// The attributes of a table, a column, a row or a cell.
#[derive(Default)]
struct GridAttributes<'a> {
    /// The index from 0, if the element does not follow the previous one.
    index: Option<u32>,
    /// How many more rows or columns the element covers, along its own axis.
    extra_count: u32,
    extra_row_count: u32,
    style_index: Option<usize>,
    escaped_formula: Option<&'a [u8]>,
}

/// Reads one sheet. Each of `tables` is positioned at a `Table` element of it.
pub(super) fn read_sheet(
    tables: impl Iterator<Item = Result<File>>,
    styles: &NamedStyles,
    style_table: &StyleTable,
    extent: ReadExtent,
    limits: Limits,
) -> Result<GridBuilder> {
    let mut parser = SheetParser {
        builder: SheetBuilder::new(style_table, Arc::default()),
        styles,
        style_table,
        extent,
        limits,
        table_style: 0,
        column_styles: Vec::new(),
        row_style: None,
        rows: 0..0,
        next_column: 0,
        text: String::new(),
    };
    for xml in tables {
        scan_document(xml?, limits.cell_bytes, |cursor| {
            parser.scan_element(cursor)
        })?;
    }
    Ok(parser.builder.into_grid())
}

impl SheetParser<'_> {
    fn scan_element(&mut self, cursor: &mut XmlCursor<'_>) -> Result<(), ScanStop> {
        let tag = cursor.read_tag()?;
        match (tag.name, tag.kind) {
            (b"Table", TagKind::End | TagKind::Empty) => return Err(ScanStop::Finished),
            (_, TagKind::End) => {}
            (b"Cell", _) => self.read_cell(cursor, &tag)?,
            (b"Row", _) => {
                if self.extent.is_covered_by(&self.builder.grid) {
                    return Err(ScanStop::Finished);
                }
                let attributes = self.parse_attributes(&tag)?;
                self.rows = attributes.resolve_indexes(self.rows.end);
                self.row_style = attributes.style_index;
                self.next_column = 0;
            }
            (b"Column", _) => {
                let attributes = self.parse_attributes(&tag)?;
                let next_index = self.column_styles.last().map_or(0, |(run, _)| run.end);
                let columns = attributes.resolve_indexes(next_index);
                self.column_styles.push((columns, attributes.style_index));
            }
            (b"Table", _) => {
                let style_index = self.parse_attributes(&tag)?.style_index;
                self.table_style = style_index.unwrap_or(self.styles.get_default_index());
            }
            _ => {}
        }
        Ok(())
    }

    fn read_cell(&mut self, cursor: &mut XmlCursor<'_>, tag: &XmlTag<'_>) -> Result<(), ScanStop> {
        self.text.clear();
        let mut data_type = None;
        while let Some(child) = cursor.read_child(tag)? {
            match child.name {
                b"Data" => match read_data(cursor, &child, &mut self.text) {
                    Err(ScanStop::Failed(error)) => {
                        let columns = self
                            .parse_attributes(tag)?
                            .resolve_indexes(self.next_column);
                        let address = CellAddress::from_indexes(self.rows.start, columns.start);
                        return Err(error.with_context(format!("cell {address}")).into());
                    }
                    result => data_type = Some(result?),
                },
                // A comment has a `Data` element of its own.
                _ => cursor.skip_element(&child)?,
            }
        }
        let attributes = self.parse_attributes(tag)?;
        let columns = attributes.resolve_indexes(self.next_column);
        self.next_column = columns.end;
        if self.text.is_empty() && attributes.escaped_formula.is_none() {
            return Ok(());
        }
        let address = CellAddress::from_indexes(self.rows.start, columns.start);
        self.check_limits(address)?;

        let style_index = attributes
            .style_index
            .unwrap_or_else(|| self.get_inherited_style(address.column));
        let header = CellHeader {
            address,
            style_index,
        };
        let format = self.style_table.get_style(style_index).number_format;
        let epoch = self.style_table.epoch;
        let value = data_type.and_then(|kind| kind.parse_value(&self.text, format, epoch));
        if let Some(escaped_formula) = attributes.escaped_formula {
            let a1_text = convert_r1c1_to_a1(&unescape_text(escaped_formula)?, address);
            let formula = parse_text_formula(&a1_text, address);
            self.builder.push_formula(header, &formula, value);
        } else if let Some(cell) = value {
            self.builder.push_cell(header, cell);
        }
        let grid = &mut self.builder.grid;
        grid.add_merged_cell(address, attributes.extra_row_count, attributes.extra_count);
        Ok(())
    }

    fn check_limits(&self, address: CellAddress) -> Result<()> {
        if address.column >= MAX_SHEET_COLUMNS {
            return Err(too_many_columns_error(address.row));
        }
        let Limits {
            cells, cell_bytes, ..
        } = self.limits;
        cell_bytes.check_count(self.text.len() as u64, "bytes in one cell")?;
        cells.check_count(self.builder.grid.cell_count(), "cells")
    }

    /// Returns the style of a cell that names none.
    fn get_inherited_style(&self, column: u32) -> usize {
        let find_column_style = || {
            let runs = &self.column_styles;
            let (columns, style) = runs.get(runs.partition_point(|(run, _)| run.end <= column))?;
            style.filter(|_| columns.contains(&column))
        };
        self.row_style
            .or_else(find_column_style)
            .unwrap_or(self.table_style)
    }

    #[inline]
    fn parse_attributes<'a>(&self, tag: &XmlTag<'a>) -> Result<GridAttributes<'a>, ScanStop> {
        let mut attributes = GridAttributes::default();
        for (name, value) in tag.local_attributes() {
            match name {
                b"StyleID" => attributes.style_index = self.styles.find_index(value),
                b"Index" => attributes.index = Some(parse_count(name, value)?.saturating_sub(1)),
                b"Span" | b"MergeAcross" => attributes.extra_count = parse_count(name, value)?,
                b"MergeDown" => attributes.extra_row_count = parse_count(name, value)?,
                b"Formula" if !value.is_empty() => attributes.escaped_formula = Some(value),
                _ => {}
            }
        }
        Ok(attributes)
    }
}

impl GridAttributes<'_> {
    /// Returns the rows or columns that the element covers. `next_index` follows the previous element.
    fn resolve_indexes(&self, next_index: u32) -> Range<u32> {
        let start = self.index.unwrap_or(next_index);
        start..start.saturating_add(self.extra_count).saturating_add(1)
    }
}
