"""Real servers and emulators on loopback. Each stops when its `with` block ends."""

import contextlib
import http.server
import os
import select
import shutil
import signal
import site
import socket
import socketserver
import ssl
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import boto3
import requests
from trino.dbapi import connect as connect_to_trino
from trino.exceptions import TrinoQueryError

TARGET_DIR = Path(__file__).resolve().parents[2] / "target"
ACCESS_KEY, SECRET_KEY = "testkey", "test/secret+1"
PORTS = iter(range(20_000 + os.getpid() % 100 * 100, 32_000))
PASSWORD = "p@ss w/rd'1"
# The emulators embed DuckDB, which must not fetch extensions, even when they run INSTALL.
OFFLINE_SITECUSTOMIZE = """
import duckdb, os
connect = duckdb.connect
offline = {"autoinstall_known_extensions": False, "custom_extension_repository": os.environ["HOME"]}
duckdb.connect = lambda *args, config=None, **keys: connect(*args, config={**(config or {}), **offline}, **keys)
"""
# local-bigquery implements PARSE_JSON's named argument, but not inside MERGE, where it parses its own SQL again.
BIGQUERY_SITECUSTOMIZE = """
from local_bigquery.sql.rules import NODE_RULES
from sqlglot import exp
is_number_mode = lambda node: isinstance(node, exp.Kwarg) and node.this.name == "wide_number_mode"
NODE_RULES.append(lambda node, _context: node.expression if is_number_mode(node) else node)
"""


def find_free_port():
    """Returns a port below the ephemeral range, so that no other socket takes it before the server binds it."""
    for port in PORTS:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("no port is free")


def wait_until(is_ready, timeout_seconds=180):
    deadline = time.monotonic() + timeout_seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if is_ready():
                return
        time.sleep(0.05)
    raise TimeoutError(f"the condition was not met within {timeout_seconds} s")


def create_port_probe(port):
    return lambda: socket.create_connection(("127.0.0.1", port)).close() is None


@contextlib.contextmanager
def create_temp_directory():
    with tempfile.TemporaryDirectory(prefix="tablefile-test-") as name:
        yield Path(name)


@contextlib.contextmanager
def run_server(command, server_directory, is_ready, env=None, stop=signal.SIGKILL, **options):
    env = {"PATH": os.environ["PATH"], "HOME": str(server_directory), "TMPDIR": str(server_directory), **(env or {})}
    with open(server_directory / "server.log", "w") as log:
        server = subprocess.Popen(map(str, command), cwd=server_directory, env=env, stdout=log, stderr=log, **options)
    try:
        try:
            wait_until(lambda: server.poll() is not None or is_ready(), timeout_seconds=600)
        except TimeoutError:
            server.kill()
            server.wait()
        assert server.poll() is None, (server_directory / "server.log").read_text()[-3000:]
        yield
    finally:
        server.send_signal(stop)
        server.wait()


def create_extension_directory(root):
    """DuckDB's signed extensions, from their wheels, laid out as an installation."""
    platform_directory = root / "v1.5.5" / f"linux_{'arm64' if os.uname().machine == 'aarch64' else 'amd64'}"
    platform_directory.mkdir(parents=True)
    for file in Path(site.getsitepackages()[0]).glob("duckdb_extension_*/extensions/v1.5.5/*.duckdb_extension"):
        (platform_directory / file.name).symlink_to(file)
    return root


def generate_certificates(server_directory):
    """Writes ca.pem, and server.pem with server.key for the name localhost alone."""
    new_key = "openssl req -x509 -newkey rsa:2048 -nodes -days 2"
    leaf = "-addext subjectAltName=DNS:localhost -addext basicConstraints=critical,CA:FALSE"
    for command in (
        f"{new_key} -subj /CN=authority -keyout ca.key -out ca.pem",
        f"{new_key} -subj /CN=localhost -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key {leaf}",
    ):
        subprocess.run(command.split(), cwd=server_directory, check=True, capture_output=True)


