"""Real servers on loopback, with dummy credentials."""

import contextlib
import json
import os
import shutil
import signal
import socket
import ssl
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

ACCESS_KEY = "dummy-access-key"
SECRET_KEY = "dummy/secret+key$(HOME)"
STARTUP_TIMEOUT_SECONDS = 600
PORTS = iter(range(20_000 + os.getpid() % 100 * 100, 32_000))


@contextlib.contextmanager
def reserve_closed_port():
    """Yields a port that is bound but not listening."""
    with socket.socket() as reserved_socket:
        reserved_socket.bind(("127.0.0.1", 0))
        yield reserved_socket.getsockname()[1]


def find_free_ports(count):
    """Returns ports below the ephemeral range, so that no other socket takes one before its server binds it."""
    ports = []
    while len(ports) < count:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", next(PORTS))) as listener:
            ports.append(listener.getsockname()[1])
    return ports


@contextlib.contextmanager
def run_server(command, directory, is_ready, env=None, user=None, stop=signal.SIGKILL):
    directory.mkdir(parents=True, exist_ok=True)
    log = directory / f"{Path(command[0]).name}.log"
    with log.open("wb") as output:
        child = subprocess.Popen(
            command, cwd=directory, env=env or {}, stdout=output, stderr=output, user=user, start_new_session=True
        )
    try:
        deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
        while True:
            with contextlib.suppress(OSError):
                is_ready()
                break
            assert child.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield
    finally:
        # A server's workers are in its process group.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, stop)
        child.wait()


def request_url(url, headers=None, ca_bundle=None):
    tls = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=ca_bundle))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), tls)
    opener.open(urllib.request.Request(url, headers=headers or {}), timeout=10).close()


@contextlib.contextmanager
def start_minio(directory):
    (port,) = find_free_ports(1)
    url = f"http://127.0.0.1:{port}"
    command = [os.environ["TABLEFILE_TEST_MINIO"], "server", "data", "--address", f"127.0.0.1:{port}", "--quiet"]
    env = {"MINIO_ROOT_USER": ACCESS_KEY, "MINIO_ROOT_PASSWORD": SECRET_KEY, "HOME": str(directory)}
    env |= {"MINIO_UPDATE": "off", "MINIO_CALLHOME_ENABLE": "off", "MINIO_BROWSER": "off"}
    with run_server(command, directory, lambda: request_url(f"{url}/minio/health/cluster"), env):
        yield url


class Postgres:
    def __init__(self, port):
        self.url = f"postgres://etl@127.0.0.1:{port}/postgres"
        self.fields = {"host": "127.0.0.1", "port": port, "login": "etl", "password": "dummy-password"}

    def execute_sql(self, sql):
        """The rows, each as one string with `|` between its values."""
        command = [Path(os.environ["POSTGRES_BIN"]) / "psql", "-XAtq", self.url, "-c", sql]
        completed = subprocess.run(command, capture_output=True, text=True, timeout=STARTUP_TIMEOUT_SECONDS)
        if completed.returncode:
            raise OSError(completed.stderr)
        return completed.stdout.splitlines()


@contextlib.contextmanager
def start_postgres():
    bin_directory = Path(os.environ["POSTGRES_BIN"])
    (port,) = find_free_ports(1)
    postgres = Postgres(port)
    # Postgres does not run as root.
    user = "nobody" if os.getuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="tablefile-postgres-") as directory:
        shutil.chown(directory, user or os.getuid())
        initdb = [bin_directory / "initdb", "data", "-U", "etl", "-A", "trust", "-N", "-E", "UTF8", "--locale", "C"]
        subprocess.run(initdb, cwd=directory, user=user, check=True, capture_output=True)
        command = [bin_directory / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
        with run_server(
            command, Path(directory), lambda: postgres.execute_sql("SELECT 1"), user=user, stop=signal.SIGQUIT
        ):
            yield postgres


@contextlib.contextmanager
def start_kubernetes(directory):
    """An API server with no nodes. Yields a kubeconfig for an administrator, and one for a user with no rights yet."""
    bin_directory = Path(os.environ["TABLEFILE_TEST_KUBERNETES"])
    client_port, peer_port, port = find_free_ports(3)
    clients, peers, url = (
        f"http://127.0.0.1:{client_port}",
        f"http://127.0.0.1:{peer_port}",
        f"https://127.0.0.1:{port}",
    )
    subprocess.run(["openssl", "genrsa", "-out", directory / "accounts.key", "2048"], check=True, capture_output=True)
    (directory / "tokens.csv").write_text("admin-token,admin,1,system:masters\nairflow-token,airflow,2\n")
    etcd = f"""--data-dir etcd --unsafe-no-fsync --listen-client-urls {clients} --advertise-client-urls {clients}
        --listen-peer-urls {peers} --initial-advertise-peer-urls {peers} --initial-cluster default={peers}"""
    api = f"""--etcd-servers {clients} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port {port}
        --endpoint-reconciler-type none --cert-dir certs --token-auth-file tokens.csv --authorization-mode RBAC
        --service-account-key-file accounts.key --service-account-signing-key-file accounts.key
        --service-account-issuer {url} --service-cluster-ip-range 10.0.0.0/24
        --disable-admission-plugins ServiceAccount"""
    ca_bundle = directory / "certs/apiserver.crt"

    def is_ready():
        for path in ["readyz", "api/v1/namespaces/default"]:
            request_url(f"{url}/{path}", {"Authorization": "Bearer admin-token"}, ca_bundle)

    def write_kubeconfig(user):
        config = {
            "clusters": [{"name": "test", "cluster": {"server": url, "certificate-authority": str(ca_bundle)}}],
            "users": [{"name": user, "user": {"token": f"{user}-token"}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user}}],
            "current-context": "test",
        }
        (directory / f"{user}.json").write_text(json.dumps(config))
        return str(directory / f"{user}.json")

    with (
        run_server([bin_directory / "etcd", *etcd.split()], directory, lambda: request_url(f"{clients}/health")),
        run_server([bin_directory / "kube-apiserver", *api.split()], directory, is_ready),
    ):
        yield write_kubeconfig("admin"), write_kubeconfig("airflow")
