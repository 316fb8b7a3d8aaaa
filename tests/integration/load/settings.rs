//! Precedence and validation of flags and params.

use serde_json::json;

use super::{COSTS_CSV, PEOPLE_CSV};
use crate::support::Sandbox;

#[test]
fn flag_overrides_params() {
    let params = json!({"input_paths": ["in.csv"], "dest": "-", "sql": "SELECT 1 AS n"});
    let sandbox = Sandbox::with_file("in.csv", COSTS_CSV).with_env("TABLEFILE_PARAMS", params);
    assert_eq!(
        sandbox
            .run_cli(&["load", "--sql", "SELECT 2 AS n"])
            .parse_result(),
        json!({"n": 2})
    );
}

#[test]
fn destination_rejects_a_setting_of_the_other_kind() {
    let sandbox = Sandbox::with_file("in.csv", PEOPLE_CSV);
    sandbox
        .run_cli(&["load", "in.csv", "--dest=out/", "--batch-size=10"])
        .assert_failure(2, &["batch_size is for a table, and table is not set"]);
    sandbox
        .run_cli(&[
            "load",
            "in.csv",
            "--dest-conn-id=db",
            "--table=t",
            "--mode=append",
            "--escape-formulas",
        ])
        .assert_failure(2, &["escape_formulas is for files, and table is set"]);
}

#[test]
fn params_cannot_enable_validation_placeholders() {
    let sandbox = Sandbox::with_file("in.csv", PEOPLE_CSV)
        .with_env("TABLEFILE_PARAMS", json!({"_trial": true}));
    sandbox
        .run_cli(&[
            "load",
            "in.csv",
            "--dest=-",
            "--sql=SELECT {{ missing }} AS n",
        ])
        .assert_failure(2, &["_trial is not a known setting"]);
}
