//! Escapes template variables that are rendered inside a SQL string literal or quoted identifier.
//!
//! Whether a variable is inside quotes depends on all the text rendered before it, which the template engine does not
//! expose. So rendering encloses each variable in delimiters, and a second pass replaces them.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard};

use crate::sql::{SqlSyntax, TokenKind, tokenize_sql};

// Unicode reserves both as noncharacters, for a program's internal use.
const START_DELIMITER: char = '\u{fdd1}';
const END_DELIMITER: char = '\u{fdd2}';
/// The characters that can end or alter a quoted token.
const SPECIAL_CHARS: [char; 4] = ['\'', '"', '\\', '$'];

/// A variable's value that cannot be represented at its position in the SQL.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SqlEscapeError {
    #[error("a variable contains the Unicode noncharacter U+FDD1 or U+FDD2")]
    ReservedChar,
    #[error(
        "a variable contains the delimiter of the dollar-quoted string that encloses it; use single quotes"
    )]
    DollarQuoteDelimiter,
}

/// The state of escaping for one rendering of one template.
pub struct SqlEscaper {
    syntax: SqlSyntax,
    delimited_values: Mutex<HashSet<String>>,
}

impl SqlEscaper {
    pub fn new(syntax: SqlSyntax) -> Self {
        Self {
            syntax,
            delimited_values: Mutex::default(),
        }
    }

    /// Returns the text to render for a variable: its value, in delimiters if it may need escaping.
    pub fn delimit_value(&self, value: String) -> Result<String, SqlEscapeError> {
        if value.contains([START_DELIMITER, END_DELIMITER]) {
            return Err(SqlEscapeError::ReservedChar);
        }
        if !value.contains(SPECIAL_CHARS) {
            return Ok(value);
        }
        let delimited = format!("{START_DELIMITER}{value}{END_DELIMITER}");
        self.lock_values().insert(value);
        Ok(delimited)
    }

    /// Removes the delimiters from `rendered`, and escapes each delimited value for the token that contains it.
    pub fn escape_delimited_values(&self, rendered: &str) -> Result<String, SqlEscapeError> {
        let delimited_values = self.lock_values();
        let mut sql = String::with_capacity(rendered.len());
        for segment in rendered.split(START_DELIMITER) {
            let Some((value, following_text)) = segment.split_once(END_DELIMITER) else {
                sql.push_str(segment);
                continue;
            };
            if delimited_values.contains(value) {
                self.append_escaped(&mut sql, value)?;
            } else {
                // A `{% filter %}` block has changed the value, so it no longer counts as unfiltered.
                sql.push_str(value);
            }
            sql.push_str(following_text);
        }
        Ok(sql)
    }

    fn append_escaped(&self, sql: &mut String, value: &str) -> Result<(), SqlEscapeError> {
        let enclosing_token = self.find_enclosing_token(sql);
        match enclosing_token.0 {
            TokenKind::String if !self.syntax.has_backslash_escapes => {
                sql.push_str(&value.replace('\'', "''"))
            }
            TokenKind::String | TokenKind::EscapeString => {
                sql.push_str(&value.replace('\\', r"\\").replace('\'', "''"));
            }
            TokenKind::QuotedIdentifier => sql.push_str(&value.replace('"', "\"\"")),
            TokenKind::DollarString => {
                // A dollar-quoted string has no escape sequences.
                sql.push_str(value);
                if self.find_enclosing_token(sql) != enclosing_token {
                    return Err(SqlEscapeError::DollarQuoteDelimiter);
                }
            }
            _ => sql.push_str(value),
        }
        Ok(())
    }

    /// The kind and offset of the token that a character appended to `sql` would belong to.
    fn find_enclosing_token(&self, sql: &str) -> (TokenKind, usize) {
        let extended = format!("{sql} ");
        let token = tokenize_sql(&extended, self.syntax)
            .last()
            .expect("non-empty text has a token");
        (token.kind, token.offset)
    }

    fn lock_values(&self) -> MutexGuard<'_, HashSet<String>> {
        self.delimited_values
            .lock()
            .expect("no code panics while it holds this lock")
    }
}
