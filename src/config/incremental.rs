//! Resolves the settings that make a job load only new files.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

use super::options::InputPolicyOptions;
use super::values::{parse_output_file, setting_error};
use crate::error::{Error, Result};
use crate::incremental::{ForgetPattern, IncrementalConfig, SyncConfig};

const STATE_HINT: &str = "add --state with the path or URI of a JSON file";

/// Returns `None` if `state` is not set.
pub fn resolve_incremental(
    options: &InputPolicyOptions,
    is_sync: bool,
) -> Result<Option<IncrementalConfig>> {
    let modified_since = options
        .modified_since
        .as_deref()
        .or(options.initial_last_modified.as_deref());
    let modified_since = parse_time_setting("modified_since", modified_since)?;
    let purge = options.purge.unwrap_or(false);
    let sync = resolve_sync(options, is_sync)?;
    match parse_output_file("state", options.state.as_deref())? {
        Some(state) => Ok(Some(IncrementalConfig {
            state,
            modified_since,
            purge,
            purges_unread_sheets: options.purge_unread_sheets.unwrap_or(false),
            allow_duplicate_files: options.allow_duplicate_files.unwrap_or(false),
            sync,
        })),
        None if is_sync => Err(setting_error(
            "mode",
            "is sync, which needs state to record the loaded files",
        )
        .with_hint(STATE_HINT)),
        None if purge => Err(missing_state_error("purge")),
        None if modified_since.is_some() => Err(missing_state_error("modified_since")),
        None => Ok(None),
    }
}

fn resolve_sync(options: &InputPolicyOptions, is_sync: bool) -> Result<Option<SyncConfig>> {
    let config = SyncConfig {
        is_reload: options.reload.unwrap_or(false),
        forget_patterns: options
            .forget
            .iter()
            .flatten()
            .map(|pattern| ForgetPattern::new(pattern))
            .collect::<Result<_>>()?,
    };
    let key = match (is_sync, config.is_reload, config.forget_patterns.is_empty()) {
        (true, ..) => return Ok(Some(config)),
        (false, false, true) => return Ok(None),
        (false, true, _) => "reload",
        (false, false, false) => "forget",
    };
    Err(setting_error(key, "is for the mode sync, with state"))
}

fn missing_state_error(key: &str) -> Error {
    setting_error(key, "needs state, which records the loaded files").with_hint(STATE_HINT)
}

/// Parses `value`, the date or time in the setting `key`.
pub fn parse_time_setting(key: &str, value: Option<&str>) -> Result<Option<Timestamp>> {
    let Some(text) = value else {
        return Ok(None);
    };
    parse_timestamp(text).map(Some).ok_or_else(|| {
        setting_error(
            key,
            format!("must be a date or a time such as 2026-07-01 or 2026-07-01T06:00:00+03:00, not {text:?}"),
        )
    })
}

/// A time without an offset is in UTC.
fn parse_timestamp(text: &str) -> Option<Timestamp> {
    let pieces = Pieces::parse(text).ok()?;
    let datetime = DateTime::from_parts(pieces.date(), pieces.time().unwrap_or_default());
    pieces
        .to_numeric_offset()
        .unwrap_or(Offset::UTC)
        .to_timestamp(datetime)
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_modified_since(text: &str) -> Result<Timestamp> {
        parse_time_setting("modified_since", Some(text)).map(Option::unwrap)
    }

    #[test]
    fn modified_since_defaults_to_utc() {
        assert_eq!(
            parse_modified_since("2026-07-01").unwrap().to_string(),
            "2026-07-01T00:00:00Z"
        );
        assert_eq!(
            parse_modified_since("2026-07-01T06:00:00+03:00")
                .unwrap()
                .to_string(),
            "2026-07-01T03:00:00Z"
        );
        assert_eq!(
            parse_modified_since("yesterday").unwrap_err().setting(),
            Some("modified_since")
        );
    }

    #[test]
    fn purge_requires_state() {
        let options = InputPolicyOptions {
            purge: Some(true),
            ..InputPolicyOptions::default()
        };
        assert_eq!(
            resolve_incremental(&options, false).unwrap_err().setting(),
            Some("purge")
        );
    }
}
