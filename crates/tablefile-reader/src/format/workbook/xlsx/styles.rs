//! The styles part of an xlsx.

use quick_xml::events::BytesStart;

use crate::error::Result;
use crate::format::workbook::cell_style::{StyleDefinitions, StyleRecord};
use crate::format::workbook::package::{PartReader, is_true, parse_attribute, read_attribute};
use crate::format::workbook::serial_date::NumberFormatKind;

pub(super) fn read_styles(parts: &mut PartReader, part_name: &str) -> Result<StyleDefinitions> {
    let mut styles = StyleDefinitions::default();
    parts.visit_elements(part_name, |ancestors, element| {
        match (ancestors, element.local_name().into_inner()) {
            (["numFmts"], "numFmt") => {
                if let Some(code) = read_attribute(element, "formatCode") {
                    let kind = NumberFormatKind::from_format_code(&code);
                    styles.custom_formats.insert(read_format_id(element), kind);
                }
            }
            (["fonts"], "font") => styles.bold_fonts.push(false),
            (["fonts", "font"], "b") => {
                if let Some(is_bold) = styles.bold_fonts.last_mut() {
                    *is_bold = read_attribute(element, "val").is_none_or(|flag| is_true(&flag));
                }
            }
            (["cellXfs"], "xf") => styles.records.push(StyleRecord {
                format_id: read_format_id(element),
                font_index: parse_attribute(element, "fontId").unwrap_or(0),
                indent: 0,
            }),
            (["cellXfs", "xf"], "alignment") => {
                if let Some(record) = styles.records.last_mut() {
                    record.indent = parse_attribute(element, "indent").unwrap_or(0);
                }
            }
            _ => {}
        }
    })?;
    Ok(styles)
}

/// A missing or invalid id means 0, the `General` format.
fn read_format_id(element: &BytesStart<'_>) -> u32 {
    parse_attribute(element, "numFmtId").unwrap_or(0)
}
