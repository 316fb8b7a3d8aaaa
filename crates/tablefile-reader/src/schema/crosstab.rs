//! The columns of a table under the option `unpivot`, and the suggestion of that option.

use std::sync::Arc;

use super::fragment::{ColumnSource, FragmentColumn, TableFragment};
use crate::cell::{Block, Cell, CellAddress, Row};
use crate::error::{ReadError, ReadErrorKind, Result};
use crate::layout::parse_configured_total_label;
use crate::options::{ReadOptions, TotalsMode, Unpivot};
use crate::profile::{ColumnStats, ProfileContext, ValueKind, profile_cell};
use crate::reshape::Unpivoter;
use crate::text_format::{find_column_index, format_count};
use crate::value::{TotalLabel, parse_month_name, parse_total_label};

/// The share by which the sum of a total column may differ, since each of its cells is rounded.
const MAX_ROUNDING_SHARE: f64 = 0.002;

/// A column that is not kept, with its label on each level of the header.
struct ValueColumn<'a> {
    grid_column: u32,
    column: FragmentColumn,
    labels: Vec<Option<Cell<'a>>>,
    total_label: Option<TotalLabel>,
}

/// Replaces the columns of `fragment` by the kept ones, the labels and the value.
pub(super) fn unpivot_columns(
    fragment: &mut TableFragment,
    unpivot: &Unpivot,
    options: &ReadOptions,
) -> Result<()> {
    let region = Arc::clone(&fragment.region);
    let info = Arc::clone(&fragment.source.info);
    let schema_error = |message: String| {
        ReadError::new(ReadErrorKind::SchemaMismatch, message).with_location(info.location())
    };
    let mut remaining = std::mem::take(&mut fragment.columns);
    let mut kept = Vec::new();
    for name in &unpivot.keep {
        let Some(index) = find_column_index(remaining.iter().map(|column| &column.name), name)
        else {
            let names: Vec<_> = remaining.iter().map(|column| &column.name).collect();
            return Err(schema_error(format!(
                "read_options.unpivot.keep names {name:?}, but the columns are {names:?}"
            )));
        };
        kept.push(remaining.remove(index));
    }

    let grid_columns: Vec<_> = remaining.iter().map(get_grid_column).collect();
    let has_label = |level: &Row<'_>| {
        grid_columns
            .iter()
            .any(|column| level.get_cell(*column).is_some())
    };
    let levels: Vec<_> = region.header.levels.rows().filter(has_label).collect();
    if levels.len() != unpivot.names.len() {
        let message = format!(
            "read_options.unpivot.names has {}, but the other columns have {} of labels",
            format_count(unpivot.names.len() as u64, "name"),
            format_count(levels.len() as u64, "row"),
        );
        return Err(schema_error(message)
            .with_hint("give one name for each row of the header, from the top"));
    }
    let mut value_columns = Vec::new();
    for (column, grid_column) in remaining.into_iter().zip(grid_columns) {
        let labels: Vec<_> = levels
            .iter()
            .map(|level| level.get_cell(grid_column).map(trim_label))
            .collect();
        let total_label = find_total_label(&labels, options)?;
        value_columns.push(ValueColumn {
            grid_column,
            column,
            labels,
            total_label,
        });
    }
    let value_columns = remove_total_columns(value_columns, options).map_err(|name| {
        let message = format!("column {name:?} is labelled as a total, but the other columns do not add up to it");
        ReadError::new(ReadErrorKind::AmbiguousLayout, message)
            .with_location(info.location())
            .with_hint("check that no columns are missing; read_options.totals: \"skip\" skips totals without a check")
    })?;
    if value_columns.is_empty() {
        return Err(schema_error(
            "read_options.unpivot leaves no column of values".to_owned(),
        ));
    }

    let mut labels = Block::default();
    let mut label_stats = vec![ColumnStats::default(); levels.len()];
    let mut value_stats = ColumnStats::default();
    let row_count = fragment.report.data_row_count() as usize;
    for value_column in &value_columns {
        value_stats.merge_from(&value_column.column.stats);
        for (index, label) in value_column.labels.iter().enumerate() {
            let Some(label) = *label else {
                continue;
            };
            labels.push_cell(index as u32, label);
            let address = CellAddress {
                row: levels[index].number,
                column: value_column.grid_column,
            };
            add_repeated_cell(
                &mut label_stats[index],
                label,
                row_count,
                address,
                ProfileContext {
                    source: &info,
                    options,
                },
            );
        }
        labels.end_row(0);
    }
    fragment
        .report
        .set_rows_per_source_row(value_columns.len() as u64);
    fragment.unpivoter = Some(Arc::new(Unpivoter {
        kept_columns: kept.iter().map(get_grid_column).collect(),
        value_columns: value_columns
            .iter()
            .map(|column| column.grid_column)
            .collect(),
        labels,
        level_count: levels.len() as u32,
    }));

    let mut columns = Vec::new();
    for column in kept {
        let mut stats = ColumnStats::default();
        for _ in &value_columns {
            stats.merge_from(&column.stats);
        }
        columns.push((column.name, stats));
    }
    columns.extend(unpivot.names.iter().cloned().zip(label_stats));
    columns.push((unpivot.value.clone(), value_stats));
    for (index, (name, stats)) in (0..).zip(columns) {
        fragment.columns.push(FragmentColumn::new(
            name,
            ColumnSource::GridColumn(index),
            stats,
        ));
    }
    Ok(())
}