@dataclass
class S3:
    url: str

    def __post_init__(self):
        keys = {"aws_access_key_id": ACCESS_KEY, "aws_secret_access_key": SECRET_KEY, "region_name": "us-east-1"}
        self.client = boto3.client("s3", endpoint_url=self.url, **keys)
        self.env = {**{name.upper(): value for name, value in keys.items()}, "AWS_REGION": "us-east-1"}
        self.env["AWS_ENDPOINT_URL"] = self.url

    def list_keys(self, prefix):
        return [item["Key"] for item in self.client.list_objects_v2(Bucket="lake", Prefix=prefix).get("Contents", [])]

    def read(self, key):
        return self.client.get_object(Bucket="lake", Key=key)["Body"].read()


@contextlib.contextmanager
def start_minio():
    """Yields an S3 server with the bucket `lake`."""
    with create_temp_directory() as server_directory:
        port = find_free_port()
        address = f"127.0.0.1:{port}"
        env = {"MINIO_ROOT_USER": ACCESS_KEY, "MINIO_ROOT_PASSWORD": SECRET_KEY}
        env |= dict.fromkeys(["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"], "off")
        command = [TARGET_DIR / "minio/bin/minio", "server", "data", "--address", address, "--certs-dir", "certs"]
        with run_server(command, server_directory, lambda: request_path(port, "/minio/health/cluster").ok, env):
            s3 = S3(f"http://{address}")
            s3.client.create_bucket(Bucket="lake")
            yield s3


@contextlib.contextmanager
def start_azurite():
    """Yields a connection string."""
    with create_temp_directory() as server_directory:
        port = find_free_port()
        command = [TARGET_DIR / "azurite/node_modules/.bin/azurite-blob", "--blobHost", "127.0.0.1", "--blobPort", port]
        command += ["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent"]
        with run_server(
            command, server_directory, create_port_probe(port), {"AZURITE_ACCOUNTS": "testaccount:dGVzdGtleQ=="}
        ):
            account = "DefaultEndpointsProtocol=http;AccountName=testaccount;AccountKey=dGVzdGtleQ=="
            yield f"{account};BlobEndpoint=http://127.0.0.1:{port}/testaccount;"


