//! The output of `inspect` for people.

use console::{Style, style};
use tablefile_reader::{InputFormat, RowKind, RowRange, format_column_letters, format_count};

use super::suggested_command::{build_init_command, build_load_command, quote_shell_word};
use crate::cli::text_table::{TextRow, render_table, wrap_paragraph};
use crate::commands::inspect::{ColumnReport, Inspection, Preview, PreviewRow, TableReport};
use crate::config::CommandArgument;
use crate::text_format::escape_control_chars;

/// Further tables get only a heading and their warnings.
const MAX_DETAILED_TABLES: usize = 3;
/// A longer nested type is abbreviated, and printed in full under the list of columns.
const MAX_TYPE_NAME_LENGTH: usize = 16;
/// The row number and the row kind.
const PREVIEW_LABEL_COLUMN_COUNT: usize = 2;
const INDENT: &str = "  ";

struct ReportWriter {
    width: usize,
    output: String,
}

/// Formats an inspection for a terminal of this width. `arguments` are those that `inspect` was given.
pub fn format_inspection(
    inspection: &Inspection,
    arguments: &[CommandArgument],
    width: usize,
) -> String {
    let mut writer = ReportWriter {
        width,
        output: String::new(),
    };
    let mut has_failure = false;
    for (table_index, table) in inspection.tables.iter().enumerate() {
        writer.write_table_heading(table);
        let is_first_failure = table.error.is_some() && !has_failure;
        has_failure |= is_first_failure;
        if table_index < MAX_DETAILED_TABLES || is_first_failure {
            writer.write_table_details(table);
        }
        // The first error is the command's own, and is printed last.
        if !is_first_failure {
            writer.write_warnings(table.error.as_slice());
        }
        writer.write_warnings(&table.warnings);
    }
    if inspection.first_error.is_some() {
        return writer.output;
    }
    if let Some(columns) = &inspection.columns {
        let row_count = inspection
            .tables
            .iter()
            .map(|table| table.data_row_count)
            .sum();
        writer.write_section_title(&format!("Together: {}", format_count(row_count, "row")));
        writer.write_columns(columns, &[]);
    }
    match &inspection.conflict {
        Some(conflict) => {
            writer.write_warnings(&[format!("these do not load together: {conflict}")])
        }
        None => writer.write_suggestions(inspection, arguments),
    }
    writer.output
}

impl ReportWriter {
    fn write_suggestions(&mut self, inspection: &Inspection, arguments: &[CommandArgument]) {
        let Some(first_table) = inspection.tables.first() else {
            return;
        };
        let columns = inspection.columns.as_ref().unwrap_or(&first_table.columns);
        self.write_section_title("To load");
        self.output += &format!("{INDENT}{}\n", build_load_command(arguments, columns));
        if let Some(unpivot) = &first_table.suggested_unpivot {
            self.write_section_title("For one row for each period, add");
            let read_options = serde_json::json!({"unpivot": unpivot}).to_string();
            self.output += &format!(
                "{INDENT}--read-options {}\n",
                quote_shell_word(&read_options)
            );
        }
        if first_table.format != InputFormat::Parquet.as_str()
            && !arguments
                .iter()
                .any(|argument| argument.flag.as_deref() == Some("--contract"))
        {
            self.write_section_title("To hold later files to these columns");
            self.output += &format!("{INDENT}{}\n", build_init_command(arguments));
        }
    }

