"""An installation of the gateway, and callers that remember every answer."""

import itertools
import secrets
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import urllib3

from benchmarks.processes import PROJECT, Server, environment, free_port, run, serving

MANAGE = [sys.executable, str(PROJECT / "manage.py")]
TICKET = "TK-2026-8BC023"
WRITE = "gongdan.add_message"
PAUSE_SECONDS = 0.02
ANSWER_SECONDS = 40


class Installation:
    def __init__(self, folder: Path, **settings: str) -> None:
        self.folder = folder
        self.env = environment(
            DATA_DIR=str(folder),
            SECRET_KEY=secrets.token_urlsafe(50),
            RATE_LIMIT="1000000/minute",
            **settings,
        )
        self.run("migrate")
        self.run("loaddata", "baseline", "demo")

    def run(self, *arguments: str | Path) -> str:
        return run([*MANAGE, *arguments], env=self.env, timeout=300)

    def token(self, username: str, scope: str = "tools:call") -> str:
        return self.run("token", "create", username, "--scope", scope).strip()

    @contextmanager
    def replica(self) -> Iterator[tuple[str, Server]]:
        port = free_port()
        url, log = f"http://127.0.0.1:{port}", self.folder / f"replica-{port}.log"
        command = [*MANAGE, "serve", "--workers", "2", "--port", str(port)]
        with serving(command, ready_url=f"{url}/health", log=log, env=self.env) as server:
            yield url, server


@dataclass(frozen=True)
class Call:
    tool: str
    replica: str
    began: float
    ended: float
    # 0 if the connection failed.
    status: int
    request_id: str = ""
    # Different for each call. A write carries it as its text.
    marker: str = ""
    has_data: bool = False


@dataclass(frozen=True)
class Errand:
    token: str
    tool: str
    params: Callable[[str], Mapping[str, Any]]


def read_ticket(token: str) -> Errand:
    return Errand(token, "gongdan.get_ticket", lambda _: {"ticket_id": TICKET})


def write_message(token: str) -> Errand:
    return Errand(token, WRITE, lambda marker: {"ticket_id": TICKET, "content": marker})


@contextmanager
def callers(errands: Sequence[Errand], replicas: Sequence[str]) -> Iterator[list[Call]]:
    """One thread for each errand, which goes to the replicas in turn and never retries."""
    calls: list[Call] = []
    done = threading.Event()

    def repeat(errand: Errand) -> None:
        with urllib3.PoolManager(retries=False, timeout=ANSWER_SECONDS) as http:
            for replica in itertools.cycle(replicas):
                if done.wait(PAUSE_SECONDS):
                    return
                calls.append(_call(http, replica, errand))

    threads = [threading.Thread(target=repeat, args=[errand], daemon=True) for errand in errands]
    for thread in threads:
        thread.start()
    try:
        yield calls
    finally:
        done.set()
    for thread in threads:
        thread.join()


def _call(http: urllib3.PoolManager, replica: str, errand: Errand) -> Call:
    marker, began = f"drill {secrets.token_hex(8)}", time.monotonic()
    try:
        reply = http.request(
            "POST",
            f"{replica}/api/tools/call",
            json={"tool": errand.tool, "params": errand.params(marker)},
            headers={"Authorization": f"Bearer {errand.token}"},
        )
    except urllib3.exceptions.HTTPError:
        return Call(errand.tool, replica, began, time.monotonic(), 0, marker=marker)
    request_id, has_data = reply.headers.get("X-Request-ID", ""), b'"data":' in reply.data
    return Call(
        errand.tool, replica, began, time.monotonic(), reply.status, request_id, marker, has_data
    )
