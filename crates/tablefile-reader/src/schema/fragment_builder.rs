//! Builds the fragments of a source: detects its regions, profiles each, and names the columns.

use std::sync::Arc;

use super::column_names::{ColumnNaming, flatten_header};
use super::crosstab::unpivot_columns;
use super::declared_columns::apply_column_options;
use super::fragment::{ColumnSource, FragmentColumn, TableFragment};
use super::metadata_columns::add_metadata_columns;
use super::row_labels::add_row_label_columns;
use super::settings::ReadSettings;
use crate::cell::{Block, CellRange, CellTyping, RowSource, SourceShape};
use crate::error::{Result, SourceLocation};
use crate::layout::{
    RegionContext, TableRegion, TableSummary, detect_first_region, fill_merged_cells,
};
use crate::profile::ColumnStats;
use crate::scan::{ProfiledColumns, RegionProfile, list_tables, profile_region, profile_sample};

/// How many of a source's rows are profiled before its types are inferred.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ProfileMode {
    AllRows,
    /// Only a sample of a large source, if the middle of the sample holds nothing but data.
    SampleIfLarge,
}

/// Builds the fragment of the table of `source` that the options select.
pub(crate) fn build_fragment(
    mut source: RowSource,
    settings: &ReadSettings,
    mode: ProfileMode,
) -> Result<TableFragment> {
    let region = prepare_source(&mut source, settings)?;
    let context = RegionContext {
        source: &source,
        region: &region,
        options: &settings.options,
        rejects_malformed_rows: settings.rejects_malformed_rows(),
        reject_spool: settings.reject_spool.as_ref(),
    };
    // An error in the sample is left to the full pass, which finds the first in the source.
    if mode == ProfileMode::SampleIfLarge
        && settings.options.layout.unpivot.is_none()
        && let Some(profile) = profile_sample(context)
        && let Ok(fragment) = assemble_fragment(profile, context)
    {
        return Ok(TableFragment {
            deferred_scan: Some(Arc::default()),
            ..fragment
        });
    }
    assemble_fragment(profile_region(context)?, context)
}

/// Lists every table of `source`, whether or not it can be read.
pub(crate) fn list_source_tables(
    mut source: RowSource,
    settings: &ReadSettings,
) -> Result<Vec<TableSummary>> {
    if source.info.traits.shape == SourceShape::Records {
        return Ok(Vec::new());
    }
    let region = prepare_source(&mut source, settings)?;
    list_tables(RegionContext {
        source: &source,
        region: &region,
        options: &settings.options,
        rejects_malformed_rows: true,
        reject_spool: None,
    })
}

/// Finds the first header, and fills the merged cells below it if that is requested.
fn prepare_source(source: &mut RowSource, settings: &ReadSettings) -> Result<TableRegion> {
    let options = &settings.options;
    let mut region = detect_first_region(
        source,
        options.layout.range.unwrap_or(CellRange::ALL),
        options,
    )?;
    fill_merged_cells(source, &mut region, options)?;
    Ok(region)
}

/// Rebuilds a sampled fragment from all its rows. Any other fragment is returned as it is.
pub(crate) fn finalize_fragment(
    fragment: &TableFragment,
    settings: &ReadSettings,
) -> Result<TableFragment> {
    let Some(deferred_scan) = &fragment.deferred_scan else {
        return Ok(fragment.clone());
    };
    let context = fragment.to_region_context(settings);
    assemble_fragment(deferred_scan.finish_profile(context)?, context)
}

fn assemble_fragment(profile: RegionProfile, context: RegionContext<'_>) -> Result<TableFragment> {
    let region = Arc::new(profile.region);
    let context = RegionContext {
        region: &region,
        ..context
    };
    let RegionContext {
        source, options, ..
    } = context;
    let columns = match profile.columns {
        ProfiledColumns::Grid(stats) => select_grid_columns(stats, context)?,
        ProfiledColumns::Records(stats) => stats
            .into_iter()
            .map(|(key, stats)| {
                FragmentColumn::new(key.clone(), ColumnSource::RecordKey(key), stats)
            })
            .collect(),
    };
    let mut fragment = TableFragment {
        source: source.clone(),
        region: Arc::clone(&region),
        report: profile.report,
        columns,
        constants: Block::default(),
        unpivoter: None,
        deferred_scan: None,
    };
    if !fragment.columns.is_empty() {
        if let Some(unpivot) = &options.layout.unpivot {
            unpivot_columns(&mut fragment, unpivot, options)?;
        }
        apply_column_options(&mut fragment.columns, source.info.traits, options)
            .map_err(|error| error.with_location(source.info.location()))?;
        add_row_label_columns(&mut fragment, options)?;
        add_metadata_columns(&mut fragment, options)?;
    }
    options
        .limits
        .columns
        .check_count(fragment.columns.len() as u64, "columns")
        .map_err(|error| error.with_location(SourceLocation::from_file(&source.info.file)))?;
    Ok(fragment)
}

/// Selects the grid columns that have a label, a value or a configured name, and names them.
fn select_grid_columns(
    mut stats: Vec<ColumnStats>,
    context: RegionContext<'_>,
) -> Result<Vec<FragmentColumn>> {
    let RegionContext {
        source,
        region,
        options,
        ..
    } = context;
    let header = &region.header;
    let is_worksheet = source.info.traits.cells == CellTyping::Typed;
    // Names and types that are configured by position need their columns, even empty ones.
    let configured_count = options.layout.names.len().max(options.types.columns.len()) as u32;
    let mut labels = flatten_header(header);

    let first_column = if region.is_range_explicit {
        region.range.first.column
    } else if is_worksheet {
        let first_filled = stats.iter().position(|stats| stats.non_empty_count() > 0);
        first_filled
            .map_or(u32::MAX, |column| column as u32)
            .min(header.first_column())
    } else {
        region.range.first.column
    };
    let end_column = if !is_worksheet {
        header.field_count
    } else if header.is_source_empty() {
        0
    } else {
        let labels_end = labels.last_key_value().map_or(0, |(column, _)| column + 1);
        labels_end
            .max(stats.len() as u32)
            .max(first_column + configured_count)
    };
    stats.resize_with(end_column as usize, ColumnStats::default);

    let naming = ColumnNaming::from_traits(source.info.traits);
    let mut columns = Vec::new();
    let mut unlabelled_count = 0;
    for (column, stats) in (0..).zip(stats).skip(first_column as usize) {
        let cell_count = stats.non_empty_count();
        let position = column - first_column;
        let name = if let Some(label) = labels.remove(&column) {
            label
        } else {
            let unlabelled_index = unlabelled_count;
            unlabelled_count += 1;
            if cell_count == 0 && position >= configured_count {
                continue;
            }
            if options.layout.numbered_names {
                format!("column_{}", position + 1)
            } else {
                naming.generate_name(region, column, position, unlabelled_index)
            }
        };
        columns.push(FragmentColumn::new(
            name,
            ColumnSource::GridColumn(column),
            stats,
        ));
    }
    Ok(columns)
}
