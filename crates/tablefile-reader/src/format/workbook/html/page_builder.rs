//! Collects the tables and the text of a page from its tags, which need not be closed.

use super::cell::HtmlCell;
use super::css::{Style, Stylesheet};
use super::table::{HtmlTable, Separator, TableBuilder};
use super::table_role::measure_shape;
use super::tag::HtmlTag;
use crate::error::{ReadError, ReadErrorKind, Result};
use crate::format::workbook::backend::too_many_columns_error;
use crate::limits::{Limits, MAX_SHEET_COLUMNS};

const SUPERSCRIPT_DIGITS: [&str; 10] = ["⁰", "¹", "²", "³", "⁴", "⁵", "⁶", "⁷", "⁸", "⁹"];

/// The elements whose hidden text is dropped. Unlike `p` or `li`, each has an end tag.
const HIDEABLE_ELEMENTS: [&[u8]; 4] = [b"span", b"div", b"a", b"font"];

/// What becomes of the text that follows. A cell's boundary resets it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum TextMode {
    Collapsed,
    Preformatted,
    /// Digits stay distinct from those of the number before them, as in `100¹`.
    Superscript,
    Stylesheet,
    Ignored,
}

/// An open element inside a cell that a browser does not display, such as a sort key.
struct HiddenElement {
    name: &'static [u8],
    /// The number of open elements with this name, from this one on.
    open_count: usize,
}

pub(super) struct PageBuilder {
    /// The body, and then each open table. Every one but the last has an open cell.
    open_tables: Vec<TableBuilder>,
    stylesheet: Stylesheet,
    /// The content of the open `style` element.
    css: Vec<u8>,
    row_style: Style,
    text_mode: TextMode,
    hidden_element: Option<HiddenElement>,
    /// The state of the read-only checkbox in the open cell.
    is_checked: Option<bool>,
    is_from_excel: bool,
    /// Whether the body has ended, after which unclosed tables are no sign of truncation.
    has_ended: bool,
    cell_count: u64,
    limits: Limits,
}

impl PageBuilder {
    pub fn new(stylesheet: Stylesheet, is_from_excel: bool, limits: Limits) -> Self {
        let mut body = TableBuilder::default();
        body.start_cell(HtmlCell::PLAIN);
        Self {
            open_tables: vec![body],
            stylesheet,
            css: Vec::new(),
            row_style: Style::default(),
            text_mode: TextMode::Collapsed,
            hidden_element: None,
            is_checked: None,
            is_from_excel,
            has_ended: false,
            cell_count: 0,
            limits,
        }
    }

    #[inline]
    pub fn add_text(&mut self, bytes: &[u8]) {
        match self.text_mode {
            TextMode::Stylesheet => self.css.extend_from_slice(bytes),
            _ if self.hidden_element.is_some() => {}
            TextMode::Collapsed => self.get_text_owner().add_text(bytes),
            TextMode::Preformatted => self.get_text_owner().add_verbatim_text(bytes),
            TextMode::Superscript => {
                for byte in bytes {
                    let digit = SUPERSCRIPT_DIGITS.get(usize::from(byte.wrapping_sub(b'0')));
                    let text = digit.map_or(std::slice::from_ref(byte), |digit| digit.as_bytes());
                    self.get_text_owner().add_text(text);
                }
            }
            TextMode::Ignored => {}
        }
    }

    #[inline]
    pub fn is_in_table(&self) -> bool {
        self.open_tables.len() > 1
    }

    #[inline]
    pub fn add_tag(&mut self, tag: &HtmlTag) -> Result<()> {
        let is_in_table = self.is_in_table();
        match tag.name.as_slice() {
            b"td" | b"th" | b"tr" | b"thead" | b"tbody" | b"tfoot" | b"caption" if is_in_table => {
                self.end_cell()?;
                self.start_table_part(tag);
            }
            b"table" if tag.is_end_tag && is_in_table => self.end_table()?,
            b"table" if tag.is_end_tag || tag.is_self_closing => {}
            b"table" => self.start_table(tag)?,
            b"body" | b"html" if tag.is_end_tag => self.has_ended = true,
            b"input" if !tag.is_end_tag => self.add_input(tag)?,
            _ if is_in_table && tag.contains_cell_end_tag() => {
                let row_number = self.get_innermost_table().table.row_count() + 1;
                return Err(unescaped_bracket_error(row_number));
            }
            _ => {
                self.update_hidden_element(tag);
                self.add_content_tag(tag);
            }
        }
        Ok(())
    }

