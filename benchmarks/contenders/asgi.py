"""The server under the Python peers: uvicorn workers with the fast loop and parser."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from benchmarks.contenders.target import WORKERS
from benchmarks.processes import Server, serving

SERVER_PACKAGES = ("gunicorn==27.0.1", "uvicorn==0.58.0", "uvloop==0.24.0", "httptools==0.9.0")


def serve_asgi(
    python: Path, app: str, *, port: int, env: Mapping[str, str], log: Path
) -> AbstractContextManager[Server]:
    command = [str(python), "-m", "gunicorn", app, f"--bind=127.0.0.1:{port}", "--timeout=120"]
    command += [f"--workers={WORKERS}", "--worker-class=uvicorn.workers.UvicornWorker"]
    # On one shared socket a single worker often takes every connection, halving the peer's figure.
    command += ["--reuse-port", "--no-control-socket", "--graceful-timeout=2"]
    health = f"http://127.0.0.1:{port}/health"
    return serving(command, ready_url=health, env=env, log=log, cwd=log.parent)
