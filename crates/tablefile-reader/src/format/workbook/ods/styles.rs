//! The styles of an ods, which elements refer to by name.

use std::collections::HashMap;

use crate::format::workbook::cell_style::{CellStyle, StyleTable};
use crate::format::workbook::serial_date::NumberFormatKind;
use crate::format::workbook::xml_scanner::{XmlTag, unescape_text};

pub(super) struct OdsStyles {
    pub table: StyleTable,
    indexes_by_name: HashMap<String, usize>,
}

#[derive(Default)]
struct NamedStyle {
    data_style_name: Option<String>,
    is_bold: bool,
    is_hidden: bool,
}

/// Collects styles from elements in document order. A property belongs to the last style started.
#[derive(Default)]
pub(super) struct StyleParser {
    styles: HashMap<String, NamedStyle>,
    data_styles: HashMap<String, NumberFormatKind>,
    current_name: String,
}

impl OdsStyles {
    /// Returns the index of the style that an attribute's value names.
    pub fn find_index(&self, escaped_name: &[u8]) -> Option<usize> {
        self.indexes_by_name
            .get(&*unescape_text(escaped_name).ok()?)
            .copied()
    }
}

impl StyleParser {
    pub fn parse_element(&mut self, element: &XmlTag<'_>) {
        let element_name = str::from_utf8(element.name).unwrap_or_default();
        let has_value = |name, value| read_attribute(element, name).as_deref() == Some(value);
        if element_name.ends_with("style") {
            self.current_name = read_attribute(element, "name").unwrap_or_default();
        }
        let name = &self.current_name;
        match element_name {
            "style" => {
                let parent = read_attribute(element, "parent-style-name")
                    .and_then(|parent| self.styles.get(&parent));
                let style = NamedStyle {
                    data_style_name: read_attribute(element, "data-style-name")
                        .or_else(|| parent?.data_style_name.clone()),
                    is_bold: parent.is_some_and(|parent| parent.is_bold),
                    is_hidden: false,
                };
                self.styles.insert(name.clone(), style);
            }
            "text-properties" | "table-properties" => {
                if let Some(style) = self.styles.get_mut(name) {
                    style.is_bold = has_value("font-weight", "bold")
                        || (style.is_bold && !has_value("font-weight", "normal"));
                    style.is_hidden |= has_value("display", "false");
                }
            }
            "date-style" => {
                _ = self
                    .data_styles
                    .insert(name.clone(), NumberFormatKind::Date)
            }
            "time-style" if has_value("truncate-on-overflow", "false") => {
                self.data_styles
                    .insert(name.clone(), NumberFormatKind::Duration);
            }
            "hours" => {
                if let Some(kind @ NumberFormatKind::Date) = self.data_styles.get_mut(name) {
                    *kind = NumberFormatKind::DateTime;
                }
            }
            _ => {}
        }
    }

    pub fn is_hidden_sheet(&self, table: &XmlTag<'_>) -> bool {
        let style = read_attribute(table, "style-name").and_then(|name| self.styles.get(&name));
        style.is_some_and(|style| style.is_hidden)
    }

    pub fn into_styles(self) -> OdsStyles {
        // Index 0 is the style of a cell that names none.
        let mut cell_styles = vec![CellStyle::default()];
        let mut indexes_by_name = HashMap::new();
        for (name, style) in self.styles {
            let number_format = style
                .data_style_name
                .and_then(|name| self.data_styles.get(&name).copied());
            indexes_by_name.insert(name, cell_styles.len());
            cell_styles.push(CellStyle {
                number_format: number_format.unwrap_or_default(),
                is_bold: style.is_bold,
                ..CellStyle::default()
            });
        }
        OdsStyles {
            table: StyleTable::from_styles(cell_styles),
            indexes_by_name,
        }
    }
}

/// A style attribute that cannot be decoded counts as missing.
fn read_attribute(element: &XmlTag<'_>, name: &str) -> Option<String> {
    let value = element.find_local_attribute(name.as_bytes()).ok()?;
    value.map(Into::into)
}