    /// Returns the body as a table of one cell. Fails if the page ends inside a table.
    pub fn into_body(mut self) -> Result<HtmlTable> {
        while self.is_in_table() {
            if !self.has_ended {
                return Err(truncated_page_error("a table"));
            }
            self.end_table()?;
        }
        Ok(self.open_tables.remove(0).into_table())
    }

    #[inline]
    fn get_innermost_table(&mut self) -> &mut TableBuilder {
        self.open_tables.last_mut().expect("the body stays open")
    }

    /// A caption, or other text between cells, is displayed before its table.
    #[inline]
    fn get_text_owner(&mut self) -> &mut TableBuilder {
        let mut tables = self.open_tables.iter_mut();
        tables
            .rfind(|table| table.open_cell.is_some())
            .expect("the body's cell stays open")
    }

    #[inline]
    fn start_table_part(&mut self, tag: &HtmlTag) {
        self.has_ended = false;
        match (tag.name.as_slice(), tag.is_end_tag) {
            (b"td" | b"th", true) => {}
            (b"td" | b"th", false) => {
                let inherited = self.stylesheet.cell_style.with_overrides(self.row_style);
                let style = inherited.with_overrides(self.stylesheet.resolve_style(tag));
                self.get_innermost_table()
                    .start_cell(HtmlCell::from_tag(tag, style));
            }
            (b"tr", true) => self.get_innermost_table().end_row(),
            (b"tr", false) => {
                self.row_style = Style {
                    is_bold: self.stylesheet.resolve_style(tag).is_bold,
                    ..Style::default()
                };
                self.get_innermost_table().start_row();
            }
            (b"caption", _) => self.get_text_owner().add_separator(Separator::LineBreak),
            (name, is_end_tag) => self
                .get_innermost_table()
                .start_row_group(name == b"tfoot" && !is_end_tag),
        }
    }

    #[inline]
    fn end_cell(&mut self) -> Result<()> {
        self.text_mode = TextMode::Collapsed;
        self.hidden_element = None;
        let is_checked = self.is_checked.take();
        let builder = self.get_innermost_table();
        if let Some(is_checked) = is_checked
            && builder
                .open_cell
                .as_ref()
                .is_some_and(|cell| cell.text_range.is_empty())
        {
            builder.add_text(is_checked.to_string().as_bytes());
        }
        let open_cell = builder.open_cell.as_ref();
        let Some((column, text_bytes)) = open_cell.map(|cell| (cell.column, cell.text_range.len()))
        else {
            return Ok(());
        };
        builder.end_cell();
        if column >= MAX_SHEET_COLUMNS {
            return Err(too_many_columns_error(builder.table.row_count() as u32 + 1));
        }
        self.cell_count += u64::from(text_bytes > 0);
        self.limits.cells.check_count(self.cell_count, "cells")?;
        self.limits
            .cell_bytes
            .check_count(text_bytes as u64, "bytes in one cell")
    }

    fn start_table(&mut self, tag: &HtmlTag) -> Result<()> {
        // Only a cell can hold a table.
        if self.get_innermost_table().open_cell.is_none() {
            self.end_table()?;
        }
        self.limits
            .nesting
            .check_count(self.open_tables.len() as u64, "tables inside each other")?;
        let mut builder = TableBuilder::default();
        builder.table.is_presentational = tag.find_attribute("role") == Some("presentation");
        self.get_text_owner().add_separator(Separator::LineBreak);
        self.open_tables.push(builder);
        self.hidden_element = None;
        self.text_mode = TextMode::Collapsed;
        self.has_ended = false;
        Ok(())
    }

    fn end_table(&mut self) -> Result<()> {
        self.end_cell()?;
        let builder = self.open_tables.pop().expect("a table is open");
        let mut table = builder.into_table();
        if !table.cells.is_empty() {
            table.shape = measure_shape(&table, self.is_from_excel);
            self.get_innermost_table().add_nested_table(table);
        }
        Ok(())
    }

