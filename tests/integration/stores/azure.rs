//! Azure Blob Storage.

use std::sync::Mutex;

use serde_json::json;

use super::conformance::{assert_store_conforms, run_with_store};
use super::round_trip::{assert_round_trip, assert_sync_follows_inputs};

use crate::support::azurite::Azurite;
use crate::support::fault_proxy::{Fault, FaultProxy, RANDOM_FAULTS};
use crate::support::http_server::{build_response, start_http_server};
use crate::support::{NETWORK_TIMEOUT_VARIABLE, Sandbox, SeededRng};

const CONNECTION_STRING_VARIABLE: &str = "AZURE_STORAGE_CONNECTION_STRING";
const ROWS_PER_FILE: u64 = 200;

#[test]
#[ignore = "needs Azurite"]
fn azure_store_conforms() {
    let azurite = Azurite::new();
    let connection = json!({"conn_type": "wasb", "host": azurite.endpoint, "login": Azurite::ACCOUNT, "password": Azurite::KEY});
    run_with_store("az://lake", &connection, async |store| {
        assert_store_conforms(store, "suite/").await
    });
    let sandbox = Sandbox::new().with_env("AIRFLOW_CONN_BLOB", &connection);
    let directory = "abfss://lake@testaccount.dfs.core.windows.net/a";
    assert_round_trip(
        &sandbox,
        directory,
        &["--input-conn-id", "blob"],
        &["--dest-conn-id", "blob"],
    );

    let sandbox = Sandbox::new().with_env(CONNECTION_STRING_VARIABLE, azurite.connection_string());
    assert_round_trip(&sandbox, "az://lake/b", &[], &[]);
    sandbox
        .load_to_stdout(&["az://absent/a.csv", "--fail-on-missing=false"])
        .assert_failure(2, &["ContainerNotFound"]);

    let invalid_signature = format!(
        "AccountName=testaccount;BlobEndpoint={};SharedAccessSignature=sv=2023-11-03&sig=MARKER",
        azurite.endpoint
    );
    let sandbox = sandbox.with_env(CONNECTION_STRING_VARIABLE, invalid_signature);
    let run =
        sandbox.load_to_stdout(&["az://lake/b.json", "--fail-on-missing=false", "-L", "debug"]);
    assert!(
        !run.assert_failure(5, &["az://lake/"])
            .stderr
            .contains("MARKER")
    );
}

#[test]
#[ignore = "needs Azurite"]
fn azure_sync_follows_inputs() {
    let azurite = Azurite::new();
    let sandbox = Sandbox::new().with_env(CONNECTION_STRING_VARIABLE, azurite.connection_string());
    assert_sync_follows_inputs(&sandbox, "az://lake/acme");
}

#[test]
#[ignore = "needs Azurite"]
fn azure_load_writes_each_row_once_when_network_fails() {
    let azurite = Azurite::new();
    let (origin, _account) = azurite.endpoint.rsplit_once('/').unwrap();
    let sandbox = Sandbox::new().with_env(CONNECTION_STRING_VARIABLE, azurite.connection_string());
    let load_args = [
        &[
            "load",
            "az://lake/in/",
            "--chunk-size",
            "1024",
            "--dest",
            "az://lake/out",
        ][..],
        &[
            "--mode",
            "append",
            "--state",
            "az://lake/state.json",
            "--purge",
        ],
    ]
    .concat();
    let mut fault_count = 0;
    for seed in 0..10 {
        let total_row_count = (seed + 1) * ROWS_PER_FILE;
        let rows: String = (seed * ROWS_PER_FILE..total_row_count)
            .map(|id| format!("{id},1\n"))
            .collect();
        sandbox.write_file("a.csv", format!("id,n\n{rows}"));
        let input_url = format!("az://lake/in/{seed}.json");
        sandbox
            .run_cli(&["load", "a.csv", "--dest-file", &input_url])
            .assert_success();

        let proxy = start_random_fault_proxy(origin, seed);
        let mut command = sandbox.build_command(&load_args);
        command.env(
            CONNECTION_STRING_VARIABLE,
            azurite.connection_string().replace(origin, &proxy.endpoint),
        );
        command.env(NETWORK_TIMEOUT_VARIABLE, "0.1");
        let run = sandbox.decode_output(command.output().unwrap());
        fault_count += proxy.list_faults().len();
        drop(proxy);
        if run.exit_code != 0 {
            run.assert_failure(5, &["az://lake/"]);
            sandbox.run_cli(&load_args).assert_success();
        }

        let count_sql = "SELECT count(*) AS rows, count(DISTINCT id) AS ids FROM src";
        let counts = sandbox
            .load_to_stdout(&["az://lake/out/", "--sql", count_sql])
            .parse_result();
        assert_eq!(
            counts,
            json!({"rows": total_row_count, "ids": total_row_count}),
            "seed {seed}"
        );
    }
    println!("Azure: {fault_count} faults");
    assert!(fault_count > 0);
}

