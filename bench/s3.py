#!/usr/bin/env python3
"""Time a load from S3 to S3 beside the real Python operator: s3.py MINIO AIRFLOW_PYTHON [--runs N].

The input is 200 workbooks and the output is 365 partitions.
MinIO runs on loopback, behind a proxy that delays each request.
Both times are whole processes, so the operator's includes importing Airflow.
"""

import argparse
import asyncio
import json
import os
import socket
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import boto3
from peers import QUERY
from run import TARGET_DIR, Benchmark, ensure_inputs

REQUEST_DELAY_SECONDS = 0.030
KEY, SECRET = "testkey", "testsecret"
PARAMS = {
    "aws_conn_id": "lake",
    "input_paths": "s3://lake/in/",
    "input_format": "xlsx",
    "sql": QUERY,
    "partition_by": "day",
    "dest_bucket": "lake",
    "filename": "data.json",
}
OPERATOR = """
import json, sys
from airflow_provider_tablefile.operators.tablefile import TableFileToS3Operator
TableFileToS3Operator(task_id="load", **json.load(open(sys.argv[1]))).execute({})
"""


def find_free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


async def delay_requests(port: int, server_port: int) -> None:
    async def forward_stream(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        try:
            while data := await source.read(1 << 20):
                if data.startswith((b"GET /", b"PUT /", b"HEAD /", b"POST /", b"DELETE /")):
                    await asyncio.sleep(REQUEST_DELAY_SECONDS)
                sink.write(data)
                await sink.drain()
        except ConnectionError:
            pass
        sink.close()

    async def handle_connection(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        from_server, to_server = await asyncio.open_connection("127.0.0.1", server_port)
        await asyncio.gather(forward_stream(from_client, to_server), forward_stream(from_server, to_client))

    await (await asyncio.start_server(handle_connection, "127.0.0.1", port)).serve_forever()


def compare_with_operator(directory: Path, airflow: str, server_port: int, run_count: int) -> None:
    port = find_free_port()
    threading.Thread(target=asyncio.run, args=[delay_requests(port, server_port)], daemon=True).start()
    keys = {"aws_access_key_id": KEY, "aws_secret_access_key": SECRET, "region_name": "us-east-1"}
    bucket = boto3.resource("s3", endpoint_url=f"http://127.0.0.1:{server_port}", **keys).create_bucket(Bucket="lake")
    for file in ensure_inputs("xlsx-year").iterdir():
        bucket.put_object(Key=f"in/{file.name}", Body=file.read_bytes())
    connection = {"conn_type": "aws", "extra": keys | {"endpoint_url": f"http://127.0.0.1:{port}"}}
    os.environ.update(AIRFLOW_CONN_LAKE=json.dumps(connection), AIRFLOW_HOME=str(directory / "airflow"))

    commands = {
        "tablefile": [f"{TARGET_DIR}/release/tablefile", "load", "-L", "warn", "--params"],
        "operator": [airflow, "-W", "ignore", "-c", OPERATOR],
    }
    benchmarks = []
    for name, command in commands.items():
        (directory / name).write_text(json.dumps(PARAMS | {"dest_prefix": name}))
        benchmarks.append(Benchmark(name, [*command, str(directory / name)]))
    for _ in range(run_count):
        for benchmark in benchmarks:
            benchmark.measure_run(directory / "unused")
    tablefile_etags, operator_etags = (
        [item.e_tag for item in bucket.objects.filter(Prefix=f"{benchmark.name}/")] for benchmark in benchmarks
    )
    if tablefile_etags != operator_etags or len(tablefile_etags) != 365:
        raise SystemExit("tablefile and the operator did not write the same 365 files")
    for benchmark in benchmarks:
        print(f"{benchmark.name}: {benchmark.median_seconds:.2f} s, {benchmark.peak_mb:.0f} MB")
    print(f"{benchmarks[1].median_seconds / benchmarks[0].median_seconds:.1f}×")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("minio")
    parser.add_argument("airflow")
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    port = find_free_port()
    settings = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    with tempfile.TemporaryDirectory() as directory:
        command = [args.minio, "server", f"{directory}/s3", "--address", f"127.0.0.1:{port}", "--certs-dir", directory]
        server = subprocess.Popen(
            command, env=os.environ | settings, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        try:
            time.sleep(3)
            compare_with_operator(Path(directory), args.airflow, port, args.runs)
        finally:
            server.terminate()
            server.wait()


if __name__ == "__main__":
    main()