    /// A text field displays its value. A password field marks a sign-in page, whose tables are no report.
    fn add_input(&mut self, tag: &HtmlTag) -> Result<()> {
        let input_type = tag.find_attribute("type").unwrap_or("text");
        match input_type.to_ascii_lowercase().as_str() {
            "password" => {
                let message =
                    "the file is an HTML sign-in page, not a report: it asks for a password";
                return Err(ReadError::new(ReadErrorKind::UnsupportedFormat, message)
                    .with_hint("sign in, and get the file again"));
            }
            "text" | "number" | "date" => {
                self.add_text(tag.find_attribute("value").unwrap_or_default().as_bytes());
            }
            // ASP.NET's grids display a boolean as a disabled checkbox.
            "checkbox" if self.is_in_table() && tag.find_attribute("disabled").is_some() => {
                self.is_checked = Some(tag.find_attribute("checked").is_some());
            }
            "submit" => self.get_innermost_table().table.is_presentational = true,
            _ => {}
        }
        Ok(())
    }

    fn update_hidden_element(&mut self, tag: &HtmlTag) {
        // Excel hides the part of a value that does not fit its column.
        if self.is_from_excel || tag.is_self_closing || !self.is_in_table() {
            return;
        }
        let Some(name) = HIDEABLE_ELEMENTS
            .into_iter()
            .find(|name| **name == *tag.name)
        else {
            return;
        };
        match &mut self.hidden_element {
            Some(hidden) if hidden.name != name => {}
            Some(hidden) if tag.is_end_tag => hidden.open_count -= 1,
            Some(hidden) => hidden.open_count += 1,
            None if tag.is_end_tag => {}
            None => {
                let has_attribute = tag.find_attribute("hidden").is_some();
                if self
                    .stylesheet
                    .resolve_style(tag)
                    .is_hidden
                    .unwrap_or(has_attribute)
                {
                    self.hidden_element = Some(HiddenElement {
                        name,
                        open_count: 1,
                    });
                }
            }
        }
        self.hidden_element.take_if(|hidden| hidden.open_count == 0);
    }

    fn add_content_tag(&mut self, tag: &HtmlTag) {
        let text_mode = match tag.name.as_slice() {
            b"script" | b"title" | b"xml" | b"noscript" | b"iframe" | b"svg" | b"button" => {
                TextMode::Ignored
            }
            b"option" if tag.find_attribute("selected").is_some() => TextMode::Collapsed,
            b"option" | b"select" => TextMode::Ignored,
            b"style" if tag.is_end_tag => {
                self.stylesheet
                    .add_rules(&String::from_utf8_lossy(&self.css));
                self.css.clear();
                TextMode::Collapsed
            }
            b"style" => TextMode::Stylesheet,
            b"pre" => TextMode::Preformatted,
            b"sup" => TextMode::Superscript,
            // A struck-out price and the new one must not become one number.
            b"s" | b"del" | b"strike" => {
                return self.get_text_owner().add_separator(Separator::Space);
            }
            b"br" => return self.get_text_owner().add_line_break(),
            b"p" | b"div" | b"li" | b"hr" | [b'h', b'1'..=b'6'] => {
                self.get_text_owner().add_separator(Separator::LineBreak);
                return self.apply_leading_style(tag);
            }
            _ => return self.apply_leading_style(tag),
        };
        let has_content = !tag.is_end_tag && !tag.is_self_closing;
        self.text_mode = if has_content {
            text_mode
        } else {
            TextMode::Collapsed
        };
    }

    /// An element that starts before a cell's text formats the cell.
    fn apply_leading_style(&mut self, tag: &HtmlTag) {
        if let Some(TableBuilder {
            open_cell: Some(cell),
            ..
        }) = self.open_tables.last_mut()
            && cell.text_range.is_empty()
            && !tag.is_end_tag
        {
            let style = self.stylesheet.resolve_style(tag);
            cell.is_bold |= style.is_bold == Some(true)
                || matches!(tag.name.as_slice(), b"b" | b"strong" | [b'h', b'1'..=b'6']);
            cell.is_link |= tag.name == b"a";
            cell.indent = cell.indent.saturating_add(style.indent.unwrap_or(0));
        }
    }
}

fn unescaped_bracket_error(row_number: usize) -> ReadError {
    let message = format!(
        "a cell in row {row_number} of an HTML table has an unescaped <, so the rest of its text is read as a tag"
    );
    ReadError::new(ReadErrorKind::CorruptInput, message).with_hint("replace that < with &lt;")
}

/// `open_element` names what the page ends in.
pub(super) fn truncated_page_error(open_element: &str) -> ReadError {
    let message = format!("the HTML page is cut off: it ends inside {open_element}");
    ReadError::new(ReadErrorKind::CorruptInput, message)
        .with_hint("get the file again; if it is complete, append </table></html> to it")
}
