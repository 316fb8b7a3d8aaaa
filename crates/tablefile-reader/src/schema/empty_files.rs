//! Tells a report with no rows from a file that holds a message instead of a report.

use super::fragment::TableFragment;
use crate::cell::Cell;
use crate::contract::ContractColumn;
use crate::error::{ReadError, ReadErrorKind, Result};
use crate::layout::is_error_message;
use crate::options::{ReadOptions, TypeOverrides};
use crate::text_format::is_same_name;

/// A single line with this many words is a sentence, and not the name of a column.
const MIN_SENTENCE_WORD_COUNT: usize = 3;
/// How a statement that there are no rows starts, in lower case.
#[rustfmt::skip]
const NO_ROWS_PREFIXES: &[&str] = &[
    "no ", "nothing ", "there is no ", "there are no ", "there were no ", "0 rows", "0 records", "keine ", "geen ", "aucun",
    "pas de ", "sin ", "sem ", "nenhum", "nessun", "brak ", "inga ", "ingen ", "нет ", "данных нет", "немає ",
];

/// Fails if the only content of a file is one line that is neither a header nor a statement that there are no rows.
///
/// `declared_names` are the names that the header must have, if any are known.
pub(super) fn validate_not_message(
    fragment: &TableFragment,
    declared_names: &[&str],
    options: &ReadOptions,
) -> Result<()> {
    let Some(line) = read_single_line(fragment)? else {
        return Ok(());
    };
    let is_header = if declared_names.is_empty() {
        let is_name =
            line.split_whitespace().count() < MIN_SENTENCE_WORD_COUNT && !is_error_message(&line);
        options.layout.header.is_some() || is_name
    } else {
        declared_names.iter().any(|name| is_same_name(name, &line))
    };
    if is_header || states_no_rows(&line) {
        return Ok(());
    }
    let line = Cell::Field(&line).to_excerpt();
    let hint = if declared_names.is_empty() {
        "get the file again, or exclude it with filename_pattern; if the line is a header, set read_options.header to true"
    } else {
        "get the file again, or exclude it with filename_pattern"
    };
    Err(ReadError::new(
        ReadErrorKind::SchemaMismatch,
        format!("the file has no header and no rows, only the line {line}"),
    )
    .with_location(fragment.source.info.location())
    .with_hint(hint))
}

/// Whether the only content of a file is a line such as `No data available`.
pub(super) fn is_no_rows_notice(fragment: &TableFragment) -> Result<bool> {
    Ok(read_single_line(fragment)?.is_some_and(|line| states_no_rows(&line)))
}

/// The names that `types`, `columns` and the contract declare.
pub(super) fn list_declared_names(options: &ReadOptions) -> Vec<&str> {
    let overrides = match &options.overrides.types {
        Some(TypeOverrides::ByName(types)) => types.as_slice(),
        _ => &[],
    };
    let option_names = overrides
        .iter()
        .chain(&options.types.columns)
        .map(|(name, _)| name.as_str());
    let contract_columns = options
        .contract()
        .into_iter()
        .flat_map(|contract| &contract.columns);
    option_names
        .chain(contract_columns.flat_map(ContractColumn::list_names))
        .collect()
}

fn states_no_rows(line: &str) -> bool {
    let line = line
        .trim_start_matches(['(', '[', '*', '-', ' '])
        .to_lowercase();
    let is_error = is_error_message(&line)
        || [
            "error",
            "access",
            "permission",
            "such ",
            "connect",
            "response",
        ]
        .iter()
        .any(|word| line.contains(word));
    !is_error
        && NO_ROWS_PREFIXES
            .iter()
            .any(|prefix| line.starts_with(prefix))
}

/// Returns the trimmed text of a grid that has one cell and no data row.
fn read_single_line(fragment: &TableFragment) -> Result<Option<String>> {
    let blocks = &fragment.source.blocks;
    if !fragment.is_grid() || fragment.report.data_row_count() > 0 || blocks.block_count() != 1 {
        return Ok(None);
    }
    let block = blocks.read_block(0)?;
    let mut cells = block.rows().flat_map(|row| row.visible_cells());
    Ok(match (cells.next(), cells.next()) {
        (Some((_, cell)), None) => cell.as_text().map(|text| text.trim().to_owned()),
        _ => None,
    })
}
