//! Functions for `#[serde(deserialize_with)]`, one for each kind of option value.
//!
//! Each fails with the message `must be {expected}, not {value}`, to which the caller prefixes the option's key.

use std::ops::RangeInclusive;

use encoding_rs::Encoding;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::choices::{
    DecimalSeparator, JsonFormat, JsonLayout, NameCase, SheetSelector, TypeOverrides,
};
use crate::cell::{CellAddress, CellRange};
use crate::contract::is_valid_date_format;
use crate::sql_type::SqlType;

pub(super) const VALID_HEADER_ROW_COUNTS: RangeInclusive<usize> = 1..=20;

/// Defines functions from lines of the form `name: expected, convert;`, where `convert` maps `&Value` to an `Option`.
/// A function serves fields of the converted type, and of an `Option` of it.
macro_rules! define_deserializers {
    ($($name:ident -> $output:ty: $expected:expr, $convert:expr;)*) => {$(
        pub(super) fn $name<'de, D: Deserializer<'de>, T: From<$output>>(deserializer: D) -> Result<T, D::Error> {
            deserialize_value::<D, $output>(deserializer, $expected, $convert).map(T::from)
        }
    )*};
}

define_deserializers! {
    parse_bool -> bool: "true or false", Value::as_bool;
    parse_integer -> i64: "a whole number", Value::as_i64;
    parse_count -> usize: "a whole number, 0 or more", to_count;
    parse_saturating_count -> u32: "a whole number, 0 or more", to_saturating_count;
    parse_header_row_count -> usize: "a number from 1 to 20", to_header_row_count;
    parse_widths -> Vec<usize>: "a list of widths such as [10, 8, 12]", to_widths;
    parse_string -> String: "text", to_owned_string;
    parse_non_empty_string -> String: "text that is not empty", to_non_empty_string;
    parse_name_separator -> String: "a separator such as \"_\"", to_owned_string;
    parse_string_list -> Vec<String>: "a list of texts", to_string_list;
    parse_name_list -> Vec<String>: "a list of names", to_string_list;
    parse_string_or_list -> Vec<String>: "text or a list of texts", to_string_or_list;
    parse_range -> CellRange: "like A1:F100, A2:C, A:B or 1:2", |value| CellRange::from_a1(value.as_str()?);
    parse_named_cells -> Vec<(String, CellAddress)>:
        "an object such as {\"report_date\": \"B2\"}", |value| to_entries(value, CellAddress::from_a1);
    parse_sheet_selectors -> Vec<SheetSelector>:
        "a name, a position from 1, \"*\", or a list of those", to_sheet_selectors;
    parse_encoding -> &'static Encoding: "a WHATWG label such as \"windows-1251\" or \"utf-16le\"", to_encoding;
    parse_delimiter -> String: "one to four bytes of text", to_delimiter;
    parse_optional_byte -> Option<u8>: "one ASCII character, or \"\" for none", to_optional_byte;
    parse_line_terminator -> Option<u8>: "one ASCII character", to_line_terminator;
    parse_date_format -> String: "a format such as \"%d.%m.%Y\"", to_date_format;
    parse_timestamp_format -> String: "a format such as \"%d.%m.%Y %H:%M\"", to_date_format;
    parse_column_types -> Vec<(String, SqlType)>: "an object of names and SQL types", to_column_types;
    parse_type_overrides -> TypeOverrides:
        "a list of SQL types, or an object of names and SQL types", to_type_overrides;
}

pub(super) fn parse_json_format<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<JsonFormat, D::Error> {
    let choices = [
        ("auto", JsonFormat::Auto),
        ("array", JsonFormat::Rows(JsonLayout::Array)),
        ("newline_delimited", JsonFormat::Rows(JsonLayout::Lines)),
        ("unstructured", JsonFormat::Rows(JsonLayout::Stream)),
        ("columns", JsonFormat::Columns),
    ];
    deserialize_choice(deserializer, &choices)
}

pub(super) fn parse_bool_keyword<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<bool>, D::Error> {
    deserialize_choice(
        deserializer,
        &[("auto", None), ("true", Some(true)), ("false", Some(false))],
    )
}

pub(super) fn parse_name_case<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<NameCase>, D::Error> {
    let choices = [
        ("lower", Some(NameCase::Lower)),
        ("upper", Some(NameCase::Upper)),
        ("original", None),
    ];
    deserialize_choice(deserializer, &choices)
}

pub(super) fn parse_decimal_separator<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<DecimalSeparator>, D::Error> {
    let choices = [DecimalSeparator::Dot, DecimalSeparator::Comma]
        .map(|separator| (separator.as_str(), separator));
    deserialize_choice(deserializer, &choices).map(Some)
}

/// Whether `delimiter` has one to four bytes and no line break.
pub(super) fn is_valid_delimiter(delimiter: &str) -> bool {
    (1..=4).contains(&delimiter.len()) && !delimiter.contains(['\r', '\n'])
}

