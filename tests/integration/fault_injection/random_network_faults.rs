//! Loads through a proxy that injects seeded random faults. `make test-faults` runs them and prints the counts.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, channel};

use super::{
    LOAD_ARGS, MULTIPART_LOAD_ARGS, build_csv, build_expected_multipart_objects,
    build_incremental_args, parse_output_ids, set_up_multipart_load, set_up_s3_inputs,
    spawn_through_proxy, wait_for_exit,
};
use crate::support::fault_proxy::{Fault, FaultProxy, RANDOM_FAULTS};
use crate::support::{RunOutput, S3Server, Sandbox, SeededRng, send_signal, wait_until};

#[derive(Debug, Default)]
struct FaultStats {
    run_count: usize,
    success_count: usize,
    signalled_count: usize,
    fault_count: usize,
    recovered_fault_count: usize,
}

/// Starts a proxy that injects faults into `fault_percent` of the requests, and stalls all requests after the first
/// `max_request_count`. The receiver gets a message for each request beyond that count.
fn start_seeded_proxy(
    s3: &S3Server,
    seed: u64,
    fault_percent: usize,
    max_request_count: usize,
) -> (FaultProxy, Receiver<()>) {
    let attempt_counts = Mutex::new(HashMap::<String, usize>::new());
    let (outage_sender, outage_receiver) = channel();
    let proxy = FaultProxy::new(&s3.endpoint, move |request| {
        let mut attempt_counts = attempt_counts.lock().unwrap();
        if attempt_counts.values().sum::<usize>() >= max_request_count {
            let _ = outage_sender.send(());
            return Fault::StallResponse;
        }
        // The seed depends on the request and its attempt, so the order of concurrent requests has no effect.
        let request_key = request.split("uploadId").next().unwrap();
        let attempt_count = attempt_counts.entry(request_key.to_owned()).or_default();
        *attempt_count += 1;
        let mut rng = SeededRng::new(seed << 8 | *attempt_count as u64);
        for byte in request_key.bytes() {
            rng = SeededRng::new(rng.next_u64() ^ u64::from(byte));
        }
        if rng.next_in_range(0..100) < fault_percent {
            rng.choose_item(&RANDOM_FAULTS)
        } else {
            Fault::None
        }
    });
    (proxy, outage_receiver)
}

impl FaultStats {
    /// Runs `args` once. `seed` selects the fault rate, and whether the run gets a signal during a server outage.
    fn run_with_faults(
        &mut self,
        s3: &S3Server,
        sandbox: &Sandbox,
        seed: u64,
        timeout_seconds: f64,
        args: &[&str],
    ) -> RunOutput {
        let mut rng = SeededRng::new(seed);
        let fault_percent = rng.choose_item(&[10, 25, 25, 60]);
        let signal_name = rng.choose_item(&[None, None, None, Some("TERM"), Some("KILL")]);
        let max_request_count = match signal_name {
            None => usize::MAX,
            Some(_) if args.contains(&"--state") => rng.next_in_range(0..40),
            Some(_) => rng.next_in_range(0..18),
        };
        let (proxy, outage_receiver) =
            start_seeded_proxy(s3, seed, fault_percent, max_request_count);
        let mut child = spawn_through_proxy(sandbox, &proxy, timeout_seconds, args);
        if let Some(signal_name) = signal_name {
            assert!(wait_until(
                || child.try_wait().unwrap().is_some() || outage_receiver.try_recv().is_ok()
            ));
            if child.try_wait().unwrap().is_none() {
                send_signal(&child, signal_name);
            }
        }
        let run = wait_for_exit(sandbox, child);
        let faults = proxy.list_faults();
        assert!(
            [0, 5, 137, 143].contains(&run.exit_code),
            "seed {seed}: {run}{faults:#?}"
        );
        assert!(
            run.exit_code == 137 || sandbox.count_temp_files() == 0,
            "seed {seed}: {run}"
        );
        assert!(
            run.exit_code != 5 || run.stdout.is_empty(),
            "seed {seed}: {run}"
        );
        self.run_count += 1;
        self.fault_count += faults.len();
        self.signalled_count += usize::from(run.exit_code > 128);
        if run.exit_code == 0 {
            self.success_count += 1;
            self.recovered_fault_count += faults.len();
        }
        run
    }

