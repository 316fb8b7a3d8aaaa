//! Text that an export wraps in a formula, so that a spreadsheet keeps its leading zeros: `="0123"`.

use std::borrow::Cow;

/// Returns the string literal if `text` is a formula of nothing else, and otherwise `text`.
#[inline]
pub fn unwrap_text_formula(text: &str) -> Cow<'_, str> {
    match find_formula_literal(text) {
        Some(literal) if literal.contains('"') => literal.replace("\"\"", "\"").into(),
        Some(literal) => literal.into(),
        None => text.into(),
    }
}

/// Returns the text between the quotes of `="…"`, in which quotes are still doubled.
#[inline(always)]
pub fn find_formula_literal(text: &str) -> Option<&str> {
    let literal = text.strip_prefix("=\"")?.strip_suffix('"')?;
    has_only_doubled_quotes(literal).then_some(literal)
}

/// A single quote ends a literal, as in `="a"&"b"`.
#[inline(never)]
fn has_only_doubled_quotes(literal: &str) -> bool {
    literal.split("\"\"").all(|part| !part.contains('"'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_single_literal_is_unwrapped() {
        for (text, expected) in [
            (r#"="0123""#, "0123"),
            (r#"="""#, ""),
            (r#"="5"" disk""#, r#"5" disk"#),
            (r#"="a"&"b""#, r#"="a"&"b""#),
            (r#"=""#, r#"=""#),
            ("=A1", "=A1"),
        ] {
            assert_eq!(unwrap_text_formula(text), expected);
        }
    }
}
