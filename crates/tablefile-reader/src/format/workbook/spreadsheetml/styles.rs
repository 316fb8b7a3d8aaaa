//! The `Style` elements of SpreadsheetML, which cells refer to by their ID.

use std::collections::HashMap;

use crate::format::workbook::cell_style::{CellStyle, StyleTable};
use crate::format::workbook::package::is_true;
use crate::format::workbook::serial_date::{DateEpoch, NumberFormatKind};
use crate::format::workbook::xml_scanner::{ScanStop, XmlTag, unescape_text};

/// The ID of the style that applies where no other is named.
const DEFAULT_STYLE_ID: &[u8] = b"Default";

/// Collects styles from elements in document order. A property belongs to the last style started.
#[derive(Default)]
pub(super) struct NamedStyles {
    styles: Vec<CellStyle>,
    indexes_by_id: HashMap<String, usize>,
}

impl NamedStyles {
    pub fn parse_element(&mut self, tag: &XmlTag<'_>) -> Result<(), ScanStop> {
        let read_attribute = |name: &[u8]| tag.find_local_attribute(name);
        match (tag.name, self.styles.last_mut()) {
            (b"Style", _) => {
                let parent = read_attribute(b"Parent")?
                    .and_then(|id| self.indexes_by_id.get(&*id))
                    .map(|index| self.styles[*index]);
                let id = read_attribute(b"ID")?.unwrap_or_default();
                self.indexes_by_id.insert(id.into(), self.styles.len());
                self.styles.push(parent.unwrap_or_default());
            }
            (b"NumberFormat", Some(style)) => {
                let format = read_attribute(b"Format")?.unwrap_or_default();
                style.number_format = NumberFormatKind::from_name_or_code(&format);
            }
            (b"Font", Some(style)) => {
                style.is_bold = read_attribute(b"Bold")?.is_some_and(|value| is_true(&value));
            }
            (b"Alignment", Some(style)) => {
                let indent = read_attribute(b"Indent")?.and_then(|value| value.parse().ok());
                style.indent = indent.unwrap_or(0);
            }
            _ => {}
        }
        Ok(())
    }

    /// Returns the index of the style that an attribute's value names.
    pub fn find_index(&self, escaped_id: &[u8]) -> Option<usize> {
        let id = unescape_text(escaped_id).ok()?;
        self.indexes_by_id.get(&*id).copied()
    }

    /// If the workbook has no default style, the index is out of range, which gives no formatting.
    pub fn get_default_index(&self) -> usize {
        self.find_index(DEFAULT_STYLE_ID).unwrap_or(usize::MAX)
    }

    pub fn to_style_table(&self, epoch: DateEpoch) -> StyleTable {
        let mut table = StyleTable::from_styles(self.styles.clone());
        table.epoch = epoch;
        table
    }
}
