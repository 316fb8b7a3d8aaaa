"""A proxy that decrypts IMAP, so that a test can see the commands and change the responses, and a token endpoint."""

import asyncio
import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl


class ImapProxy:
    """`on_command` may return a response in place of the server's. `on_response` returns the line to send."""

    def __init__(self, server):
        self.server = server
        self.port = None
        self.commands = []
        self.on_command = lambda line: None
        self.on_response = lambda line: line

    def count_commands(self, fragment):
        return sum(fragment in line for line in self.commands)

    async def forward_commands(self, client_reader, client_writer, server_writer):
        while line := await client_reader.readline():
            self.commands.append(line)
            if (response := self.on_command(line)) is None:
                server_writer.write(line)
            else:
                client_writer.write(response)

    async def forward_responses(self, server_reader, client_writer):
        while line := await server_reader.readline():
            client_writer.write(self.on_response(line))

    async def handle_connection(self, client_reader, client_writer):
        context = self.server.create_client_context()
        server_reader, server_writer = await asyncio.open_connection("localhost", self.server.port, ssl=context)
        # A hook that raises ConnectionError drops the connection.
        with contextlib.suppress(OSError), contextlib.closing(server_writer), contextlib.closing(client_writer):
            tasks = [
                asyncio.create_task(self.forward_commands(client_reader, client_writer, server_writer)),
                asyncio.create_task(self.forward_responses(server_reader, client_writer)),
            ]
            done, pending = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in pending:
                task.cancel()
            done.pop().result()


@contextlib.contextmanager
def start_proxy(server):
    proxy = ImapProxy(server)
    context = server.create_server_context()
    started, stopped = threading.Event(), threading.Event()

    async def serve_connections():
        listener = await asyncio.start_server(proxy.handle_connection, "127.0.0.1", 0, ssl=context)
        proxy.port = listener.sockets[0].getsockname()[1]
        started.set()
        await asyncio.to_thread(stopped.wait)
        listener.close()

    thread = threading.Thread(target=asyncio.run, args=[serve_connections()], daemon=True)
    thread.start()
    try:
        assert started.wait(60)
        yield proxy
    finally:
        stopped.set()
        thread.join(60)


@contextlib.contextmanager
def start_token_endpoint(server, build_response):
    """Yields its URL. `build_response` maps a request's form to a status and a JSON body."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            status, body = build_response(
                dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
            )
            content = json.dumps(body).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    with HTTPServer(("127.0.0.1", 0), Handler) as endpoint:
        endpoint.socket = server.create_server_context().wrap_socket(endpoint.socket, server_side=True)
        threading.Thread(target=endpoint.serve_forever, daemon=True).start()
        try:
            yield f"https://localhost:{endpoint.server_port}/token"
        finally:
            endpoint.shutdown()
