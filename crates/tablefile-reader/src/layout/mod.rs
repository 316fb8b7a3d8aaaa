//! Table detection: where the tables of a grid lie, and which of their rows are data.
//!
//! Every decision is made from [`RowFeatures`]. A long range of ordinary rows has one set of features, so the cost
//! depends on the number of irregular rows. The steps are:
//!
//! 1. [`detect_first_region`] finds the first header, which says what an ordinary row looks like.
//! 2. [`find_table_columns`] and [`split_stacked_tables`] find the tables, and [`select_table`] picks one.
//! 3. [`classify_rows`] gives each of its rows a role, with the evidence for it.

mod adjustments;
mod body;
mod cell_features;
mod column_classes;
mod first_region;
mod first_values;
mod footer;
mod group_starts;
mod header;
mod header_builder;
mod header_extent;
mod header_rows;
mod headings;
mod label_rows;
mod merged_cells;
mod metadata;
mod next_header;
mod note_text;
mod notes;
mod ordinary_rows;
mod ordinary_shape;
mod parent_rows;
mod region;
mod rejected_row;
mod rejections;
mod row_classifier;
mod row_features;
mod row_kind;
mod row_range;
mod row_report;
mod section;
mod shifted_row;
mod side_by_side;
mod stacked_tables;
mod subtotal_mark;
mod sums;
mod table_summary;
mod term_search;
#[cfg(test)]
pub(crate) mod test_support;
mod totals;
mod trailers;
mod unverified_totals;

pub(crate) use first_region::detect_first_region;
pub(crate) use header::Header;
pub(crate) use header_builder::build_header;
pub(crate) use merged_cells::fill_merged_cells;
pub(crate) use note_text::is_error_message;
pub(crate) use region::{RegionContext, TableRegion};
pub use rejected_row::RejectedRow;
pub(crate) use rejections::{RejectSpool, Rejections};
pub(crate) use row_classifier::classify_rows;
pub(crate) use row_features::{RowFeatures, parse_configured_total_label};
pub use row_kind::RowKind;
pub(crate) use row_kind::RowRole;
pub use row_range::RowRange;
pub use row_report::RowReport;
pub(crate) use section::Section;
pub(crate) use shifted_row::{find_shifted_value, has_extra_field};
pub(crate) use side_by_side::find_table_columns;
pub(crate) use stacked_tables::split_stacked_tables;
pub use table_summary::TableSummary;
pub(crate) use table_summary::select_table;
