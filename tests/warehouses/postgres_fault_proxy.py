"""A TCP proxy on loopback that injects faults into unencrypted Postgres connections."""

import contextlib
import enum
import random
import select
import socket
import socketserver
import threading

COMMIT_MESSAGE_END = b"COMMIT\0"


class Fault(enum.Enum):
    RESET = "closes the connection, without forwarding the request"
    STALL = "neither forwards the request nor responds"
    TRUNCATE_REQUEST = "forwards half of the request, then closes the connection"
    DROP_RESPONSE = "forwards the request, then closes the connection"
    STALL_RESPONSE = "forwards the request, and never its response"
    TRUNCATE_RESPONSE = "returns half of the response, then closes the connection"


class FaultProxy(socketserver.ThreadingTCPServer):
    """`select_fault` gets each chunk that a client sends, and returns a `Fault` or `None`."""

    daemon_threads = True

    def __init__(self, upstream_port, select_fault):
        super().__init__(("127.0.0.1", 0), ConnectionHandler)
        self.port = self.server_address[1]
        self.upstream_port = upstream_port
        self.select_fault = select_fault
        self.injected_faults = []
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class ConnectionHandler(socketserver.BaseRequestHandler):
    def handle(self):
        upstream = ("127.0.0.1", self.server.upstream_port)
        with contextlib.suppress(OSError), socket.create_connection(upstream) as server:
            for connection in (self.request, server):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.forward_until_fault(self.request, server)

    def forward_until_fault(self, client, server):
        while True:
            source = select.select([client, server], [], [])[0][0]
            if not (data := source.recv(1 << 16)):
                return
            if source is client and (fault := self.record_fault(data)):
                inject_fault(fault, data, client, server)
                return
            (client if source is server else server).sendall(data)

    def record_fault(self, request):
        with self.server.lock:
            if fault := self.server.select_fault(request):
                self.server.injected_faults.append((fault, request[-60:]))
            return fault


def inject_fault(fault, request, client, server):
    if fault is Fault.TRUNCATE_REQUEST:
        server.sendall(request[: len(request) // 2])
    if fault in (Fault.DROP_RESPONSE, Fault.STALL_RESPONSE, Fault.TRUNCATE_RESPONSE):
        server.sendall(request)
        # A chunk of a COPY has no response, so the client may be the next to send.
        if server in select.select([client, server], [], [])[0] and fault is Fault.TRUNCATE_RESPONSE:
            response = server.recv(1 << 16)
            client.sendall(response[: len(response) // 2])
    if fault in (Fault.STALL, Fault.STALL_RESPONSE):
        while client.recv(1 << 16):
            pass


def create_commit_selector(fault, write_marker):
    """Selects `fault` for the first COMMIT that follows a request with `write_marker`."""
    has_written = is_injected = False

    def select_fault(request):
        nonlocal has_written, is_injected
        has_written |= write_marker in request
        if has_written and not is_injected and request.endswith(COMMIT_MESSAGE_END):
            is_injected = True
            return fault
        return None

    return select_fault


def create_seeded_selector(seed, mean_request_count, write_marker):
    """Selects one fault in about `mean_request_count` requests, and one for half of the commits of a write."""
    rng = random.Random(seed)
    select_commit_fault = create_commit_selector(rng.choice([*Fault, *[None] * len(Fault)]), write_marker)

    def select_fault(request):
        random_fault = rng.choice(list(Fault)) if rng.randrange(mean_request_count) == 0 else None
        return select_commit_fault(request) or random_fault

    return select_fault
