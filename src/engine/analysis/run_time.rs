//! Finds the functions through which SQL depends on when it runs.

use crate::sql::{SqlSyntax, TokenKind, tokenize_sql};

/// These need no parentheses.
const KEYWORDS: [&str; 5] = [
    "current_date",
    "current_time",
    "current_timestamp",
    "localtime",
    "localtimestamp",
];
const FUNCTIONS: [&str; 8] = [
    "now",
    "today",
    "ago",
    "get_current_time",
    "get_current_timestamp",
    "current_localtime",
    "current_localtimestamp",
    "transaction_timestamp",
];

/// The first function in `sql` that returns the current date or time.
pub fn find_run_time_function(sql: &str) -> Option<&'static str> {
    let mut tokens = tokenize_sql(sql, SqlSyntax::DUCKDB)
        .filter(|token| !token.kind.is_trivia())
        .peekable();
    while let Some(token) = tokens.next() {
        let is_call = tokens.peek().is_some_and(|next| next.text == "(");
        let functions = if is_call { FUNCTIONS.as_slice() } else { &[] };
        let name = KEYWORDS
            .iter()
            .chain(functions)
            .find(|name| name.eq_ignore_ascii_case(token.text));
        if token.kind == TokenKind::Word && name.is_some() {
            return name.copied();
        }
    }
    has_unary_age_call(sql).then_some("age")
}

/// With one argument, `age` subtracts it from the current date.
fn has_unary_age_call(sql: &str) -> bool {
    let tokens: Vec<_> = tokenize_sql(sql, SqlSyntax::DUCKDB)
        .filter(|token| !token.kind.is_trivia())
        .map(|token| token.text)
        .collect();
    (1..tokens.len()).any(|index| {
        if tokens[index] != "(" || !tokens[index - 1].eq_ignore_ascii_case("age") {
            return false;
        }
        // In `x.age(y)`, `x` is the first argument.
        let is_method_call = index >= 2 && tokens[index - 2] == ".";
        count_arguments(&tokens[index + 1..]) + usize::from(is_method_call) == 1
    })
}

/// The number of arguments in `tokens`, which start after a call's opening parenthesis.
fn count_arguments(tokens: &[&str]) -> usize {
    let mut depth = 0_usize;
    let mut argument_count = usize::from(tokens.first() != Some(&")"));
    for token in tokens {
        match *token {
            ")" | "]" | "}" if depth == 0 => break,
            ")" | "]" | "}" => depth -= 1,
            "(" | "[" | "{" => depth += 1,
            "," if depth == 0 => argument_count += 1,
            _ => {}
        }
    }
    argument_count
}
