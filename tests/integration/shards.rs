//! `plan`, a `load` for each shard, and `merge`.

use serde_json::{Value, json};

use crate::support::{RunOutput, Sandbox, list_files};

fn run_shards(sandbox: &Sandbox, flags: &[&str]) -> Vec<Value> {
    run_shards_with_params(
        sandbox,
        flags,
        &json!({"dest": "out", "partition_by": "day"}),
    )
}

fn run_shards_with_params(sandbox: &Sandbox, flags: &[&str], shared_params: &Value) -> Vec<Value> {
    let plan = sandbox
        .run_cli(&[&["plan", "in/"], flags].concat())
        .parse_result();
    let mut results = Vec::new();
    for shard in plan["shards"].as_array().unwrap() {
        let mut params = shared_params.clone();
        params
            .as_object_mut()
            .unwrap()
            .extend(shard.as_object().unwrap().clone());
        results.push(
            sandbox
                .load_with_params(&sandbox.resolve_path(""), &params)
                .parse_result(),
        );
    }
    results
}

fn run_merge(sandbox: &Sandbox, results: &[Value]) -> RunOutput {
    sandbox
        .write_file("results.json", json!(results).to_string())
        .run_cli(&["merge", "results.json"])
}

fn read_sorted_lines(sandbox: &Sandbox, directory: &str) -> Vec<String> {
    let mut lines: Vec<_> = sandbox
        .read_files(directory)
        .values()
        .flat_map(|text| text.lines().map(str::to_owned))
        .collect();
    lines.sort();
    lines
}

#[test]
fn sharded_load_matches_single_run() {
    let csv = [
        "day;cost;code\n01/07/2026;1;1\n",
        "day;cost;code\n13/07/2026;2,5;007\n",
        "code;day;cost\n;01/07/2026;1.000\n",
        "day;cost;code\n",
    ];
    let json = [
        r#"{"day":1,"a":1}"#,
        r#"{"b":{"c":1},"day":1}"#,
        r#"{"day":2,"a":0.5,"b":{"d":"x"}}"#,
        "[]",
    ];
    for files in [csv, json] {
        let sandbox = Sandbox::new();
        for (index, text) in files.iter().enumerate() {
            sandbox.write_file(&format!("in/{index}"), text);
        }
        let unsharded = sandbox
            .run_cli(&[
                "load",
                "in/",
                "--partition-by",
                "day",
                "--dest",
                "unsharded",
            ])
            .parse_result();
        // The second plan leaves files of the first behind, which its merge has to delete.
        for shard_count in ["9", "2"] {
            let merged = run_merge(&sandbox, &run_shards(&sandbox, &["--shards", shard_count]))
                .parse_result();
            assert_eq!(
                (&merged["rows"], read_sorted_lines(&sandbox, "out")),
                (&unsharded["rows"], read_sorted_lines(&sandbox, "unsharded"))
            );
        }
        sandbox
            .run_cli(&["load", "in/", "--partition-by", "day", "--dest", "out"])
            .assert_success();
        assert_eq!(sandbox.read_files("out"), sandbox.read_files("unsharded"));
    }
}

#[test]
fn shards_are_balanced_by_size() {
    let sandbox = Sandbox::new();
    for (name, row_count) in [("a", 10), ("b", 100), ("c", 45), ("d", 45)] {
        sandbox.write_file(
            &format!("in/{name}.csv"),
            "day,n\n".to_owned() + &"1,1\n".repeat(row_count),
        );
    }
    let row_counts: Vec<_> = run_shards(&sandbox, &["--shards", "2"])
        .iter()
        .map(|result| result["rows"]["read"].clone())
        .collect();
    assert_eq!(row_counts, [100, 100]);
}

#[test]
fn merge_rejects_missing_duplicate_or_mismatched_shards() {
    let sandbox = Sandbox::with_file("in/a.csv", "day,n\n1,1\n");
    sandbox.write_file("in/b.csv", "day,n\n1,2\n");
    let mut results = run_shards(&sandbox, &["--shards", "2"]);
    run_merge(&sandbox, &results[..1]).assert_failure(2, &["2/2 is missing"]);
    run_merge(&sandbox, &[results[0].clone(), results[0].clone()])
        .assert_failure(2, &["1/2 is given more than once"]);
    results[1]["columns"][1]["type"] = "DOUBLE".into();
    run_merge(&sandbox, &results).assert_failure(2, &["\"n\" BIGINT", "\"n\" DOUBLE"]);
    assert_eq!(read_sorted_lines(&sandbox, "out").len(), 2);
}

#[test]
fn merge_rejects_a_late_row_and_restores_the_destination() {
    for format in ["jsonl", "csv", "parquet"] {
        let sandbox = Sandbox::new();
        let load_files = |texts: [&str; 2], allow_shrink: bool| {
            sandbox
                .write_file("in/a.csv", texts[0])
                .write_file("in/b.csv", texts[1]);
            let params = json!({"dest": "out", "partition_by": "day", "output_format": format, "allow_shrink": allow_shrink});
            run_shards_with_params(&sandbox, &["--shards", "2"], &params)
        };
        let read_destination = || -> Vec<_> {
            let root = sandbox.resolve_path("out");
            let names = list_files(&root).into_iter();
            names
                .map(|name| (std::fs::read(root.join(&name)).unwrap(), name))
                .collect()
        };
        let full_day = "day,n\n1,1\n1,2\n1,3\n1,4\n";
        run_merge(&sandbox, &load_files([full_day, full_day], false)).assert_success();
        let expected = read_destination();

        let late_texts = ["day,n\n1,9\n", "day,n\n2,1\n2,2\n"];
        let results = load_files(late_texts, false);
        // A retry of the merge fails too.
        for _ in 0..2 {
            run_merge(&sandbox, &results).assert_failure(2, &["day=1", "from 8 rows to 1"]);
            assert_eq!(read_destination(), expected);
        }
        // Rows that only move to another shard do not shrink their partition.
        let moved_texts = ["day,n\n1,9\n", &format!("{full_day}3,1\n")];
        run_merge(&sandbox, &load_files(moved_texts, false)).assert_success();
        assert_eq!(read_destination().len(), 3);
        run_merge(&sandbox, &load_files(late_texts, true)).assert_success();
        assert_eq!(list_files(&sandbox.resolve_path("out/day=1")).len(), 1);
    }
}
