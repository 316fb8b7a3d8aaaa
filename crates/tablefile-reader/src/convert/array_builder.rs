//! Builds an Arrow array from the cells of one column.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::types::{
    Date32Type, Float64Type, Int64Type, Time64MicrosecondType, TimestampMicrosecondType,
    TimestampNanosecondType,
};
use arrow_array::{ArrayRef, ArrowPrimitiveType, BooleanArray, PrimitiveArray, StringArray};
use arrow_buffer::{BooleanBuffer, NullBuffer};

use super::cell_parser::{CellParser, is_missing_value, is_valid_json};
use super::cell_sequence::CellSequence;
use super::physical_type::to_physical_type;
use crate::cell::Cell;
use crate::error::Result;
use crate::options::DecimalSeparator;
use crate::profile::build_null_buffer;
use crate::schema::treats_placeholders_as_null;
use crate::sql_type::SqlType;

/// Returns the indexes of the strings that a SQL engine cannot cast to a type.
///
/// It is called for the types that the reader does not parse itself, such as `ENUM` and `UUID`.
pub type CastValidator<'a> = &'a (dyn Fn(&SqlType, &StringArray) -> Result<Vec<usize>> + Sync);

/// A [`CastValidator`] that accepts every string.
pub(crate) fn accept_all_casts(_: &SqlType, _: &StringArray) -> Result<Vec<usize>> {
    Ok(Vec::new())
}

pub(super) struct ArrayBuilder<'a> {
    pub parser: CellParser<'a>,
    pub validator: CastValidator<'a>,
}

/// An array of a column's physical type.
pub(super) struct BuiltArray {
    pub array: ArrayRef,
    /// The indexes of the cells that are invalid for the type, in order.
    pub invalid_indexes: Vec<usize>,
}

impl BuiltArray {
    pub fn from_unsorted(array: ArrayRef, mut invalid_indexes: Vec<usize>) -> Self {
        invalid_indexes.sort_unstable();
        invalid_indexes.dedup();
        Self {
            array,
            invalid_indexes,
        }
    }
}

