"""Runs MinIO, Postgres and Trino on loopback until it is interrupted, for trying the examples: `make serve`."""

import contextlib
import shlex
import signal

import servers

with (
    contextlib.suppress(KeyboardInterrupt),
    servers.start_minio() as s3,
    servers.start_postgres() as (postgres_port, _),
    servers.start_trino(s3) as trino_port,
):
    variables = {**s3.env, "POSTGRES_PORT": postgres_port, "POSTGRES_PASSWORD": servers.PASSWORD}
    for name, value in {**variables, "TRINO_PORT": trino_port}.items():
        print(f"export {name}={shlex.quote(str(value))}")
    print("# The bucket is lake, and the user is etl. Ctrl-C stops the servers and deletes their data.", flush=True)
    signal.pause()
