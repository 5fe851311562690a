"""The small HTTP server that every stand-in is built on."""

import re
import secrets
import socket
import threading
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.client import responses
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import parse_qsl, unquote

import orjson

from tools.standins.company import Company

LOG_LENGTH = 5000


@dataclass(frozen=True)
class Reply:
    """An answer. The body is bytes or any JSON value; `drip` is a pause before each byte."""

    status: int = 200
    body: Any = b""
    headers: Mapping[str, str] = field(default_factory=dict)
    drip: float = 0.0


class Refusal(Exception):
    """Raised inside a route to answer with an error."""

    def __init__(self, status: int, body: Any) -> None:
        self.reply = Reply(status, body)


@dataclass(eq=False)
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: Message
    body: bytes
    standin: "StandIn" = field(repr=False)
    # Set when the stand-in is reset or stopped, which ends every wait.
    released: threading.Event = field(repr=False)

    @property
    def json(self) -> Any:
        try:
            return orjson.loads(self.body)
        except orjson.JSONDecodeError:
            return None

    @property
    def bearer(self) -> str:
        scheme, _, token = self.headers.get("Authorization", "").partition(" ")
        return token if scheme == "Bearer" else ""

    @property
    def fields(self) -> dict[str, Any]:
        """The members of a JSON object body; none for any other body."""
        body = self.json
        return body if isinstance(body, dict) else {}


Fault = Callable[[Request], Reply | None]
# "METHOD /path/{}" to a function of the request and the path's values. It returns a Reply, or
# the body of a 200.
Routes = dict[str, Callable[..., Any]]


class StandIn:
    """One system on a loopback port. A subclass gives its routes."""

    key_prefix = ""
    crash = Reply(500, b"Internal Server Error", {"Content-Type": "text/plain; charset=utf-8"})

    def __init__(self, company: Company) -> None:
        self.key = self.key_prefix + secrets.token_hex(20)
        self.requests: deque[Request] = deque(maxlen=LOG_LENGTH)
        self._routes = [
            (re.compile(pattern.replace("{}", "([^/]+)")), route)
            for pattern, route in self.routes().items()
        ]
        self._lock = threading.Lock()
        self._released = threading.Event()
        self._connections: set[socket.socket] = set()
        self._stopped = False
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.reset(company)

    def routes(self) -> Routes:
        raise NotImplementedError

    def no_route(self, request: Request) -> Reply:
        """FastAPI's answers, since most of the systems are built on it."""
        other = request.path[:-1] if request.path.endswith("/") else request.path + "/"
        if self._find(request.method, other):
            return Reply(307, headers={"Location": self.url + other})
        if self._find("GET", request.path) or self._find("POST", request.path):
            return Reply(405, {"detail": "Method Not Allowed"})
        return Reply(404, {"detail": "Not Found"})

    @property
    def writes(self) -> list[Request]:
        return [request for request in self.requests.copy() if request.method != "GET"]

    def reset(self, company: Company) -> None:
        with self._lock:
            self.company = company
            self.fault: Fault | None = None
            self.delay = 0.0
            self.peak = 0
            self.requests.clear()
            self._in_flight: set[Request] = set()
            self._released.set()
            self._released = threading.Event()

    def start(self) -> None:
        self._acceptor.start()

    def stop(self) -> None:
        """Close the port and every open connection. Stopping twice is harmless."""
        self._stopped = True
        self._released.set()
        if self._acceptor.is_alive():
            # Closing a socket does not wake a thread that waits in accept(); a connection does.
            with suppress(OSError):
                socket.create_connection(self._listener.getsockname()).close()
            self._acceptor.join()
        self._listener.close()
        for connection in self._connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def answer(self, request: Request) -> Reply:
        """Do what the real system would, whatever fault is set."""
        found = self._find(request.method, request.path)
        if found is None:
            return self.no_route(request)
        route, values = found
        try:
            with self._lock:
                result = route(request, *values)
        except Refusal as refusal:
            return refusal.reply
        except (ValueError, TypeError):
            # Input that a real system does not check crashes it in the same way.
            return self.crash
        return result if isinstance(result, Reply) else Reply(200, result)

    def _find(self, method: str, path: str) -> tuple[Callable[..., Any], list[str]] | None:
        for pattern, route in self._routes:
            if match := pattern.fullmatch(f"{method} {path}"):
                return route, [unquote(value) for value in match.groups()]
        return None

    def _accept(self) -> None:
        while not self._stopped:
            with suppress(ConnectionError):
                connection, address = self._listener.accept()
                self._connections.add(connection)
                threading.Thread(
                    target=self._converse, args=(connection, address), daemon=True
                ).start()

    def _converse(self, connection: socket.socket, address: tuple[str, int]) -> None:
        with connection, suppress(OSError):
            _Handler(connection, address, self)  # type: ignore[arg-type]
        self._connections.discard(connection)

    def _exchange(self, http: BaseHTTPRequestHandler) -> None:
        path, _, query = http.path.partition("?")
        request = Request(
            method=http.command,
            path=path,
            query=dict(parse_qsl(query, keep_blank_values=True)),
            headers=http.headers,
            body=http.rfile.read(int(http.headers.get("Content-Length", 0))),
            standin=self,
            released=self._released,
        )
        with self._lock:
            self.requests.append(request)
            self._in_flight.add(request)
            self.peak = max(self.peak, len(self._in_flight))
            fault, delay = self.fault, self.delay
        try:
            reply = (fault(request) if fault else None) or self.answer(request)
            head, body = _encode(reply)
            if delay:
                request.released.wait(delay)
        finally:
            self._in_flight.discard(request)
        if not reply.drip:
            http.wfile.write(head + body)
            return
        http.wfile.write(head)
        for byte in body:
            if request.released.wait(reply.drip):
                raise ConnectionAbortedError
            http.wfile.write(bytes([byte]))


def _encode(reply: Reply) -> tuple[bytes, bytes]:
    body = reply.body if isinstance(reply.body, bytes) else orjson.dumps(reply.body)
    headers = {"Content-Type": "application/json", "Content-Length": str(len(body))}
    headers.update((name.title(), value) for name, value in reply.headers.items())
    lines = [f"HTTP/1.1 {reply.status} {responses.get(reply.status, 'Unknown')}"]
    lines += [f"{name}: {value}" for name, value in headers.items()]
    return "\r\n".join([*lines, "", ""]).encode("latin-1"), body


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: StandIn  # type: ignore[assignment]

    def do_GET(self) -> None:
        self.server._exchange(self)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """Stay silent: the request log is `StandIn.requests`."""