/// OneLake rejects Blob Batch requests: <https://github.com/apache/arrow-rs-object-store/issues/701>.
#[test]
#[ignore = "needs Azurite"]
fn azure_purges_when_server_rejects_batches() {
    let azurite = Azurite::new();
    let (origin, _account) = azurite.endpoint.rsplit_once('/').unwrap();
    let proxy = FaultProxy::with_fault(
        origin,
        &["comp=batch"],
        usize::MAX,
        Fault::ErrorResponse(400, "BadRequest"),
    );
    let connection_string = azurite.connection_string().replace(origin, &proxy.endpoint);
    let sandbox = Sandbox::new().with_env(CONNECTION_STRING_VARIABLE, connection_string);
    assert_round_trip(&sandbox, "az://lake/a b", &[], &[]);
}

/// An account with a flat namespace allows an empty segment in a name, and lists a blob whose name equals the prefix.
#[test]
fn azure_glob_selects_blob_named_as_its_prefix_beside_key_with_empty_segment() {
    const MODIFIED: &str = "Wed, 01 Jul 2026 06:00:00 GMT";
    let origin = start_http_server(|request| {
        if !request.contains("comp=list") {
            return build_response(
                &format!("200 OK\r\nETag: \"1\"\r\nLast-Modified: {MODIFIED}\r\nContent-Length: 8"),
                "a,b\n1,2\n",
            );
        }
        let properties = format!(
            "<Last-Modified>{MODIFIED}</Last-Modified><Etag>1</Etag><Content-Length>8</Content-Length><Content-Type>text/csv</Content-Type>"
        );
        let blobs = ["sales.csv", "sales.csv.1", "sales.csv//b.txt"].map(|name| {
            format!("<Blob><Name>{name}</Name><Properties>{properties}</Properties></Blob>")
        });
        build_response(
            "200 OK",
            format!(
                "<EnumerationResults><Blobs>{}</Blobs></EnumerationResults>",
                blobs.concat()
            ),
        )
    });
    let connection_string = format!(
        "AccountName=acct;AccountKey={};BlobEndpoint={origin}",
        Azurite::KEY
    );
    let sandbox = Sandbox::new().with_env(CONNECTION_STRING_VARIABLE, connection_string);
    let result = sandbox
        .run_cli(&["load", "--glob", "az://lake/sales.csv*", "--dest", "out"])
        .parse_result();
    assert_eq!(
        result["source_files"],
        json!(["az://lake/sales.csv", "az://lake/sales.csv.1"])
    );
}

/// Starts a proxy that injects a fault into one request in four.
fn start_random_fault_proxy(upstream: &str, seed: u64) -> FaultProxy {
    let rng = Mutex::new(SeededRng::new(seed));
    FaultProxy::new(upstream, move |_| {
        let mut rng = rng.lock().unwrap();
        if rng.next_in_range(0..4) == 0 {
            rng.choose_item(&RANDOM_FAULTS)
        } else {
            Fault::None
        }
    })
}
