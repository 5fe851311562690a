"""The server under the Python peers, with its fast event loop and parser and no access log."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from benchmarks.contenders.target import WORKERS
from benchmarks.processes import Server

UVICORN = ("uvicorn==0.58.0", "uvloop==0.24.0", "httptools==0.9.0")


@contextmanager
def uvicorn(
    python: Path, app: str, *, port: int, env: Mapping[str, str], log: Path
) -> Iterator[Server]:
    command = [str(python), "-m", "uvicorn", app, "--host=127.0.0.1", f"--port={port}"]
    command += [f"--workers={WORKERS}", "--loop=uvloop", "--http=httptools", "--no-access-log"]
    # A busy worker misses the default five-second health check, and would be replaced.
    command += ["--timeout-worker-healthcheck=120"]
    with Server(command, env=env, log=log, cwd=log.parent) as server:
        server.wait_until(lambda: log.read_text().count("startup complete") >= WORKERS)
        yield server
