//! Validation of single values, with errors that name the key whichever layer provided it.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::Path;

use crate::airflow::ConnectionRef;
use crate::error::{Error, Result};
use crate::secret::Secret;
use crate::store::Location;

/// An error whose message is `key` followed by `predicate`.
pub fn setting_error(key: &str, predicate: impl Display) -> Error {
    Error::validation_error(format!("{key} {predicate}")).with_setting(key)
}

/// Looks `value` up among the names of `choices`.
pub fn parse_choice<T: Copy>(
    key: &str,
    value: Option<&str>,
    choices: &[(&str, T)],
) -> Result<Option<T>> {
    let Some(value) = value else {
        return Ok(None);
    };
    if let Some((_, choice)) = choices.iter().find(|(name, _)| *name == value) {
        return Ok(Some(*choice));
    }
    let names: Vec<_> = choices
        .iter()
        .map(|(name, _)| format!("{name:?}"))
        .collect();
    Err(setting_error(
        key,
        format!("must be one of {}, not {value:?}", names.join(", ")),
    ))
}

/// Converts `value`, which must be within `range`.
pub fn parse_in_range<T>(
    key: &str,
    value: Option<u64>,
    range: RangeInclusive<T>,
) -> Result<Option<T>>
where
    T: TryFrom<u64> + PartialOrd + Display,
{
    let Some(value) = value else {
        return Ok(None);
    };
    match T::try_from(value) {
        Ok(converted) if range.contains(&converted) => Ok(Some(converted)),
        _ => Err(setting_error(
            key,
            format!(
                "must be a number from {} to {}, not {value}",
                range.start(),
                range.end()
            ),
        )),
    }
}

/// Converts `value`, which must not be 0.
pub fn parse_positive_count(key: &str, value: Option<u64>) -> Result<Option<usize>> {
    if value == Some(0) {
        return Err(setting_error(key, "must be 1 or more, not 0"));
    }
    parse_in_range(key, value, 1..=usize::MAX)
}

/// Parses the location of a file that the job writes in addition to its result.
pub fn parse_output_file(key: &str, value: Option<&str>) -> Result<Option<Location>> {
    let Some(uri) = value else {
        return Ok(None);
    };
    let location = Location::parse_writable(key, uri).map_err(|error| error.with_setting(key))?;
    if uri == "-"
        || location.file_name().is_empty()
        || (location.is_local() && Path::new(uri).is_dir())
    {
        return Err(setting_error(key, format!("must name a file, not {uri:?}")));
    }
    Ok(Some(location))
}

/// Validates the ID of an Airflow connection.
pub fn parse_connection_id(key: &'static str, id: Option<&str>) -> Result<Option<ConnectionRef>> {
    id.map(|id| ConnectionRef::from_id(key, id)).transpose()
}

/// Wraps an Airflow connection that is provided as a URI or as JSON.
pub fn wrap_inline_connection(key: &'static str, text: Option<&Secret>) -> Option<ConnectionRef> {
    text.map(|text| ConnectionRef::Inline {
        setting: key,
        text: text.clone(),
    })
}