    fn write_table_heading(&mut self, table: &TableReport) {
        let mut title = table.path.clone();
        if let Some(sheet) = &table.sheet {
            title += &format!(", sheet {sheet:?}");
        }
        let mut summary = vec![
            table.format.to_owned(),
            format_count(table.data_row_count, "row"),
            format_count(table.columns.len() as u64, "column"),
        ];
        let skipped_ranges = table
            .excluded_rows
            .iter()
            .filter(|range| range.kind.is_skipped());
        let skipped_row_count: u64 = skipped_ranges.map(|range| range.row_count).sum();
        if skipped_row_count > 0 {
            summary.push(format!("{skipped_row_count} skipped"));
        }
        if table.rejected_row_count > 0 {
            summary.push(format!("{} rejected", table.rejected_row_count));
        }
        if table.error.is_some() {
            summary = vec![table.format.to_owned(), "not read".to_owned()];
        }
        self.write_blank_line();
        self.output += &format!(
            "{}\n",
            style(escape_control_chars(&title)).bold().underlined()
        );
        self.write_paragraph(&summary.join(", "));
    }

    fn write_table_details(&mut self, table: &TableReport) {
        if !table.containers.is_empty() {
            self.write_paragraph(&format!("containers: {}", table.containers.join(", ")));
        }
        if table.sheets.len() > 1 {
            let sheets: Vec<_> = (1..)
                .zip(&table.sheets)
                .map(|(number, sheet)| format!("#{number} {sheet}"))
                .collect();
            self.write_paragraph(&format!("sheets: {}", sheets.join(", ")));
        }
        if table.all_tables.len() > 1 {
            self.write_all_tables(table);
        }
        if let Some(preview) = &table.preview {
            self.write_preview(preview);
            self.write_evidence(&table.excluded_rows);
        }
        if !table.columns.is_empty() {
            self.write_blank_line();
            self.write_columns(&table.columns, &table.first_rows);
        }
    }

    fn write_all_tables(&mut self, table: &TableReport) {
        for (index, summary) in table.all_tables.iter().enumerate() {
            let preview = table.table_previews.get(index);
            if index == 0 || preview.is_some() {
                self.write_blank_line();
            }
            self.write_paragraph(&format!("table {}: {}", index + 1, summary.format_line()));
            if let Some(Some(preview)) = preview {
                self.write_preview(preview);
            }
        }
    }

    /// Says why rows of the body are not data, once for each kind of evidence.
    fn write_evidence(&mut self, ranges: &[RowRange]) {
        let mut first_ranges: Vec<&RowRange> = Vec::new();
        for range in ranges {
            let is_detected = matches!(
                range.kind,
                RowKind::Total | RowKind::Group | RowKind::Note | RowKind::RepeatedHeader
            );
            if is_detected
                && !first_ranges
                    .iter()
                    .any(|first| first.evidence == range.evidence)
            {
                first_ranges.push(range);
            }
        }
        if !first_ranges.is_empty() {
            self.write_blank_line();
        }
        for range in first_ranges {
            let line = format!(
                "row {} is a {}: {}",
                range.first, range.kind, range.evidence
            );
            self.output += &style(wrap_paragraph(&line, INDENT, self.width))
                .dim()
                .to_string();
        }
    }

    fn write_preview(&mut self, preview: &Preview) {
        let mut header = vec![String::new(); PREVIEW_LABEL_COLUMN_COUNT];
        header.extend(
            preview
                .column_indexes
                .iter()
                .map(|index| format_column_letters(*index)),
        );
        let mut rows = vec![TextRow::new(header, Style::new().dim())];

        let number_width = preview
            .rows
            .last()
            .map_or(1, |row| row.number.to_string().len());
        for row in &preview.rows {
            if row.follows_omitted_rows {
                rows.push(TextRow::new(
                    [format!("{:>number_width$}", "⋮")],
                    Style::new().dim(),
                ));
            }
            rows.push(build_preview_row(preview, row, number_width));
        }
        self.write_blank_line();
        self.output += &render_table(&rows, PREVIEW_LABEL_COLUMN_COUNT, self.width);
    }

