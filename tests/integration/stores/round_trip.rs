//! A load into a store and out of it again, through the binary.

use serde_json::json;

use crate::support::Sandbox;

/// Writes partitions to `directory`, loads them from there exactly once, and purges them.
pub fn assert_round_trip(
    sandbox: &Sandbox,
    directory: &str,
    input_flags: &[&str],
    dest_flags: &[&str],
) {
    sandbox.write_file("a.csv", "day,n\n1,1\n2,2\n");
    let write_args = [
        "load",
        "a.csv",
        "--partition-by",
        "day",
        "--output-format",
        "parquet",
        "--dest",
        directory,
    ];
    let result = sandbox
        .run_cli(&[&write_args, dest_flags].concat())
        .parse_result();
    assert_eq!(
        result["partitions"][1]["path"],
        format!("{directory}/day=2/data.parquet")
    );

    let glob = format!("{directory}/day=*/*.parquet");
    let copy = format!("{directory}-copy");
    let state = format!("{directory}.json");
    let copy_args = [
        "load", "--glob", &glob, "--dest", &copy, "--state", &state, "--mode", "append", "--purge",
    ];
    let copy_args = [&copy_args, input_flags, dest_flags].concat();
    assert_eq!(sandbox.run_cli(&copy_args).parse_result()["purged"], 2);
    assert_eq!(sandbox.run_cli(&copy_args).parse_result()["skipped"], true);

    let rows = sandbox
        .load_to_stdout(&[&[copy.as_str()], input_flags].concat())
        .parse_rows();
    assert_eq!(rows, [json!({"day": 1, "n": 1}), json!({"day": 2, "n": 2})]);
}

/// Keeps a lake equal to its inputs while they are added, corrected and repeated. All of them are under `directory`.
pub fn assert_sync_follows_inputs(sandbox: &Sandbox, directory: &str) {
    let (inbox, lake, state) = (
        format!("{directory}/in/"),
        format!("{directory}/lake"),
        format!("{directory}/state.json"),
    );
    let deliver_file = |name: &str, content: &str| {
        sandbox.write_file("report.csv", content);
        sandbox
            .run_cli(&[
                "load",
                "report.csv",
                "--dest-file",
                &format!("{inbox}{name}"),
            ])
            .assert_success();
    };
    let run_sync = || {
        let args = [
            "load",
            &inbox,
            "--partition-by",
            "day",
            "--dest",
            &lake,
            "--state",
            &state,
            "--mode",
            "sync",
        ];
        sandbox.run_cli(&args).parse_result()
    };
    let read_lake = || {
        sandbox
            .load_to_stdout(&[
                &lake,
                "--recursive",
                "--sql",
                "SELECT day, n FROM src ORDER BY n",
            ])
            .parse_table()
    };

    deliver_file("a.csv", "day,n\n1,10\n2,20\n");
    deliver_file("b.csv", "day,n\n2,21\n3,30\n");
    run_sync();
    assert_eq!(
        read_lake(),
        json!([["day", "n"], [1, 10], [2, 20], [2, 21], [3, 30]])
    );
    assert_eq!(run_sync()["skipped"], true);

    // The correction has the size of the original.
    deliver_file("a.csv", "day,n\n2,22\n4,40\n");
    let result = run_sync();
    assert_eq!(result["deleted_partitions"].as_array().unwrap().len(), 1);
    assert_eq!(result["partitions"].as_array().unwrap().len(), 2);
    assert_eq!(
        read_lake(),
        json!([["day", "n"], [2, 21], [2, 22], [3, 30], [4, 40]])
    );
}