/// Adds `cell_count` cells that equal `cell`.
pub(super) fn add_repeated_cell(
    stats: &mut ColumnStats,
    cell: Cell<'_>,
    cell_count: usize,
    address: CellAddress,
    context: ProfileContext<'_>,
) {
    if cell_count > 0 {
        stats.add_cell(cell, address, context);
        stats.add_repeats(
            profile_cell(cell, context.options).kind,
            cell_count - 1,
            &[],
        );
    }
}

fn get_grid_column(column: &FragmentColumn) -> u32 {
    match column.source {
        ColumnSource::GridColumn(grid_column) => grid_column,
        _ => u32::MAX,
    }
}

fn trim_label(label: Cell<'_>) -> Cell<'_> {
    match label {
        Cell::Field(text) => Cell::Field(text.trim()),
        Cell::Text(text) => Cell::Text(text.trim()),
        _ => label,
    }
}

fn find_total_label(
    labels: &[Option<Cell<'_>>],
    options: &ReadOptions,
) -> Result<Option<TotalLabel>> {
    let mut strongest = None;
    for text in labels.iter().filter_map(|label| label.as_ref()?.as_text()) {
        strongest = strongest.max(parse_configured_total_label(text, options)?);
    }
    Ok(strongest)
}

/// Fails with the name of a total column that no other columns add up to.
fn remove_total_columns<'a>(
    columns: Vec<ValueColumn<'a>>,
    options: &ReadOptions,
) -> std::result::Result<Vec<ValueColumn<'a>>, String> {
    let mut is_total = Vec::new();
    for (index, column) in columns.iter().enumerate() {
        let does_add_up = column.total_label.is_some() && does_column_add_up(&columns, index);
        let is_labelled = column.total_label > Some(TotalLabel::Named);
        if is_labelled && !does_add_up && options.layout.totals == TotalsMode::Verify {
            return Err(column.column.name.clone());
        }
        is_total.push(is_labelled || does_add_up);
    }
    Ok(columns
        .into_iter()
        .zip(is_total)
        .filter_map(|(column, is_total)| (!is_total).then_some(column))
        .collect())
}

/// Whether `columns[index]` is the sum of all others, of its neighbours on one side, or of those that share a label.
fn does_column_add_up(columns: &[ValueColumn<'_>], index: usize) -> bool {
    let total = &columns[index];
    let is_term = |column: &&ValueColumn<'_>| column.total_label.is_none();
    let mut term_sets: Vec<Vec<_>> = vec![
        columns.iter().filter(is_term).collect(),
        columns[..index].iter().rev().take_while(is_term).collect(),
        columns[index + 1..].iter().take_while(is_term).collect(),
    ];
    for (level, label) in total.labels.iter().enumerate() {
        term_sets.push(
            columns
                .iter()
                .filter(is_term)
                .filter(|column| column.labels[level] == *label)
                .collect(),
        );
    }
    term_sets
        .iter()
        .filter(|terms| !terms.is_empty())
        .any(|terms| {
            (0..2).any(|separator| {
                let sum: f64 = terms
                    .iter()
                    .map(|term| term.column.stats.sum[separator])
                    .sum();
                let expected = total.column.stats.sum[separator];
                (sum - expected).abs()
                    <= MAX_ROUNDING_SHARE * total.column.stats.magnitude.max(expected.abs())
            })
        })
}

/// The value of `unpivot` for a table whose last columns are numbers under years, months or dates.
pub(crate) fn suggest_unpivot(fragment: &TableFragment, options: &ReadOptions) -> Option<Unpivot> {
    let levels = &fragment.region.header.levels;
    let columns: Vec<_> = fragment
        .columns
        .iter()
        .filter(|column| column.is_stored_in_rows())
        .collect();
    let has_period = |column: &&FragmentColumn| {
        levels
            .list_labels(get_grid_column(column))
            .into_iter()
            .any(|label| is_period(label, options))
    };
    let first_value = columns
        .iter()
        .position(has_period)
        .filter(|_| fragment.unpivoter.is_none())?;
    let (kept, value_columns) = columns.split_at(first_value);
    let period_count = value_columns
        .iter()
        .filter(|column| has_period(column))
        .count();
    let is_crosstab = period_count >= 2
        && value_columns.iter().all(|column| {
            column.stats.count_kind(ValueKind::Text) == 0
                && (has_period(column) || parse_total_label(&column.name).is_some())
        });
    let value_levels = levels.rows().filter(|level| {
        value_columns
            .iter()
            .any(|column| level.get_cell(get_grid_column(column)).is_some())
    });
    let mut names: Vec<String> = Vec::new();
    for (position, level) in (1..).zip(value_levels) {
        let is_period_level = level
            .get_cell(get_grid_column(value_columns[0]))
            .is_some_and(|label| is_period(label, options));
        let is_first_period = is_period_level && !names.iter().any(|name| name == "period");
        names.push(if is_first_period {
            "period".to_owned()
        } else {
            format!("label{position}")
        });
    }
    is_crosstab.then(|| Unpivot {
        keep: kept.iter().map(|column| column.name.clone()).collect(),
        names,
        value: "value".to_owned(),
    })
}

fn is_period(label: Cell<'_>, options: &ReadOptions) -> bool {
    let text = label.to_text().trim().to_lowercase();
    let mut words = text.split(|character: char| !character.is_alphanumeric());
    let is_month = |word: &str| parse_month_name(word).is_some();
    let is_year_or_quarter = |word: &str| {
        word.parse()
            .is_ok_and(|year: u32| (1900..2100).contains(&year))
            || ["q1", "q2", "q3", "q4"].contains(&word)
    };
    profile_cell(label, options).kind == ValueKind::Date
        || words
            .next()
            .is_some_and(|word| is_month(word) || is_year_or_quarter(word))
}
