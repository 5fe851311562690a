"""What a contender is given, and what it hands back to be loaded."""

import json
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.issuer import Issuer
from benchmarks.load import Request
from benchmarks.postgres import Postgres, scratch_postgres
from benchmarks.processes import Server
from benchmarks.upstream import Upstream, static_upstream

WORKERS = 2
PEER_TOOL = "customers"


@dataclass(frozen=True)
class Stage:
    folder: Path
    upstream: Upstream
    issuer: Issuer
    postgres: Postgres


@dataclass(frozen=True)
class Target:
    name: str
    server: Server
    request: Callable[[int], Request]  # The call that returns so many customers.
    database: str | None = None  # Its database in the stage's PostgreSQL.
    audit_rows: Callable[[], int] | None = None


@contextmanager
def set_stage() -> Iterator[Stage]:
    with (
        tempfile.TemporaryDirectory(prefix="gateway-benchmark-") as folder,
        static_upstream(Path(folder)) as upstream,
        scratch_postgres() as postgres,
    ):
        yield Stage(Path(folder), upstream, Issuer(upstream), postgres)


def tool_call(tool: str, **arguments: object) -> str:
    params = {"name": tool, "arguments": arguments}
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})


def peer_request(port: int, token: str) -> Callable[[int], Request]:
    return lambda rows: Request(port, "/mcp", [token], tool_call(PEER_TOOL, page_size=rows))
