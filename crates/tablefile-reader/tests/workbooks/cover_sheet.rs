use serde_json::{Value, json};
use tablefile_reader::{ReadErrorKind, Result};

use crate::create_reader;
use crate::support::{TempInput, build_sheet, build_workbook};

/// Returns the column names that are read from `first_sheet`, a sheet of notes, and a table.
fn read_column_names(first_sheet: &Value, options: Value) -> Result<Vec<String>> {
    let bytes = build_workbook([
        build_sheet("First", first_sheet.clone()),
        build_sheet("Notes", json!([["Notes:"], ["Prices include tax"]])),
        build_sheet("Data", json!([["page", "views"], ["/a", 1]])),
    ]);
    let input = TempInput::new("in.xlsx", bytes);
    let table = create_reader(&options)?.read_table(std::slice::from_ref(input.file()))?;
    Ok(table
        .columns()
        .iter()
        .map(|column| column.name().to_owned())
        .collect())
}

#[test]
fn cover_fails_with_a_hint_that_names_the_sheet_with_the_table() {
    for cover in [
        json!([]),
        json!([["Site report"]]),
        json!([["Site report"], ["All pages"], ["July 2026"]]),
        json!([["Site report"], [], ["Contents"], ["Notes"], ["Data"]]),
        json!([
            ["Site report"],
            [],
            ["Site:", "example"],
            ["Period:", "July"]
        ]),
    ] {
        let error = read_column_names(&cover, json!({})).unwrap_err();
        assert_eq!(error.kind(), ReadErrorKind::AmbiguousLayout, "{cover}");
        let hint = error.hint().unwrap();
        assert!(
            hint.starts_with("set read_options.sheet to \""),
            "{cover}: {hint}"
        );
        let options = json!({"sheet": hint.split('"').nth(1)});
        assert_eq!(
            read_column_names(&cover, options).unwrap(),
            ["page", "views"]
        );
    }
}

#[test]
fn list_of_one_column_is_no_cover() {
    for list in [
        json!([["name"], ["ann@example.com"], ["bob@example.com"]]),
        json!([["name"], [4], [5]]),
        json!([["name"], ["A B"], ["C D"], ["E F"], ["G H"], ["I J"]]),
    ] {
        assert_eq!(read_column_names(&list, json!({})).unwrap(), ["name"]);
    }
}
