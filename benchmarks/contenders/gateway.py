"""The gateway doing its whole job: token, roles, scope, field policies and a committed audit."""

import json
import re
import secrets
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.contenders.target import WORKERS, Stage, Target, tool_call
from benchmarks.load import Request
from benchmarks.processes import (
    PROJECT,
    Server,
    environment,
    free_port,
    run,
    serving,
)
from benchmarks.upstream import API_KEY

MANAGE = [sys.executable, str(PROJECT / "manage.py")]
COUNT_AUDIT_ROWS = "SELECT count(*) FROM audit_auditlog"


class Size(NamedTuple):
    users: int
    map_entries: int
    # The users whose tokens the load goes through in turn.
    callers: int


LARGE = Size(users=10_000, map_entries=1_000_000, callers=100)
TENTH = Size(users=1_000, map_entries=100_000, callers=10)


class Installation:
    """A gateway's settings and empty database: in the stage's PostgreSQL, or else SQLite."""

    def __init__(self, stage: Stage, name: str, *, sqlite: bool = False) -> None:
        self.postgres = stage.postgres
        self.database = None if sqlite else name
        self.folder: Path = stage.folder / name
        self.folder.mkdir()
        self.env = environment(
            DATA_DIR=str(self.folder),
            SECRET_KEY=secrets.token_urlsafe(50),
            SUPER_OPS_API_URL=stage.upstream.url,
            SUPER_OPS_API_KEY=API_KEY,
            RATE_LIMIT="100000000/minute",
        )
        if self.database:
            self.env["DATABASE_URL"] = self.postgres.create_database(self.database)

    def manage(self, *arguments: str) -> str:
        return run([*MANAGE, *arguments], env=self.env, cwd=PROJECT)

    def serve(self, port: int) -> AbstractContextManager[Server]:
        return serving(
            [*MANAGE, "serve", "--port", port, "--workers", WORKERS, "--no-jobs"],
            ready_url=f"http://127.0.0.1:{port}/health",
            log=self.folder / "gateway.log",
            env=self.env,
            cwd=PROJECT,
        )

    def audit_rows(self) -> int:
        if self.database:
            with self.postgres.connect(self.database) as postgres:
                return int(postgres.execute(COUNT_AUDIT_ROWS).fetchall()[0][0])
        [file] = self.folder.glob("*.sqlite3")
        with closing(sqlite3.connect(file)) as sqlite:
            return int(sqlite.execute(COUNT_AUDIT_ROWS).fetchone()[0])

    def seed(self, size: Size) -> list[str]:
        """Migrates and fills the database. Each token returned sees customers 1 to 500."""
        self.manage("migrate")
        self.manage("loaddata", "baseline")
        command = [sys.executable, "-m", "benchmarks.seeding", *map(str, size)]
        tokens = run(command, env=self.env, cwd=PROJECT).split()
        if self.database:
            self.postgres.settle(self.database)
        return tokens


@contextmanager
def start(
    stage: Stage, *, name: str = "Gateway", size: Size = LARGE, sqlite: bool = False
) -> Iterator[list[Target]]:
    gateway = Installation(stage, re.sub(r"\W+", "_", name.lower()), sqlite=sqlite)
    tokens = gateway.seed(size)
    port = free_port()

    def mcp(rows: int) -> Request:
        return Request(port, "/mcp", tokens, tool_call("xiaoshou_search_customers", limit=rows))

    def rest(rows: int) -> Request:
        call = {"tool": "xiaoshou.search_customers", "params": {"limit": rows}}
        return Request(port, "/api/tools/call", tokens, json.dumps(call))

    with gateway.serve(port) as server:
        yield [
            Target(f"{name}, MCP", server, mcp, gateway.database, gateway.audit_rows),
            Target(f"{name}, REST", server, rest, gateway.database, gateway.audit_rows),
        ]
