#!/usr/bin/env python3
"""Downloads from OpenSSH's server through a proxy that adds latency, with tablefile and with OpenSSH's sftp.

tablefile's time includes parsing every row, and sftp only copies the files.
"""

import argparse
import asyncio
import contextlib
import getpass
import json
import os
import shutil
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

TARGET_DIR = Path(__file__).resolve().parent.parent / "target"
OPENSSH_DIR = TARGET_DIR / "openssh" / "bin"
# As root, the server would need an account and a directory of its own. systemd locks `nobody`.
SERVER_USER = "daemon" if os.getuid() == 0 else getpass.getuser()
ROW_BYTES = 1000
SMALL_FILE_COUNT = 200
SMALL_FILE_ROWS = 10
PROXY_BUFFER_BYTES = 1 << 20


def write_report(path: Path, first_id: int, row_count: int) -> None:
    path.parent.mkdir(exist_ok=True)
    with path.open("w") as file:
        file.write("id,text\n")
        file.writelines(f"{row_id},{'x' * (ROW_BYTES - 8)}\n" for row_id in range(first_id, first_id + row_count))
    # tablefile waits until a file is two seconds old.
    os.utime(path, (0, time.time() - 3600))


@contextlib.contextmanager
def start_server(directory: Path) -> Iterator[int]:
    """Serves `directory`, and yields the port. The key `client` in it can log in."""
    for name in ["host", "client"]:
        command = [str(OPENSSH_DIR / "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", name]
        subprocess.run(command, cwd=directory, check=True)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    (directory / "config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {directory}/host\nAuthorizedKeysFile {directory}/client.pub\n"
        "PidFile none\nStrictModes no\nPerSourcePenalties no\nAuthenticationMethods publickey\nDisableForwarding yes\n"
        "PermitUserRC no\nLogLevel FATAL\nSubsystem sftp internal-sftp\nForceCommand internal-sftp\n"
    )
    for path in [directory, directory / "host"]:
        shutil.chown(path, SERVER_USER)
    with subprocess.Popen([OPENSSH_DIR / "sshd", "-D", "-e", "-f", directory / "config"], user=SERVER_USER) as server:
        try:
            while not is_listening(port):
                if server.poll() is not None:
                    raise SystemExit("sshd did not start")
                time.sleep(0.05)
            yield port
        finally:
            server.terminate()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


async def forward_with_delay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, delay: float) -> None:
    """Delays each byte by `delay` seconds, and does not limit the bandwidth."""
    queue: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

    async def send_queued() -> None:
        while True:
            due_time, data = await queue.get()
            await asyncio.sleep(due_time - time.monotonic())
            if not data or writer.is_closing():
                writer.close()
                return
            writer.write(data)

    sender = asyncio.create_task(send_queued())
    with contextlib.suppress(ConnectionError):
        while data := await reader.read(PROXY_BUFFER_BYTES):
            queue.put_nowait((time.monotonic() + delay, data))
    queue.put_nowait((0, b""))
    await sender


def start_proxy(server_port: int, round_trip: float) -> int:
    """Returns the port of a proxy that runs until the process exits."""
    listener = socket.create_server(("127.0.0.1", 0))

    async def handle_connection(client_reader: asyncio.StreamReader, client_writer: asyncio.StreamWriter) -> None:
        client_writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        reader, writer = await asyncio.open_connection("127.0.0.1", server_port, limit=PROXY_BUFFER_BYTES)
        await asyncio.gather(
            forward_with_delay(client_reader, writer, round_trip / 2),
            forward_with_delay(reader, client_writer, round_trip / 2),
        )

    async def serve_forever() -> None:
        server = await asyncio.start_server(handle_connection, sock=listener, limit=PROXY_BUFFER_BYTES)
        await server.serve_forever()

    threading.Thread(target=asyncio.run, args=[serve_forever()], daemon=True).start()
    return int(listener.getsockname()[1])


def time_command(command: list[str], work_dir: Path, variables: dict[str, str]) -> tuple[float, str]:
    start = time.perf_counter()
    process = subprocess.run(command, cwd=work_dir, env=variables, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start
    if process.returncode != 0:
        raise SystemExit(process.stderr)
    return seconds, process.stdout


def time_tablefile(binary: Path, source: Path, port: int, row_count: int) -> float:
    variables = {
        "TABLEFILE_SFTP_KEY_FILE": str(source.parent / "client"),
        "TABLEFILE_SFTP_HOST_KEY": (source.parent / "host.pub").read_text(),
    }
    sql = "SELECT count(DISTINCT id) AS ids FROM src"
    command = [str(binary), "load", f"sftp://{SERVER_USER}@127.0.0.1:{port}{source}/", "--sql", sql, "--dest", "-"]
    seconds, output = time_command(command, source.parent, variables)
    if json.loads(output) != {"ids": row_count}:
        raise SystemExit(f"expected {row_count} ids, got {output}")
    return seconds


def time_sftp(source: Path, port: int) -> float:
    work_dir = source.parent
    (work_dir / "known_hosts").write_text(f"[127.0.0.1]:{port} {(work_dir / 'host.pub').read_text()}")
    command = [str(OPENSSH_DIR / "sftp"), "-q", "-r", "-F", "none", "-i", "client", "-P", str(port)]
    command += ["-o", "UserKnownHostsFile=known_hosts", "-o", "BatchMode=yes", "-o", "UpdateHostKeys=no"]
    seconds, _ = time_command([*command, f"{SERVER_USER}@127.0.0.1:{source}", "copy"], work_dir, {})
    if read_sizes(work_dir / "copy") != read_sizes(source):
        raise SystemExit(f"sftp did not copy all of {source}")
    shutil.rmtree(work_dir / "copy")
    return seconds


def read_sizes(directory: Path) -> dict[str, int]:
    return {path.name: path.stat().st_size for path in directory.iterdir()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=TARGET_DIR / "release" / "tablefile")
    parser.add_argument("--latency", type=float, default=30, help="the round trip, in milliseconds")
    parser.add_argument("--megabytes", type=int, default=200, help="the size of the large file")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    large_row_count = arguments.megabytes * 1_000_000 // ROW_BYTES
    is_too_slow = False
    with tempfile.TemporaryDirectory() as name, start_server(directory := Path(name)) as server_port:
        write_report(directory / "large" / "report.csv", 0, large_row_count)
        for index in range(SMALL_FILE_COUNT):
            write_report(directory / "small" / f"{index}.csv", index * SMALL_FILE_ROWS, SMALL_FILE_ROWS)
        port = start_proxy(server_port, arguments.latency / 1000)
        print("| Files | tablefile | sftp | Speed-up | Required |\n|---|---|---|---|---|")
        for label, source, row_count, min_speedup in [
            (f"1 of {arguments.megabytes} MB", directory / "large", large_row_count, 1),
            (f"{SMALL_FILE_COUNT} of 10 kB", directory / "small", SMALL_FILE_COUNT * SMALL_FILE_ROWS, 2),
        ]:
            runs = [
                (time_tablefile(arguments.binary.resolve(), source, port, row_count), time_sftp(source, port))
                for _ in range(arguments.runs)
            ]
            seconds, peer_seconds = map(statistics.median, zip(*runs, strict=True))
            speedup = peer_seconds / seconds
            is_too_slow |= speedup < min_speedup
            print(f"| {label} | {seconds:.2f} s | {peer_seconds:.2f} s | {speedup:.1f}× | {min_speedup}× |", flush=True)
    if is_too_slow:
        raise SystemExit("tablefile is slower than required")


if __name__ == "__main__":
    main()
