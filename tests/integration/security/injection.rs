//! Untrusted names and cells stay data.

use serde_json::{Value, json};

use crate::support::{
    RunOutput, S3Server, Sandbox, build_sheet, build_workbook, build_zip, list_files,
};

/// Payloads with a visible effect if they are executed or rendered: the SQL fails, and the template yields 1337.
const PAYLOADS: [&str; 12] = [
    "x'); SELECT error('ran'); --",
    "x\" FROM src; SELECT error('ran'); --",
    "x\\' || error('ran') || '",
    "{{ 7 * 191 }} {% raw",
    "$(touch ran) `touch ran` ${HOME} $1 ?",
    "x\nerror: forged",
    "x\rerror: forged",
    "x\u{2028}error: forged\u{85}error: forged",
    "x\u{1b}[2J\u{1b}]0;title\u{7}",
    "x\u{9b}2J\u{202e}\u{7f}",
    "x\n::error::forged\n::group::y",
    "x ##[error]forged",
];

/// Asserts that `text` has no terminal control characters and no forged log line.
#[track_caller]
fn assert_escaped(text: &str) {
    let is_control =
        |c: char| (c.is_control() && c != '\n') || matches!(c, '\u{2028}'..='\u{202e}');
    assert!(!text.contains(is_control), "{text:?}");
    assert!(
        !text.lines().any(|line| line.starts_with("error: forged")),
        "{text:?}"
    );
}

/// Asserts that stderr is escaped, and has no CI log command and no internal error.
#[track_caller]
fn assert_log_escaped(run: RunOutput) -> RunOutput {
    assert_escaped(&run.stderr);
    let is_command = |line: &str| {
        line.trim_start().starts_with("::") || line.contains("::group::") || line.contains("##[")
    };
    assert!(
        !run.stderr.lines().any(is_command) && !run.stderr.contains("internal error"),
        "{run}"
    );
    run
}

fn quote_csv_field(text: &str) -> String {
    format!("\"{}\"", text.replace('"', "\"\""))
}

#[test]
fn headers_and_cells_round_trip_unchanged() {
    let names: Vec<_> = PAYLOADS
        .iter()
        .zip(0..)
        .map(|(text, index)| format!("{text}{index}"))
        .collect();
    let record: serde_json::Map<_, _> = names
        .iter()
        .cloned()
        .zip(PAYLOADS.map(Value::from))
        .collect();
    let format_csv_line = |fields: &[&str]| {
        fields
            .iter()
            .map(|text| quote_csv_field(text))
            .collect::<Vec<_>>()
            .join(",")
            + "\n"
    };
    let sandbox = Sandbox::with_file(
        "a.csv",
        format_csv_line(&names.iter().map(String::as_str).collect::<Vec<_>>())
            + &format_csv_line(&PAYLOADS),
    );
    sandbox.write_file(
        "a.xlsx",
        build_workbook([build_sheet("a", json!([names, PAYLOADS]))]),
    );
    sandbox
        .write_file("a.json", json!([record]).to_string())
        .write_file("nested.json", json!([{"a": record}]).to_string());
    for input in ["a.csv", "a.xlsx", "a.json", "nested.json"] {
        let options = if input == "a.csv" {
            r#"{"header": true, "delim": ","}"#
        } else {
            r#"{"header": true}"#
        };
        let header_flags: &[&str] = if input.ends_with("json") {
            &[]
        } else {
            &["--read-options", options]
        };
        let run_load = |flags: &[&str]| {
            assert_log_escaped(
                sandbox.run_cli(&[&["load", input, "-L", "debug"], header_flags, flags].concat()),
            )
        };
        let rows = run_load(&["--dest", "-"]).parse_rows();
        let cells = rows[0].get("a").unwrap_or(&rows[0]).as_object().unwrap();
        assert!(cells.values().eq(record.values()), "{input}: {rows:?}");
        assert!(
            cells.keys().any(|name| name.contains("{{ 7 * 191 }}")),
            "{input}: {rows:?}"
        );
        run_load(&["--dest-file", "copy.parquet"]).assert_success();
        assert_eq!(
            assert_log_escaped(sandbox.load_to_stdout(&["copy.parquet"])).parse_rows(),
            rows
        );
        run_load(&["--dest", "-", "--sql", "SELECT absent FROM src"])
            .assert_failure(4, &["absent"]);
        run_load(&[
            "--dest",
            "-",
            "--sql",
            "SELECT CAST(COLUMNS(*) AS INT) FROM src",
        ])
        .assert_failure(4, &["the query fails", "Conversion Error"]);
        run_load(&["--dest", "out", "--check", "false"])
            .assert_failure(2, &["check \"false\" fails"]);
        assert_escaped(
            &assert_log_escaped(sandbox.run_cli(&[&["inspect", input], header_flags].concat()))
                .assert_success()
                .stdout,
        );
    }
}

