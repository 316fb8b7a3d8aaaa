//! Selects the sheets to read.

use crate::error::{ReadError, ReadErrorKind, Result};
use crate::format::traits::SheetInfo;
use crate::options::SheetSelector;
use crate::text_format::suggest_name;

/// Returns the distinct indexes that `selectors` match, in their order; at least one. With no
/// selectors, returns the first visible worksheet.
pub(super) fn select_sheets(
    sheets: &[SheetInfo],
    selectors: &[SheetSelector],
) -> Result<Vec<usize>> {
    if selectors.is_empty() {
        let mut indexes = find_matching_sheets(sheets, &SheetSelector::All)?;
        indexes.truncate(1);
        return Ok(indexes);
    }
    let mut indexes = Vec::new();
    for selector in selectors {
        for index in find_matching_sheets(sheets, selector)? {
            if !indexes.contains(&index) {
                indexes.push(index);
            }
        }
    }
    Ok(indexes)
}

/// Fails if `selector` matches no worksheet.
fn find_matching_sheets(sheets: &[SheetInfo], selector: &SheetSelector) -> Result<Vec<usize>> {
    let mut indexes = Vec::new();
    for (index, sheet) in sheets
        .iter()
        .enumerate()
        .filter(|(_, sheet)| sheet.has_cells)
    {
        let is_match = match selector {
            SheetSelector::Name(name) => sheet.name == *name,
            SheetSelector::Position(position) => index + 1 == *position,
            SheetSelector::All => !sheet.hidden,
            SheetSelector::Matching(pattern) => !sheet.hidden && pattern.is_match(&sheet.name)?,
        };
        if is_match {
            indexes.push(index);
        }
    }
    if indexes.is_empty() {
        return Err(missing_sheet_error(sheets, selector));
    }
    Ok(indexes)
}

fn missing_sheet_error(sheets: &[SheetInfo], selector: &SheetSelector) -> ReadError {
    let names: Vec<_> = sheets.iter().map(|sheet| sheet.name.as_str()).collect();
    let requested = match selector {
        SheetSelector::Name(name) => format!("worksheet {name:?}"),
        SheetSelector::Position(position) => format!("worksheet at position {position}"),
        SheetSelector::All => "visible worksheet".to_owned(),
        SheetSelector::Matching(pattern) => format!("visible worksheet that matches {pattern}"),
    };
    let message = format!("the workbook has no {requested}; its sheets are {names:?}");
    let error = ReadError::new(ReadErrorKind::InvalidOption, message);
    if let SheetSelector::Name(name) = selector
        && let Some(suggestion) = suggest_name(name, names)
    {
        return error.with_hint(suggestion);
    }
    error.with_hint("set read_options.sheet to a name, or to a position from 1")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_sheets() -> Vec<SheetInfo> {
        ["Chart", "Draft", "June", "July"]
            .map(|name| SheetInfo {
                name: name.to_owned(),
                hidden: name == "Draft",
                has_cells: name != "Chart",
            })
            .into()
    }

    #[test]
    fn default_is_the_first_visible_worksheet() {
        assert_eq!(select_sheets(&create_sheets(), &[]).unwrap(), [2]);
    }

    #[test]
    fn positions_count_every_tab_and_duplicates_are_removed() {
        let selectors = [
            SheetSelector::Position(4),
            SheetSelector::Position(2),
            SheetSelector::All,
        ];
        assert_eq!(
            select_sheets(&create_sheets(), &selectors).unwrap(),
            [3, 1, 2]
        );
        assert!(select_sheets(&create_sheets(), &[SheetSelector::Position(1)]).is_err());
    }

    #[test]
    fn name_with_typo_gets_a_suggestion() {
        let error =
            select_sheets(&create_sheets(), &[SheetSelector::Name("july".to_owned())]).unwrap_err();
        assert!(error.hint().unwrap().contains("\"July\""));
    }
}
