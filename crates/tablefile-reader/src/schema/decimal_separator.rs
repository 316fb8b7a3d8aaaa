//! Decides with which decimal separator each fragment writes each column.

use super::column::Column;
use super::fragment::TableFragment;
use super::inference::can_be_numbers;
use super::table_schema::TableSchema;
use crate::cell::LocaleHint;
use crate::error::{ReadError, ReadErrorKind, Result};
use crate::options::{DecimalSeparator, ReadOptions};
use crate::profile::{CandidateTypes, ColumnStats, ValueFlags};

/// One cell that needs a separator decides for at most this many ambiguous cells, if they become thousands.
const MAX_AMBIGUOUS_CELLS_PER_EVIDENCE: u64 = 100;
const LOCALE_HINT_COUNT: usize = LocaleHint::ContinentalIfDottedDates as usize + 1;
/// Currencies whose amounts are not written with a decimal comma and three decimals.
const COMMA_GROUPING_CURRENCIES: [&str; 5] = ["$", "£", "¥", "₹", "US$"];

/// What can decide an ambiguous number such as `1,234`, from the strongest evidence to the weakest.
struct SeparatorEvidence {
    configured: Option<DecimalSeparator>,
    /// From the column's values in this fragment.
    in_fragment_column: Option<DecimalSeparator>,
    /// From the column's values in all fragments.
    in_table_column: Option<DecimalSeparator>,
    /// From all numeric columns of this fragment.
    in_fragment: Option<DecimalSeparator>,
    /// From all numeric columns of all fragments.
    in_table: Option<DecimalSeparator>,
}

/// Sets the separator of every numeric column of every grid.
///
/// Records always have a dot: `decimal_separator` does not apply to them, so nothing could correct
/// another decision.
pub(super) fn resolve_separators(
    schema: &mut TableSchema,
    fragments: &[TableFragment],
    options: &ReadOptions,
) -> Result<()> {
    let numeric_stats: Vec<_> = schema
        .columns
        .iter()
        .filter(|column| is_evidence(column, options))
        .map(|column| &column.stats)
        .collect();
    let in_table = detect_common_separator(numeric_stats.iter().copied());
    let evidence_counts = count_evidence(schema, fragments, options);
    let mut ambiguous_indexes = Vec::new();
    for (fragment, mappings) in fragments.iter().zip(&mut schema.mappings) {
        if !fragment.is_grid() {
            continue;
        }
        let in_fragment =
            detect_common_separator(fragment.columns.iter().map(|column| &column.stats));
        for (index, (column, mapping)) in schema.columns.iter().zip(mappings).enumerate() {
            if let Some(mapping) = mapping
                && is_numeric(column, options)
            {
                let stats = &fragment.columns[mapping.column_index].stats;
                let evidence = SeparatorEvidence {
                    configured: options.numbers.decimal_separator,
                    in_fragment_column: detect_separator(stats.flags),
                    in_table_column: detect_separator(column.stats.flags),
                    in_fragment,
                    in_table,
                };
                let selected = select_separator(stats, fragment, &evidence).and_then(|separator| {
                    if evidence.configured.is_none() {
                        let counts =
                            evidence_counts[fragment.source.info.traits.locale_hint as usize];
                        validate_evidence(
                            column,
                            stats,
                            fragment,
                            separator,
                            counts[separator as usize],
                            &numeric_stats,
                        )?;
                    }
                    Ok(separator)
                });
                match selected {
                    Ok(separator) => mapping.separator = separator,
                    Err(_) if options.numbers.allows_ambiguous_separator => {
                        ambiguous_indexes.push(index)
                    }
                    Err(error) => return Err(error),
                }
            }
        }
    }
    for index in ambiguous_indexes {
        schema.columns[index].has_ambiguous_separator = true;
    }
    Ok(())
}

/// Counts the cells that need each separator, by locale hint: a file in another dialect may be from another locale.
fn count_evidence(
    schema: &TableSchema,
    fragments: &[TableFragment],
    options: &ReadOptions,
) -> [[u64; 2]; LOCALE_HINT_COUNT] {
    let mut counts = [[0; 2]; LOCALE_HINT_COUNT];
    for (column_index, _) in schema
        .columns
        .iter()
        .enumerate()
        .filter(|(_, column)| is_evidence(column, options))
    {
        for (fragment_index, fragment) in fragments.iter().enumerate() {
            if let Some(column) =
                schema.get_fragment_column(fragments, fragment_index, column_index)
            {
                let [dot_count, comma_count] =
                    &mut counts[fragment.source.info.traits.locale_hint as usize];
                *dot_count += column.stats.separator_counts[DecimalSeparator::Dot as usize];
                *comma_count += column.stats.separator_counts[DecimalSeparator::Comma as usize];
            }
        }
    }
    counts
}

fn is_evidence(column: &Column, options: &ReadOptions) -> bool {
    is_numeric(column, options) || can_be_numbers(&column.stats)
}

