//! The CSS properties that reading depends on. Only selectors of one element or one class count.

use std::collections::HashMap;

use super::tag::HtmlTag;
use crate::format::workbook::cell_style::MIN_BOLD_WEIGHT;
use crate::format::workbook::serial_date::NumberFormatKind;

const PIXELS_PER_INDENT: f32 = 8.0;
const MAX_CACHED_STYLES: usize = 1 << 12;

/// What a number format says about a cell's value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum CellFormat {
    Text,
    Value(NumberFormatKind),
    /// The format may be that of a date, so a stored number cannot be interpreted.
    Unknown,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Style {
    pub is_bold: Option<bool>,
    pub indent: Option<u8>,
    pub format: Option<CellFormat>,
    /// Excel also uses `colspan` for text that overflows into empty cells.
    pub is_unmerged: bool,
    /// Whether `display` is `none`.
    pub is_hidden: Option<bool>,
}

#[derive(Clone, Default)]
pub(super) struct Stylesheet {
    /// The rules for the element `td`.
    pub cell_style: Style,
    /// By the class name in lower case.
    class_styles: HashMap<String, Style>,
    /// Parsed `style` attributes, which repeat in every row.
    inline_styles: HashMap<String, Style>,
    /// The buffer for a class name in lower case.
    class_name: String,
}

impl CellFormat {
    pub fn from_code(code: &str) -> Self {
        let is_general = [
            "",
            "general",
            "standard",
            "fixed",
            "percent",
            "scientific",
            "currency",
        ]
        .iter()
        .any(|name| code.eq_ignore_ascii_case(name));
        match NumberFormatKind::from_name_or_code(code) {
            _ if code == "@" => Self::Text,
            NumberFormatKind::Number if !is_general && !code.contains(['0', '#']) => Self::Unknown,
            kind => Self::Value(kind),
        }
    }
}

impl Style {
    /// Returns this style with the properties that `other` sets replaced.
    #[inline]
    pub fn with_overrides(self, other: Self) -> Self {
        Self {
            is_bold: other.is_bold.or(self.is_bold),
            indent: other.indent.or(self.indent),
            format: other.format.or(self.format),
            is_unmerged: other.is_unmerged || self.is_unmerged,
            is_hidden: other.is_hidden.or(self.is_hidden),
        }
    }

    fn from_declarations(declarations: &str) -> Self {
        let mut style = Self::default();
        for declaration in split_declarations(declarations) {
            let Some((name, value)) = declaration.split_once(':') else {
                continue;
            };
            let value = value.trim().trim_end_matches("!important").trim_end();
            match name.trim().to_ascii_lowercase().as_str() {
                "font-weight" => {
                    let is_heavy = value
                        .parse()
                        .is_ok_and(|weight: u16| weight >= MIN_BOLD_WEIGHT);
                    style.is_bold =
                        Some(is_heavy || value.to_ascii_lowercase().starts_with("bold"));
                }
                "padding-left" | "margin-left" | "text-indent" => {
                    style.indent = style.indent.max(parse_indent(value));
                }
                "mso-char-indent-count" => style.indent = value.parse().ok(),
                "mso-number-format" | "vnd.ms-excel.numberformat" => {
                    style.format = Some(CellFormat::from_code(&unescape_string(value)));
                }
                "display" => style.is_hidden = Some(value.eq_ignore_ascii_case("none")),
                "mso-ignore" => style.is_unmerged = value.contains("colspan"),
                _ => {}
            }
        }
        style
    }
}

impl Stylesheet {
    pub fn add_rules(&mut self, css: &str) {
        let mut block_depth = 0;
        for rule in strip_comments(css).split('}') {
            block_depth = (block_depth + rule.matches('{').count()).saturating_sub(1);
            let mut parts = rule.rsplit('{');
            let (Some(declarations), Some(selectors)) = (parts.next(), parts.next()) else {
                continue;
            };
            let mut style = Style::from_declarations(declarations);
            // A rule inside `@media` hides text only on some devices.
            style
                .is_hidden
                .take_if(|is_hidden| *is_hidden && block_depth > 0);
            for selector in selectors.to_ascii_lowercase().split(',') {
                let target = match selector.trim().split_once('.') {
                    None if selector.trim() == "td" => &mut self.cell_style,
                    Some((element, class)) if !element.contains(' ') => {
                        self.class_styles.entry(class.to_owned()).or_default()
                    }
                    _ => continue,
                };
                *target = target.with_overrides(style);
            }
        }
    }

