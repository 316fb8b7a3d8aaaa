//! A start or end tag, in buffers that are reused for the next one.

use std::str::FromStr;

#[derive(Default)]
pub(super) struct HtmlTag {
    /// In lower case.
    pub name: Vec<u8>,
    pub is_end_tag: bool,
    pub is_self_closing: bool,
    /// The name and the value of each attribute, end to end.
    attribute_text: Vec<u8>,
    /// The offsets at which each attribute's name and value end.
    attribute_ends: Vec<(usize, usize)>,
}

impl HtmlTag {
    #[inline]
    pub fn start_tag(&mut self, is_end_tag: bool) {
        self.name.clear();
        self.attribute_text.clear();
        self.attribute_ends.clear();
        self.is_end_tag = is_end_tag;
        self.is_self_closing = false;
    }

    pub fn start_attribute(&mut self) {
        let offset = self.attribute_text.len();
        self.attribute_ends.push((offset, offset));
    }

    pub fn extend_attribute_name(&mut self, bytes: &[u8]) {
        self.extend_attribute_value(bytes);
        if let Some((name_end, value_end)) = self.attribute_ends.last_mut() {
            *name_end = *value_end;
        }
    }

    pub fn extend_attribute_value(&mut self, bytes: &[u8]) {
        self.attribute_text.extend_from_slice(bytes);
        if let Some((_, value_end)) = self.attribute_ends.last_mut() {
            *value_end = self.attribute_text.len();
        }
    }

    /// Returns the value of the attribute `name`, which is in lower case.
    #[inline]
    pub fn find_attribute(&self, name: &str) -> Option<&str> {
        let mut start = 0;
        for &(name_end, value_end) in &self.attribute_ends {
            if &self.attribute_text[start..name_end] == name.as_bytes() {
                return str::from_utf8(&self.attribute_text[name_end..value_end]).ok();
            }
            start = value_end;
        }
        None
    }

    /// Whether this is cell text with an unescaped `<`, which extends to the cell's end tag: `<5 kg</td>` is
    /// text, but `<five kg</td>` is tokenized as a start tag.
    pub fn contains_cell_end_tag(&self) -> bool {
        let text = &self.attribute_text;
        let has_bracket =
            self.name.ends_with(b"<") || text.ends_with(b"<td") || text.ends_with(b"<th");
        let has_cell_name = || {
            self.find_attribute("td")
                .or(self.find_attribute("th"))
                .is_some()
        };
        has_bracket && !self.is_end_tag && has_cell_name()
    }

    /// Parses the digits that the attribute `name` starts with, as browsers do.
    #[inline]
    pub fn parse_integer<T: FromStr>(&self, name: &str) -> Option<T> {
        let value = self.find_attribute(name)?.trim_start();
        let digit_count = value.bytes().take_while(u8::is_ascii_digit).count();
        value[..digit_count].parse().ok()
    }
}
