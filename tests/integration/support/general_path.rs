//! Compares a load that uses schema sampling and the column bypass with one that uses neither.

use super::{RunOutput, Sandbox};

/// Asserts that `sql` has the same result with and without the fast paths, which a setup statement disables.
/// Returns the run with the fast paths, and its output file.
#[track_caller]
pub fn compare_with_general_path(
    sandbox: &Sandbox,
    input: &str,
    sql: &str,
    flags: &[&str],
) -> (RunOutput, String) {
    let (fast_run, actual) = load_to_file(sandbox, input, sql, flags);
    let general_sql = format!("SET default_order = 'asc'; {sql}");
    let (general_run, expected) = load_to_file(sandbox, input, &general_sql, flags);
    assert_eq!(fast_run.exit_code, general_run.exit_code, "{sql}");
    assert_eq!(fast_run.stdout, general_run.stdout, "{sql}");
    assert_eq!(
        list_diagnostics(&fast_run),
        list_diagnostics(&general_run),
        "{sql}"
    );
    assert!(actual == expected, "{sql}");
    assert!(
        !sandbox
            .read_files("")
            .keys()
            .any(|name| name.starts_with('.'))
    );
    (fast_run, actual)
}

/// Returns the run and the content of its output file, which is empty if the run wrote none.
fn load_to_file(sandbox: &Sandbox, input: &str, sql: &str, flags: &[&str]) -> (RunOutput, String) {
    let output_path = sandbox.resolve_path("out.jsonl");
    let _ = std::fs::remove_file(&output_path);
    let args = [
        "load",
        input,
        "--sql",
        sql,
        "--dest-file",
        "out.jsonl",
        "--order",
        "query",
        "-L",
        "debug",
    ];
    let run = sandbox.run_cli(&[&args, flags].concat());
    (
        run,
        std::fs::read_to_string(output_path).unwrap_or_default(),
    )
}

fn list_diagnostics(run: &RunOutput) -> Vec<&str> {
    run.stderr
        .lines()
        .filter(|line| line.starts_with("warning") || line.starts_with("error"))
        .collect()
}