@contextlib.contextmanager
def start_postgres():
    """Yields the port, and the CA file for the server's certificate. The user is `etl`."""
    bin_directory = Path(os.environ["POSTGRES_BIN"])
    with create_temp_directory() as server_directory:
        port = find_free_port()
        user = "nobody" if os.getuid() == 0 else None
        generate_certificates(server_directory)
        (server_directory / "password").write_text(PASSWORD)
        for path in [server_directory, *server_directory.iterdir()] if user else []:
            shutil.chown(path, user)
        init = [bin_directory / "initdb", "data", "-U", "etl", "-A", "scram-sha-256", "--pwfile", "password", "-N"]
        subprocess.run(
            [*init, "-E", "UTF8", "--locale", "C"], cwd=server_directory, user=user, check=True, capture_output=True
        )
        settings = {"listen_addresses": "127.0.0.1", "port": port, "unix_socket_directories": "", "fsync": "off"}
        settings |= {
            "ssl": "on",
            "ssl_cert_file": server_directory / "server.pem",
            "ssl_key_file": server_directory / "server.key",
        }
        command = [bin_directory / "postgres", "-D", "data", *(f"--{name}={value}" for name, value in settings.items())]
        ready = [bin_directory / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
        with run_server(command, server_directory, lambda: subprocess.call(ready) == 0, stop=signal.SIGQUIT, user=user):
            yield port, str(server_directory / "ca.pem")


@contextlib.contextmanager
def start_mysql():
    """Yields the port. The server has the database `lake` and the user `etl`."""
    with create_temp_directory() as server_directory:
        port = find_free_port()
        (server_directory / "init.sql").write_text(
            "CREATE DATABASE lake;\nCREATE USER etl IDENTIFIED BY 'mysql-password';\nGRANT ALL ON *.* TO etl;\n"
        )
        command = [
            TARGET_DIR / "mysql/bin/mysqld",
            "--no-defaults",
            f"--datadir={server_directory}/data",
            "--user=root",
        ]
        subprocess.run([*command, "--initialize-insecure"], check=True, capture_output=True)
        command += ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={server_directory}/socket", "--mysqlx=OFF"]
        log = server_directory / "server.log"
        with run_server(
            [*command, f"--init-file={server_directory}/init.sql"],
            server_directory,
            lambda: "ready for conn" in log.read_text(),
        ):
            yield port


@contextlib.contextmanager
def start_trino(s3):
    """Yields the port. The server has the catalogs `iceberg`, `hive` and `memory`."""
    installed = TARGET_DIR / "trino/opt/trino-server"
    with create_temp_directory() as server_directory:
        port = find_free_port()
        store = f"""
            hive.s3.endpoint={s3.url}
            hive.s3.region=us-east-1
            hive.s3.path-style-access=true
            hive.s3.aws-access-key={ACCESS_KEY}
            hive.s3.aws-secret-key={SECRET_KEY}"""
        files = {
            "config.properties": f"""coordinator=true node-scheduler.include-coordinator=true web-ui.enabled=false
                http-server.http.port={port} discovery.uri=http://127.0.0.1:{port} plugin.dir={server_directory}/plugin
                http-server.process-forwarded=true""",
            "node.properties": "node.environment=test node.id=t node.bind-ip=127.0.0.1 node.internal-address=127.0.0.1",
            "jvm.config": "-Xmx2G -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Djdk.attach.allowAttachSelf=true"
            " -Dfile.encoding=UTF-8",
            "catalog/iceberg.properties": f"""connector.name=iceberg iceberg.catalog.type=TESTING_FILE_METASTORE
                hive.metastore.catalog.dir=s3://lake/iceberg {store}""",
            "catalog/hive.properties": f"""connector.name=hive hive.metastore=file hive.security=allow-all
                hive.metastore.catalog.dir=s3://lake/hive {store}""",
            "catalog/memory.properties": "connector.name=memory",
        }
        (server_directory / "etc/catalog").mkdir(parents=True)
        for name, settings in files.items():
            (server_directory / "etc" / name).write_text("\n".join(settings.split()))
        (server_directory / "plugin").mkdir()
        catalogs = ["iceberg", "hive", "memory"]
        for plugin in catalogs:
            (server_directory / "plugin" / plugin).symlink_to(installed / "plugin" / plugin)
        command = ["python3", installed / "bin/launcher.py", "run", "--etc-dir", "etc", "--data-dir", "data"]
        env = {"PATH": f"{TARGET_DIR}/trino/lib/jvm/bin:{os.environ['PATH']}", "AWS_EC2_METADATA_DISABLED": "true"}
        with run_server(
            command, server_directory, lambda: '"starting":false' in request_path(port, "/v1/info").text, env
        ):
            wait_until(lambda: all(can_write_to_trino(port, catalog) for catalog in catalogs))
            yield port


def can_write_to_trino(port, catalog):
    """After start-up, a server has no node for its catalogs until node discovery completes, some seconds later."""
    cursor = connect_to_trino(host="127.0.0.1", port=port, user="etl", catalog=catalog, schema="ready").cursor()
    try:
        for statement in [
            "CREATE SCHEMA IF NOT EXISTS ready",
            "CREATE TABLE IF NOT EXISTS probe (one integer)",
            "INSERT INTO probe VALUES (1)",
            "SELECT sum(one) FROM probe",
            "DROP TABLE probe",
        ]:
            cursor.execute(statement).fetchall()
    except TrinoQueryError as error:
        if error.error_name not in ("NO_NODES_AVAILABLE", "SERVER_STARTING_UP"):
            raise
        return False
    return True


def request_path(port, path):
    return requests.get(f"http://127.0.0.1:{port}{path}", timeout=30)


@contextlib.contextmanager
def start_fakesnow():
    """Yields the port."""
    with create_temp_directory() as server_directory:
        port = find_free_port()
        (server_directory / "sitecustomize.py").write_text(OFFLINE_SITECUSTOMIZE)
        command = [TARGET_DIR / "venv/fakesnow/bin/fakesnow", "-s", "--host", "127.0.0.1", "-p", port]
        env = {"PYTHONPATH": str(server_directory), "SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true"}
        with run_server(command, server_directory, create_port_probe(port), env):
            yield port


@contextlib.contextmanager
def start_local_bigquery():
    """Yields the port, and the directory that emulates gs://. The project is `test`."""
    with create_temp_directory() as server_directory:
        port = find_free_port()
        (server_directory / "sitecustomize.py").write_text(OFFLINE_SITECUSTOMIZE + BIGQUERY_SITECUSTOMIZE)
        create_extension_directory(server_directory / ".duckdb/extensions")
        (server_directory / "gcs").mkdir()
        command = [TARGET_DIR / "venv/bigquery/bin/local-bigquery", "--host", "127.0.0.1", "--port", port]
        command += ["--grpc-port", find_free_port(), "--project", "test", "--data-dir", server_directory / "data"]
        env = {
            "PYTHONPATH": str(server_directory),
            "GCS_LOCAL_ROOT": str(server_directory / "gcs"),
            "NO_GCE_CHECK": "true",
        }
        with run_server(
            command, server_directory, lambda: request_path(port, "/bigquery/v2/projects/test/datasets").ok, env
        ):
            yield port, server_directory / "gcs"


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: bytes


@contextlib.contextmanager
def start_http_proxy(upstream_port, intercept, certificates=None):
    """Forwards requests to `upstream_port`, unless `intercept` returns (status, body, headers). Yields its port."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def handle_any(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            request = Request(self.command, self.path, {k.lower(): v for k, v in self.headers.items()}, body)
            status, content, headers = intercept(request) or forward_request(upstream_port, request)
            self.send_response(status)
            for name, value in {"Content-Length": len(content), **headers}.items():
                self.send_header(name, str(value))
            with contextlib.suppress(OSError):
                self.end_headers()
                self.wfile.write(content)

        do_GET = do_POST = do_PUT = do_DELETE = do_HEAD = handle_any

        def log_message(self, *args):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificates:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificates / "server.pem", certificates / "server.key")
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def forward_request(port, request):
    headers = {name: value for name, value in request.headers.items() if name != "content-length"}
    url = f"http://127.0.0.1:{port}{request.path}"
    response = requests.request(request.method, url, headers=headers, data=request.body, allow_redirects=False)
    return (
        response.status_code,
        response.content,
        {k: v for k, v in response.headers.items() if k.lower() in ("etag", "location", "range")},
    )


@contextlib.contextmanager
def start_stalling_proxy(upstream_port, trigger_bytes, is_single_connection, stalls_response=False):
    """Forwards TCP to `upstream_port`, and yields its own port.

    A connection that sends `trigger_bytes` stays open and forwards nothing more. Unless `is_single_connection` is
    set, later connections are closed immediately. With `stalls_response`, the server sends `trigger_bytes`.
    """
    is_stalled = threading.Event()
    is_closed = threading.Event()

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            client = self.request
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", upstream_port)) as server:
                while is_single_connection or not is_stalled.is_set():
                    source = select.select([client, server], [], [])[0][0]
                    if not (data := source.recv(1 << 16)):
                        return
                    if source is (server if stalls_response else client) and trigger_bytes in data:
                        is_stalled.set()
                        is_closed.wait()
                        return
                    (client if source is server else server).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield proxy.server_address[1]
        finally:
            is_closed.set()
            proxy.shutdown()
