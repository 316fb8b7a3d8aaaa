//! The template variables and macros that derive from Airflow's logical date.

use jiff::civil::{Date, DateTime};
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use minijinja::ErrorKind;

use crate::error::{Error, Result};

/// The values of `ds`, `ds_nodash`, `ts` and `ts_nodash`.
pub fn build_date_variables(logical_date: &str) -> Result<[(&'static str, String); 4]> {
    let pieces = Pieces::parse(logical_date).map_err(|_| {
        Error::validation_error(format!("logical_date {logical_date:?} is not a date"))
            .with_hint("write it as 2026-07-01 or 2026-07-01T06:00:00+00:00")
    })?;
    let datetime = DateTime::from_parts(pieces.date(), pieces.time().unwrap_or_default());
    let offset_minutes = pieces.to_numeric_offset().unwrap_or(Offset::UTC).seconds() / 60;
    let sign = if offset_minutes < 0 { '-' } else { '+' };
    let offset = format!(
        "{sign}{:02}:{:02}",
        offset_minutes.abs() / 60,
        offset_minutes.abs() % 60
    );
    let fraction = if datetime.subsec_nanosecond() == 0 {
        ""
    } else {
        "%.6f"
    };
    let timestamp_format = format!("%Y-%m-%dT%H:%M:%S{fraction}{offset}");
    Ok([
        ("ds", datetime.strftime("%Y-%m-%d").to_string()),
        ("ds_nodash", datetime.strftime("%Y%m%d").to_string()),
        ("ts", datetime.strftime(&timestamp_format).to_string()),
        ("ts_nodash", datetime.strftime("%Y%m%dT%H%M%S").to_string()),
    ])
}

/// Airflow's `macros.ds_add`.
pub fn add_days(date: &str, day_count: i64) -> Result<String, minijinja::Error> {
    match date
        .parse::<Date>()
        .and_then(|date| date.checked_add(jiff::Span::new().try_days(day_count)?))
    {
        Ok(shifted) => Ok(shifted.to_string()),
        Err(source) => Err(minijinja::Error::new(
            ErrorKind::InvalidOperation,
            source.to_string(),
        )),
    }
}
