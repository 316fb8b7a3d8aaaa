//! `--check` and `--unique`.

use insta::assert_snapshot;

use super::{COSTS_CSV, run_load};
use crate::support::Sandbox;

#[test]
fn failed_constraints_report_rows_and_publish_nothing() {
    let sandbox = Sandbox::with_file("in.csv", COSTS_CSV);
    assert_snapshot!(run_load(&sandbox, &["--check", "cost >= 0", "--check", "cost < 9", "--unique", "dt"]), @r#"
    exit 2
    --- stderr
    error: check "cost >= 0" fails for 1 row:
          {"dt":"2026-07-01","region":"east","cost":-1.0}
        unique "dt" fails for 2 rows:
          {"dt":"2026-07-01","region":"north","cost":2.0}
          {"dt":"2026-07-01","region":"east","cost":-1.0}
    "#);
    assert!(sandbox.read_files("out").is_empty());
    run_load(&sandbox, &["--unique", "regoin"]).assert_failure(2, &["region"]);
    run_load(
        &sandbox,
        &["--check", "nullif(cost, -1) >= 0", "--unique", "dt,region"],
    )
    .assert_success();
}
