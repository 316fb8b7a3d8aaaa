//! The parts of a workbook's cell styles that reading depends on.

use std::collections::HashMap;

use super::serial_date::{DateEpoch, NumberFormatKind};

/// The smallest font weight that is bold.
pub(super) const MIN_BOLD_WEIGHT: u16 = 600;

/// A cell style, with its references resolved.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct CellStyle {
    pub number_format: NumberFormatKind,
    pub indent: u8,
    pub is_bold: bool,
}

/// A cell style as xlsx, xlsb and xls store it.
#[derive(Debug, Clone, Copy)]
pub(super) struct StyleRecord {
    pub format_id: u32,
    pub font_index: usize,
    pub indent: u8,
}

/// The lists that cell styles refer to, in any order of arrival.
#[derive(Debug, Default)]
pub(super) struct StyleDefinitions {
    pub custom_formats: HashMap<u32, NumberFormatKind>,
    /// For each font index, whether the font is bold.
    pub bold_fonts: Vec<bool>,
    pub records: Vec<StyleRecord>,
}

/// What turns a cell's style index and stored number into a value.
#[derive(Debug, Default)]
pub(super) struct StyleTable {
    styles: Vec<CellStyle>,
    pub epoch: DateEpoch,
}

impl StyleTable {
    pub fn new(definitions: &StyleDefinitions, epoch: DateEpoch) -> Self {
        let resolve_style = |record: &StyleRecord| CellStyle {
            number_format: match definitions.custom_formats.get(&record.format_id) {
                Some(kind) => *kind,
                None => NumberFormatKind::from_builtin_id(record.format_id),
            },
            indent: record.indent,
            is_bold: definitions.bold_fonts.get(record.font_index) == Some(&true),
        };
        Self {
            styles: definitions.records.iter().map(resolve_style).collect(),
            epoch,
        }
    }

    /// For a workbook that stores dates as ISO text.
    pub fn from_styles(styles: Vec<CellStyle>) -> Self {
        Self {
            styles,
            epoch: DateEpoch::default(),
        }
    }

    /// Returns the default style if `style_index` is out of range.
    #[inline(always)]
    pub fn get_style(&self, style_index: usize) -> CellStyle {
        self.styles.get(style_index).copied().unwrap_or_default()
    }
}
