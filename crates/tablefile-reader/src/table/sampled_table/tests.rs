//! A finalized sampled table must equal the table from two passes, whatever the sample missed.

use std::sync::Arc;

use arrow_array::ArrayRef;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::InferredTable;
use crate::error::Result;
use crate::layout::test_support::build_text_source;
use crate::schema::{ProfileMode, ReadSettings, build_fragment};
use crate::table::complete_table::Table;
use crate::table::table_scan::{ReaderState, TableScan};

const CASE_COUNT: usize = 100;
const ROW_COUNT: usize = 2400;
/// The first block must be longer than the head that is always classified row by row.
const BLOCK_ROW_COUNT: usize = 140;

/// Lines that replace a data row. `{sum}` is the sum of the column above.
const IRREGULAR_LINES: [&str; 12] = [
    "x;1,5;2026-07-01",
    "x;n/a;2026-07-01",
    "x;007;2026-07-01",
    "x;1;2026-07-01 10:00:00",
    "x;;",
    "",
    "Total;{sum};",
    "Total;7;",
    ";{sum};",
    "x;1",
    "x;1;2026-07-01;extra",
    "item;units;day",
];

#[derive(Debug)]
struct SamplingCase {
    /// Each row index, and the line that replaces that row.
    replacements: Vec<(usize, &'static str)>,
    has_title: bool,
    has_total: bool,
    collects_rejects: bool,
    /// The order in which blocks are converted before finalizing. Some are missing or repeated.
    block_indexes: Vec<usize>,
}

fn generate_case() -> impl Strategy<Value = SamplingCase> {
    let replacement = (0..ROW_COUNT, prop::sample::select(&IRREGULAR_LINES[..]));
    let replacements = prop::collection::vec(replacement, 0..3);
    let block_indexes = prop::collection::vec(0..=ROW_COUNT / BLOCK_ROW_COUNT, 0..40);
    (replacements, any::<[bool; 3]>(), block_indexes).prop_map(
        |(replacements, [has_title, has_total, collects_rejects], block_indexes)| SamplingCase {
            replacements,
            has_title,
            has_total,
            collects_rejects,
            block_indexes,
        },
    )
}

fn format_csv(case: &SamplingCase) -> String {
    let mut text = String::from(if case.has_title {
        "Sales\n\nitem;units;day\n"
    } else {
        "item;units;day\n"
    });
    let mut sum = 0;
    for row_index in 0..ROW_COUNT {
        if let Some((_, line)) = case
            .replacements
            .iter()
            .find(|(index, _)| *index == row_index)
        {
            text += &line.replace("{sum}", &sum.to_string());
        } else {
            // Zeros make the total of the sample add up, so that files with a total are sampled too.
            let units = if case.has_total && row_index > 10 {
                0
            } else {
                row_index % 7 + 1
            };
            sum += units;
            text += &format!("item {row_index};{units};2026-07-{:02}", row_index % 28 + 1);
        }
        text.push('\n');
    }
    if case.has_total {
        text += &format!("Total;{sum};\n");
    }
    text
}

fn infer_table(case: &SamplingCase, mode: ProfileMode) -> Result<InferredTable> {
    let settings = ReadSettings {
        collects_rejects: case.collects_rejects,
        ..ReadSettings::default()
    };
    let source = build_text_source(&format_csv(case), ";", BLOCK_ROW_COUNT);
    let fragments = vec![build_fragment(source, &settings, mode)?];
    InferredTable::from_fragments(
        fragments,
        &Arc::new(ReaderState {
            settings,
            owned_temp_dir: None,
        }),
    )
}

fn convert_all_blocks(scan: &TableScan) -> Vec<Vec<ArrayRef>> {
    let column_indexes: Vec<_> = (0..scan.columns().len()).collect();
    let blocks = scan.list_blocks().into_iter();
    let batches = blocks.flat_map(|block| scan.convert_block(block, &column_indexes).unwrap());
    batches.map(|batch| batch.arrays).collect()
}

fn assert_same_table(actual: &Table, expected: &Table, case: &SamplingCase) {
    assert_eq!(
        actual.fragments()[0].report(),
        expected.fragments()[0].report(),
        "{case:?}"
    );
    assert_eq!(
        actual.schema_warnings(),
        expected.schema_warnings(),
        "{case:?}"
    );
    assert_eq!(
        actual.to_explicit_options(),
        expected.to_explicit_options(),
        "{case:?}"
    );
    for index in 0..expected.columns().len() {
        assert_eq!(
            actual.count_nulls(index),
            expected.count_nulls(index),
            "{case:?}"
        );
    }
    assert!(
        convert_all_blocks(actual.scan()) == convert_all_blocks(expected.scan()),
        "{case:?}"
    );
}

#[test]
fn finalized_sampled_table_equals_two_pass_table() {
    let mut runner = TestRunner::deterministic();
    let mut hit_count = 0;
    let mut miss_count = 0;
    let mut error_count = 0;
    for _ in 0..CASE_COUNT {
        let case = generate_case().new_tree(&mut runner).unwrap().current();
        let Ok(InferredTable::Sampled(sampled)) = infer_table(&case, ProfileMode::SampleIfLarge)
        else {
            continue;
        };
        let blocks = sampled.scan().list_blocks();
        for block_index in &case.block_indexes {
            // A block that contradicts the sample fails, which must not affect the final table.
            let _ = sampled
                .scan()
                .convert_block(blocks[*block_index], &[0, 1, 2]);
        }
        match (sampled.finalize(), infer_table(&case, ProfileMode::AllRows)) {
            (Ok(actual), Ok(InferredTable::Complete(expected))) => {
                assert_same_table(&actual, &expected, &case);
                if sampled.is_equivalent_to(&actual) {
                    hit_count += 1;
                    let batches = convert_all_blocks(sampled.scan());
                    assert!(batches == convert_all_blocks(expected.scan()), "{case:?}");
                } else {
                    miss_count += 1;
                }
            }
            (Err(actual), Err(expected)) => {
                error_count += 1;
                assert_eq!(format!("{actual:?}"), format!("{expected:?}"), "{case:?}");
            }
            results => panic!("{case:?}: {results:?}"),
        }
    }
    let counts = [hit_count, miss_count, error_count];
    assert!(
        counts.iter().all(|count| *count >= 5),
        "hits, misses and errors: {counts:?}"
    );
}
