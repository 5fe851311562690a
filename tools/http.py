"""The one HTTP client: pooled, with a deadline and a size cap, no cookies and no redirects."""

import threading
import time
from collections.abc import Callable, Container, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar
from urllib.parse import quote, urlencode, urlsplit

import orjson
from django.core.exceptions import ImproperlyConfigured
from urllib3 import Retry

from config.database import release_connection
from config.errors import (
    GatewayError,
    InvalidParams,
    OutcomeUnknown,
    Unavailable,
    UpstreamError,
    UpstreamTimeout,
)
from tools.breaker import Breaker
from tools.wire import Connections, Request, Stage, WireFault
from tools.wire import Reply as Reply

Item = TypeVar("Item")
Result = TypeVar("Result")

# Leaves a second of the 25 that a read may take for the audit row and the answer.
READ_SECONDS = 24.0
LONGEST_PAUSE_SECONDS = 5.0
MAX_BYTES = 32 * 1024 * 1024
CALLS_AT_ONCE = 96
SLOT_WAIT_SECONDS = 0.5
FAN_OUT = 32

# Adapters read answers plainly, so one of the wrong shape shows as one of these.
SHAPE_ERRORS = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError)

OVERLOADED = (502, 503, 504)
RETRY = Retry(total=2, allowed_methods=None, status_forcelist=OVERLOADED, backoff_factor=0.1)
NO_RETRY = RETRY.new(total=0)


class Bearer(Protocol):
    """A token that has to be fetched, and fetched again when the upstream refuses it."""

    def header(self, upstream: "Upstream", *, refused: str | None = None) -> str: ...


@dataclass(frozen=True)
class Endpoint:
    url: str
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    bearer: Bearer | None = None
    # Anything else that the adapter read from the settings.
    options: Mapping[str, str] = field(default_factory=dict)
    calls_at_once: int = CALLS_AT_ONCE


def base_url(address: str, base_path: str = "", *, setting: str) -> str:
    """The address of a system's API. Operators give it with or without its base path."""
    try:
        parts = urlsplit(address)
        is_plain = parts.port != 0 and not (parts.query or parts.fragment or parts.username)
    except ValueError:
        is_plain = False
    if not is_plain or parts.scheme not in ("http", "https") or not parts.hostname:
        raise ImproperlyConfigured(f"{setting} must be an address such as https://example.com.")
    url = address.rstrip("/")
    names = base_path.split("/")
    for count in range(len(names), 1, -1):
        if parts.path.rstrip("/").endswith(given := "/".join(names[:count])):
            return url.removesuffix(given) + base_path
    return url + base_path


def keyed_endpoint(
    url_setting: str, key_setting: str, *, base_path: str = "", header: str, prefix: str = ""
) -> Callable[[Mapping[str, str]], Endpoint | None]:
    """A `System.connect` for the usual case: one address, and one key in a header."""

    def connect(settings: Mapping[str, str]) -> Endpoint | None:
        if url_setting not in settings or key_setting not in settings:
            return None
        url = base_url(settings[url_setting], base_path, setting=url_setting)
        return Endpoint(url, {header: prefix + settings[key_setting]})

    return connect


class Client:
    """One system's connections, its cap on concurrent calls and its circuit breaker."""

    def __init__(self, name: str, endpoint: Endpoint) -> None:
        if not all(value.isascii() and value.isprintable() for value in endpoint.headers.values()):
            raise ImproperlyConfigured(f"The key of {name} holds a character that no key has.")
        self.name = name
        self.endpoint = endpoint
        self.breaker = Breaker()
        self.slots = threading.Semaphore(endpoint.calls_at_once)
        self.threads = ThreadPoolExecutor(FAN_OUT, thread_name_prefix=name)
        self.pool = Connections()


