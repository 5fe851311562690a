"""Ways for a stand-in to misbehave. Each function makes a value for `StandIn.fault`."""

import itertools
from dataclasses import replace
from typing import Any

from tools.standins.server import Fault, Reply, Request


def always(status: int, body: Any = b"", headers: dict[str, str] | None = None) -> Fault:
    return lambda request: Reply(status, body, headers or {})


def only(fault: Fault, *, method: str | None = None, path: str = "") -> Fault:
    """Limit a fault to one method, or to the paths that contain `path`."""

    def limited(request: Request) -> Reply | None:
        applies = method in (None, request.method) and path in request.path
        return fault(request) if applies else None

    return limited


def hang() -> Fault:
    """Never answer. The connection closes when the stand-in is reset or stopped."""

    def fault(request: Request) -> Reply:
        request.released.wait()
        raise ConnectionAbortedError

    return fault


def drop_before() -> Fault:
    """Close the connection without doing the work."""

    def fault(request: Request) -> Reply:
        raise ConnectionAbortedError

    return fault


def drop_after() -> Fault:
    """Do the work, then close the connection without a word."""

    def fault(request: Request) -> Reply:
        request.standin.answer(request)
        raise ConnectionAbortedError

    return fault


def drip(seconds: float = 0.05) -> Fault:
    """Send the true answer with a pause before each byte, which defeats a per-read timeout."""
    return lambda request: replace(request.standin.answer(request), drip=seconds)


def html_page(status: int = 200) -> Fault:
    page = b"<!doctype html><title>Maintenance</title><h1>We will be back shortly</h1>"
    return always(status, page, {"Content-Type": "text/html"})


def wrong_shape() -> Fault:
    return always(200, {"unexpected": ["shape"]})


def fail(times: int, status: int = 503, retry_after: int | None = None) -> Fault:
    """Answer the next `times` requests with `status`, then recover."""
    seen = itertools.count()
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    reply = Reply(status, {"message": "Try again later"}, headers)
    return lambda request: reply if next(seen) < times else None


def redirect(location: str, status: int = 307) -> Fault:
    return always(status, headers={"Location": location})


def set_cookie(cookie: str = "session=made-up; Path=/") -> Fault:
    """Give the true answer, with a cookie."""

    def fault(request: Request) -> Reply:
        reply = request.standin.answer(request)
        return replace(reply, headers={**reply.headers, "Set-Cookie": cookie})

    return fault
