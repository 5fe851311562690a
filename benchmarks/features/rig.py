"""A served gateway, the ways to ask it things, and the table that their times go into."""

import json
import os
import secrets
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from threading import Event
from typing import Any

import urllib3

from benchmarks.contenders.gateway import MANAGE
from benchmarks.load import HEADERS
from benchmarks.processes import (
    PROJECT,
    BenchmarkError,
    Server,
    environment,
    free_port,
    run,
    serving,
)

HEADING = """\
| Feature | Input | First ms | Median ms | Gateway's CPU ms | Target ms |
| --- | --- | --- | --- | --- | --- |"""
SECONDS_PER_ROW = 1.5
CSRF = "c" * 32


def expect(holds: object, otherwise: object) -> None:
    if not holds:
        raise BenchmarkError(str(otherwise)[:300])


class Rig:
    server: Server

    def __init__(self, folder: Path, database_url: str, settings: Mapping[str, str]) -> None:
        folder.mkdir(exist_ok=True)
        self.folder, self.port = folder, free_port()
        self.env = environment(
            DATA_DIR=str(folder),
            DATABASE_URL=database_url,
            SECRET_KEY=secrets.token_urlsafe(50),
            RATE_LIMIT="100000000/minute",
            # So that a long wait for SQLite's one writer shows as a time, and not as a 503.
            DATABASE_TIMEOUT="110",
            **settings,
        )
        # What `benchmarks.features.prepare` printed: credentials, ids and sizes.
        self.facts: dict[str, Any] = {}
        self.faults: list[str] = []
        self._http = urllib3.PoolManager(maxsize=16, retries=False, timeout=120)

    def prepare(self, *step: object) -> None:
        command = [sys.executable, "-m", "benchmarks.features.prepare", *map(str, step)]
        self.facts.update(json.loads(run(command, env=self.env, cwd=PROJECT)))

    def manage(self, *arguments: str | Path, prints: str = "") -> str:
        printed = run([*MANAGE, *arguments], env=self.env, cwd=PROJECT)
        expect(prints in printed, printed[-300:])
        return printed

    @contextmanager
    def serve(self) -> Iterator[None]:
        command = [*MANAGE, "serve", "--port", str(self.port), "--workers", "2", "--no-jobs"]
        health, log = f"http://127.0.0.1:{self.port}/health", self.folder / "gateway.log"
        with serving(command, ready_url=health, log=log, env=self.env, cwd=PROJECT) as self.server:
            yield

    def _request(self, method: str, path: str, status: int, **options: Any) -> bytes:
        url = f"http://127.0.0.1:{self.port}{path}"
        reply = self._http.request(method, url, redirect=False, **options)
        expect(reply.status == status, f"{path} gave {reply.status}: {reply.data[:200]!r}")
        return reply.data

    def api(
        self, holder: str, path: str, body: Any = None, *, method: str = "", status: int = 200
    ) -> Any:
        """`holder` names one of the tokens. A body makes it a POST."""
        headers = HEADERS | {"Authorization": f"Bearer {self.facts['tokens'][holder]}"}
        if path == "/api/copilot/runs":
            headers["Idempotency-Key"] = secrets.token_hex()
        method = method or ("GET" if body is None else "POST")
        return json.loads(self._request(method, path, status, headers=headers, json=body) or "{}")

    def call(self, holder: str, tool: str, rows: int | None = None, **params: Any) -> Any:
        """A tool's data, which must not be empty unless `rows` says so."""
        data = self.api(holder, "/api/tools/call", {"tool": tool, "params": params})["data"]
        expect(data if rows is None else len(data) == rows, f"{tool} gave {len(data)} rows")
        return data

    def page(self, path: str, shows: str = "", form: Any = None, status: int = 200) -> str:
        """A page as the permission admin's browser gets it. A form makes it a POST."""
        cookie = f"sessionid={self.facts['session']}; csrftoken={CSRF}"
        headers = {"Cookie": cookie, "X-CSRFToken": CSRF}
        data = self._request("POST" if form else "GET", path, status, headers=headers, fields=form)
        text = data.decode(errors="replace")
        expect(shows in text, f"{path} does not show {shows!r}")
        return text

    def _cpu_seconds(self) -> float:
        """Of the server, and of the commands that have ended. PostgreSQL's is left out."""
        own = os.times()
        return self.server.cpu_seconds() + own.children_user + own.children_system

    def time(
        self,
        feature: str,
        given: str,
        work: Callable[..., object],
        *arguments: Any,
        times: int = 7,
        target: int | None = None,
        before: Callable[[], object] = lambda: None,
    ) -> None:
        """Prints a row. Slow work is repeated less. A wrong answer is noted in `faults`."""
        clocks: list[float] = []
        cpu = 0.0
        try:
            while len(clocks) < times and (len(clocks) < 3 or sum(clocks) < SECONDS_PER_ROW):
                before()
                cpu -= self._cpu_seconds()
                started = time.perf_counter()
                work(*arguments)
                clocks.append(time.perf_counter() - started)
                cpu += self._cpu_seconds()
        except (BenchmarkError, LookupError, urllib3.exceptions.HTTPError) as error:
            self.faults.append(f"{feature}, {given}: {error!r}")
            print(f"| {feature} | {given} | **wrong answer** | | | |", flush=True)
        else:
            show(feature, given, clocks, target, cpu=f"{cpu / len(clocks) * 1000:,.0f}")

    @contextmanager
    def calling(self, during: str, call: Callable[[], object]) -> Iterator[None]:
        """Makes the call ten times a second for the length of the block, and prints the slowest."""
        clocks: list[float] = []
        ended = Event()

        def keep_calling() -> None:
            while not ended.wait(0.1):
                started = time.perf_counter()
                call()
                clocks.append(time.perf_counter() - started)

        with ThreadPoolExecutor(1) as pool:
            caller = pool.submit(keep_calling)
            try:
                yield
            finally:
                ended.set()
        if error := caller.exception():
            self.faults.append(f"A call during {during}: {error!r}")
        elif clocks:
            show(f"A call during {during}", f"the slowest of {len(clocks)}", [max(clocks)], None)


def show(feature: str, given: str, clocks: list[float], target: int | None, cpu: str = "") -> None:
    first, middle = clocks[0] * 1000, median(clocks) * 1000
    verdict = f"{target:,}{' **missed**' * (middle > target)}" if target else ""
    print(f"| {feature} | {given} | {first:,.0f} | {middle:,.0f} | {cpu} | {verdict} |", flush=True)
