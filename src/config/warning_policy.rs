//! The setting `fail_on_warning`.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::deserialize::{convert_to_strings, invalid_type_error};
use super::values::setting_error;
use crate::error::{Error, Result, list_reported_warnings};

/// The value of the flag when it is given no codes.
const ALL_CODES: &str = "all";
/// The code of every warning. A misspelled code would otherwise never fail a run.
const WARNING_CODES: &str = "\
    adjustment_skipped all_null_column_created bad_file column_not_typed commit_marker_not_removed connection_host_ignored \
    contract_needs_choice destination_not_read destination_schemas_differ download_length_unknown \
    duckdb_detach_failed \
    ducklake_detach_failed duplicate_file_loaded duplicate_input empty_input_path empty_named_cell \
    entire_bucket_listed error_cell_is_null filename_format_mismatch first_row_read_as_data forget_matches_nothing \
    header_has_numbers input_copy_not_deleted invalid_value_is_null irregular_file_skipped json_schema_differs \
    latest_file_empty lease_not_released many_partitions no_table non_atomic_replace non_finite_written_as_null \
    output_file_not_created padded_text placeholder_is_null purge_skipped_changed_input \
    purge_skipped_partial_input rows_rejected s3_upload_abort_failed source_has_no_files staging_cleanup_failed \
    staging_fallback statement_not_cancelled subdirectories_skipped table_column_name_changed table_recreated timestamp_truncated \
    total_not_verified unlabelled_total_skipped unread_sheets unset_variable upload_abort_failed \
    upload_abort_timed_out";

/// The warnings that fail a run.
#[derive(Debug, Clone, Default)]
pub struct WarningPolicy {
    codes: Vec<String>,
}

impl WarningPolicy {
    /// Parses entries that are each a comma-separated list of codes.
    pub(super) fn from_entries(entries: &[String]) -> Result<Self> {
        let codes: Vec<_> = entries
            .iter()
            .flat_map(|entry| entry.split(','))
            .map(|code| code.trim().to_owned())
            .collect();
        let is_code = |code: &String| {
            code == ALL_CODES || WARNING_CODES.split(' ').any(|known| known == code)
        };
        if let Some(invalid) = codes.iter().find(|code| !is_code(code)) {
            return Err(setting_error(
                "fail_on_warning",
                format!("must be codes of warnings, such as rows_rejected, not {invalid:?}"),
            )
            .with_hint("use a code from the result's warnings, and name the inputs before --fail-on-warning"));
        }
        Ok(Self { codes })
    }

    /// Fails if the run has reported one of these warnings.
    pub fn reject_warnings(&self) -> Result<()> {
        let mut warnings = list_reported_warnings();
        warnings.retain(|warning| {
            self.codes
                .iter()
                .any(|code| *code == warning.code || code == ALL_CODES)
        });
        if warnings.is_empty() {
            return Ok(());
        }
        let mut error =
            Error::validation_error("fail_on_warning is set, and the run has warnings:");
        for warning in warnings {
            error = error.with_detail(format!(
                "{} ({}): {}",
                warning.code, warning.count, warning.message
            ));
        }
        Err(error)
    }
}

/// Deserializes a boolean, a string of codes, or a list of them.
pub fn deserialize_warning_codes<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Vec<String>>, D::Error> {
    let codes = match Value::deserialize(deserializer)? {
        Value::Null => return Ok(None),
        Value::Bool(is_set) => Some(Vec::from_iter(is_set.then(|| ALL_CODES.to_owned()))),
        Value::String(codes) => Some(vec![codes]),
        Value::Array(items) => convert_to_strings(items),
        _ => None,
    };
    codes
        .map(Some)
        .ok_or_else(|| invalid_type_error::<D>("true, false, or a list of warning codes"))
}
