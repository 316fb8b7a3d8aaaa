//! The SQL tokenizer. It tells code from strings, quoted identifiers and comments, and knows no grammar.

use std::ops::Range;

/// The lexical rules that differ between databases.
#[derive(Debug, Clone, Copy)]
pub struct SqlSyntax {
    /// Whether a backslash escapes the next character in every string, and not only in `E'…'`.
    pub has_backslash_escapes: bool,
    /// Whether `/*` inside a block comment opens another one.
    pub has_nested_comments: bool,
}

/// The lexical class of a [`Token`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TokenKind {
    /// Consecutive whitespace characters.
    Whitespace,
    /// `-- …`, without the line break.
    LineComment,
    /// `/* … */`
    BlockComment,
    /// `'…'`
    String,
    /// `E'…'`
    EscapeString,
    /// `$$…$$` or `$tag$…$tag$`
    DollarString,
    /// `"…"`
    QuotedIdentifier,
    /// A keyword, an unquoted identifier or digits.
    Word,
    /// `$1`
    NumberedParameter,
    /// `;`
    Semicolon,
    /// Any other single character.
    Symbol,
}

/// A token and its position in the SQL.
#[derive(Debug, Clone, Copy)]
pub struct Token<'a> {
    /// The lexical class.
    pub kind: TokenKind,
    /// The source text, including quotes.
    pub text: &'a str,
    /// The byte offset of `text` in the SQL.
    pub offset: usize,
}

impl SqlSyntax {
    /// The rules of DuckDB, which are those of Postgres.
    pub const DUCKDB: Self = Self {
        has_backslash_escapes: false,
        has_nested_comments: true,
    };
}

impl TokenKind {
    /// Whether the token is neither a string, a quoted identifier nor a comment.
    pub fn is_code(self) -> bool {
        matches!(
            self,
            Self::Whitespace
                | Self::Word
                | Self::NumberedParameter
                | Self::Semicolon
                | Self::Symbol
        )
    }

    /// Whether the token is whitespace or a comment.
    pub fn is_trivia(self) -> bool {
        matches!(
            self,
            Self::Whitespace | Self::LineComment | Self::BlockComment
        )
    }
}

impl Token<'_> {
    /// The token's byte range in the SQL.
    pub fn range(&self) -> Range<usize> {
        self.offset..self.offset + self.text.len()
    }
}

/// Splits `sql` into tokens whose texts concatenate to `sql`. An unterminated token extends to the end.
pub fn tokenize_sql(sql: &str, syntax: SqlSyntax) -> impl Iterator<Item = Token<'_>> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let rest = &sql[offset..];
        let first_char = rest.chars().next()?;
        let (kind, length) = scan_token(rest, first_char, syntax);
        let token = Token {
            kind,
            text: &rest[..length.unwrap_or(rest.len())],
            offset,
        };
        offset += token.text.len();
        Some(token)
    })
}

/// The `$tag$` that `text` starts with, if any.
fn find_dollar_delimiter(text: &str) -> Option<&str> {
    let after_dollar = text.strip_prefix('$')?;
    let tag_length = measure_prefix(after_dollar, is_word_char);
    let is_delimiter = after_dollar[tag_length..].starts_with('$')
        && !after_dollar.starts_with(|character: char| character.is_ascii_digit());
    is_delimiter.then(|| &text[..tag_length + 2])
}

/// The kind and the byte length of the first token of `text`. An unterminated token has no length.
fn scan_token(text: &str, first_char: char, syntax: SqlSyntax) -> (TokenKind, Option<usize>) {
    if let Some(delimiter) = find_dollar_delimiter(text) {
        let body_length = text[delimiter.len()..].find(delimiter);
        let length = body_length.map(|length| length + 2 * delimiter.len());
        return (TokenKind::DollarString, length);
    }
    match text.as_bytes() {
        [b'-', b'-', ..] => (TokenKind::LineComment, text.find(['\n', '\r'])),
        [b'/', b'*', ..] => (TokenKind::BlockComment, measure_block_comment(text, syntax)),
        [b'\'', ..] => (
            TokenKind::String,
            measure_quoted(text, 0, syntax.has_backslash_escapes),
        ),
        [b'e' | b'E', b'\'', ..] => (TokenKind::EscapeString, measure_quoted(text, 1, true)),
        [b'"', ..] => (TokenKind::QuotedIdentifier, measure_quoted(text, 0, false)),
        [b'$', b'0'..=b'9', ..] => {
            let digit_count = measure_prefix(&text[1..], |character| character.is_ascii_digit());
            (TokenKind::NumberedParameter, Some(1 + digit_count))
        }
        [b';', ..] => (TokenKind::Semicolon, Some(1)),
        _ if first_char.is_whitespace() => (
            TokenKind::Whitespace,
            Some(measure_prefix(text, char::is_whitespace)),
        ),
        _ if is_word_char(first_char) => {
            let length = measure_prefix(text, |character| {
                is_word_char(character) || character == '$'
            });
            (TokenKind::Word, Some(length))
        }
        _ => (TokenKind::Symbol, Some(first_char.len_utf8())),
    }
}

