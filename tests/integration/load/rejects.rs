//! `--rejects` and `--max-rejects`.

use insta::assert_snapshot;

use super::run_load;
use crate::support::Sandbox;

const RAGGED_CSV: &str = "id,n\n1,10\n2,20,extra\n3,many\n4,40\n";

#[test]
fn rejects_file_records_location_and_reason_of_each_row() {
    let sandbox = Sandbox::with_file("in.csv", RAGGED_CSV);
    let flags = [
        "--rejects",
        "bad.jsonl",
        "--read-options",
        r#"{"types": {"n": "INTEGER"}}"#,
    ];
    assert_snapshot!(run_load(&sandbox, &flags), @r#"
    exit 0
    --- stdout
    {"partitions":[{"path":"[WORK_DIR]/out/data.json","rows":2}],"source_files":["in.csv"],"rows":{"read":2,"skipped":0,"rejected":2,"written":2},"warnings":[{"code":"rows_rejected","count":1,"message":"rejected 2 rows; the first is in.csv, line 3: \"2,20,extra\" has 3 fields, and the table has 2"}]}
    --- stderr
    warning: rejected 2 rows; the first is in.csv, line 3: "2,20,extra" has 3 fields, and the table has 2
    info: read 2 rows from 1 file (0 skipped, 2 rejected); wrote 2 rows in 1 file under [WORK_DIR]/out
    "#);
    assert_snapshot!(sandbox.read_file("bad.jsonl"), @r#"
    {"file":"in.csv","row":3,"reason":"\"2,20,extra\" has 3 fields, and the table has 2","text":"2,20,extra"}
    {"file":"in.csv","row":4,"reason":"\"many\" does not fit INTEGER, the type of column \"n\"","text":"3,many"}
    "#);
    assert_eq!(
        sandbox.read_file("out/data.json"),
        "{\"id\":1,\"n\":10}\n{\"id\":4,\"n\":40}\n"
    );

    run_load(sandbox.write_file("in.csv", "id,n\n1,10\n"), &flags).assert_success();
    assert_eq!(sandbox.read_file("bad.jsonl"), "");
}

#[test]
fn load_publishes_only_rejects_when_max_rejects_is_exceeded() {
    let sandbox = Sandbox::with_file("in.csv", RAGGED_CSV);
    assert_snapshot!(run_load(&sandbox, &["--rejects", "bad.jsonl", "--max-rejects", "0"]), @r#"
    exit 3
    --- stderr
    warning: column "n" is text: "many" (in.csv, line 4, field 2) conflicts with numbers such as "10" (in.csv, line 2, field 2)
    warning: rejected 1 row; the first is in.csv, line 3: "2,20,extra" has 3 fields, and the table has 2
    error: 1 of 4 rows were rejected, and max_rejects allows 0
        in.csv, line 3: "2,20,extra" has 3 fields, and the table has 2
    "#);
    assert_eq!(sandbox.read_file("bad.jsonl").lines().count(), 1);
    run_load(&sandbox, &["--max-rejects", "24%"]).assert_failure(3, &["max_rejects"]);
    assert!(sandbox.read_files("out").is_empty());
    for limit in ["1", "25%"] {
        assert_eq!(
            run_load(&sandbox, &["--max-rejects", limit]).parse_result()["rows"]["rejected"],
            1
        );
    }
}

#[test]
fn rejects_file_has_every_row_of_both_passes_in_order() {
    let lines = (0..60_000).map(|id| match id % 3 {
        0 => format!("{id},1\n"),
        1 => format!("{id},2,extra\n"),
        _ => format!("{id},many\n"),
    });
    let sandbox = Sandbox::with_file("in.csv", format!("id,n\n{}", lines.collect::<String>()));
    let flags = [
        "--rejects",
        "bad.jsonl",
        "--read-options",
        r#"{"types": {"n": "INTEGER"}}"#,
    ];
    let result = run_load(&sandbox, &flags).parse_result();
    assert_eq!(result["rows"]["written"], 20_000);
    assert_eq!(result["rows"]["rejected"], 40_000);
    let rejects = sandbox.read_file("bad.jsonl");
    let row_numbers = rejects.lines().map(|line| {
        let reject: serde_json::Value = serde_json::from_str(line).unwrap();
        reject["row"].as_u64().unwrap()
    });
    assert!(row_numbers.eq((0..60_000).filter(|id| id % 3 > 0).map(|id| id + 2)));
}
