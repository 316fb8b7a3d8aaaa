//! Explains why a column is text, where a person might have expected numbers or dates.

use std::fmt::Display;
use std::iter;

use super::date_rules::{detect_date_ambiguity, format_date_hint};
use super::inference::{has_exponent_codes, has_signed_codes};
use crate::cell::Cell;
use crate::error::SourceLocation;
use crate::options::ReadOptions;
use crate::profile::{
    CandidateTypes, ColumnStats, ExampleCell, ValueFlags, ValueKind, profile_cell,
};
use crate::sql_type::SqlType;

/// Why a column was inferred as text or JSON.
pub(super) struct InferenceNote {
    pub text: String,
    /// The cell that `text` quotes first.
    pub location: Option<SourceLocation>,
}

impl InferenceNote {
    /// A note that quotes `example`, and continues with `predicate`.
    fn from_example(example: &ExampleCell, predicate: impl Display) -> Self {
        Self {
            text: format!("{example} {predicate}"),
            location: Some(example.location()),
        }
    }
}

/// The reason for the inferred type `sql_type`, if it needs one.
pub(super) fn explain_inferred_type(
    stats: &ColumnStats,
    sql_type: &SqlType,
    options: &ReadOptions,
) -> Option<InferenceNote> {
    match sql_type {
        SqlType::Text if stats.typed_count() == 0 => explain_untyped_values(stats, options),
        SqlType::Text | SqlType::Json => explain_mixed_values(stats),
        _ => None,
    }
}

/// The members of a JSON column, at any depth, whose numbers become text. Each has its path below `path`.
pub(super) fn explain_text_members(
    stats: &ColumnStats,
    sql_type: &SqlType,
    path: &str,
) -> Vec<(String, InferenceNote)> {
    let Some(nested) = &stats.nested else {
        return Vec::new();
    };
    let members = match sql_type {
        SqlType::List(item) => vec![(format!("{path}[]"), &nested.items, &**item)],
        SqlType::Struct(fields) => fields
            .iter()
            .filter_map(|field| {
                Some((
                    format!("{path}.{}", field.name),
                    nested.keys.get(&field.key)?,
                    &field.sql_type,
                ))
            })
            .collect(),
        _ => Vec::new(),
    };
    let mut notes = Vec::new();
    for (path, stats, sql_type) in members {
        if *sql_type == SqlType::Text && stats.count_kind(ValueKind::Number) > 0 {
            notes.extend(explain_mixed_values(stats).map(|note| (path, note)));
        } else {
            notes.extend(explain_text_members(stats, sql_type, &path));
        }
    }
    notes
}

/// Examines only the first value, because the statistics retain no other.
fn explain_untyped_values(stats: &ColumnStats, options: &ReadOptions) -> Option<InferenceNote> {
    if !stats.has_any(ValueFlags::JSON) {
        return None;
    }
    let first = stats.first_example(ValueKind::Text)?;
    let profile = profile_cell(Cell::Field(first.text()), options);
    let predicate = match profile.kind {
        ValueKind::Number if profile.flags.contains(ValueFlags::CURRENCY) => return None,
        ValueKind::Number
            if profile
                .flags
                .intersects(ValueFlags::FRACTION | ValueFlags::AMBIGUOUS_DOT) =>
        {
            format!("is a JSON string; {}", format_types_hint("DOUBLE"))
        }
        ValueKind::Date if profile.candidates.intersects(CandidateTypes::LOCAL_DATE) => {
            "is not an ISO date, so JSON keeps it as written; read_options.dateformat converts it"
                .to_owned()
        }
        _ => return None,
    };
    Some(InferenceNote::from_example(first, predicate))
}

/// Names the cell that prevents the column from having the type of most of its values.
fn explain_mixed_values(stats: &ColumnStats) -> Option<InferenceNote> {
    let kind = ValueKind::TYPED
        .into_iter()
        .filter(|kind| stats.count_kind(*kind) > 0)
        .max_by_key(|kind| stats.count_kind(*kind))?;
    let first = stats.first_example(kind)?;
    let (description, candidates) = match kind {
        ValueKind::Number => ("numbers", CandidateTypes::NUMBER),
        ValueKind::Date => (
            "dates",
            CandidateTypes::LOCAL_DATE | CandidateTypes::ZONED_TIMESTAMP,
        ),
        ValueKind::Time => ("times", CandidateTypes::TIME | CandidateTypes::DURATION),
        _ => ("booleans", CandidateTypes::BOOL),
    };
    let mut conflict = stats.find_conflict(candidates);
    if kind == ValueKind::Bool {
        conflict = conflict.or(stats.first_example(ValueKind::Placeholder));
    }
    let Some(mut conflict) = conflict else {
        return explain_uniform_values(stats, kind);
    };
    // The first value conflicts with itself if it has too many digits, or if `detect_dates` is off.
    if conflict.to_string() == first.to_string() {
        conflict = iter::once(ValueKind::Text)
            .chain(ValueKind::TYPED)
            .filter(|other_kind| *other_kind != kind)
            .find_map(|other_kind| stats.first_example(other_kind))?;
    }
    Some(InferenceNote::from_example(
        conflict,
        format!("conflicts with {description} such as {first}"),
    ))
}

/// Explains a text column whose values are all of `kind`.
fn explain_uniform_values(stats: &ColumnStats, kind: ValueKind) -> Option<InferenceNote> {
    match kind {
        ValueKind::Number if !stats.has_any(ValueFlags::JSON) => explain_numbers(stats),
        ValueKind::Time => Some(InferenceNote::from_example(
            stats.find_conflict(CandidateTypes::TIME)?,
            format!("is no time of day; {}", format_types_hint("INTERVAL")),
        )),
        ValueKind::Date => {
            let ambiguity = detect_date_ambiguity(stats)?;
            let predicate = format!(
                "{}; {}",
                ambiguity.as_str(),
                format_date_hint(stats, "read_options.dateformat")
            );
            Some(InferenceNote::from_example(
                ambiguity.find_example(stats)?,
                predicate,
            ))
        }
        _ => None,
    }
}

/// Explains a text column of which each value alone is a number.
fn explain_numbers(stats: &ColumnStats) -> Option<InferenceNote> {
    let hint = format_types_hint("DOUBLE");
    let mut currencies = stats.list_currencies();
    if let (Some((_, first)), Some((_, second))) = (currencies.next(), currencies.next()) {
        return Some(InferenceNote::from_example(
            second,
            format!("has another currency than {first}"),
        ));
    }
    if let [(_, first), (_, second), ..] = stats.units.as_slice() {
        return Some(InferenceNote::from_example(
            second,
            format!("has another unit than {first}; {hint}"),
        ));
    }
    let predicate = if stats.allows_any(CandidateTypes::DIGITS_AS_TEXT) {
        "is stored as text"
    } else if stats.allows_any(CandidateTypes::PARENTHESIZED_CODE) {
        "may be a code"
    } else if has_exponent_codes(stats) {
        "is among values like 12E3, which may be codes"
    } else if has_signed_codes(stats) {
        "is among values like +49 or 2-, which may be codes"
    } else {
        return None;
    };
    Some(InferenceNote::from_example(
        stats.first_example(ValueKind::Number)?,
        format!("{predicate}; {hint}"),
    ))
}

fn format_types_hint(type_name: &str) -> String {
    format!("in read_options.types, {type_name} converts the column and VARCHAR keeps it")
}
