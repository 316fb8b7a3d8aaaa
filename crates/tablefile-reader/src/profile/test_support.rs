//! Random columns, for the tests that compare the fast column parser with the general path.

use proptest::prelude::*;
use proptest::strategy::Union;

use crate::cell::{Block, Cell, CellTyping};
use crate::options::{DecimalSeparator, ReadOptions};
use crate::value::{parse_bool, parse_iso_cell};

const VALUE_PATTERNS: [&str; 8] = [
    r"-?[0-9]{1,4}|[1-9][0-9]{14,18}",
    r"-?[0-9]{1,4}(\.[0-9]{1,4})?|[1-9]\.[0-9]{15,17}",
    r"[0-9]{1,4}(,[0-9]{1,4})?",
    r"(2026-0[1-3]-[0-3]1|[0-3]1\.0[1-3]\.2026|1200-01-01)( 10:20:30(\.5|\.0000001|Z)?)?",
    r"true|FALSE",
    r"-?\$[0-9]{1,3}(,[0-9]{3})?(\.[0-9]{2,3})?|\(?[1-9]\.50\)?-?",
    r"[0-9]{1,2}(,[0-9]{1,3})? ?[%€]|[1-9]\.234,50|1 234|[1-9][eE]-?2|\([1-9]\)|\+[1-9]|[0-3]1\.0[1-3]\.26",
    r"[a-zв]{1,3} ?|#N/A|NULL|Total|Sep 1, 2026|1/2/2026|-|n/a| |1 234|1\.234|0",
];

/// A column, and the settings to read it with.
#[derive(Debug)]
pub struct GeneratedColumn {
    /// The rows, whose cells are all in column 0.
    pub block: Block,
    pub options: ReadOptions,
    pub cells: CellTyping,
    /// The separator to convert numbers with; always the dot for JSON.
    pub separator: DecimalSeparator,
}

/// Generates a short column, as a CSV file, a JSON file or a worksheet stores it.
pub fn generate_column() -> impl Strategy<Value = GeneratedColumn> {
    let typings =
        prop::sample::select(&[CellTyping::Text, CellTyping::Json, CellTyping::Typed][..]);
    let separators = prop::sample::select(&[DecimalSeparator::Dot, DecimalSeparator::Comma][..]);
    (generate_strings(), typings, separators, 0..8_u8).prop_map(
        |(strings, cells, separator, variant)| GeneratedColumn {
            block: build_block(&strings, cells),
            options: build_options(variant, separator),
            cells,
            separator: if cells == CellTyping::Json {
                DecimalSeparator::Dot
            } else {
                separator
            },
        },
    )
}

/// Generates strings of which most match one pattern, with a few of any other and a few missing.
fn generate_strings() -> impl Strategy<Value = Vec<Option<String>>> {
    let strategies =
        VALUE_PATTERNS.map(|pattern| prop::string::string_regex(pattern).unwrap().boxed());
    let any_pattern = Union::new(strategies.clone());
    Union::new(strategies.map(|main_pattern| {
        let string = prop_oneof![12 => main_pattern, 1 => any_pattern.clone()];
        prop::collection::vec(prop::option::weighted(0.9, string), 1..8)
    }))
}

fn build_options(variant: u8, separator: DecimalSeparator) -> ReadOptions {
    let mut options = ReadOptions::default();
    match variant {
        0 => options.nulls.nullstr = vec!["0".into(), "true".into()],
        1 => options.types.dateformat = Some("%Y-%d-%m".into()),
        2 => options.types.detect_dates = false,
        3 => options.numbers.decimal_separator = Some(separator),
        _ => {}
    }
    options
}

fn build_block(strings: &[Option<String>], typing: CellTyping) -> Block {
    let mut block = Block::default();
    for (row_number, string) in (1..).zip(strings) {
        if let Some(text) = string {
            block.push_cell(0, to_cell(text, typing));
        }
        block.end_row(row_number);
    }
    block
}

fn to_cell(text: &str, typing: CellTyping) -> Cell<'_> {
    match (typing, text.parse::<f64>(), parse_bool(text)) {
        (CellTyping::Text, ..) => Cell::Field(text),
        (_, _, Some(value)) => Cell::Bool(value),
        (CellTyping::Json, Ok(_), _) => Cell::JsonNumber(text),
        (CellTyping::Json, ..) => Cell::JsonString(text),
        (CellTyping::Typed, Ok(number), _) => Cell::Number(number),
        (CellTyping::Typed, ..) => parse_iso_cell(text).unwrap_or(Cell::Text(text)),
    }
}
