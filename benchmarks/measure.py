"""One turn of one target under load, with the checks that make its figures worth reading."""

import json
import time
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass

from benchmarks.contenders.target import Target
from benchmarks.crm import ROW_MARKER
from benchmarks.load import TIMEOUT_SECONDS, Expected, apply_load
from benchmarks.postgres import Postgres
from benchmarks.processes import BenchmarkError, Server
from benchmarks.upstream import DELAY_SECONDS


@dataclass(frozen=True)
class Case:
    title: str
    rows: int
    connections: int = 16
    slow: bool = False

    @property
    def ceiling(self) -> float | None:
        """The most calls a second that the upstream's delay allows."""
        return self.connections / DELAY_SECONDS if self.slow else None


@dataclass(frozen=True)
class Sample:
    target: str
    good_replies: int
    calls_per_second: float
    p50_ms: float
    p99_ms: float
    cpu_ms: float
    memory_mb: float
    postgres_cpu_ms: float | None
    postgres_connections: int | None
    audit_rows: int | None
    faults: list[str]


def verify(target: Target, case: Case) -> Expected:
    """Reads one reply in full, and returns the cheap check that holds the rest to it."""
    request = target.request(case.rows)
    if (status := request.send(signed_in=False).status) != 401:
        raise BenchmarkError(f"{target.name} answered {status}, not 401, to a call with no token.")
    reply = request.send()
    # An MCP reply may hold its rows twice: as text and as structured content.
    markers = reply.data.count(ROW_MARKER.encode())
    if customer_ids(reply.data) != list(range(1, case.rows + 1)) or markers < case.rows:
        raise BenchmarkError(
            f"{target.name} did not return customers 1 to {case.rows} with their names: "
            f"{reply.status} {reply.data[:500]!r}\n{target.server.last_output()}"
        )
    return Expected(ROW_MARKER, markers)


def customer_ids(reply: bytes) -> list[int] | None:
    """The ids in a REST or MCP reply, or None if it holds no page of rows."""
    try:
        page = json.loads(reply)
        if result := page.get("result"):
            page = result.get("structuredContent") or json.loads(result["content"][0]["text"])
        return [row["id"] for row in page.get("items") or page["data"]]
    except (ValueError, LookupError):
        return None


def measure(
    target: Target, case: Case, expected: Expected, *, seconds: int, postgres: Postgres
) -> Sample:
    audit_before = target.audit_rows() if target.audit_rows else 0
    cpu_before, postgres_before = target.server.cpu_seconds(), postgres.server.cpu_seconds()
    connections = 0
    with ThreadPoolExecutor() as pool:
        request = target.request(case.rows)
        running = pool.submit(
            apply_load, request, expected, connections=case.connections, seconds=seconds
        )
        while wait([running], timeout=0.5).not_done:
            # Also for a target with no database, so that all bear the cost of looking.
            connections = max(connections, postgres.connections(target.database or ""))
    load = running.result()
    cpu = target.server.cpu_seconds() - cpu_before
    postgres_cpu = postgres.server.cpu_seconds() - postgres_before
    memory = target.server.memory_mb()
    _wait_until_idle(target.server)

    faults = []
    if not load.good:
        faults.append("no good reply")
    if load.bad:
        faults.append(f"{load.bad} wrong replies, the first: {load.first_bad}")
    if load.lost:
        faults.append(f"{load.lost} socket errors or timeouts")
    audited = target.audit_rows() - audit_before if target.audit_rows else None
    # Calls in flight when the load ends are audited, but their replies are not read.
    if audited is not None and not 0 <= audited - load.good <= load.bad + case.connections:
        faults.append(f"{audited} audit rows for {load.good} good replies")

    calls = max(load.good, 1)
    return Sample(
        target=target.name,
        good_replies=load.good,
        calls_per_second=load.good / load.seconds,
        p50_ms=load.p50_ms,
        p99_ms=load.p99_ms,
        cpu_ms=1000 * cpu / calls,
        memory_mb=memory,
        postgres_cpu_ms=1000 * postgres_cpu / calls if target.database else None,
        postgres_connections=connections if target.database else None,
        audit_rows=audited,
        faults=faults,
    )


def _wait_until_idle(server: Server) -> None:
    """Lets the calls in flight end, so that they do not fall into the next turn."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        before = server.cpu_seconds()
        time.sleep(2 * DELAY_SECONDS)
        if server.cpu_seconds() - before < 0.015:
            return
