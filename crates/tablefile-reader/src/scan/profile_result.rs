//! The result of the profiling pass.

use indexmap::IndexMap;

use crate::layout::{RowReport, TableRegion};
use crate::profile::ColumnStats;

/// The result of profiling one region.
pub(crate) struct RegionProfile {
    /// The table that was selected, with the header that all rows show.
    pub region: TableRegion,
    pub columns: ProfiledColumns,
    pub report: RowReport,
}

/// The statistics of a region's data rows.
pub(crate) enum ProfiledColumns {
    /// By grid column, from the source's first.
    Grid(Vec<ColumnStats>),
    /// By key, in order of first appearance.
    Records(IndexMap<String, ColumnStats>),
}
