//! GoogleSQL's quoting, which escapes with backslashes.

use crate::sink::warehouse::dialect::quote_with_backslashes;

pub(super) fn quote_identifier(name: &str) -> String {
    quote_with_backslashes(name, '`')
}

pub(super) fn quote_literal(text: &str) -> String {
    quote_with_backslashes(text, '\'')
}