fn is_numeric(column: &Column, options: &ReadOptions) -> bool {
    if column.is_declared {
        column.sql_type.is_number()
    } else {
        !options.types.all_varchar && can_be_numbers(&column.stats)
    }
}

/// The separator that the cells behind `flags` require, if they agree.
fn detect_separator(flags: ValueFlags) -> Option<DecimalSeparator> {
    match (
        flags.contains(ValueFlags::ONLY_DOT),
        flags.contains(ValueFlags::ONLY_COMMA),
    ) {
        (true, false) => Some(DecimalSeparator::Dot),
        (false, true) => Some(DecimalSeparator::Comma),
        _ => None,
    }
}

/// The separator on which the numeric ones among `columns` agree.
fn detect_common_separator<'a>(
    columns: impl Iterator<Item = &'a ColumnStats>,
) -> Option<DecimalSeparator> {
    let numeric_columns = columns.filter(|stats| can_be_numbers(stats));
    detect_separator(numeric_columns.fold(ValueFlags::empty(), |flags, stats| flags | stats.flags))
}

fn select_separator(
    stats: &ColumnStats,
    fragment: &TableFragment,
    evidence: &SeparatorEvidence,
) -> Result<DecimalSeparator> {
    let decided = evidence
        .configured
        .or(evidence.in_fragment_column)
        .or(evidence.in_table_column)
        .or(evidence.in_fragment);
    if let Some(separator) = decided {
        return Ok(separator);
    }
    if stats.has_any(ValueFlags::AMBIGUOUS_SEPARATOR)
        && let Some(example) = &stats.first_ambiguous
        && may_have_decimal_comma(stats, fragment)
    {
        return evidence.in_table.ok_or_else(|| {
            ambiguous_number_error(format!(
                "{example} can be read as a fraction or as thousands"
            ))
        });
    }
    Ok(DecimalSeparator::Dot)
}

/// Whether the fragment's locale, or a value such as `1,234`, makes a decimal comma plausible.
fn may_have_decimal_comma(stats: &ColumnStats, fragment: &TableFragment) -> bool {
    let has_ambiguous_comma = stats.has_any(ValueFlags::AMBIGUOUS_COMMA)
        && !stats
            .list_currencies()
            .any(|(currency, _)| COMMA_GROUPING_CURRENCIES.contains(&currency.as_str()));
    match fragment.source.info.traits.locale_hint {
        LocaleHint::DecimalDot => false,
        LocaleHint::Continental => true,
        LocaleHint::ContinentalIfDottedDates => {
            has_ambiguous_comma
                || fragment
                    .columns
                    .iter()
                    .any(|column| column.stats.has_any(ValueFlags::DOTTED_DATE))
        }
        LocaleHint::Unknown => has_ambiguous_comma,
    }
}

/// Fails if the `evidence_count` cells that need `separator` are too few to decide the ambiguous cells of `stats`.
///
/// Such cells are more likely typing errors than evidence, and would change a column by a factor of 1,000.
fn validate_evidence(
    column: &Column,
    stats: &ColumnStats,
    fragment: &TableFragment,
    separator: DecimalSeparator,
    evidence_count: u64,
    numeric_stats: &[&ColumnStats],
) -> Result<()> {
    let index = separator as usize;
    let Some(example) = stats
        .first_ambiguous
        .as_ref()
        .filter(|_| stats.ambiguous_number_count > 0)
    else {
        return Ok(());
    };
    let ambiguous_count = column.stats.ambiguous_number_count;
    let becomes_thousands =
        stats.has_any([ValueFlags::AMBIGUOUS_COMMA, ValueFlags::AMBIGUOUS_DOT][index]);
    let is_outnumbered = evidence_count * MAX_AMBIGUOUS_CELLS_PER_EVIDENCE < ambiguous_count;
    let is_single_outlier =
        evidence_count == 1 && column.stats.separator_counts[index] == 1 && ambiguous_count > 2;
    let is_insufficient = match (fragment.source.info.traits.locale_hint, separator) {
        (LocaleHint::DecimalDot, DecimalSeparator::Comma) => evidence_count <= 1 || is_outnumbered,
        (LocaleHint::DecimalDot, DecimalSeparator::Dot) => false,
        (LocaleHint::Continental, DecimalSeparator::Dot) => {
            becomes_thousands && (is_single_outlier || is_outnumbered)
        }
        (_, DecimalSeparator::Comma) if !may_have_decimal_comma(stats, fragment) => {
            is_single_outlier || is_outnumbered
        }
        _ => becomes_thousands && is_outnumbered,
    };
    let other_types = [
        CandidateTypes::INTEGER_COMMA | CandidateTypes::DOUBLE_COMMA,
        CandidateTypes::INTEGER_DOT | CandidateTypes::DOUBLE_DOT,
    ][index];
    let cause = numeric_stats
        .iter()
        .filter(|stats| stats.separator_counts[index] > 0)
        .find_map(|stats| stats.find_conflict(other_types));
    match cause {
        Some(cause) if is_insufficient => Err(ambiguous_number_error(format!(
            "{example} can be read as a fraction or as thousands, and too few values, such as {cause}, decide which"
        ))),
        _ => Ok(()),
    }
}

