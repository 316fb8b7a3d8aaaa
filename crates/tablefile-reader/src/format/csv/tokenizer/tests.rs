use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::format::test_support::format_rows;

/// Formats everything that the tokenizer records about each row.
fn describe_rows<const USES_FAST_PATH: bool>(text: &str, dialect: &CsvDialect) -> Vec<String> {
    let block = CsvTokenizer::<USES_FAST_PATH>::new(text, dialect)
        .read_rows(1)
        .block;
    let mut rows = Vec::new();
    for row in block.rows() {
        let cells: Vec<_> = row.cells().collect();
        rows.push(format!(
            "{} {:?} {:?} {cells:?}",
            row.number,
            row.line,
            row.parse_error()
        ));
    }
    rows
}

fn tokenize_default(text: &str) -> TokenizedText {
    tokenize_text(text, 1, &CsvDialect::default())
}

#[test]
fn tokenizer_unescapes_quotes_and_counts_lines() {
    let tokenized = tokenize_default("a,,\"b\"\"\nc\"\r\n\n\"d\"x\re");
    assert_eq!(tokenized.unclosed_quote_line, None);
    assert_eq!(
        format_rows(&tokenized.block),
        [
            "1: 0=a 2=b\"\nc",
            "4: text follows a closing quote",
            "5: 0=e"
        ]
    );
}

#[test]
fn tokenizer_resumes_at_the_line_after_an_unclosed_quote() {
    let unclosed = format!("1: {UNCLOSED_QUOTE_MESSAGE}");
    for (text, last_row) in [
        ("a,\"b\nc,d\ne,f\n", "3: 0=e 1=f"),
        ("a,\"b\nc,d\ne,\"f\"\n", "3: 0=e 1=f"),
        ("a,\"b\nc,d\ne,\"f\ng\"\n", "3: 0=e 1=f\ng"),
    ] {
        let tokenized = tokenize_default(text);
        assert_eq!(tokenized.unclosed_quote_line, Some(1));
        assert_eq!(
            format_rows(&tokenized.block),
            [&unclosed, "2: 0=c 1=d", last_row]
        );
    }
}

#[test]
fn each_line_is_a_row_when_every_line_leaves_a_quote_open() {
    let block = tokenize_default(&"a\",b,\"c\n".repeat(20_000)).block;
    assert_eq!(
        block
            .rows()
            .filter(|row| row.parse_error().is_some())
            .count(),
        20_000
    );
}

#[test]
fn quote_inside_a_field_is_literal_unless_it_opens_a_value() {
    let text = "5\" pipe, 27\"\n2\"x4,27\"\nsee \"a, b\"\n5\"Red, large\"\n";
    let block = tokenize_default(text).block;
    let errors: Vec<_> = block.rows().map(|row| row.parse_error()).collect();
    assert_eq!(errors, [None, None, None, Some(MISPLACED_QUOTE_MESSAGE)]);
}

#[test]
fn tokenizer_rejects_rows_above_the_column_limit() {
    for field in ["a,", "\"a\","] {
        let widest_row = field.repeat(MAX_COLUMNS as usize - 1);
        assert_eq!(tokenize_default(&widest_row).overlong_line, None);
        assert_eq!(
            tokenize_default(&(widest_row + field)).overlong_line,
            Some(1)
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn simd_fast_path_matches_scalar_path(
        text in r#"([aé ]{0,40}[,;]|[aé]{0,3}[,;]|"[a,;]{0,20}"[,;]|"(a|""|\\"|\\\\|\n){0,4}"[,;]|[,;]|\r?\n|[\r|#\\']|a"){0,40}"?"#,
        delimiter in "[,;]",
        quote in prop::sample::select(vec![Some(b'"'), Some(b'"'), Some(b'\''), None]),
        has_escape in any::<bool>(),
        has_comments in any::<bool>(),
        line_terminator in prop::sample::select(vec![None, None, Some(b'|')]),
        skipped_line_count in 0_u32..2,
    ) {
        let dialect = CsvDialect {
            delimiter,
            quote,
            escape: has_escape.then_some(b'\\'),
            comment_prefix: has_comments.then(|| "#".to_owned()),
            line_terminator,
            skipped_line_count,
            ..CsvDialect::default()
        };
        prop_assert_eq!(describe_rows::<true>(&text, &dialect), describe_rows::<false>(&text, &dialect));
    }
}
