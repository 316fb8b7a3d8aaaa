//! Tells the rows of a fixed-width table from titles and notes, which must not be cut into fields.

use super::cut_line::CutLine;
use super::lines::{has_wide_gap, is_ruler};

/// A later line that starts with this many characters of a title is the title of another page.
const TITLE_PREFIX_CHARS: usize = 16;
const MAX_TITLE_COUNT: usize = 16;

/// What the rows in a file's first lines look like.
pub(super) struct LineModel {
    /// For each field, whether most lines have a space next to its end.
    has_gap_after: Vec<bool>,
    /// The indexes of the fields that hold numbers or dates.
    typed_fields: Vec<usize>,
    /// The number of the line that names all columns, or else of the first row.
    header_line: u32,
    /// The start of each title above the table.
    title_prefixes: Vec<String>,
}

impl LineModel {
    /// `lines` are the first lines with their numbers, except blank lines, rulers and comments.
    pub fn from_sample(lines: &[(u32, CutLine<'_>)], field_count: usize) -> Self {
        let count_lines = |predicate: &dyn Fn(&CutLine<'_>) -> bool| {
            lines.iter().filter(|(_, line)| predicate(line)).count()
        };
        let has_gap = |index| count_lines(&|line| line.splits_word(index)) * 2 <= lines.len();
        // Titles and notes may be most of a short file.
        let is_typed =
            |index: &usize| count_lines(&|line| line.is_typed(*index)) * 4 >= lines.len();
        let mut model = Self {
            has_gap_after: (0..field_count).map(has_gap).collect(),
            typed_fields: (0..field_count).filter(is_typed).collect(),
            header_line: 0,
            title_prefixes: Vec::new(),
        };
        let Some(row_index) = lines.iter().position(|(_, line)| model.is_row(line)) else {
            return model;
        };
        // A header may be underlined, and its names may touch.
        let is_header = |(number, line): &(u32, CutLine<'_>)| {
            number + 2 >= lines[row_index].0
                && (0..field_count).all(|index| !line.get_value(index).is_empty())
                && (has_wide_gap(line.text)
                    || (model.has_row_length(line) && !model.crosses_gap(line)))
        };
        let header_index =
            row_index - usize::from(lines[..row_index].last().is_some_and(is_header));
        model.header_line = lines[header_index].0;
        model.title_prefixes = lines[..header_index]
            .iter()
            .filter(|(number, line)| {
                // The words of a title may happen to fit the fields. It is then apart from the header.
                let is_apart = lines[..header_index]
                    .last()
                    .is_some_and(|(last, _)| last + 1 < model.header_line);
                model.is_free_text(line, *number)
                    || (is_apart && line.text.trim_ascii().chars().count() >= TITLE_PREFIX_CHARS)
            })
            .map(|(_, line)| {
                line.text
                    .trim_ascii()
                    .chars()
                    .take(TITLE_PREFIX_CHARS)
                    .collect()
            })
            .take(MAX_TITLE_COUNT)
            .collect();
        model
    }

    /// Whether the line with the number `number` is blank, a title, a note or an unbroken ruler.
    #[inline]
    pub fn is_free_text(&self, line: &CutLine<'_>, number: u32) -> bool {
        let text = line.text.trim_ascii();
        if text.is_empty() {
            return true;
        }
        let crosses_gap = self.crosses_gap(line);
        let is_phrase = !has_wide_gap(text);
        if !(crosses_gap || is_phrase) {
            return self.repeats_long_title(text) && !self.is_row(line);
        }
        if number == self.header_line || self.is_row(line) {
            return false;
        }
        if number < self.header_line || self.repeats_title(text) || is_ruler(text) {
            return crosses_gap || !self.has_row_length(line);
        }
        let is_sentence = is_phrase && text.contains(' ');
        if self.typed_fields.is_empty() {
            // Values that fill their fields touch each other.
            return is_sentence && crosses_gap && !self.has_row_length(line);
        }
        let has_words_for_values = self.typed_fields.iter().any(|index| {
            line.get_value(*index).contains(char::is_alphabetic) && !line.is_typed(*index)
        });
        is_sentence && (crosses_gap || (has_words_for_values && !self.has_row_length(line)))
    }

    /// Whether `text` starts as one of the titles above the table does.
    pub fn repeats_title(&self, text: &str) -> bool {
        let mut prefixes = self.title_prefixes.iter();
        prefixes.any(|prefix| text.trim_ascii_start().starts_with(prefix))
    }

    /// A shorter prefix may also start a row or the header.
    #[inline]
    fn repeats_long_title(&self, text: &str) -> bool {
        let mut prefixes = self.title_prefixes.iter();
        prefixes
            .any(|prefix| text.starts_with(prefix) && prefix.chars().count() == TITLE_PREFIX_CHARS)
    }

    /// Returns the index of the first field whose end a value has grown across.
    #[inline]
    pub fn find_overflow(&self, line: &CutLine<'_>) -> Option<usize> {
        (0..line.fields.len().saturating_sub(1))
            .find(|index| self.has_gap_after[*index] && line.has_overflow(*index))
    }

    /// Whether `line` is clearly a row: of data, or if all fields are text, of data or names.
    fn is_row(&self, line: &CutLine<'_>) -> bool {
        let is_typed = |index: &usize| line.is_typed(*index);
        if self.typed_fields.is_empty() {
            self.has_row_length(line) && !self.crosses_gap(line)
        } else if self.crosses_gap(line) {
            self.typed_fields.iter().all(is_typed)
        } else {
            self.typed_fields.iter().any(is_typed)
        }
    }

    fn has_row_length(&self, line: &CutLine<'_>) -> bool {
        line.fields.len() == self.has_gap_after.len() && line.get_excess().is_empty()
    }

    /// Whether a word continues across the end of a field that usually has a space next to it.
    #[inline]
    fn crosses_gap(&self, line: &CutLine<'_>) -> bool {
        (0..line.fields.len()).any(|index| self.has_gap_after[index] && line.splits_word(index))
    }
}