fn ambiguous_number_error(message: String) -> ReadError {
    ReadError::new(ReadErrorKind::AmbiguousValue, message)
        .with_hint("set read_options.decimal_separator to \".\" if 1.5 is one and a half, or to \",\" if 1,5 is")
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use DecimalSeparator::{Comma, Dot};
    use serde_json::{Value, json};

    use super::*;
    use crate::cell::SourceTraits;
    use crate::layout::test_support::{build_text_source, parse_options};
    use crate::schema::fragment_builder::{ProfileMode, build_fragment};
    use crate::schema::settings::ReadSettings;
    use crate::schema::union::union_columns;

    fn resolve_files(files: &[&str], delimiter: &str, options: Value) -> Result<TableSchema> {
        let settings = ReadSettings {
            options: parse_options(options),
            ..ReadSettings::default()
        };
        let mut fragments = Vec::new();
        for text in files {
            let source = build_text_source(text, delimiter, usize::MAX);
            fragments.push(build_fragment(source, &settings, ProfileMode::AllRows)?);
        }
        let mut schema = union_columns(&fragments, &settings.options)?;
        resolve_separators(&mut schema, &fragments, &settings.options)?;
        Ok(schema)
    }

    /// The separator of the first column in each file.
    fn detect_separators(files: &[&str], delimiter: &str, options: Value) -> Vec<DecimalSeparator> {
        let schema = resolve_files(files, delimiter, options).unwrap();
        (0..files.len())
            .map(|index| schema.get_separator(index, 0))
            .collect()
    }

    #[test]
    fn ambiguous_column_gets_separator_of_each_file() {
        let files = ["n;m;k\n1,234;0,5;1", "n;m;k\n1,234;1;0.5"];
        assert_eq!(detect_separators(&files, ";", json!({})), [Comma, Dot]);
    }

    #[test]
    fn ambiguous_value_follows_strongest_evidence() {
        let ambiguous = "n;m\n1,234;0.5";
        assert_eq!(detect_separators(&[ambiguous], ";", json!({})), [Dot]);
        assert_eq!(
            detect_separators(&[ambiguous, "n;m\n1,5;1"], ";", json!({})),
            [Comma, Comma]
        );
        assert_eq!(
            detect_separators(&[ambiguous], ";", json!({"decimal_separator": ","})),
            [Comma]
        );
        let files = ["n;m\n1,234;1", "n;m\n1;0,5"];
        assert_eq!(detect_separators(&files, ";", json!({})), [Comma, Comma]);
    }

    #[test]
    fn ambiguous_dot_is_error_only_in_continental_file() {
        for (text, delimiter, is_error) in [
            ("n,d\n1.234,13.07.2026", ",", false),
            ("n\td\n1.234\tx", "\t", false),
            ("n\td\n1.234\t13.07.2026", "\t", true),
            ("n;d\n1.234;x", ";", true),
        ] {
            let kind = resolve_files(&[text], delimiter, json!({}))
                .err()
                .map(|error| error.kind());
            assert_eq!(
                kind,
                is_error.then_some(ReadErrorKind::AmbiguousValue),
                "{text}"
            );
        }
    }

    #[test]
    fn outlier_never_decides_against_file_locale() {
        let many_fractions = "1.250\n".repeat(201);
        for (text, delimiter, is_error) in [
            ("n|m\n1.250|1.234.567", ",", true),
            ("n|m\n1.250|0,5\n1|0,5", ",", false),
            ("n\n1.250\n2.375\n3.125\n1,5", "\t", true),
            ("n\n1.250\n2.375\n3.125\n1,5", ";", false),
            ("n\n1,250\n2,375\n3,125\n1.5", ";", true),
            ("n\n1,250\n2,375\n3,125\n1.5", "\t", false),
            (&format!("n\n{many_fractions}1,5\n2,5"), ";", true),
        ] {
            // The source splits at `|`, so that values may contain any delimiter.
            let mut source = build_text_source(text, "|", usize::MAX);
            Arc::make_mut(&mut source.info).traits = SourceTraits::from_delimiter(delimiter);
            let settings = ReadSettings::default();
            let fragments = [build_fragment(source, &settings, ProfileMode::AllRows).unwrap()];
            let mut schema = union_columns(&fragments, &settings.options).unwrap();
            let result = resolve_separators(&mut schema, &fragments, &settings.options);
            assert_eq!(result.is_err(), is_error, "{text:?} with {delimiter:?}");
        }
    }
}
