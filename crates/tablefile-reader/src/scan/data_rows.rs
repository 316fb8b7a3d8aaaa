//! Profiles rows that are known to be data, and checks that they are well-formed.

use std::cell::LazyCell;

use indexmap::IndexSet;
use rayon::prelude::*;

use super::block_stats::{profile_rows, split_into_batches};
use crate::cell::Row;
use crate::error::{ReadErrorKind, Result};
use crate::layout::{RegionContext, Rejections, RowReport, find_shifted_value, has_extra_field};
use crate::profile::ColumnStats;

/// The statistics of the well-formed rows by grid column, and the other rows.
#[derive(Default)]
pub(super) struct DataProfile {
    pub columns: Vec<ColumnStats>,
    pub rejections: Rejections,
}

/// Reads every block, and profiles the rows that `report` counts as data.
pub(super) fn profile_data_blocks(
    report: &RowReport,
    context: RegionContext<'_>,
) -> Result<DataProfile> {
    let mut profile = DataProfile::default();
    for batch in split_into_batches(0..context.source.blocks.block_count()) {
        let results: Vec<_> = batch
            .into_par_iter()
            .map(|index| {
                let block = context.source.blocks.read_block(index)?;
                DataProfile::from_rows(
                    &report.select_data_rows(&block, &context.region.range),
                    context,
                )
            })
            .collect();
        for result in results {
            profile.append_profile(result?)?;
        }
    }
    Ok(profile)
}

impl DataProfile {
    pub(super) fn from_rows(rows: &[Row<'_>], context: RegionContext<'_>) -> Result<Self> {
        let source = &context.source.info;
        let mut rejections = Rejections::new(context.reject_spool);
        let mut well_formed_rows = Vec::with_capacity(rows.len());
        let profile = |rows: &[Row<'_>]| {
            profile_rows(rows, &IndexSet::new(), context.to_profile_context())
                .stats
                .columns
        };
        let other_columns = LazyCell::new(|| {
            let is_regular =
                |row: &&Row<'_>| row.line.field_count == context.region.header.field_count;
            profile(&rows.iter().filter(is_regular).copied().collect::<Vec<_>>())
        });
        for &row in rows {
            let mut malformation = context.find_malformation(row);
            if malformation.is_none() && has_extra_field(row, &context) {
                malformation = find_shifted_value(row, &other_columns, &context);
            }
            let Some(malformation) = malformation else {
                well_formed_rows.push(row);
                continue;
            };
            if !context.rejects_malformed_rows {
                let error = source.row_error(
                    ReadErrorKind::MalformedRow,
                    row.number,
                    malformation.message,
                );
                return Err(error.with_hint(format!(
                    "{}; --rejects sets bad rows aside",
                    malformation.hint
                )));
            }
            rejections.reject_row(source, row, row.number - 1, || malformation.message);
        }
        Ok(Self {
            columns: profile(&well_formed_rows),
            rejections,
        })
    }

    pub(super) fn append_profile(&mut self, later: Self) -> Result<()> {
        ColumnStats::merge_columns(&mut self.columns, &later.columns);
        self.rejections.append_rejections(later.rejections)
    }
}