impl ArrayBuilder<'_> {
    /// Builds from collected cells, so that recursion needs only one more instance of `build_array`.
    pub fn build_from_cells(
        &self,
        cells: Vec<Option<Cell<'_>>>,
        sql_type: &SqlType,
    ) -> Result<BuiltArray> {
        self.build_array(cells, sql_type)
    }

    pub fn build_array<'c>(
        &self,
        cells: impl CellSequence<'c>,
        sql_type: &SqlType,
    ) -> Result<BuiltArray> {
        let parser = &self.parser;
        let built = match sql_type {
            SqlType::Boolean => {
                let (values, nulls, invalid_indexes) = self.collect_values(
                    cells,
                    sql_type,
                    #[inline(always)]
                    |cell| parser.parse_boolean(cell),
                );
                let bits = BooleanBuffer::collect_bool(values.len(), |index| values[index]);
                BuiltArray {
                    array: Arc::new(BooleanArray::new(bits, nulls)),
                    invalid_indexes,
                }
            }
            SqlType::Integer { min, max, .. } if to_physical_type(sql_type) == SqlType::Text => {
                self.build_strings(cells, sql_type, |cell| {
                    Some(parser.parse_integer(cell, *min, *max)?.to_string().into())
                })
            }
            SqlType::Integer { min, max, .. } => self.build_primitives::<Int64Type>(
                cells,
                sql_type,
                #[inline(always)]
                |cell| Some(parser.parse_integer(cell, *min, *max)? as i64),
            ),
            SqlType::Decimal { width, scale } => self.build_strings(cells, sql_type, |cell| {
                parser.format_decimal(cell, *width, *scale).map(Cow::from)
            }),
            SqlType::Float => self
                .build_primitives::<Float64Type>(cells, sql_type, |cell| parser.parse_float(cell)),
            SqlType::Double => self.build_primitives::<Float64Type>(
                cells,
                sql_type,
                #[inline(always)]
                |cell| parser.parse_double(cell),
            ),
            SqlType::Date => self.build_primitives::<Date32Type>(
                cells,
                sql_type,
                #[inline(always)]
                |cell| parser.parse_date(cell),
            ),
            SqlType::Time => {
                self.build_primitives::<Time64MicrosecondType>(cells, sql_type, |cell| {
                    parser.parse_time(cell)
                })
            }
            SqlType::Timestamp { digits: 9 } => {
                self.build_primitives::<TimestampNanosecondType>(cells, sql_type, |cell| {
                    parser.parse_timestamp_nanos(cell)
                })
            }
            SqlType::Timestamp { digits } => self.build_primitives::<TimestampMicrosecondType>(
                cells,
                sql_type,
                #[inline(always)]
                |cell| parser.parse_timestamp_micros(cell, *digits),
            ),
            SqlType::TimestampTz => self.build_strings(cells, sql_type, |cell| {
                parser.format_zoned_timestamp(cell).map(Cow::from)
            }),
            SqlType::Text => self.build_strings(
                cells,
                sql_type,
                #[inline(always)]
                |cell| Some(parser.format_text(cell)),
            ),
            SqlType::Json => self.build_strings(cells, sql_type, |cell| parser.format_json(cell)),
            SqlType::Interval => {
                self.build_validated_strings(cells, sql_type, |cell| parser.format_interval(cell))?
            }
            SqlType::List(_) | SqlType::Struct(_) => self.build_nested(cells, sql_type)?,
            _ => self.build_unparsed_strings(cells, sql_type)?,
        };
        Ok(built)
    }

    /// Builds the strings for a type that only DuckDB parses.
    fn build_unparsed_strings<'c>(
        &self,
        cells: impl CellSequence<'c>,
        sql_type: &SqlType,
    ) -> Result<BuiltArray> {
        if self.parser.is_json && sql_type.is_cast_from_json() {
            return self
                .build_validated_strings(cells, sql_type, |cell| self.parser.format_json(cell));
        }
        let nested_type = parse_nested_type(sql_type);
        self.build_validated_strings(cells, sql_type, |cell| {
            let text = self.parser.format_text(cell);
            nested_type
                .as_ref()
                .is_none_or(|nested_type| self.is_cast_exact(&text, nested_type))
                .then_some(text)
        })
    }

    /// False for JSON text that DuckDB would round, as it does `[1.5]` for `INTEGER[]`.
    fn is_cast_exact(&self, text: &str, nested_type: &SqlType) -> bool {
        if !is_valid_json(text) {
            return true;
        }
        let parser = CellParser {
            separator: DecimalSeparator::Dot,
            is_json: true,
            ..self.parser
        };
        ArrayBuilder {
            parser,
            validator: self.validator,
        }
        .build_from_cells(vec![Some(Cell::JsonNested(text))], nested_type)
        .is_ok_and(|built| built.invalid_indexes.is_empty())
    }

    /// Passes each cell's value to `on_value`, and returns the indexes of the invalid cells.
    #[inline(always)]
    fn parse_cells<'c, T>(
        &self,
        cells: impl CellSequence<'c>,
        sql_type: &SqlType,
        parse: impl Fn(Cell<'c>) -> Option<T>,
        mut on_value: impl FnMut(Option<T>),
    ) -> Vec<usize> {
        let mut invalid_indexes = Vec::new();
        for index in 0..cells.len() {
            let value = match cells.get_cell(index) {
                Some(cell) if !self.parser.is_null(cell) => {
                    let value = parse(cell);
                    if value.is_none()
                        && !is_missing_value(cell, treats_placeholders_as_null(sql_type))
                    {
                        invalid_indexes.push(index);
                    }
                    value
                }
                _ => None,
            };
            on_value(value);
        }
        invalid_indexes
    }

    /// Returns the values, their null mask, and the indexes of the invalid cells.
    #[inline(always)]
    fn collect_values<'c, T: Default>(
        &self,
        cells: impl CellSequence<'c>,
        sql_type: &SqlType,
        parse: impl Fn(Cell<'c>) -> Option<T>,
    ) -> (Vec<T>, Option<NullBuffer>, Vec<usize>) {
        let mut values = Vec::with_capacity(cells.len());
        // NULLs are usually too few to justify appending a bit for each value.
        let mut null_indexes = Vec::new();
        let invalid_indexes = self.parse_cells(cells, sql_type, parse, |value| {
            if value.is_none() {
                null_indexes.push(values.len());
            }
            values.push(value.unwrap_or_default());
        });
        let nulls = build_null_buffer(&null_indexes, values.len());
        (values, nulls, invalid_indexes)
    }

    fn build_primitives<'c, T: ArrowPrimitiveType>(
        &self,
        cells: impl CellSequence<'c>,
        sql_type: &SqlType,
        parse: impl Fn(Cell<'c>) -> Option<T::Native>,
    ) -> BuiltArray {
        let (values, nulls, invalid_indexes) = self.collect_values(cells, sql_type, parse);
        BuiltArray {
            array: Arc::new(PrimitiveArray::<T>::new(values.into(), nulls)),
            invalid_indexes,
        }
    }

    fn collect_strings<'c>(
        &self,
        cells: impl CellSequence<'c>,
        sql_type: &SqlType,
        format: impl Fn(Cell<'c>) -> Option<Cow<'c, str>>,
    ) -> (StringArray, Vec<usize>) {
        let mut strings = StringBuilder::with_capacity(cells.len(), cells.len() * 16);
        let invalid_indexes =
            self.parse_cells(cells, sql_type, format, |text| strings.append_option(text));
        (strings.finish(), invalid_indexes)
    }

    fn build_strings<'c>(
        &self,
        cells: impl CellSequence<'c>,
        sql_type: &SqlType,
        format: impl Fn(Cell<'c>) -> Option<Cow<'c, str>>,
    ) -> BuiltArray {
        let (strings, invalid_indexes) = self.collect_strings(cells, sql_type, format);
        BuiltArray {
            array: Arc::new(strings),
            invalid_indexes,
        }
    }

    fn build_validated_strings<'c>(
        &self,
        cells: impl CellSequence<'c>,
        sql_type: &SqlType,
        format: impl Fn(Cell<'c>) -> Option<Cow<'c, str>>,
    ) -> Result<BuiltArray> {
        let (strings, mut invalid_indexes) = self.collect_strings(cells, sql_type, format);
        invalid_indexes.extend((self.validator)(sql_type, &strings)?);
        Ok(BuiltArray::from_unsorted(
            Arc::new(strings),
            invalid_indexes,
        ))
    }
}

/// The list or struct that `sql_type` names, if the reader can parse JSON text as that type.
fn parse_nested_type(sql_type: &SqlType) -> Option<SqlType> {
    let SqlType::Other(name) = sql_type else {
        return None;
    };
    let parsed = SqlType::parse(name)?;
    let is_nested = matches!(parsed, SqlType::List(_) | SqlType::Struct(_));
    (is_nested && !parsed.requires_duckdb_validation()).then_some(parsed)
}

#[cfg(test)]
mod tests;
