//! Finds all tables of a grid. Tables that stand side by side need a scan of each one's columns.

use std::rc::Rc;

use super::block_stats_cache::BlockStatsCache;
use super::outline::{Outline, build_outline};
use crate::cell::{CellAddress, CellRange};
use crate::error::Result;
use crate::layout::{
    RegionContext, Section, TableRegion, TableSummary, build_header, detect_first_region,
    find_table_columns, split_stacked_tables,
};

/// Each split scans the source again, so a sheet of very many small tables is listed only in part.
const MAX_SCAN_COUNT: usize = 64;

/// A table, with the outline of the range that it was found in.
pub(super) struct FoundTable {
    pub outline: Rc<Outline>,
    pub section: Section,
    /// Its range is that of `outline`.
    pub region: TableRegion,
    pub summary: TableSummary,
}

struct TableSearch<'a> {
    context: RegionContext<'a>,
    tables: Vec<FoundTable>,
    scan_count: usize,
}

/// Returns the tables from top to bottom, and then from left to right, with the outline of the whole range.
pub(super) fn find_tables(
    context: RegionContext<'_>,
    cache: BlockStatsCache,
) -> Result<(Vec<FoundTable>, Rc<Outline>)> {
    let outline = Rc::new(build_outline(context, cache)?);
    let mut search = TableSearch {
        context,
        tables: Vec::new(),
        scan_count: 1,
    };
    search.search_outline(&outline, context.region)?;

    // Tables that the workbook defines may touch, or have nothing that sets them apart.
    let defined_tables = &context.source.formatting.defined_tables;
    if context.options.layout.range.is_none()
        && defined_tables.len() > search.tables.len()
        && defined_tables.len() > 1
    {
        search.tables.clear();
        for table in defined_tables {
            search.search_range(table.range)?;
        }
    }
    search.tables.sort_by_key(|table| table.summary.range.first);
    Ok((search.tables, outline))
}

/// Lists the tables of a grid, without classifying their rows.
pub(crate) fn list_tables(context: RegionContext<'_>) -> Result<Vec<TableSummary>> {
    let (tables, _) = find_tables(context, BlockStatsCache::default())?;
    Ok(tables.into_iter().map(|table| table.summary).collect())
}

impl TableSearch<'_> {
    fn search_range(&mut self, range: CellRange) -> Result<()> {
        self.scan_count += 1;
        let region = detect_first_region(self.context.source, range, self.context.options)?;
        let outline = build_outline(
            RegionContext {
                region: &region,
                ..self.context
            },
            BlockStatsCache::default(),
        )?;
        self.search_outline(&Rc::new(outline), &region)
    }

    fn search_outline(&mut self, outline: &Rc<Outline>, region: &TableRegion) -> Result<()> {
        let RegionContext {
            source, options, ..
        } = self.context;
        let rows = &outline.rows;
        let sections = split_stacked_tables(rows, source, options);
        if self.search_side_by_side(outline, 0..rows.len(), region.range)? {
            return Ok(());
        }
        for section in &sections {
            let mut range = region.range;
            range.first.row = rows[section.rows.start].number;
            range.last.row = rows[section.rows.end - 1].last_number;
            // Titles and notes may have cells in the columns between the tables.
            let start = section
                .header()
                .start
                .max(section.header().end.saturating_sub(1));
            let end = section
                .body()
                .rfind(|index| rows[*index].cell_count() > 4 || rows[*index].is_ordinary)
                .map_or(section.rows.end, |index| index + 1);
            if (start..end) != (0..rows.len())
                && self.search_side_by_side(outline, start..end, range)?
            {
                continue;
            }
            let header = build_header(&rows[section.rows.clone()], &section.top, source, options);
            if let Some(summary) = TableSummary::from_section(rows, section, &header, source) {
                self.tables.push(FoundTable {
                    outline: Rc::clone(outline),
                    section: section.clone(),
                    region: TableRegion {
                        header,
                        ..region.clone()
                    },
                    summary,
                });
            }
        }
        Ok(())
    }

    /// Searches the columns of each table separately. Returns false if the rows have no tables side by side.
    fn search_side_by_side(
        &mut self,
        outline: &Outline,
        indexes: std::ops::Range<usize>,
        range: CellRange,
    ) -> Result<bool> {
        if self.context.options.layout.range.is_some() || self.scan_count > MAX_SCAN_COUNT {
            return Ok(false);
        }
        let starts = find_table_columns(&outline.rows[indexes]);
        if starts.is_empty() {
            return Ok(false);
        }
        let mut first_column = range.first.column;
        for last_column in starts
            .iter()
            .map(|start| start - 1)
            .chain([range.last.column])
        {
            self.search_range(CellRange {
                first: CellAddress {
                    column: first_column,
                    ..range.first
                },
                last: CellAddress {
                    column: last_column,
                    ..range.last
                },
            })?;
            first_column = last_column.saturating_add(1);
        }
        Ok(true)
    }
}
