//! CSV fields as RFC 4180 defines them. NULL is an empty field, and an empty string is `""`.

use super::format::CsvStyle;

pub(super) fn encode_header_line<'a>(
    names: impl Iterator<Item = &'a str>,
    style: CsvStyle,
) -> Vec<u8> {
    let mut line = Vec::new();
    for name in names {
        write_string(&mut line, name, style);
        line.push(style.delimiter);
    }
    end_line(&mut line, 0);
    line
}

#[inline]
pub(super) fn write_string(output: &mut Vec<u8>, string: &str, style: CsvStyle) {
    let is_formula = style.escapes_formulas
        && (string.starts_with(['\t', '\r'])
            || string
                .trim_start()
                .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']));
    // With no early exit, this compiles to vector code.
    let needs_quotes = is_formula
        || string.is_empty()
        || string
            .bytes()
            .fold(false, |any, byte| any | is_special(byte, style));
    if !needs_quotes {
        output.extend_from_slice(string.as_bytes());
        return;
    }
    output.extend_from_slice(if is_formula { b"\"'" } else { b"\"" });
    for segment in string.split_inclusive('"') {
        output.extend_from_slice(segment.as_bytes());
        if segment.ends_with('"') {
            output.push(b'"');
        }
    }
    output.push(b'"');
}

/// Ends the line that begins at `line_start`, whose last field is followed by a delimiter.
#[inline]
pub(super) fn end_line(output: &mut Vec<u8>, line_start: usize) {
    output.pop();
    // CSV readers skip an empty line.
    output.extend_from_slice(if output.len() == line_start {
        b"\"\"\n"
    } else {
        b"\n"
    });
}

/// Whether a field that contains `byte` must be quoted.
#[inline(always)]
fn is_special(byte: u8, style: CsvStyle) -> bool {
    byte == style.delimiter
        || matches!(byte, b'"' | b'\n' | b'\r')
        // A spreadsheet may split at another delimiter than ours, and find a formula after it.
        || (style.escapes_formulas && matches!(byte, b',' | b';' | b'\t'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encode_line(fields: &[&str], escapes_formulas: bool) -> String {
        let style = CsvStyle {
            delimiter: b',',
            escapes_formulas,
        };
        String::from_utf8(encode_header_line(fields.iter().copied(), style)).unwrap()
    }

    #[test]
    fn fields_are_quoted_only_when_needed() {
        assert_eq!(
            encode_line(&["=a;b", "", "a,b", "a\"b"], false),
            "=a;b,\"\",\"a,b\",\"a\"\"b\"\n"
        );
    }

    #[test]
    fn formulas_get_apostrophe_and_other_delimiters_get_quotes() {
        assert_eq!(
            encode_line(&[" =1", "a;=1", "a-b"], true),
            "\"' =1\",\"a;=1\",a-b\n"
        );
    }
}