    /// Returns the style that the attributes of `tag` give.
    #[inline]
    pub fn resolve_style(&mut self, tag: &HtmlTag) -> Style {
        let mut style = Style::default();
        let classes = tag.find_attribute("class").unwrap_or_default();
        for class in classes.split_ascii_whitespace() {
            class.clone_into(&mut self.class_name);
            self.class_name.make_ascii_lowercase();
            match self.class_styles.get(&self.class_name) {
                Some(class_style) => style = style.with_overrides(*class_style),
                // The class is defined in another file.
                None => style.format = style.format.or(Some(CellFormat::Unknown)),
            }
        }
        match tag.find_attribute("style") {
            Some(declarations) => style.with_overrides(self.parse_inline_style(declarations)),
            None => style,
        }
    }

    fn parse_inline_style(&mut self, declarations: &str) -> Style {
        if let Some(style) = self.inline_styles.get(declarations) {
            return *style;
        }
        let style = Style::from_declarations(declarations);
        if self.inline_styles.len() < MAX_CACHED_STYLES {
            self.inline_styles.insert(declarations.to_owned(), style);
        }
        style
    }
}

/// Also removes the HTML comment markers that hide a stylesheet from old browsers.
fn strip_comments(css: &str) -> String {
    let mut stripped = String::new();
    let mut rest = css;
    while let Some((before, comment)) = rest.split_once("/*") {
        stripped += before;
        rest = comment.split_once("*/").unwrap_or_default().1;
    }
    (stripped + rest).replace("<!--", "").replace("-->", "")
}

/// Splits at the semicolons that are neither quoted nor escaped.
fn split_declarations(declarations: &str) -> impl Iterator<Item = &str> {
    let mut open_quote = None;
    let mut is_escaped = false;
    declarations.split(move |character| {
        match character {
            _ if std::mem::take(&mut is_escaped) => {}
            '\\' => is_escaped = true,
            _ if open_quote == Some(character) => open_quote = None,
            '"' | '\'' if open_quote.is_none() => open_quote = Some(character),
            _ => return character == ';' && open_quote.is_none(),
        }
        false
    })
}

/// Removes the quotes and the escapes of a value. Excel writes a code point with four digits.
fn unescape_string(value: &str) -> String {
    let mut unescaped = String::new();
    let mut characters = value.trim_matches(['"', '\'']).chars();
    while let Some(character) = characters.next() {
        if character != '\\' {
            unescaped.push(character);
            continue;
        }
        let code_point = characters
            .as_str()
            .split_at_checked(4)
            .and_then(|(digits, rest)| {
                Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, rest))
            });
        match code_point {
            Some((escaped, rest)) => {
                unescaped.push(escaped);
                characters = rest.chars();
            }
            None => unescaped.extend(characters.next()),
        }
    }
    unescaped
}

/// Converts a length such as `12px` to indent levels.
fn parse_indent(length: &str) -> Option<u8> {
    let (number, unit_offset) = fast_float2::parse_partial::<f32, _>(length).ok()?;
    let pixels_per_unit = match &length[unit_offset..] {
        "pt" => 4.0 / 3.0,
        "em" | "rem" => 16.0,
        _ => 1.0,
    };
    Some((number * pixels_per_unit / PIXELS_PER_INDENT) as u8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn number_formats_are_unescaped_and_classified() {
        use NumberFormatKind::{Date, Duration, Number};
        for (value, expected) in [
            (r#""\@""#, CellFormat::Text),
            (r"\@", CellFormat::Text),
            (r#""dd\.mm\.yyyy\;\@""#, CellFormat::Value(Date)),
            (r#""Short Date""#, CellFormat::Value(Date)),
            (r#"'\[h\]\:mm'"#, CellFormat::Value(Duration)),
            (r#""\0022days; \0022\#\,\#\#0""#, CellFormat::Value(Number)),
            ("Standard", CellFormat::Value(Number)),
            ("BOOLEAN", CellFormat::Unknown),
        ] {
            let style =
                Style::from_declarations(&format!("mso-number-format:{value};font-weight:700"));
            assert_eq!(
                (style.format, style.is_bold),
                (Some(expected), Some(true)),
                "{value}"
            );
        }
    }
}
