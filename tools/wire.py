"""One HTTP exchange, on libcurl. It keeps no cookies, follows no redirect and uses no proxy."""

import ssl
from codecs import BOM_UTF8
from collections import deque
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from enum import Enum
from http.client import parse_headers
from io import BytesIO
from typing import Any, Self

import certifi
import orjson
import pycurl

CONNECT_SECONDS = 5.0
IDLE_CONNECTIONS = 32

_NEVER_SENT = {
    pycurl.E_URL_MALFORMAT: "bad address",
    pycurl.E_COULDNT_RESOLVE_HOST: "unknown host",
    pycurl.E_COULDNT_CONNECT: "no connection",
    pycurl.E_SSL_CONNECT_ERROR: "TLS failed",
    pycurl.E_PEER_FAILED_VERIFICATION: "certificate not trusted",
}


@dataclass(slots=True)
class Request:
    method: str
    url: str
    headers: Mapping[str, str]
    body: bytes | None
    only_reads: bool
    max_bytes: int
    with_headers: bool


@dataclass(slots=True)
class Reply:
    status: int
    # Longer than the request's `max_bytes` if the rest was left unread.
    body: bytes
    retry_after: int = 0
    # Each header read costs a call back into Python, so they are read only when asked for.
    headers: Any = None

    def json(self) -> Any:
        return orjson.loads(self.body.removeprefix(BOM_UTF8))


class Stage(Enum):
    NOT_SENT = "not sent"
    TIMED_OUT = "timed out"
    BROKEN = "broken"


class WireFault(Exception):
    def __init__(self, stage: Stage, reason: str) -> None:
        super().__init__(reason)
        self.stage, self.reason = stage, reason


class Connections:
    """Kept connections to one system, each in a libcurl handle that one thread uses at a time."""

    def __init__(self) -> None:
        self._idle: deque[pycurl.Curl] = deque(maxlen=IDLE_CONNECTIONS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._idle.clear()

    def exchange(self, request: Request, seconds: float) -> Reply:
        """`seconds` covers the whole exchange, however slowly the answer drips in."""
        # libcurl sends a request again if a kept connection turns out to be dead, so a write
        # gets a new one.
        if not request.only_reads or request.with_headers:
            with closing(_new_handle()) as handle:
                return _perform(handle, request, seconds)
        try:
            handle = self._idle.pop()
        except IndexError:
            handle = _new_handle()
        reply = _perform(handle, request, seconds)
        self._idle.append(handle)
        return reply


def _new_handle() -> pycurl.Curl:
    handle = pycurl.Curl()
    handle.setopt(pycurl.PROXY, "")
    handle.setopt(pycurl.NOSIGNAL, True)
    handle.setopt(pycurl.PATH_AS_IS, True)
    handle.setopt(pycurl.USERAGENT, "enterprise-gateway")
    handle.setopt(pycurl.ACCEPT_ENCODING, "gzip")
    handle.setopt(pycurl.BUFFERSIZE, 128 * 1024)
    handle.setopt(pycurl.CONNECTTIMEOUT_MS, int(CONNECT_SECONDS * 1000))
    handle.setopt(pycurl.CAINFO, ssl.get_default_verify_paths().cafile or certifi.where())
    return handle


def _perform(handle: pycurl.Curl, request: Request, seconds: float) -> Reply:
    lines = [f"{name}: {value}" for name, value in request.headers.items()]
    if not "".join(lines).isprintable():
        raise ValueError("a header holds a control character")
    chunks: list[bytes] = []
    head: list[bytes] = []
    room = request.max_bytes

    def receive(chunk: bytes) -> int | None:
        nonlocal room
        chunks.append(chunk)
        room -= len(chunk)
        return 0 if room < 0 else None

    handle.setopt(pycurl.URL, request.url)
    if request.method == "GET":
        handle.setopt(pycurl.HTTPGET, True)
    else:
        handle.setopt(pycurl.POSTFIELDS, request.body or b"")
        lines += ["Expect:"] if request.body else ["Content-Type:"]
    handle.setopt(pycurl.CUSTOMREQUEST, request.method)
    handle.setopt(pycurl.HTTPHEADER, lines)
    handle.setopt(pycurl.TIMEOUT_MS, max(1, int(seconds * 1000)))
    handle.setopt(pycurl.WRITEFUNCTION, receive)
    if request.with_headers:
        handle.setopt(pycurl.HEADERFUNCTION, head.append)
    try:
        handle.perform()
    except pycurl.error as error:
        if room >= 0:
            raise _fault(int(error.args[0]), handle) from None
    body = b"".join(chunks)
    # The handle holds on to `receive`, and must not hold on to the answer.
    chunks.clear()
    headers = parse_headers(BytesIO(b"".join(head[1:]))) if head else None
    return Reply(
        handle.getinfo(pycurl.RESPONSE_CODE), body, handle.getinfo(pycurl.RETRY_AFTER), headers
    )


def _fault(code: int, handle: pycurl.Curl) -> WireFault:
    if code in _NEVER_SENT:
        return WireFault(Stage.NOT_SENT, _NEVER_SENT[code])
    if code != pycurl.E_OPERATION_TIMEDOUT:
        return WireFault(Stage.BROKEN, f"connection broken (curl {code})")
    if handle.getinfo(pycurl.REQUEST_SIZE):
        return WireFault(Stage.TIMED_OUT, "no answer in time")
    return WireFault(Stage.NOT_SENT, "no connection in time")