class Upstream:
    """A system as one call sees it: every request shares the call's deadline and request id."""

    def __init__(self, client: Client, *, seconds: float = READ_SECONDS, request_id: str = ""):
        self.client = client
        self.request_id = request_id
        self.deadline = time.monotonic() + seconds
        self.requests_made = 0
        self.seconds_waited = 0.0
        self.has_written = False

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def get(self, path: str, *segments: object, **options: Any) -> Any:
        return self.send("GET", path, *segments, **options).json()

    def find(self, path: str, *segments: object) -> Any:
        """Like `get`, but None for a 404."""
        reply = self.send("GET", path, *segments, expect=(404,))
        return None if reply.status == 404 else reply.json()

    def each(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Run `work`, which makes requests and leaves the database alone, on all items at once."""
        listed = list(items)
        if len(listed) < 2:
            return [work(item) for item in listed]
        release_connection()
        waited, started = self.seconds_waited, time.monotonic()
        try:
            return list(self.client.threads.map(work, listed, timeout=self.seconds_left))
        except TimeoutError:
            raise UpstreamTimeout(reason="deadline passed") from None
        finally:
            self.seconds_waited = waited + time.monotonic() - started

    def send(
        self,
        method: str,
        path: str,
        *segments: object,
        query: Mapping[str, object] | None = None,
        json: object = None,
        headers: Mapping[str, str] | None = None,
        expect: Container[int] = (),
        only_reads: bool = False,
        max_bytes: int = MAX_BYTES,
        truncate: bool = False,
        with_headers: bool = False,
    ) -> Reply:
        """Make a request, and raise unless the status is 2xx or in `expect`.

        Each `{}` in `path` takes one of `segments`. Only a GET, or a request that `only_reads`,
        is ever repeated. With `truncate`, a long body is cut at `max_bytes` instead of refused.
        """
        client, endpoint = self.client, self.client.endpoint
        url = endpoint.url + path.format(*map(_segment, segments))
        if given := {name: value for name, value in (query or {}).items() if value is not None}:
            url += "?" + urlencode(given, doseq=True)
        sent = {"Accept": "application/json", **endpoint.headers, **(headers or {})}
        if self.request_id:
            sent["X-Request-ID"] = self.request_id
        if json is not None:
            sent["Content-Type"] = "application/json"
        body = None if json is None else orjson.dumps(json)
        only_reads = only_reads or method == "GET"
        request = Request(method, url, sent, body, only_reads, max_bytes, with_headers)

        if endpoint.bearer:
            sent["Authorization"] = endpoint.bearer.header(self)
        reply = self._guarded(request)
        if endpoint.bearer and reply.status == 401:
            sent["Authorization"] = endpoint.bearer.header(self, refused=sent["Authorization"])
            reply = self._guarded(request)

        if reply.status not in expect and not 200 <= reply.status < 300:
            raise _status_error(client.name, request, reply.status)
        if len(reply.body) <= max_bytes:
            return reply
        if truncate:
            return Reply(reply.status, reply.body[:max_bytes])
        raise _failure(request, f"answer over {max_bytes} bytes")

    def _guarded(self, request: Request) -> Reply:
        client = self.client
        release_connection()
        if self.seconds_left <= 0:
            raise UpstreamTimeout(reason="deadline passed")
        if not client.breaker.admits():
            message = f"{client.name} keeps failing, so calls to it are paused. Try again shortly."
            raise Unavailable(message, reason="circuit open")
        if not client.slots.acquire(timeout=SLOT_WAIT_SECONDS):
            message = f"{client.name} is busy. Try again shortly."
            raise Unavailable(message, reason="too many calls at once")
        healthy, started = False, time.monotonic()
        try:
            reply = self._with_retries(request)
            healthy = reply.status not in OVERLOADED
            return reply
        except WireFault as fault:
            raise _fault_error(client.name, request, fault) from None
        finally:
            client.slots.release()
            client.breaker.record(healthy=healthy)
            self.seconds_waited += time.monotonic() - started

    def _with_retries(self, request: Request) -> Reply:
        retry = RETRY if request.only_reads else NO_RETRY
        while True:
            self.requests_made += 1
            had_written = self.has_written
            if not request.only_reads:
                self.has_written = True
            try:
                reply = self.client.pool.exchange(request, self.seconds_left)
            except WireFault as fault:
                if fault.stage is Stage.NOT_SENT and not request.only_reads:
                    self.has_written = had_written
                if fault.stage is Stage.TIMED_OUT or not self._pause_for(retry):
                    raise
            else:
                is_passing = retry.is_retry(request.method, reply.status, reply.retry_after > 0)
                if not is_passing or not self._pause_for(retry, reply.retry_after):
                    return reply
            retry = retry.increment(request.method)

    def _pause_for(self, retry: Retry, asked: float = 0) -> bool:
        """Wait for another attempt. False if there is none left, or no time for it."""
        pause = asked or retry.backoff_factor + retry.get_backoff_time()
        if not retry.total or pause > min(self.seconds_left - 1, LONGEST_PAUSE_SECONDS):
            return False
        time.sleep(pause)
        return True


def _failure(request: Request, reason: str) -> GatewayError:
    return UpstreamError(reason=reason) if request.only_reads else OutcomeUnknown(reason=reason)


def _segment(value: object) -> str:
    text = str(value)
    # Some servers decode a slash before they route, so escaping one is not enough.
    if not text.strip(". ") or "/" in text or "\\" in text or not text.isprintable():
        raise InvalidParams("An id must not be blank or hold a slash. Use one from a list.")
    return quote(text, safe="")


def _status_error(system: str, request: Request, status: int) -> GatewayError:
    reason = f"HTTP {status}"
    if status in (401, 403):
        message = f"{system} refused the gateway's key. Tell an administrator."
        return UpstreamError(message, reason=reason)
    if status == 429:
        return Unavailable(f"{system} is busy. Try again in a minute.", reason=reason)
    return UpstreamError(reason=reason) if 400 <= status < 500 else _failure(request, reason)


def _fault_error(system: str, request: Request, fault: WireFault) -> GatewayError:
    if fault.stage is Stage.NOT_SENT:
        return UpstreamError(f"{system} cannot be reached. Try again later.", reason=fault.reason)
    if fault.stage is Stage.TIMED_OUT and request.only_reads:
        return UpstreamTimeout(reason=fault.reason)
    return _failure(request, fault.reason)
