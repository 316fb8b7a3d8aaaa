//! Selects one table of a worksheet or a delimited file, classifies its rows, and profiles its data.

use super::block_stats_cache::BlockStatsCache;
use super::data_rows::{DataProfile, profile_data_blocks};
use super::profile_result::{ProfiledColumns, RegionProfile};
use super::table_search::{FoundTable, find_tables};
use crate::error::{ReadErrorKind, Result};
use crate::layout::{
    RegionContext, RowFeatures, RowKind, RowReport, RowRole, classify_rows, select_table,
};
use crate::options::TotalsMode;
use crate::profile::ColumnStats;

pub(super) fn profile_grid(
    first_context: RegionContext<'_>,
    cache: BlockStatsCache,
) -> Result<RegionProfile> {
    let RegionContext {
        source, options, ..
    } = first_context;
    let (mut tables, outline) = find_tables(first_context, cache)?;
    if tables.is_empty() {
        let roles =
            vec![Some(RowRole::new(RowKind::Title, "no table below it")); outline.rows.len()];
        return Ok(RegionProfile {
            region: first_context.region.clone(),
            columns: ProfiledColumns::Grid(Vec::new()),
            report: RowReport::from_roles(&outline.rows, &roles, &outline.excluded_ranges, false),
        });
    }
    let summaries: Vec<_> = tables.iter().map(|table| &table.summary).collect();
    let index = select_table(&summaries, options.layout.table.as_ref(), source)?;
    let summaries = summaries.into_iter().cloned().collect();
    let is_only_table = tables.len() == 1;
    let table = tables.swap_remove(index);
    let context = RegionContext {
        region: &table.region,
        ..first_context
    };
    validate_top(&table, context)?;

    let rows = &table.outline.rows;
    let classification = classify_rows(rows, &table.section, context);
    let mut roles = vec![Some(RowRole::from_option(RowKind::OtherTable)); rows.len()];
    roles[table.section.rows.clone()].copy_from_slice(&classification.roles);
    let keeps_totals = options.layout.totals == TotalsMode::Keep;
    let mut report =
        RowReport::from_roles(rows, &roles, &table.outline.excluded_ranges, keeps_totals);
    report.set_tables(summaries);
    report.set_group_starts(classification.group_starts);

    let is_data = |row: &RowFeatures| report.get_row_kind(row.number).is_none();
    let are_ordinary_rows_data = is_only_table
        && !table.outline.has_unchecked_rows
        && table
            .region
            .header
            .has_same_fields(&first_context.region.header)
        && rows.iter().all(|row| !row.is_ordinary || is_data(row));
    let profile = if are_ordinary_rows_data {
        let data_rows: Vec<_> = rows.iter().filter(|row| is_data(row)).collect();
        profile_outline(&data_rows, &table.outline.ordinary_stats, context)?
    } else {
        profile_data_blocks(&report, context)?
    };
    // A malformed row also upsets the sums, so its error comes first.
    if let Some(error) = classification.error {
        return Err(error);
    }
    report.reject_data_rows(profile.rejections);
    for warning in table
        .region
        .header
        .warning
        .iter()
        .cloned()
        .chain(classification.warnings)
    {
        report.add_warning(warning);
    }
    Ok(RegionProfile {
        region: table.region,
        columns: ProfiledColumns::Grid(profile.columns),
        report,
    })
}

/// Fails at a title or a header that could not be parsed, since the names would be wrong.
fn validate_top(table: &FoundTable, context: RegionContext<'_>) -> Result<()> {
    let section = &table.section;
    let start = if context.rejects_malformed_rows {
        section.header().start
    } else {
        section.rows.start
    };
    for row in &table.outline.rows[start..section.header().end] {
        if let Some(message) = row.as_row().parse_error() {
            let error =
                context
                    .source
                    .info
                    .row_error(ReadErrorKind::MalformedRow, row.number, message);
            return Err(error.with_hint(row.as_row().parse_error_hint()));
        }
    }
    validate_not_name_list(&table.outline.rows[section.rows.clone()], context)
}

/// Fails if the file may be one column of values such as `Smith, John`, whose header would be skipped as a title.
fn validate_not_name_list(rows: &[RowFeatures], context: RegionContext<'_>) -> Result<()> {
    let [first, second, rest @ ..] = rows else {
        return Ok(());
    };
    let is_name = |row: &RowFeatures| {
        row.field_count() == 2
            && row
                .as_row()
                .raw_text()
                .is_some_and(|text| text.contains(", "))
            && !row.has_values()
    };
    let is_header = context.region.header.rows == Some(second.number..=second.number);
    if !(is_header
        && first.field_count() == 1
        && !second.is_after_blank_row
        && !rest.is_empty()
        && rows[1..].iter().all(is_name))
    {
        return Ok(());
    }
    let message = format!(
        "either this line is the header, or line {} heads one column",
        first.number
    );
    let hint = format!(
        "in read_options, delim: \"\\t\" keeps the commas in the values, and skip: {} makes this line the header",
        second.number - 1
    );
    Err(context
        .source
        .info
        .row_error(ReadErrorKind::AmbiguousLayout, second.number, message)
        .with_hint(hint))
}

/// Adds the irregular data rows to the statistics of the ordinary ones, so that no block is read again.
fn profile_outline(
    data_rows: &[&RowFeatures],
    ordinary_stats: &[ColumnStats],
    context: RegionContext<'_>,
) -> Result<DataProfile> {
    let head_count = data_rows.iter().take_while(|row| !row.is_ordinary).count();
    let (head, rest) = data_rows.split_at(head_count);
    let head: Vec<_> = head.iter().map(|row| row.as_row()).collect();
    let rest: Vec<_> = rest
        .iter()
        .filter(|row| !row.is_ordinary)
        .map(|row| row.as_row())
        .collect();
    let mut profile = DataProfile::default();
    profile.append_profile(DataProfile::from_rows(&head, context)?)?;
    ColumnStats::merge_columns(&mut profile.columns, ordinary_stats);
    profile.append_profile(DataProfile::from_rows(&rest, context)?)?;
    Ok(profile)
}
