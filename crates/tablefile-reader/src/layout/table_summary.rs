//! Describes the tables of a sheet, and selects the one to read.

use serde::{Serialize, Serializer};

use super::header::Header;
use super::row_features::RowFeatures;
use super::section::Section;
use crate::cell::{CellAddress, CellRange, RowSource};
use crate::error::{ReadError, ReadErrorKind, Result};
use crate::options::TableSelector;

/// The most tables, and the most columns of each, that a message lists.
const MAX_LISTED_TABLES: usize = 10;
const MAX_LISTED_COLUMNS: usize = 6;
const MAX_TITLE_CHARS: usize = 80;

/// One of the tables of a worksheet or a CSV file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct TableSummary {
    /// From the header to the last row of several cells.
    #[serde(serialize_with = "serialize_range")]
    pub range: CellRange,
    /// The text above the header.
    pub title: Option<String>,
    /// The name under which the workbook defines the table.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The labels of the columns that have one.
    pub columns: Vec<String>,
}

impl TableSummary {
    /// Returns `None` if the section has nothing but titles.
    pub(crate) fn from_section(
        rows: &[RowFeatures],
        section: &Section,
        header: &Header,
        source: &RowSource,
    ) -> Option<Self> {
        let table_rows = &rows[section.header().start..section.rows.end];
        let end = table_rows
            .iter()
            .rposition(|row| row.is_wide() || row.has_values())
            .map_or(table_rows.len(), |index| index + 1);
        let table_rows = &table_rows[..end];
        let range = CellRange {
            first: CellAddress {
                row: table_rows.first()?.number,
                column: table_rows.iter().map(RowFeatures::first_column).min()?,
            },
            last: CellAddress {
                row: table_rows.last()?.last_line,
                column: table_rows.iter().map(RowFeatures::last_column).max()?,
            },
        };
        let titles: Vec<_> = rows[section.titles()]
            .iter()
            .map(RowFeatures::join_texts)
            .collect();
        let defined_table = source.formatting.defined_tables.iter().find(|table| {
            table
                .range
                .contains_row(range.last.row.min(header.body_start))
                && table.range.contains_column(range.first.column)
        });
        Some(Self {
            range,
            title: (!titles.is_empty()).then(|| titles.join(" / ")),
            name: defined_table.map(|table| table.name.clone()),
            columns: header
                .levels
                .labelled_columns()
                .filter_map(|column| header.levels.join_labels(column))
                .collect(),
        })
    }

    /// The range in A1 notation.
    pub fn format_range(&self) -> String {
        format!("{}:{}", self.range.first, self.range.last)
    }

    /// The range, the title and the first columns, on one line.
    pub fn format_line(&self) -> String {
        let mut line = self.format_range();
        if let Some(title) = self.name.as_ref().or(self.title.as_ref()) {
            // The text nearest to the header says most about the table.
            let skipped_count = title.chars().count().saturating_sub(MAX_TITLE_CHARS);
            line += &format!(
                " {:?}",
                title.chars().skip(skipped_count).collect::<String>()
            );
        }
        let mut names: Vec<_> = self
            .columns
            .iter()
            .take(MAX_LISTED_COLUMNS)
            .map(|name| format!("{name:?}"))
            .collect();
        if self.columns.len() > MAX_LISTED_COLUMNS {
            names.push("…".to_owned());
        }
        if names.is_empty() {
            format!("{line} with no header")
        } else {
            format!("{line} with columns {}", names.join(", "))
        }
    }

    fn contains_text(&self, lower_case_text: &str) -> bool {
        self.title
            .iter()
            .chain(&self.columns)
            .any(|text| text.to_lowercase().contains(lower_case_text))
    }
}

fn serialize_range<S: Serializer>(
    range: &CellRange,
    serializer: S,
) -> std::result::Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{}:{}", range.first, range.last))
}

/// The index of the one table that `selector` leaves.
pub(crate) fn select_table(
    tables: &[&TableSummary],
    selector: Option<&TableSelector>,
    source: &RowSource,
) -> Result<usize> {
    let all_indexes = 0..tables.len();
    let indexes: Vec<_> = match selector {
        None | Some(TableSelector::All) => all_indexes.collect(),
        Some(TableSelector::Position(position)) => {
            all_indexes.filter(|index| index + 1 == *position).collect()
        }
        Some(TableSelector::Text(text)) => {
            let text = text.to_lowercase();
            match tables.iter().position(|table| {
                table
                    .name
                    .as_ref()
                    .is_some_and(|name| name.to_lowercase() == text)
            }) {
                Some(index) => vec![index],
                None => all_indexes
                    .filter(|index| tables[*index].contains_text(&text))
                    .collect(),
            }
        }
    };
    let problem = match (indexes.as_slice(), selector) {
        ([index], _) => return Ok(*index),
        (_, None) => format!("found {} tables", tables.len()),
        (_, Some(TableSelector::All)) => {
            "read_options.table is \"*\", but the tables have different headers".to_owned()
        }
        ([], Some(selector)) => format!("read_options.table {selector} matches no table"),
        (_, Some(selector)) => format!(
            "read_options.table {selector} matches {} tables",
            indexes.len()
        ),
    };
    let mut lines: Vec<_> = (1..)
        .zip(tables)
        .take(MAX_LISTED_TABLES)
        .map(|(position, table)| format!("{position}) {}", table.format_line()))
        .collect();
    if tables.len() > MAX_LISTED_TABLES {
        lines.push("…".to_owned());
    }
    let mut hint = "set read_options.table to a position from 1, or to text from one table's title or header; read_options.range also selects one, and with header: true reads all its rows as one table".to_owned();
    if tables.len() > 1
        && tables.iter().all(|table| {
            table.columns == tables[0].columns
                && table.range.first.column == tables[0].range.first.column
        })
    {
        hint += "; table: \"*\" joins these tables, with their titles in the column _group";
    }
    Err(ReadError::new(
        ReadErrorKind::AmbiguousLayout,
        format!("{problem}: {}", lines.join("; ")),
    )
    .with_location(source.info.location())
    .with_hint(hint))
}
