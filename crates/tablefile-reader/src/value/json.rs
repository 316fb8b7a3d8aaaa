//! Parses JSON values into cells, one level of nesting at a time.

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};

use crate::cell::Cell;
use crate::error::Result;
use crate::limits::{Limits, MAX_NESTING};

/// Creates a parser over `text` that also accepts the `NaN` and `Infinity` that Python writes.
pub fn create_parser(text: &str) -> Jiter<'_> {
    Jiter::new(text.as_bytes()).with_allow_inf_nan()
}

/// Consumes the value that `next` was peeked from. `text` is the parser's input. Returns `None` for `null`.
#[inline]
pub fn read_cell<'a>(
    parser: &'a mut Jiter<'_>,
    text: &'a str,
    next: Peek,
) -> Result<Option<Cell<'a>>, JiterError> {
    let start = parser.current_index();
    let cell = match next {
        Peek::Null => {
            parser.known_null()?;
            return Ok(None);
        }
        Peek::True | Peek::False => Cell::Bool(parser.known_bool(next)?),
        Peek::String => Cell::JsonString(parser.known_str()?),
        _ => {
            parser.known_skip(next)?;
            let source = &text[start..parser.current_index()];
            if matches!(next, Peek::Array | Peek::Object) {
                Cell::JsonNested(source)
            } else {
                Cell::JsonNumber(source)
            }
        }
    };
    Ok(Some(cell))
}

/// Consumes a peeked object, and calls `on_entry` with each key and value. `text` is the parser's input.
#[inline]
pub fn read_entries(
    parser: &mut Jiter<'_>,
    text: &str,
    key_buffer: &mut String,
    mut on_entry: impl FnMut(&str, Option<Cell<'_>>),
) -> Result<(), JiterError> {
    let mut next_key = parser.known_object()?;
    while let Some(key) = next_key {
        key_buffer.clear();
        key_buffer.push_str(key);
        let next = parser.peek()?;
        on_entry(key_buffer, read_cell(parser, text, next)?);
        next_key = parser.next_key()?;
    }
    Ok(())
}

/// Calls `on_entry` with each entry of a [`Cell::JsonNested`] object. Returns false if `text` is not an object.
pub fn visit_object_entries(text: &str, on_entry: impl FnMut(&str, Option<Cell<'_>>)) -> bool {
    let mut parser = create_parser(text);
    parser.peek() == Ok(Peek::Object)
        && read_entries(&mut parser, text, &mut String::new(), on_entry).is_ok()
}

/// Calls `on_item` with each item of a [`Cell::JsonNested`] array. Returns false if `text` is not an array.
pub fn visit_array_items(text: &str, on_item: impl FnMut(Option<Cell<'_>>)) -> bool {
    read_items(&mut create_parser(text), text, on_item).is_ok()
}

fn read_items(
    parser: &mut Jiter<'_>,
    text: &str,
    mut on_item: impl FnMut(Option<Cell<'_>>),
) -> Result<(), JiterError> {
    let mut next_item = parser.next_array()?;
    while let Some(next) = next_item {
        on_item(read_cell(parser, text, next)?);
        next_item = parser.array_step()?;
    }
    Ok(())
}

/// Formats a parser error for a message, without its position.
pub fn describe_error(error: &JiterError) -> String {
    match &error.error_type {
        JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded) => {
            format!(
                "a value has more than {MAX_NESTING} levels of nesting, and limits.nesting cannot be higher"
            )
        }
        other => other.to_string(),
    }
}

/// Fails if the text of a [`Cell::JsonNested`] exceeds `limits.nesting`.
#[inline]
pub fn check_depth(text: &str, limits: &Limits) -> Result<()> {
    let bytes = text.as_bytes();
    let max_depth = limits.nesting.max() as usize;
    // Nearly all values are too short to exceed the limit, or have too few brackets.
    if bytes.len() <= 2 * max_depth
        || memchr::memchr2_iter(b'[', b'{', bytes)
            .nth(max_depth)
            .is_none()
    {
        return Ok(());
    }
    limits.check_nesting(measure_depth(bytes))
}

/// Returns the maximum nesting depth of valid JSON.
fn measure_depth(json: &[u8]) -> u64 {
    let mut depth = 0;
    let mut max_depth = 0;
    let mut is_in_string = false;
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => {
                bytes.next();
            }
            b'"' => is_in_string = !is_in_string,
            b'[' | b'{' if !is_in_string => {
                depth += 1;
                max_depth = max_depth.max(depth);
            }
            b']' | b'}' if !is_in_string => depth -= 1,
            _ => {}
        }
    }
    max_depth
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn object_entries_keep_source_of_numbers_and_nested_values() {
        let mut entries = Vec::new();
        let text = r#"{"a": 1.50, "b\n": "x\ty", "c": [1, 2], "d": null, "e": NaN}"#;
        assert!(visit_object_entries(text, |key, cell| entries.push(format!("{key}={cell:?}"))));
        let expected = [
            r#"a=Some(JsonNumber("1.50"))"#,
            "b\n=Some(JsonString(\"x\\ty\"))",
            r#"c=Some(JsonNested("[1, 2]"))"#,
            "d=None",
            r#"e=Some(JsonNumber("NaN"))"#,
        ];
        assert_eq!(entries, expected);
    }

    #[test]
    fn visitors_return_false_for_other_container() {
        assert!(!visit_object_entries("[1]", |_, _| {}));
        assert!(!visit_array_items("{}", |_| {}));
    }

    #[test]
    fn check_depth_ignores_brackets_in_strings() {
        let mut limits = Limits::default();
        limits.nesting = limits.nesting.with_max(2).unwrap();
        assert!(check_depth(r#"[["\"[[[["], {"a": 1}]"#, &limits).is_ok());
        assert!(check_depth(r#"[{"a": []}]"#, &limits).is_err());
    }
}