pub(super) fn deserialize_value<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    expected: &str,
    convert: impl FnOnce(&Value) -> Option<T>,
) -> Result<T, D::Error> {
    let value = Value::deserialize(deserializer)?;
    convert(&value).ok_or_else(|| D::Error::custom(format!("must be {expected}, not {value}")))
}

fn deserialize_choice<'de, D: Deserializer<'de>, T: Copy>(
    deserializer: D,
    choices: &[(&str, T)],
) -> Result<T, D::Error> {
    let keywords: Vec<_> = choices
        .iter()
        .map(|(keyword, _)| format!("{keyword:?}"))
        .collect();
    deserialize_value(
        deserializer,
        &format!("one of {}", keywords.join(", ")),
        |value| {
            let (_, choice) = choices
                .iter()
                .find(|(keyword, _)| value.as_str() == Some(keyword))?;
            Some(*choice)
        },
    )
}

fn to_count(value: &Value) -> Option<usize> {
    usize::try_from(value.as_u64()?).ok()
}

fn to_widths(value: &Value) -> Option<Vec<usize>> {
    let widths = value.as_array().filter(|widths| !widths.is_empty())?;
    widths.iter().map(to_count).collect()
}

fn to_saturating_count(value: &Value) -> Option<u32> {
    Some(u32::try_from(value.as_u64()?).unwrap_or(u32::MAX))
}

fn to_header_row_count(value: &Value) -> Option<usize> {
    to_count(value).filter(|row_count| VALID_HEADER_ROW_COUNTS.contains(row_count))
}

fn to_owned_string(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

fn to_non_empty_string(value: &Value) -> Option<String> {
    to_owned_string(value).filter(|string| !string.is_empty())
}

fn to_string_list(value: &Value) -> Option<Vec<String>> {
    value.as_array()?.iter().map(to_owned_string).collect()
}

fn to_string_or_list(value: &Value) -> Option<Vec<String>> {
    match value {
        Value::String(string) => Some(vec![string.clone()]),
        other => to_string_list(other),
    }
}

fn to_sheet_selectors(value: &Value) -> Option<Vec<SheetSelector>> {
    match value {
        Value::Array(items) if !items.is_empty() => items.iter().map(to_sheet_selector).collect(),
        single => Some(vec![to_sheet_selector(single)?]),
    }
}

fn to_sheet_selector(value: &Value) -> Option<SheetSelector> {
    match value {
        // A sheet's name cannot contain an asterisk.
        Value::String(name) if name == "*" => Some(SheetSelector::All),
        Value::String(name) => Some(SheetSelector::Name(name.clone())),
        other => to_count(other)
            .filter(|position| *position > 0)
            .map(SheetSelector::Position),
    }
}

fn to_encoding(value: &Value) -> Option<&'static Encoding> {
    Encoding::for_label_no_replacement(value.as_str()?.as_bytes())
}

fn to_delimiter(value: &Value) -> Option<String> {
    let delimiter = value.as_str()?.replace("\\t", "\t");
    is_valid_delimiter(&delimiter).then_some(delimiter)
}

fn to_optional_byte(value: &Value) -> Option<Option<u8>> {
    match value.as_str()?.as_bytes() {
        [] => Some(None),
        [byte] if !b"\r\n".contains(byte) => Some(Some(*byte)),
        _ => None,
    }
}

/// LF, CR and CRLF give `Some(None)`, the default, under which all three end a line.
fn to_line_terminator(value: &Value) -> Option<Option<u8>> {
    match value.as_str()? {
        "\n" | "\r" | "\r\n" | "\\n" | "\\r" | "\\r\\n" => Some(None),
        _ => to_optional_byte(value).filter(Option::is_some),
    }
}

/// Translates the specifiers that only DuckDB has, and rejects a format that jiff cannot use.
fn to_date_format(value: &Value) -> Option<String> {
    let format = value
        .as_str()?
        .replace("%g", "%f")
        .replace("%n", "%f")
        .replace("%c", "%Y-%m-%d %H:%M:%S")
        .replace("%x", "%Y-%m-%d")
        .replace("%X", "%H:%M:%S");
    is_valid_date_format(&format).then_some(format)
}

/// Converts an object of strings, each with `parse_item`.
fn to_entries<T>(
    value: &Value,
    parse_item: impl Fn(&str) -> Option<T>,
) -> Option<Vec<(String, T)>> {
    value
        .as_object()?
        .iter()
        .map(|(name, item)| Some((name.clone(), parse_item(item.as_str()?)?)))
        .collect()
}

fn to_column_types(value: &Value) -> Option<Vec<(String, SqlType)>> {
    // An empty list declares no columns, as an empty object does.
    if value.as_array().is_some_and(Vec::is_empty) {
        return Some(Vec::new());
    }
    to_entries(value, SqlType::parse)
}

fn to_type_overrides(value: &Value) -> Option<TypeOverrides> {
    let Some(items) = value.as_array() else {
        return to_entries(value, SqlType::parse).map(TypeOverrides::ByName);
    };
    let types = items
        .iter()
        .map(|item| SqlType::parse(item.as_str()?))
        .collect::<Option<_>>()?;
    Some(TypeOverrides::ByPosition(types))
}
