"""Runs the gateway on granian. `serve` and `demo` share it.

The main process answers no request. It watches the workers, runs the jobs and serves the metrics.
"""

import gc
import math
import os
import signal
import socket
import sys
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.db import connection
from django.urls import get_resolver
from granian.constants import Interfaces
from granian.log import LogLevels
from granian.server.mp import MPServer, WorkerProcess

from config.logs import log_uncaught_exceptions
from gateway.address import cannot_listen
from gateway.jobs import Scheduler
from gateway.rate import current_limiter
from gateway.schedule import JOBS
from gateway.worker import STOP_SIGNALS, apply_settings, start_worker
from tools.http import READ_SECONDS
from tools.registry import registry

# Well above one system's cap on concurrent calls, so that one that hangs cannot hold them all.
THREADS = 256
MOST_WORKERS = 128
DRAIN_MARGIN_SECONDS = 6
CGROUP = Path("/sys/fs/cgroup")


def add_server_arguments(parser: ArgumentParser, *, workers: int) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="Default: %(default)s.")
    parser.add_argument(
        "--port", type=partial(_from_one_to, 65_535), default=8000, help="Default: %(default)s."
    )
    parser.add_argument(
        "--workers",
        type=partial(_from_one_to, MOST_WORKERS),
        default=workers,
        help="Default: %(default)s.",
    )


def _from_one_to(most: int, text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= most:
        raise ArgumentTypeError(f"must be a whole number from 1 to {most}")
    return int(text)


def default_workers() -> int:
    """One for each core that this process may use, which may be fewer than the host has."""
    return min(len(_allowed_cores()) or os.cpu_count() or 1, *_cpu_quotas(), 4)


def _allowed_cores() -> list[int]:
    return sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else []


def _cpu_quotas() -> Iterator[int]:
    """A container's limit in whole cores, as either version of cgroups states it."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            stated = " ".join((CGROUP / name).read_text() for name in names)
            quota, period = map(int, stated.split())
            if quota > 0:
                yield math.ceil(quota / period)


class Server(MPServer):
    """Forks its first workers, which then share the loaded code: about 90 MB each.

    Forking is safe only until this process has threads at work, so those start afterwards, and a
    worker that replaces another starts afresh.
    """

    after_workers: Callable[[], None]
    reservation: socket.socket

    def startup(self, *arguments: Any) -> None:
        WorkerProcess._spawn_method = "fork" if sys.platform == "linux" else "spawn"
        # A fork has this process's handlers until it sets its own, and they would swallow a stop.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            super().startup(*arguments)  # type: ignore[no-untyped-call]
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        WorkerProcess._spawn_method = "spawn"
        try:
            self.after_workers()
        except BaseException:
            self._stop_workers()  # type: ignore[no-untyped-call]
            raise

    def _init_shared_socket(self) -> None:
        try:
            super()._init_shared_socket()  # type: ignore[no-untyped-call]
        except (OSError, RuntimeError) as error:
            raise cannot_listen(self.bind_addr, self.bind_port, error) from None

    def _drop_shared_socket(self) -> None:
        """The next server may start while this one's last calls end."""
        self.reservation.close()
        super()._drop_shared_socket()  # type: ignore[no-untyped-call]

    def _spawn_worker(self, idx: int, target: Any, callback_loader: Any) -> WorkerProcess:  # type: ignore[override]
        cores = _allowed_cores()
        core = cores[idx] if len(cores) == self.workers else None
        return super()._spawn_worker(idx, target, partial(callback_loader, core=core))


def run_server(
    host: str,
    port: int,
    workers: int,
    overrides: dict[str, Any],
    *,
    reservation: socket.socket,
    jobs: bool = True,
) -> None:
    """Serve until SIGTERM or SIGINT. Every process takes `overrides` over its settings."""
    overrides = overrides | {"SERVING": True}
    _load_for_sharing(overrides)
    server = Server(
        "gateway",
        address=str(socket.getaddrinfo(host, port)[0][4][0]),
        port=port,
        interface=Interfaces.WSGI,
        workers=workers,
        blocking_threads=THREADS,
        backpressure=4 * THREADS,
        websockets=False,
        respawn_failed_workers=True,
        workers_kill_timeout=drain_seconds(),
        log_level=LogLevels.error,
        log_dictconfig=settings.LOGGING | {"loggers": {}},
    )
    server.reservation = reservation
    if sys.platform == "linux":
        os.register_at_fork(after_in_child=reservation.close)
    with ExitStack() as running:
        if settings.METRICS_PORT:
            if port == settings.METRICS_PORT:
                raise CommandError("METRICS_PORT must differ from --port: metrics are private.")
            # The library's only way of being told, and it must be before the library's import.
            folder = running.enter_context(TemporaryDirectory(prefix="gateway-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        server.after_workers = partial(_start_duties, running, jobs=jobs)
        load = partial(start_worker, overrides, current_limiter().host)
        server.serve(target_loader=load, wrap_loader=False)


def _load_for_sharing(overrides: dict[str, Any]) -> None:
    apply_settings(overrides)
    registry.cache_clear()
    log_uncaught_exceptions()
    if settings.TRACING:
        _check_tracing()
    get_resolver().check()
    connection.close()
    if connection.vendor == "postgresql":
        connection.close_pool()  # type: ignore[attr-defined]
    gc.collect()
    gc.freeze()


def _start_duties(running: ExitStack, *, jobs: bool) -> None:
    scheduler = Scheduler(JOBS)
    if settings.METRICS_PORT:
        from gateway.metrics.endpoint import serving_metrics

        running.enter_context(serving_metrics(scheduler))
    if jobs:
        running.enter_context(scheduler)


def _check_tracing() -> None:
    try:
        tracing = import_module("gateway.tracing")
    except ModuleNotFoundError:
        raise CommandError("Tracing needs its extra. Run: pip install '.[tracing]'") from None
    tracing.span_processor().shutdown()


def drain_seconds() -> int:
    """Long enough for a call to the slowest configured tool to end, and to be audited."""
    known = registry()
    deadlines = [tool.seconds for tool in known.tools.values() if tool.system in known.clients]
    return int(max(deadlines, default=READ_SECONDS)) + DRAIN_MARGIN_SECONDS
