//! SQL as text: quoting, the tokenizer, and what is built on its tokens.

mod quote;
mod replace;
mod split_statements;
mod tokenizer;

pub use quote::{is_same_identifier, quote_identifier, quote_literal};
pub use replace::replace_in_code;
pub use split_statements::{is_single_query, split_query, split_statements};
pub use tokenizer::{SqlSyntax, TokenKind, tokenize_sql};
