use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::super::test_support::generate_column;
use super::*;
use crate::cell::{SourceInfo, SourceTraits};

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn fast_column_stats_match_general_path(column in generate_column()) {
        let rows = Vec::from_iter(column.block.rows());
        let source = Arc::new(SourceInfo::from_traits(SourceTraits::WORKSHEET));
        let context = ProfileContext { source: &source, options: &column.options };

        let mut expected_columns = vec![ColumnStats::default()];
        let mut expects_label = false;
        for row in &rows {
            expects_label |= context.add_row(*row, &mut expected_columns);
        }
        let mut expected = expected_columns.remove(0);

        let mut actual = ColumnStats::default();
        let fast_column = FastColumn::parse_detected(&rows, 0, &column.options);
        prop_assert_eq!(fast_column.add_to_stats(&mut actual, &rows, 0, context), expects_label);

        // The two paths add the amounts in different groupings, so their sums differ by rounding.
        let tolerance = expected.magnitude * 1e-12;
        prop_assert!((0..2).all(|index| (actual.sum[index] - expected.sum[index]).abs() <= tolerance));
        prop_assert!((actual.magnitude - expected.magnitude).abs() <= tolerance);
        expected.sum = actual.sum;
        expected.magnitude = actual.magnitude;
        prop_assert_eq!(format!("{actual:?}"), format!("{expected:?}"));
    }
}
