"""Runs the gateway on granian. `serve` and `demo` share it."""

import gc
import os
import socket
from argparse import ArgumentParser
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.core.wsgi import get_wsgi_application
from django.db import connections
from granian import Granian
from granian.constants import Interfaces
from granian.log import LogLevels

from config.settings.environment import address_settings

# Well above one system's cap on concurrent calls, so that one that hangs cannot hold them all.
THREADS = 256
DRAIN_SECONDS = 30
EVERY_ADDRESS = ("0.0.0.0", "::")


def add_server_arguments(parser: ArgumentParser, *, workers: int) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="Default: %(default)s.")
    parser.add_argument("--port", type=int, default=8000, help="Default: %(default)s.")
    parser.add_argument("--workers", type=int, default=workers, help="Default: %(default)s.")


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


def run_server(host: str, port: int, workers: int, overrides: dict[str, Any]) -> None:
    """Serve until SIGTERM or SIGINT. Each worker takes `overrides` over its settings."""
    connections.close_all()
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
        workers_kill_timeout=DRAIN_SECONDS,
        log_level=LogLevels.error,
    )
    server.serve(target_loader=partial(load_application, overrides), wrap_loader=False)


def load_application(overrides: dict[str, Any]) -> Callable[..., Iterable[bytes]]:
    for name, value in overrides.items():
        setattr(settings, name, value)
    django = get_wsgi_application()

    def application(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        response: Any = django(environ, start_response)
        if getattr(response, "streaming", True):
            return response  # type: ignore[no-any-return]
        # granian sends a list in one piece, and anything else as a stream.
        response.close()
        return [response.content]

    from django.urls import get_resolver

    get_resolver().check()
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
    return application