    fn write_columns(&mut self, columns: &[ColumnReport], first_rows: &[Vec<Option<String>>]) {
        let has_nulls = columns.iter().any(|column| column.null_count > 0);
        let has_values = !first_rows.is_empty();
        let mut header = vec!["column", "type"];
        if has_nulls {
            header.push("nulls");
        }
        if has_values {
            header.push("first values");
        }
        let mut rows = vec![TextRow::new(header, Style::new().dim()).with_overflow(has_values)];

        let mut full_type_lines = Vec::new();
        for (column_index, column) in columns.iter().enumerate() {
            let mut cells = vec![column.name.clone()];
            if let Some(abbreviation) = abbreviate_type_name(&column.type_name) {
                full_type_lines.push(format!("{} is {}", column.name, column.type_name));
                cells.push(abbreviation);
            } else if let Some(currency) = column.currency {
                cells.push(format!("{} ({currency})", column.type_name));
            } else if column.inference_note.is_some() {
                cells.push(format!("{} ?", column.type_name));
            } else {
                cells.push(column.type_name.clone());
            }
            if has_nulls {
                cells.push(if column.null_count == 0 {
                    String::new()
                } else {
                    column.null_count.to_string()
                });
            }
            if has_values {
                let values: Vec<_> = first_rows
                    .iter()
                    .map(|row| row[column_index].as_deref().unwrap_or("NULL"))
                    .collect();
                cells.push(values.join(" · "));
            }
            let style = if column.inference_note.is_some() {
                Style::new().yellow()
            } else {
                Style::new()
            };
            rows.push(TextRow::new(cells, style).with_overflow(has_values));
        }

        self.output += &render_table(&rows, 0, self.width);
        if !full_type_lines.is_empty() {
            self.write_blank_line();
        }
        for line in full_type_lines {
            self.write_paragraph(&line);
        }
    }

    fn write_warnings(&mut self, warnings: &[String]) {
        if !warnings.is_empty() {
            self.write_blank_line();
        }
        for warning in warnings {
            let paragraph = wrap_paragraph(&format!("! {warning}"), INDENT, self.width);
            self.output += &style(paragraph).yellow().to_string();
        }
    }

    fn write_section_title(&mut self, title: &str) {
        self.write_blank_line();
        self.output += &style(wrap_paragraph(title, "", self.width))
            .bold()
            .to_string();
    }

    fn write_paragraph(&mut self, paragraph: &str) {
        self.output += &wrap_paragraph(paragraph, INDENT, self.width);
    }

    /// Writes nothing at the start of the output.
    fn write_blank_line(&mut self) {
        if !self.output.is_empty() {
            self.output.push('\n');
        }
    }
}

fn build_preview_row(preview: &Preview, row: &PreviewRow, number_width: usize) -> TextRow {
    let (label, style) = match row.kind {
        None if preview.is_classified => ("data".to_owned(), Style::new()),
        None => (String::new(), Style::new()),
        Some(RowKind::Header) => ("header".to_owned(), Style::new().cyan().bold()),
        Some(RowKind::Rejected) => ("rejected".to_owned(), Style::new().red()),
        Some(kind @ (RowKind::Total | RowKind::Group)) => {
            (kind.to_string(), Style::new().magenta())
        }
        Some(kind) => (kind.to_string(), Style::new().dim()),
    };
    let mut cells = vec![format!("{:>number_width$}", row.number), label];
    for column_index in &preview.column_indexes {
        cells.push(row.cells.get(column_index).cloned().unwrap_or_default());
    }
    let is_free_text = row.cells.len() == 1
        || matches!(
            row.kind,
            Some(RowKind::Title | RowKind::Note | RowKind::Skip | RowKind::Comment)
        );
    TextRow::new(cells, style).with_overflow(is_free_text)
}

/// `STRUCT(…)[]` for a long type with arguments.
fn abbreviate_type_name(type_name: &str) -> Option<String> {
    if type_name.len() <= MAX_TYPE_NAME_LENGTH {
        return None;
    }
    let (prefix, _) = type_name.split_once('(')?;
    let (_, suffix) = type_name.rsplit_once(')')?;
    Some(format!("{prefix}(…){suffix}"))
}