#[test]
fn file_member_and_sheet_names_are_not_interpreted() {
    let sandbox = Sandbox::with_file("seed.csv", "id,n\n1,1\n");
    sandbox
        .run_cli(&["load", "seed.csv", "--dest-file", "seed.parquet"])
        .assert_success();
    let parquet = std::fs::read(sandbox.resolve_path("seed.parquet")).unwrap();
    // As patterns, the last three would match other files too.
    let names: Vec<_> = PAYLOADS.iter().chain(&["*", "[x]*", "\\*"]).collect();
    let members: Vec<_> = names.iter().map(|name| format!("{name}.csv")).collect();
    let csv_with_title = b"A title\n\nid,n\n1,1\n".as_slice();
    sandbox.write_file(
        "zip/a.zip",
        build_zip(
            &members
                .iter()
                .map(|name| (name.as_str(), csv_with_title))
                .collect::<Vec<_>>(),
        ),
    );
    for (name, index) in names.iter().zip(0..) {
        sandbox
            .write_file(&format!("csv/{name}.csv"), csv_with_title)
            .write_file(&format!("parquet/{name}.parquet"), &parquet);
        sandbox.write_file(&format!("hive/k={name}/a.csv"), csv_with_title);
        let sheet_name: String = name
            .chars()
            .filter(|c| !"[]:*?/\\".contains(*c))
            .take(28)
            .collect();
        let rows = json!([["A title"], [], ["id", "n"], [1, 1]]);
        sandbox.write_file(
            &format!("xlsx/{index}.xlsx"),
            build_workbook([
                build_sheet(&format!("s{sheet_name}s"), rows),
                build_sheet("other", json!([[name]])),
            ]),
        );
    }
    for directory in ["csv", "parquet", "zip", "xlsx", "hive"] {
        let options = r#"{"row_origin": true, "hive_partitioning": true}"#;
        let run_load = |flags: &[&str]| {
            assert_log_escaped(
                sandbox.run_cli(
                    &[
                        &[
                            "load",
                            directory,
                            "--recursive",
                            "--read-options",
                            options,
                            "-L",
                            "debug",
                        ],
                        flags,
                    ]
                    .concat(),
                ),
            )
        };
        let rows = run_load(&["--dest", "-"]).parse_rows();
        let files: std::collections::HashSet<_> = rows
            .iter()
            .map(|row| row["_file"].as_str().unwrap())
            .collect();
        assert_eq!(
            (rows.len(), files.len()),
            (names.len(), names.len()),
            "{directory}"
        );
        assert!(
            directory == "xlsx" || files.iter().any(|file| file.contains(PAYLOADS[3])),
            "{files:?}"
        );
        assert_escaped(&run_load(&["--dest", "out"]).assert_success().stdout);
        run_load(&["--dest", "out", "--sql", "SELECT absent FROM src"])
            .assert_failure(4, &["absent"]);
        assert_escaped(
            &assert_log_escaped(sandbox.run_cli(&["inspect", directory, "--recursive"]))
                .assert_success()
                .stdout,
        );
    }
    assert!(!sandbox.resolve_path("ran").exists());
}

#[test]
fn cells_and_archive_members_cannot_traverse_paths() {
    let sandbox = Sandbox::new();
    for value in [
        "../../escaped",
        "..",
        "/escaped",
        "a\\b",
        "a%2Fb",
        "a?b",
        "a#b",
        "a\nb",
        "a\0b",
        "a\u{1b}[2J",
    ] {
        sandbox.write_file("a.json", json!([{"k": value, "n": 1}]).to_string());
        assert_log_escaped(sandbox.run_cli(&[
            "load",
            "a.json",
            "--partition-by",
            "k:text",
            "--dest",
            "out",
        ]))
        .assert_failure(2, &["may not"]);
    }
    sandbox.write_file(
        "a.zip",
        build_zip(&[
            ("a/../../../../../escaped.csv", b"id,n\n1,1\n"),
            ("b.csv", b"id,n\n1,1\n"),
        ]),
    );
    assert_log_escaped(sandbox.load_to_stdout(&["a.zip"])).assert_success();
    assert_eq!(
        list_files(&sandbox.resolve_path("..")),
        ["work/a.json", "work/a.zip"]
    );
}

#[test]
fn object_key_is_not_rendered_or_logged_unescaped() {
    let s3 = S3Server::new();
    let sandbox = Sandbox::new().with_s3(&s3);
    let key = format!("in/{} {}.csv", PAYLOADS[0], PAYLOADS[3]);
    s3.put_object("inbox", &key, "id,n\n1,1\n");
    let run_load = || {
        assert_log_escaped(sandbox.run_cli(&[
            "load",
            "s3://inbox/in/",
            "--dest",
            "out",
            "-L",
            "debug",
        ]))
    };
    assert_eq!(
        run_load().parse_result()["source_files"],
        json!([format!("s3://inbox/{key}")])
    );
    s3.put_object("inbox", &format!("in/{}.csv", PAYLOADS[5]), "id,n\n1,1\n");
    run_load().assert_failure(2, &["line break"]);
}

#[test]
fn file_names_and_cells_cannot_forge_log_lines() {
    let forged_line = "\nerror: forged\r::group::\u{1b}[2J\u{2028}x";
    let report = format!(
        "\"title{forged_line}\"\nid,\"n{forged_line}\",k\n1,2,3\n2,\"{forged_line}\",3\n3,4,5\n"
    );
    let sandbox = Sandbox::with_file(&format!("in/a{forged_line}.csv"), report);
    for flags in [
        &["-L", "debug"][..],
        &["--sql", "SELECT error(#2) FROM src WHERE id = 2"],
        &["--check", "id > 5"],
        &["--sql", "SELECT x FROM src"],
    ] {
        let run = sandbox
            .run_cli(&[&["load", "in", "--dest", "out"], flags].concat())
            .assert_stderr_contains(&["forged"]);
        assert!(!run.stderr.contains(['\r', '\u{1b}', '\u{2028}']), "{run}");
        assert!(
            !run.stderr
                .lines()
                .any(|line| line.starts_with("error: forged") || line.starts_with("::")),
            "{run}"
        );
    }
    let inspect_output = sandbox.run_cli(&["inspect", "in"]).assert_success().stdout;
    assert!(
        !inspect_output.contains(['\r', '\u{1b}', '\u{2028}'])
            && !inspect_output.contains("\nerror: forged"),
        "{inspect_output}"
    );
}
