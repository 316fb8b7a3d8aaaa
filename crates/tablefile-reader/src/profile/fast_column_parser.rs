//! The fast path for a column whose cells are in the formats that programs write.
//!
//! It applies no rule of its own. It sorts cells into a few [`FormatClass`]es, such that all cells of one class have
//! the same profile apart from their amount. So the general path needs to see only the first cell of each class, and
//! the cells that are in none.

use std::cell::OnceCell;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Date32Array, Float64Array, Int64Array, TimestampMicrosecondArray,
};
use arrow_buffer::{BooleanBuffer, NullBuffer, NullBufferBuilder};

use super::cell_profile::{profile_cell, profile_text};
use super::column_stats::{ColumnStats, ProfileContext};
use super::date_profile::NANOSECOND_RANGE_DAYS;
use super::fast_numbers::{parse_number_cell, sample_separator};
use super::flags::ValueFlags;
use super::format_class::FormatClass;
use super::profile_type::ValueKind;
use crate::cell::calendar::MICROS_PER_DAY;
use crate::cell::{Cell, CellAddress, Row};
use crate::options::{DecimalSeparator, ReadOptions};
use crate::sql_type::SqlType;
use crate::value::{
    Currency, DateFormat, ParsedDateTime, Unit, is_null_string, is_total_label, parse_bool,
};

/// One column of consecutive rows, parsed by the fast path.
pub struct FastColumn {
    values: FastValues,
    classes: FormatClass,
    /// The unit of the formatted numbers.
    unit: Unit,
    /// The number of cells in [`FormatClass::ANY_FRACTION`], which all have the same separator.
    fraction_count: u64,
    /// The ascending indexes of the rows that no earlier row represents.
    slow_path_rows: Vec<usize>,
    /// The indexes of the rows that have no cell in this column.
    empty_rows: Vec<usize>,
}

/// One value for each row.
enum FastValues {
    Numbers(Vec<f64>),
    /// Microseconds since 1970.
    Timestamps(Vec<i64>),
    Booleans(Vec<bool>),
    /// Text stays in its block.
    Text,
}

