//! `--partition-by`.

use insta::assert_snapshot;

use super::{COSTS_CSV, run_load};
use crate::support::Sandbox;

#[test]
fn partitioned_load_writes_only_partition_files() {
    let sandbox = Sandbox::with_file("in.csv", COSTS_CSV);
    assert_snapshot!(run_load(&sandbox, &["--partition-by", "dt"]), @r#"
    exit 0
    --- stdout
    {"partitions":[{"dt":"2026-07-01","path":"[WORK_DIR]/out/dt=2026-07-01/data.json","rows":2},{"dt":"2026-07-02","path":"[WORK_DIR]/out/dt=2026-07-02/data.json","rows":1}],"source_files":["in.csv"],"rows":{"read":3,"skipped":0,"rejected":0,"written":3}}
    --- stderr
    info: read 3 rows from 1 file (0 skipped, 0 rejected); wrote 3 rows in 2 files under [WORK_DIR]/out
    "#);
    let names: Vec<_> = sandbox.read_files("out").into_keys().collect();
    assert_eq!(
        names,
        ["dt=2026-07-01/data.json", "dt=2026-07-02/data.json"]
    );
    assert_eq!(sandbox.count_temp_files(), 0);
}

#[test]
fn partition_by_accepts_multiple_columns_and_text_columns() {
    let sandbox = Sandbox::with_file("in.csv", COSTS_CSV);
    assert_snapshot!(run_load(&sandbox, &["--partition-by", "dt,region"]), @r#"
    exit 2
    --- stderr
    error: the partition_by column "region" is VARCHAR, and must be a date, a timestamp or an integer
    hint: cast it in the query, as in CAST(region AS DATE), or write region:text to put its text in the keys
        the types of src come from its values, and read_options.types declares others
    "#);
    let result = run_load(&sandbox, &["--partition-by", "dt,region:text"]).parse_result();
    assert_eq!(
        [
            &result["partitions"][0]["dt"],
            &result["partitions"][0]["region"]
        ],
        ["2026-07-01", "east"]
    );
    let directories = [
        "dt=2026-07-01/region=east",
        "dt=2026-07-01/region=north",
        "dt=2026-07-02/region=south",
    ];
    assert_eq!(
        sandbox.read_files("out").into_keys().collect::<Vec<_>>(),
        directories.map(|name| format!("{name}/data.json"))
    );
}

#[test]
fn text_partition_value_cannot_escape_its_directory() {
    for value in ["../../up", "a/b", "a\\b", "\"a\nb\"", "50%"] {
        let sandbox = Sandbox::with_file("in.csv", format!("region,n\nfine,1\n{value},2\n"));
        run_load(&sandbox, &["--partition-by", "region:text"]).assert_failure(2, &["region"]);
        assert_eq!(sandbox.read_files("").len(), 1);
    }
}
