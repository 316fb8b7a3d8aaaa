//! Lays out text in columns that fit the terminal, whatever the display width of its characters.

use console::{Alignment, Style, measure_text_width, pad_str, truncate_str};

use crate::text_format::escape_control_chars;

const COLUMN_SEPARATOR: &str = "  ";
const MIN_COLUMN_WIDTH: usize = 10;
const MAX_COLUMN_WIDTH: usize = 40;

/// One row of a text table.
pub struct TextRow {
    cells: Vec<String>,
    style: Style,
    /// The index of the cell that may extend over the columns to its right.
    overflow_index: Option<usize>,
    allows_overflow: bool,
}

impl TextRow {
    pub fn new(cells: impl IntoIterator<Item = impl AsRef<str>>, style: Style) -> Self {
        let cells = cells
            .into_iter()
            .map(|cell| escape_control_chars(cell.as_ref()))
            .collect();
        Self {
            cells,
            style,
            overflow_index: None,
            allows_overflow: false,
        }
    }

    /// Lets the last non-empty cell extend over the empty ones, as a title does in a spreadsheet.
    pub fn with_overflow(mut self, allows_overflow: bool) -> Self {
        self.allows_overflow = allows_overflow;
        if allows_overflow {
            self.overflow_index = self.cells.iter().rposition(|cell| !cell.is_empty());
        }
        self
    }
}

/// Renders indented rows. The first `fixed_count` columns keep their width; others shrink, and the last may be omitted.
pub fn render_table(rows: &[TextRow], fixed_count: usize, max_width: usize) -> String {
    let widths = fit_column_widths(&measure_columns(rows, fixed_count), fixed_count, max_width);
    let mut output = String::new();
    for row in rows {
        let mut line = String::new();
        for (column_index, (cell, width)) in row.cells.iter().zip(&widths).enumerate() {
            line += COLUMN_SEPARATOR;
            if row.overflow_index == Some(column_index) && column_index >= fixed_count {
                line += cell;
                break;
            }
            line += &pad_str(
                &truncate_to_width(cell, *width),
                *width,
                Alignment::Left,
                None,
            );
        }
        if row
            .cells
            .iter()
            .skip(widths.len())
            .any(|cell| !cell.is_empty())
        {
            line += "  …";
        }
        output += &format!(
            "{}\n",
            row.style
                .apply_to(truncate_to_width(line.trim_end(), max_width))
        );
    }
    output
}

/// The width of each column's widest cell, without the cells that overflow.
fn measure_columns(rows: &[TextRow], fixed_count: usize) -> Vec<usize> {
    let column_count = rows.iter().map(|row| row.cells.len()).max().unwrap_or(0);
    let mut widths = vec![0; column_count];
    for row in rows {
        for (column_index, cell) in row.cells.iter().enumerate() {
            if column_index < fixed_count || row.overflow_index != Some(column_index) {
                widths[column_index] = widths[column_index].max(measure_text_width(cell));
            }
        }
    }
    // A column whose cells all overflow still needs a width for them to start in.
    if rows.iter().all(|row| row.allows_overflow) {
        for width in widths.iter_mut().skip(fixed_count) {
            if *width == 0 {
                *width = MIN_COLUMN_WIDTH;
            }
        }
    }
    widths
}

/// Limits the columns to the largest width at which all fit. If none does, omits columns from the right.
fn fit_column_widths(natural_widths: &[usize], fixed_count: usize, max_width: usize) -> Vec<usize> {
    let mut widths = natural_widths.to_vec();
    for width_limit in (MIN_COLUMN_WIDTH..=MAX_COLUMN_WIDTH).rev() {
        for width in widths.iter_mut().skip(fixed_count) {
            *width = width_limit.min(*width);
        }
        if sum_widths(&widths) <= max_width {
            return widths;
        }
    }
    let width_before_ellipsis = max_width.saturating_sub(COLUMN_SEPARATOR.len() + 1);
    while widths.len() > fixed_count + 1 && sum_widths(&widths) > width_before_ellipsis {
        widths.pop();
    }
    widths
}

fn sum_widths(widths: &[usize]) -> usize {
    widths
        .iter()
        .map(|width| width + COLUMN_SEPARATOR.len())
        .sum()
}

fn truncate_to_width(string: &str, max_width: usize) -> String {
    if measure_text_width(string) <= max_width {
        return string.to_owned();
    }
    truncate_str(string, max_width, "…").into_owned()
}

/// Breaks a paragraph at spaces. Every line is indented, and continuation lines further.
pub fn wrap_paragraph(paragraph: &str, indent: &str, max_width: usize) -> String {
    let mut output = String::new();
    let mut line_width = 0;
    for (word_index, word) in escape_control_chars(paragraph).split(' ').enumerate() {
        let word_width = measure_text_width(word);
        if word_index == 0 {
            output += indent;
            line_width = indent.len();
        } else if line_width + 1 + word_width > max_width {
            output += &format!("\n{indent}{COLUMN_SEPARATOR}");
            line_width = indent.len() + COLUMN_SEPARATOR.len();
        } else {
            output.push(' ');
            line_width += 1;
        }
        output += word;
        line_width += word_width;
    }
    output + "\n"
}
