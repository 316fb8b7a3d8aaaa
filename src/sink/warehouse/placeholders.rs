//! Rewrites the placeholders of Python's drivers as a database's own. No value is ever written into the statement.

use serde_json::Value;

use crate::error::{Error, Result};
use crate::sql::{SqlSyntax, TokenKind, tokenize_sql};

const PARAMS_HINT: &str = "a list fills ? or %s in order, and a mapping fills %(name)s";

/// The syntax of a database's bind parameters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PlaceholderStyle {
    /// `?`.
    QuestionMark,
    /// `$1`, `$2` and so on.
    Numbered,
    /// Either of the two.
    QuestionMarkOrNumbered,
}

/// A range of a statement.
struct SqlSegment<'a> {
    text: &'a str,
    kind: SegmentKind<'a>,
}

#[derive(PartialEq)]
enum SegmentKind<'a> {
    /// Anything that is not a placeholder.
    Text,
    /// `%s`.
    Percent,
    /// `%(name)s`.
    Named(&'a str),
    /// `?`.
    QuestionMark,
    /// `$1`.
    Numbered,
}

/// Returns the statement with placeholders of `style`, and a value from `params` for each of them in order.
pub fn bind_parameters(
    sql: &str,
    params: &Value,
    style: PlaceholderStyle,
    has_backslash_escapes: bool,
) -> Result<(String, Vec<Value>)> {
    let provided_count = match params {
        Value::Null => 0,
        Value::Array(values) => values.len(),
        Value::Object(values) => values.len(),
        _ => {
            return Err(Error::validation_error(
                "params must be a list or a mapping",
            ));
        }
    };
    let segments = split_segments(
        sql,
        SqlSyntax {
            has_backslash_escapes,
            has_nested_comments: false,
        },
    );
    let is_percent_style = segments
        .iter()
        .any(|segment| matches!(segment.kind, SegmentKind::Percent | SegmentKind::Named(_)));
    let is_numbered_style = !is_percent_style
        && style != PlaceholderStyle::QuestionMark
        && segments
            .iter()
            .any(|segment| segment.kind == SegmentKind::Numbered);
    if provided_count == 0 || is_numbered_style {
        return Ok((
            sql.to_owned(),
            params.as_array().cloned().unwrap_or_default(),
        ));
    }

    let mut rewritten = String::new();
    let mut values = Vec::new();
    for segment in segments {
        let value = match segment.kind {
            SegmentKind::Named(name) => params.get(name),
            SegmentKind::Percent => params.get(values.len()),
            // `?` can also be an operator, so it is a placeholder only in a statement that has no other kind.
            SegmentKind::QuestionMark if !is_percent_style => params.get(values.len()),
            _ if is_percent_style => {
                rewritten.push_str(&segment.text.replace("%%", "%"));
                continue;
            }
            _ => {
                rewritten.push_str(segment.text);
                continue;
            }
        };
        let Some(value) = value else {
            let message = format!("params has no value for a {} of the query", segment.text);
            return Err(Error::validation_error(message).with_hint(PARAMS_HINT));
        };
        values.push(value.clone());
        if style == PlaceholderStyle::Numbered {
            rewritten.push_str(&format!("${}", values.len()));
        } else {
            rewritten.push('?');
        }
    }
    if values.is_empty() || (params.is_array() && values.len() != provided_count) {
        let message = format!(
            "params has {provided_count} values, and the query has {} placeholders",
            values.len()
        );
        return Err(Error::validation_error(message).with_hint(PARAMS_HINT));
    }
    Ok((rewritten, values))
}

/// Splits a statement at its placeholders. Strings, quoted identifiers and comments have none.
fn split_segments(sql: &str, syntax: SqlSyntax) -> Vec<SqlSegment<'_>> {
    let mut segments = Vec::new();
    let mut consumed_length = 0;
    for token in tokenize_sql(sql, syntax) {
        // A `%` sequence spans several tokens.
        if token.offset < consumed_length {
            continue;
        }
        let segment = match (token.kind, token.text) {
            (TokenKind::NumberedParameter, text) => SqlSegment {
                text,
                kind: SegmentKind::Numbered,
            },
            (TokenKind::Symbol, text @ "?") => SqlSegment {
                text,
                kind: SegmentKind::QuestionMark,
            },
            (TokenKind::Symbol, "%")
                if let Some(segment) = parse_percent_sequence(&sql[token.offset..]) =>
            {
                segment
            }
            _ => continue,
        };
        segments.push(SqlSegment {
            text: &sql[consumed_length..token.offset],
            kind: SegmentKind::Text,
        });
        consumed_length = token.offset + segment.text.len();
        segments.push(segment);
    }
    segments.push(SqlSegment {
        text: &sql[consumed_length..],
        kind: SegmentKind::Text,
    });
    segments
}

/// Parses the `%%`, `%s` or `%(name)s` at the start of `sql`.
fn parse_percent_sequence(sql: &str) -> Option<SqlSegment<'_>> {
    if sql.starts_with("%%") {
        return Some(SqlSegment {
            text: &sql[..2],
            kind: SegmentKind::Text,
        });
    }
    if let Some(rest) = sql.strip_prefix("%s") {
        return (!rest.starts_with(is_word_character)).then(|| SqlSegment {
            text: &sql[..2],
            kind: SegmentKind::Percent,
        });
    }
    let (name, rest) = sql.strip_prefix("%(")?.split_once(")s")?;
    let is_name = !name.is_empty() && name.chars().all(is_word_character);
    is_name.then(|| SqlSegment {
        text: &sql[..sql.len() - rest.len()],
        kind: SegmentKind::Named(name),
    })
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::PlaceholderStyle::{Numbered, QuestionMark};
    use super::*;

    fn format_bound(
        sql: &str,
        params: Value,
        style: PlaceholderStyle,
        has_backslash_escapes: bool,
    ) -> String {
        let (sql, values) = bind_parameters(sql, &params, style, has_backslash_escapes).unwrap();
        format!("{sql} {}", json!(values))
    }

    #[test]
    fn placeholders_are_ignored_in_strings_and_comments() {
        assert_eq!(
            format_bound(
                r"%(b)s 'it\'s %(a)s 5%%' %(a)s %(b)s",
                json!({"a": 1, "b": "x"}),
                QuestionMark,
                true
            ),
            r#"? 'it\'s %(a)s 5%' ? ? ["x",1,"x"]"#
        );
        assert_eq!(
            format_bound(r"'\' ? /* ? */", json!([1]), QuestionMark, false),
            r"'\' ? /* ? */ [1]"
        );
    }

    #[test]
    fn question_mark_is_an_operator_beside_other_placeholders() {
        assert_eq!(
            format_bound("j ? %s -- %s", json!(["k"]), Numbered, false),
            r#"j ? $1 -- %s ["k"]"#
        );
        assert_eq!(
            format_bound("j ? $1", json!(["k"]), Numbered, false),
            r#"j ? $1 ["k"]"#
        );
    }

    #[test]
    fn percent_operator_is_not_a_placeholder() {
        assert_eq!(
            format_bound("a %%s, b %size, c %(1), %s", json!([1]), Numbered, false),
            "a %s, b %size, c %(1), $1 [1]"
        );
    }

    #[test]
    fn params_must_match_placeholders() {
        for (sql, params) in [
            ("? ?", json!([1])),
            ("?", json!([1, 2])),
            ("%(a)s", json!({"b": 1})),
            ("1", json!({"a": 1})),
        ] {
            assert!(
                bind_parameters(sql, &params, QuestionMark, false).is_err(),
                "{sql}"
            );
        }
    }
}
