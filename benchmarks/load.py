"""Load from wrk, with every reply checked."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import urllib3

from benchmarks.processes import program, run

SCRIPT = Path(__file__).with_suffix(".lua")
HEADERS = {
    "Content-Type": "application/json",
    "Accept": "application/json, text/event-stream",
    "MCP-Protocol-Version": "2025-06-18",
}
TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Request:
    """A POST of the body, or a GET if there is none. Under load the tokens take turns."""

    port: int
    path: str
    tokens: Sequence[str]
    body: str = ""

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}{self.path}"

    @property
    def method(self) -> str:
        return "POST" if self.body else "GET"

    def send(self, *, signed_in: bool = True) -> urllib3.BaseHTTPResponse:
        bearer = {"Authorization": f"Bearer {self.tokens[0]}"} if signed_in else {}
        return urllib3.request(
            self.method,
            self.url,
            body=self.body.encode() or None,
            headers=HEADERS | bearer,
            retries=False,
            timeout=TIMEOUT_SECONDS,
        )


@dataclass(frozen=True)
class Expected:
    """A good reply is a 200 that holds the marker exactly `count` times."""

    marker: str
    count: int


@dataclass(frozen=True)
class Load:
    """The calls in flight when time is up, one a connection at most, are in none of the counts."""

    good: int
    bad: int
    lost: int  # Socket errors and timeouts.
    seconds: float
    p50_ms: float
    p99_ms: float
    first_bad: str


def apply_load(request: Request, expected: Expected, *, connections: int, seconds: int) -> Load:
    with tempfile.NamedTemporaryFile("w") as tokens:
        print(*request.tokens, sep="\n", file=tokens, flush=True)
        command = [
            program("wrk"),
            "--threads=1",
            f"--connections={connections}",
            f"--duration={seconds}s",
            f"--timeout={TIMEOUT_SECONDS}s",
            f"--script={SCRIPT}",
            *(f"--header={name}: {value}" for name, value in HEADERS.items()),
            request.url,
            "--",
            *(request.method, request.body, tokens.name, expected.marker, str(expected.count)),
        ]
        *_, counts, times, first_bad = run(command, timeout=seconds + 60).splitlines()
    good, bad, lost = map(int, counts.split())
    duration, p50, p99 = map(float, times.split())
    return Load(good, bad, lost, duration / 1e6, p50 / 1e3, p99 / 1e3, first_bad)