impl FastColumn {
    /// Parses the cells in `column` as values of `kind`.
    pub fn parse_as(rows: &[Row<'_>], column: u32, kind: ValueKind, options: &ReadOptions) -> Self {
        let parser = FastColumnParser {
            rows,
            column,
            options,
        };
        match kind {
            ValueKind::Number => {
                let separator = options
                    .numbers
                    .decimal_separator
                    .unwrap_or_else(|| sample_separator(rows, column));
                let unit = OnceCell::new();
                let parsed = parser.parse_cells(FastValues::Numbers, |cell| {
                    parse_number_cell(cell, separator, &unit)
                });
                Self {
                    unit: unit.into_inner().unwrap_or_default(),
                    ..parsed
                }
            }
            ValueKind::Date => parser.parse_cells(FastValues::Timestamps, parse_timestamp_cell),
            ValueKind::Bool => parser.parse_cells(FastValues::Booleans, parse_bool_cell),
            _ => parser.parse_cells(
                |_| FastValues::Text,
                |cell| Some(((), classify_text_cell(cell, options)?)),
            ),
        }
    }

    /// Parses the cells in `column` as the kind of the first one that has a value.
    pub fn parse_detected(rows: &[Row<'_>], column: u32, options: &ReadOptions) -> Self {
        let kind = rows
            .iter()
            .filter_map(|row| Some(profile_cell(row.get_cell(column)?, options).kind))
            .find(|kind| kind.is_typed() || *kind == ValueKind::Text);
        Self::parse_as(rows, column, kind.unwrap_or(ValueKind::Text), options)
    }

    /// Adds the cells to `stats`, and returns whether any is a total label. `rows` and `column` are those parsed.
    pub fn add_to_stats(
        &self,
        stats: &mut ColumnStats,
        rows: &[Row<'_>],
        column: u32,
        context: ProfileContext<'_>,
    ) -> bool {
        let mut start = 0;
        let mut has_total_label = false;
        for end in self.slow_path_rows.iter().copied().chain([rows.len()]) {
            let (kind, amounts) = match &self.values {
                FastValues::Numbers(numbers) => (ValueKind::Number, &numbers[start..end]),
                FastValues::Timestamps(_) => (ValueKind::Date, &[][..]),
                FastValues::Booleans(_) => (ValueKind::Bool, &[][..]),
                FastValues::Text => (ValueKind::Text, &[][..]),
            };
            stats.add_repeats(kind, end - start, amounts);
            if let Some(row) = rows.get(end)
                && let Some(cell) = row.get_cell(column)
            {
                has_total_label |= stats.add_cell(
                    cell,
                    CellAddress {
                        row: row.number,
                        column,
                    },
                    context,
                );
            }
            start = end + 1;
        }
        // The general path has counted the first fraction of each class, unless they are no evidence of a separator.
        for (index, count) in stats.separator_counts.iter_mut().enumerate() {
            let classes = self.classes
                & (FormatClass::FRACTIONS[index] | FormatClass::FORMATTED_FRACTIONS[index]);
            if *count > 0 && !classes.is_empty() {
                *count += self.fraction_count - u64::from(classes.bits().count_ones());
            }
        }
        has_total_label
    }

    /// Converts the values to an array of `sql_type`, if every cell is in a class that is valid for that type.
    /// `currency` is the only one that the column allows.
    pub fn into_array(
        self,
        sql_type: &SqlType,
        separator: DecimalSeparator,
        currency: Option<Currency>,
    ) -> Option<ArrayRef> {
        if matches!(self.unit, Unit::Currency(actual) if Some(actual) != currency) {
            return None;
        }
        let classes = self.classes.difference(FormatClass::EMPTY);
        let double_classes = FormatClass::from_double_separator(separator);
        let array: ArrayRef = match (self.values, sql_type) {
            (FastValues::Numbers(numbers), SqlType::Double) if double_classes.contains(classes) => {
                let nulls = build_null_buffer(&self.empty_rows, numbers.len());
                Arc::new(Float64Array::new(numbers.into(), nulls))
            }
            (FastValues::Numbers(numbers), &SqlType::BIGINT)
                if FormatClass::INTEGERS.contains(classes) =>
            {
                let nulls = build_null_buffer(&self.empty_rows, numbers.len());
                Arc::new(Int64Array::new(
                    numbers.iter().map(|number| *number as i64).collect(),
                    nulls,
                ))
            }
            (FastValues::Timestamps(timestamps), SqlType::Date)
                if FormatClass::DATES.contains(classes) =>
            {
                let nulls = build_null_buffer(&self.empty_rows, timestamps.len());
                let days = timestamps
                    .iter()
                    .map(|micros| (micros / MICROS_PER_DAY) as i32);
                Arc::new(Date32Array::new(days.collect(), nulls))
            }
            (FastValues::Timestamps(timestamps), &SqlType::TIMESTAMP)
                if !classes.contains(FormatClass::OTHER) =>
            {
                let nulls = build_null_buffer(&self.empty_rows, timestamps.len());
                Arc::new(TimestampMicrosecondArray::new(timestamps.into(), nulls))
            }
            (FastValues::Booleans(booleans), SqlType::Boolean)
                if FormatClass::INTEGERS.contains(classes) =>
            {
                let nulls = build_null_buffer(&self.empty_rows, booleans.len());
                let bits = BooleanBuffer::collect_bool(booleans.len(), |index| booleans[index]);
                Arc::new(BooleanArray::new(bits, nulls))
            }
            _ => return None,
        };
        Some(array)
    }

    /// Returns the kind to parse a column of `sql_type` as, if [`FastColumn::into_array`] supports that type.
    pub fn find_kind(sql_type: &SqlType) -> Option<ValueKind> {
        match *sql_type {
            SqlType::Double | SqlType::BIGINT => Some(ValueKind::Number),
            SqlType::Date | SqlType::TIMESTAMP => Some(ValueKind::Date),
            SqlType::Boolean => Some(ValueKind::Bool),
            _ => None,
        }
    }
}

/// Builds the validity bitmap of `length` values, of which those at `null_indexes` are NULL.
pub fn build_null_buffer(null_indexes: &[usize], length: usize) -> Option<NullBuffer> {
    let mut builder = NullBufferBuilder::new(length);
    builder.append_n_non_nulls(length);
    for index in null_indexes {
        builder.set_bit(*index, false);
    }
    builder.finish()
}

struct FastColumnParser<'a> {
    rows: &'a [Row<'a>],
    column: u32,
    options: &'a ReadOptions,
}

impl<'a> FastColumnParser<'a> {
    /// Never inlined, so that each instance of the loop is optimized around its one `parse_cell`.
    #[inline(never)]
    fn parse_cells<T: Default + Copy>(
        &self,
        wrap_values: fn(Vec<T>) -> FastValues,
        parse_cell: impl Fn(Cell<'a>) -> Option<(T, FormatClass)>,
    ) -> FastColumn {
        let Self {
            rows,
            column,
            options,
        } = *self;
        let has_text_options = options.types.has_date_formats()
            || !options.types.detect_dates
            || !options.nulls.nullstr.is_empty();
        let mut values = vec![T::default(); rows.len()];
        let mut classes = FormatClass::empty();
        let mut fraction_count = 0;
        let mut slow_path_rows = Vec::new();
        let mut empty_rows = Vec::new();
        for (index, (row, value)) in rows.iter().zip(&mut values).enumerate() {
            let class;
            (*value, class) = match row.get_cell(column) {
                Some(cell) if has_text_options && is_affected_by_options(cell, options) => {
                    (T::default(), FormatClass::OTHER)
                }
                Some(cell) => parse_cell(cell).unwrap_or((T::default(), FormatClass::OTHER)),
                None => (T::default(), FormatClass::EMPTY),
            };
            fraction_count += u64::from(class.intersects(FormatClass::ANY_FRACTION));
            let represented_classes = classes.difference(FormatClass::ALWAYS_SLOW_PATH);
            if !represented_classes.intersects(class) {
                slow_path_rows.push(index);
                if class == FormatClass::EMPTY {
                    empty_rows.push(index);
                }
                classes |= class;
            }
        }
        FastColumn {
            values: wrap_values(values),
            classes,
            unit: Unit::None,
            fraction_count,
            slow_path_rows,
            empty_rows,
        }
    }
}

/// Whether `nullstr`, a declared date format or `detect_dates: false` changes how the cell is parsed.
#[inline(never)]
fn is_affected_by_options(cell: Cell<'_>, options: &ReadOptions) -> bool {
    let (Cell::Field(text) | Cell::Text(text) | Cell::JsonString(text)) = cell else {
        return false;
    };
    is_null_string(text, options)
        || ParsedDateTime::parse_declared(text, options).is_some()
        || (!options.types.detect_dates && ParsedDateTime::parse_any(text).is_some())
}

/// Parses a date or a timestamp as microseconds since 1970.
#[inline(always)]
fn parse_timestamp_cell(cell: Cell<'_>) -> Option<(i64, FormatClass)> {
    let datetime = match cell {
        Cell::Date(days) => {
            return Some((
                i64::from(days).checked_mul(MICROS_PER_DAY)?,
                FormatClass::STORED_DATE,
            ));
        }
        Cell::Timestamp(micros) => return Some((micros, FormatClass::STORED_TIMESTAMP)),
        Cell::Field(text) => ParsedDateTime::parse_any(text)?,
        Cell::JsonString(text) => ParsedDateTime::parse_strict_iso(text)?,
        _ => return None,
    };
    let (date_class, timestamp_class) = match datetime.format {
        DateFormat::Iso => (FormatClass::ISO_DATE, FormatClass::ISO_TIMESTAMP),
        DateFormat::Dotted => (FormatClass::DOTTED_DATE, FormatClass::DOTTED_TIMESTAMP),
        _ => return None,
    };
    let days = i64::from(datetime.days[0]?);
    let nanos = datetime.time.unwrap_or(0);
    if datetime.offset.is_some()
        || datetime.short_year.is_some()
        || nanos % 1000 != 0
        || days.abs() >= NANOSECOND_RANGE_DAYS
    {
        return None;
    }
    let class = if datetime.time.is_some() {
        timestamp_class
    } else {
        date_class
    };
    Some((days * MICROS_PER_DAY + nanos / 1000, class))
}

#[inline(always)]
fn parse_bool_cell(cell: Cell<'_>) -> Option<(bool, FormatClass)> {
    match cell {
        Cell::Bool(value) => Some((value, FormatClass::STORED_INTEGER)),
        Cell::Field(text) => Some((parse_bool(text)?, FormatClass::SIMPLE)),
        _ => None,
    }
}

/// Returns the class of a cell that can only be text, and is not a total label.
#[inline(always)]
fn classify_text_cell(cell: Cell<'_>, options: &ReadOptions) -> Option<FormatClass> {
    match cell {
        Cell::Field(text) | Cell::Text(text) => {
            let profile = profile_text(text, options);
            let class = if profile.flags.contains(ValueFlags::PADDED) {
                FormatClass::PADDED_TEXT
            } else {
                FormatClass::SIMPLE
            };
            (profile.kind == ValueKind::Text && !is_total_label(text)).then_some(class)
        }
        Cell::JsonString(text) => ParsedDateTime::parse_strict_iso(text)
            .is_none()
            .then_some(FormatClass::SIMPLE),
        _ => None,
    }
}

#[cfg(test)]
mod tests;
