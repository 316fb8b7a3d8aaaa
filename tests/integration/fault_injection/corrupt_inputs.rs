//! A corrupt file is read or rejected. It never crashes the run, and is never reported as a retryable error.

use std::path::Path;

use super::{build_csv, wait_for_exit};
use crate::support::{Sandbox, SeededRng};

fn corrupt_bytes(mut bytes: Vec<u8>, rng: &mut SeededRng) -> Vec<u8> {
    for _ in 0..rng.next_in_range(1..6) {
        let offset = rng.next_in_range(0..bytes.len());
        let random_byte = rng.next_u64() as u8;
        match rng.next_in_range(0..12) {
            0 => bytes.truncate(offset + 1),
            1..=3 => {
                let end_offset = bytes.len().min(offset + 4);
                bytes[offset..end_offset].fill(0xff);
            }
            _ => bytes[offset] = rng.choose_item(&[0, 0x7f, 0xff, random_byte]),
        }
    }
    bytes
}

#[test]
#[ignore = "long"]
fn corrupt_input_never_crashes_run() {
    let sandbox = Sandbox::with_file("a.csv", build_csv(0..20));
    let mut samples = Vec::new();
    for name in ["a.parquet", "a.jsonl", "a.csv.gz", "a.jsonl.zst"] {
        sandbox
            .run_cli(&["load", "a.csv", "--dest-file", name])
            .assert_success();
        samples.push(sandbox.resolve_path(name));
    }
    let fixture_paths = [
        "tests/cases/reading/real-hand-kept-xls/in/r.xls",
        "examples/reports/acme-2026-07.xlsx",
    ];
    samples.extend(fixture_paths.map(|name| Path::new(env!("CARGO_MANIFEST_DIR")).join(name)));
    for (seed, sample) in (0..90).zip(samples.iter().cycle()) {
        let name = format!("corrupt-{}", sample.file_name().unwrap().display());
        sandbox.write_file(
            &name,
            corrupt_bytes(std::fs::read(sample).unwrap(), &mut SeededRng::new(seed)),
        );
        let run = wait_for_exit(
            &sandbox,
            sandbox
                .build_command(&["load", &name, "--dest", "out"])
                .spawn()
                .unwrap(),
        );
        assert!(
            [0, 2, 3, 4].contains(&run.exit_code) && !run.stderr.contains("internal error"),
            "seed {seed}: {run}"
        );
    }
}