fn is_word_char(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_' || !character.is_ascii()
}

/// The byte length of the longest prefix of `text` whose characters satisfy `predicate`.
fn measure_prefix(text: &str, predicate: impl Fn(char) -> bool) -> usize {
    text.find(|character| !predicate(character))
        .unwrap_or(text.len())
}

/// The length of `text` through the quote that closes the one at `quote_offset`. A doubled quote does not close it.
fn measure_quoted(text: &str, quote_offset: usize, has_backslash_escapes: bool) -> Option<usize> {
    let bytes = text.as_bytes();
    let quote = bytes[quote_offset];
    let mut offset = quote_offset + 1;
    loop {
        match *bytes.get(offset..)? {
            [b'\\', ..] if has_backslash_escapes => offset += 2,
            [first, second, ..] if first == quote && second == quote => offset += 2,
            [first, ..] if first == quote => return Some(offset + 1),
            _ => offset += 1,
        }
    }
}

fn measure_block_comment(text: &str, syntax: SqlSyntax) -> Option<usize> {
    let mut depth = 1;
    let mut offset = 2;
    while depth > 0 {
        match text.as_bytes()[offset..] {
            [] => return None,
            [b'/', b'*', ..] if syntax.has_nested_comments => {
                depth += 1;
                offset += 2;
            }
            [b'*', b'/', ..] => {
                depth -= 1;
                offset += 2;
            }
            _ => offset += 1,
        }
    }
    Some(offset)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn list_tokens(sql: &str, syntax: SqlSyntax) -> Vec<(TokenKind, &str)> {
        tokenize_sql(sql, syntax)
            .filter(|token| token.kind != TokenKind::Whitespace)
            .map(|token| (token.kind, token.text))
            .collect()
    }

    #[test]
    fn tokenizer_classifies_each_kind() {
        let expected = [
            (TokenKind::Word, "a$b"),
            (TokenKind::String, r"'it''s\'"),
            (TokenKind::EscapeString, r"e'\''"),
            (TokenKind::DollarString, "$x$ $$ $x$"),
            (TokenKind::QuotedIdentifier, r#""a""b""#),
            (TokenKind::NumberedParameter, "$12"),
            (TokenKind::BlockComment, "/* /* */ */"),
            (TokenKind::Symbol, "%"),
            (TokenKind::Semicolon, ";"),
            (TokenKind::LineComment, "-- 'x"),
        ];
        let sql = expected.map(|(_, text)| text).join(" ");
        assert_eq!(list_tokens(&sql, SqlSyntax::DUCKDB), expected);
    }

    #[test]
    fn tokenizer_follows_syntax_for_backslashes_and_nested_comments() {
        let syntax = SqlSyntax {
            has_backslash_escapes: true,
            has_nested_comments: false,
        };
        let expected = [
            (TokenKind::String, r"'it\'s'"),
            (TokenKind::BlockComment, "/* /* */"),
            (TokenKind::Symbol, "?"),
        ];
        assert_eq!(list_tokens(r"'it\'s' /* /* */ ?", syntax), expected);
    }

    #[test]
    fn unterminated_token_extends_to_end() {
        for (sql, kind) in [
            ("'it''s ;", TokenKind::String),
            (r"E'\' \", TokenKind::EscapeString),
            ("$a$ $$ ;", TokenKind::DollarString),
            ("\"a' ;", TokenKind::QuotedIdentifier),
            ("/* /* */ ;", TokenKind::BlockComment),
        ] {
            assert_eq!(list_tokens(sql, SqlSyntax::DUCKDB), [(kind, sql)]);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn tokens_concatenate_to_input(sql in r#"[-eE'"$/*\\;1aя \n]{0,24}"#) {
            let joined: String = tokenize_sql(&sql, SqlSyntax::DUCKDB).map(|token| token.text).collect();
            prop_assert_eq!(joined, sql);
        }
    }
}
