//! Finds boundaries between JSON values without parsing them.

use crate::format::text::{RecordBoundary, RecordSplitter};

pub(super) struct JsonValueSplitter {
    /// The values are the items of one array, so a boundary follows a comma.
    pub is_array: bool,
}

impl RecordSplitter for JsonValueSplitter {
    fn find_last_boundary(
        &self,
        window: &[u8],
        _: u32,
        is_file_start: bool,
    ) -> Option<RecordBoundary> {
        // The values are at depth 0, so the array's own bracket opens at -1.
        let mut depth = if self.is_array && is_file_start {
            -1
        } else {
            0
        };
        let mut offset = 0;
        let mut boundary = None;
        let mut record_count = 0;
        let mut is_in_scalar = false;
        while let Some(byte) = window.get(offset) {
            offset += 1;
            match byte {
                b'"' => match find_string_end(window, offset) {
                    Some(string_end) => offset = string_end,
                    None => break,
                },
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth -= 1,
                _ => {}
            }
            if depth != 0 {
                continue;
            }
            let is_whitespace = byte.is_ascii_whitespace();
            let is_value_end = if self.is_array {
                *byte == b','
            } else {
                matches!(byte, b'}' | b']' | b'"') || (is_whitespace && is_in_scalar)
            };
            is_in_scalar = !is_value_end && !is_whitespace;
            if is_value_end {
                record_count += 1;
                boundary = Some(RecordBoundary {
                    offset,
                    record_count,
                });
            }
        }
        boundary
    }
}

/// Returns the offset after the closing quote of the string whose content starts at `offset`.
fn find_string_end(window: &[u8], mut offset: usize) -> Option<usize> {
    loop {
        match window.get(offset)? {
            b'"' => return Some(offset + 1),
            b'\\' => offset += 2,
            _ => offset += 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the text before the last boundary, and the number of values in it.
    fn split_window(window: &str, is_array: bool) -> Option<(&str, u32)> {
        let boundary =
            JsonValueSplitter { is_array }.find_last_boundary(window.as_bytes(), 1, true)?;
        Some((&window[..boundary.offset], boundary.record_count))
    }

    #[test]
    fn boundaries_are_outside_strings_and_nested_values() {
        assert_eq!(
            split_window(r#"[1, "\",", {"a": [2, 3"#, true),
            Some((r#"[1, "\",","#, 2))
        );
        assert_eq!(
            split_window(r#"{"a": "}"} 12 34"#, false),
            Some((r#"{"a": "}"} 12 "#, 2))
        );
        assert_eq!(split_window(r#"{"a": {}"#, false), None);
    }
}