    /// Prints the counts, and asserts that some runs recovered from faults and some failed.
    fn assert_coverage(&self, name: &str) {
        println!("{name}: {self:?}");
        assert!(self.recovered_fault_count > 0 && self.success_count < self.run_count);
    }
}

/// Asserts, for each of `seeds`, that every object has either its old content or all of its `expected` content.
fn assert_atomic_replacement(
    s3: &S3Server,
    sandbox: &Sandbox,
    args: &[&str],
    expected: &BTreeMap<String, String>,
    seeds: Range<u64>,
    timeout_seconds: f64,
) -> FaultStats {
    let mut stats = FaultStats::default();
    for seed in seeds {
        s3.put_objects(
            "reports",
            expected.keys().map(|key| (key.clone(), b"old".to_vec())),
        );
        let run = stats.run_with_faults(s3, sandbox, seed, timeout_seconds, args);
        if run.exit_code != 0 {
            let actual = s3.read_objects("reports");
            assert!(actual.keys().eq(expected.keys()), "seed {seed}: {run}");
            assert!(
                actual
                    .iter()
                    .all(|(key, text)| text == "old" || *text == expected[key]),
                "seed {seed}: {run}"
            );
            sandbox.run_cli(args).assert_success();
        }
        assert!(
            s3.read_objects("reports") == *expected,
            "seed {seed}: {run}"
        );
    }
    stats
}

#[test]
#[ignore = "long"]
fn partitions_are_replaced_atomically() {
    let (s3, sandbox) = set_up_s3_inputs();
    sandbox.run_cli(&LOAD_ARGS).assert_success();
    let expected = s3.read_objects("reports");
    assert_eq!(parse_output_ids(&expected), Vec::from_iter(0..200));
    assert_atomic_replacement(&s3, &sandbox, &LOAD_ARGS, &expected, 0..100, 0.3)
        .assert_coverage("partitions");
}

#[test]
#[ignore = "long"]
fn multipart_object_is_replaced_atomically() {
    let (s3, sandbox) = set_up_multipart_load();
    assert_atomic_replacement(
        &s3,
        &sandbox,
        &MULTIPART_LOAD_ARGS,
        &build_expected_multipart_objects(),
        100..108,
        1.0,
    )
    .assert_coverage("parts");
}

fn assert_rows_load_once(seeds: Range<u64>) {
    let mut stats = FaultStats::default();
    for seed in seeds {
        let (s3, sandbox) = set_up_s3_inputs();
        let load_args = build_incremental_args();
        let mut expected_ids = 0..200;
        // Half the seeds replace a state, and the others create one.
        if seed % 2 == 0 {
            sandbox.run_cli(&load_args).assert_success();
            s3.put_object("inbox", "in/next.csv", build_csv(200..320));
            expected_ids = 0..320;
        }
        let run = stats.run_with_faults(&s3, &sandbox, seed, 0.3, &load_args);
        if run.exit_code != 0 {
            let mut surviving_ids = parse_output_ids(&s3.read_objects("reports"));
            let remaining_input: String = s3.read_objects("inbox").into_values().collect();
            surviving_ids.extend(
                remaining_input
                    .lines()
                    .filter_map(|line| line.split(',').nth(1)?.parse::<usize>().ok()),
            );
            assert!(
                expected_ids.clone().all(|id| surviving_ids.contains(&id)),
                "seed {seed} lost rows: {run}"
            );
            // A late file gives the retry a different batch ID from the failed run.
            if seed % 3 == 0 {
                s3.put_object(
                    "inbox",
                    "in/late.csv",
                    build_csv(expected_ids.end..expected_ids.end + 10),
                );
                expected_ids.end += 10;
            }
            sandbox.run_cli(&load_args).assert_success();
        }
        assert_eq!(
            parse_output_ids(&s3.read_objects("reports")),
            Vec::from_iter(expected_ids),
            "seed {seed}: {run}"
        );
        assert!(s3.read_objects("inbox").is_empty(), "seed {seed}: {run}");
    }
    stats.assert_coverage("state and purge");
}

#[test]
#[ignore = "long"]
fn incremental_load_writes_each_row_once() {
    assert_rows_load_once(200..250);
}

#[test]
#[ignore = "long"]
fn incremental_load_writes_each_row_once_with_more_seeds() {
    assert_rows_load_once(250..300);
}
