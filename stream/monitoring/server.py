"""/metrics, /healthz and /readyz, served from a thread so that they answer while the worker is stuck."""

import errno
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from fraudscore.model.errors import FraudscoreError
from fraudscore.stream.monitoring.monitor import Monitor

log = logging.getLogger(__name__)

DEFAULT_PORTS = range(9464, 9564)


@contextmanager
def serving(monitor: Monitor, host: str = "127.0.0.1", port: int | None = None) -> Iterator[int]:
    """Serve for the length of the block, and give the port: the first free default one, if none is named."""
    with _listen(monitor, host, port) as server:
        port = server.server_address[1]
        log.info("metrics are at http://%s:%d/metrics", f"[{host}]" if ":" in host else host, port)
        threading.Thread(target=server.serve_forever, args=(0.2,), name="metrics", daemon=True).start()
        try:
            yield port
        finally:
            server.shutdown()


def _listen(monitor: Monitor, host: str, port: int | None) -> _Server:
    for candidate in DEFAULT_PORTS if port is None else [port]:
        try:
            return _Server(monitor, host, candidate)
        except OSError as error:
            if port is not None or error.errno != errno.EADDRINUSE:
                raise FraudscoreError(
                    f"can't serve metrics on {host} port {candidate}: {error.strerror}. "
                    "Check --metrics-host and --metrics-port"
                ) from None
    raise FraudscoreError(
        f"ports {DEFAULT_PORTS[0]} to {DEFAULT_PORTS[-1]} are all in use: name another with --metrics-port"
    )


class _Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, monitor: Monitor, host: str, port: int) -> None:
        self.monitor = monitor
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)

    def handle_error(self, request: Any, client_address: Any) -> None:
        log.debug("a request for metrics failed", exc_info=True)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        monitor = self.server.monitor
        match self.path.partition("?")[0]:
            case "/metrics":
                self._reply(200, generate_latest(monitor.metrics.registry), CONTENT_TYPE_PLAIN_0_0_4)
            case "/healthz":
                self._check(monitor.health.stall())
            case "/readyz":
                self._check(monitor.obstacle())
            case _:
                self._reply(404, b"try /metrics, /healthz or /readyz\n")

    def _check(self, problem: str | None) -> None:
        self._reply(503 if problem else 200, f"{problem or 'ok'}\n".encode())

    def _reply(self, status: int, body: bytes, content_type: str = "text/plain; charset=utf-8") -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Probes and scrapes arrive every few seconds, and would drown the log."""
