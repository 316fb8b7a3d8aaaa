//! The columns that hold what layout detection found out about each row: `_group` and `_row_kind`.

use super::crosstab::add_repeated_cell;
use super::fragment::{ColumnSource, FragmentColumn, TableFragment};
use crate::cell::{Cell, CellAddress};
use crate::error::{ReadError, ReadErrorKind, Result};
use crate::options::{ReadOptions, TotalsMode};
use crate::profile::{ColumnStats, ProfileContext};
use crate::sql_type::SqlType;

pub(super) const GROUP_COLUMN: &str = "_group";
const ROW_KIND_COLUMN: &str = "_row_kind";

pub(super) fn add_row_label_columns(
    fragment: &mut TableFragment,
    options: &ReadOptions,
) -> Result<()> {
    if fragment.report.has_groups() {
        let value_count = fragment.report.count_grouped_rows();
        add_text_column(
            fragment,
            GROUP_COLUMN,
            ColumnSource::Group,
            value_count,
            options,
        )?;
    }
    if options.layout.totals == TotalsMode::Keep {
        let value_count = fragment.report.data_row_count();
        add_text_column(
            fragment,
            ROW_KIND_COLUMN,
            ColumnSource::RowKind,
            value_count,
            options,
        )?;
    }
    Ok(())
}

fn add_text_column(
    fragment: &mut TableFragment,
    name: &str,
    source: ColumnSource,
    value_count: u64,
    options: &ReadOptions,
) -> Result<()> {
    let info = &fragment.source.info;
    if fragment
        .columns
        .iter()
        .any(|column| column.name.eq_ignore_ascii_case(name))
    {
        let message =
            format!("the table's layout adds a column {name:?}, but there is one already");
        return Err(ReadError::new(ReadErrorKind::SchemaMismatch, message)
            .with_location(info.location())
            .with_hint("rename the file's own column with read_options.names"));
    }
    let mut stats = ColumnStats::default();
    let address = CellAddress {
        row: fragment.region.header.body_start,
        column: 0,
    };
    add_repeated_cell(
        &mut stats,
        Cell::Text(name),
        value_count as usize,
        address,
        ProfileContext {
            source: info,
            options,
        },
    );
    fragment.columns.push(FragmentColumn {
        declared_type: Some(SqlType::Text),
        ..FragmentColumn::new(name.to_owned(), source, stats)
    });
    Ok(())
}
