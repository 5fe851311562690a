"""Runs the gateway on granian. `serve` and `demo` share it.

The main process answers no request. It watches the workers, runs the jobs and serves the metrics.
"""

import os
import socket
from argparse import ArgumentParser, ArgumentTypeError
from contextlib import ExitStack
from functools import partial
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.db import connections
from granian import Granian
from granian.constants import Interfaces
from granian.log import LogLevels

from config.logs import log_uncaught_exceptions
from config.settings.environment import address_settings
from gateway.jobs import Scheduler
from gateway.rate import current_limiter
from gateway.schedule import JOBS
from gateway.worker import apply_settings, start_worker
from tools.http import READ_SECONDS
from tools.registry import registry

# Well above one system's cap on concurrent calls, so that one that hangs cannot hold them all.
THREADS = 256
MOST_WORKERS = 128
DRAIN_MARGIN_SECONDS = 6
EVERY_ADDRESS = ("0.0.0.0", "::")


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
    return min(os.cpu_count() or 1, 4)


def address_overrides(host: str, port: int) -> dict[str, Any]:
    """Checks that the port is free, and gives the settings that follow from the address."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except (OSError, OverflowError) as error:
        raise CommandError(f"Cannot listen on {host}:{port} ({error}). Try --port.") from None
    if not settings.PUBLIC_URL_IS_DEFAULT:
        return {"PUBLIC_URL": settings.PUBLIC_URL}
    if host in EVERY_ADDRESS:
        return address_settings(f"http://127.0.0.1:{port}") | {"ALLOWED_HOSTS": ["*"]}
    return address_settings(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")


def run_server(
    host: str, port: int, workers: int, overrides: dict[str, Any], *, jobs: bool = True
) -> None:
    """Serve until SIGTERM or SIGINT. Every process takes `overrides` over its settings."""
    overrides = overrides | {"SERVING": True}
    connections.close_all()
    apply_settings(overrides)
    registry.cache_clear()
    log_uncaught_exceptions()
    server = Granian(
        "gateway",
        address=socket.getaddrinfo(host, port)[0][4][0],  # type: ignore[arg-type]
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
    load = partial(start_worker, overrides, current_limiter().host)
    scheduler = Scheduler(JOBS)
    with ExitStack() as running:
        if jobs:
            running.enter_context(scheduler)
        server.serve(target_loader=load, wrap_loader=False)


def drain_seconds() -> int:
    """Long enough for a call to the slowest configured tool to end, and to be audited."""
    known = registry()
    deadlines = [tool.seconds for tool in known.tools.values() if tool.system in known.clients]
    return int(max(deadlines, default=READ_SECONDS)) + DRAIN_MARGIN_SECONDS
