"""Starts one worker process. It is imported before Django is set up, so it imports little."""

import gc
import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core.cache import close_caches
from django.core.signals import request_finished, request_started
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections, reset_queries
from django.http import HttpRequest, HttpResponse
from django.urls import get_resolver

from config.logs import BatchedLog, log_uncaught_exceptions, request_id
from config.memory import tune_memory
from gateway.edge import method_of, request_observers, route_of
from gateway.rate import HostWindows, current_limiter

ORPHAN_SECONDS = 3
STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}


def apply_settings(overrides: dict[str, Any]) -> None:
    for name, value in overrides.items():
        setattr(settings, name, value)
    database = settings.DATABASES["default"]
    if database["ENGINE"].endswith("sqlite3") and settings.DATABASE_TIMEOUT:
        database["OPTIONS"]["timeout"] = settings.DATABASE_TIMEOUT


def start_worker(
    overrides: dict[str, Any], windows: HostWindows, *, core: int | None
) -> Callable[..., Iterable[bytes]]:
    if core is not None and sys.platform == "linux":
        # Its threads run one at a time anyway, and hand over faster on one core. A sandbox may
        # forbid the call.
        with suppress(OSError):
            os.sched_setaffinity(0, {core})
    tune_memory()
    _watch_for_the_end()
    apply_settings(overrides)
    if settings.TRACING:
        settings.MIDDLEWARE = ["gateway.tracing.traced", *settings.MIDDLEWARE]
    django = get_wsgi_application()
    log_uncaught_exceptions()
    current_limiter().host = windows
    add_observers()

    def application(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        response: Any = django(environ, start_response)
        if getattr(response, "streaming", True):
            return response  # type: ignore[no-any-return]
        # granian sends a list in one piece, and anything else as a stream.
        response.close()
        body = response.content
        # DRF leaves the response in a cycle, which would hold its rows until the next collection.
        vars(response).clear()
        return [body]

    # These look at every request for things that a worker never has: a query log, open caches,
    # and a connection left over from the request before.
    request_started.disconnect(reset_queries)
    request_started.disconnect(close_old_connections)
    request_finished.disconnect(close_caches)
    get_resolver().check()
    gc.freeze()
    return application


def add_observers() -> None:
    if logging.getLogger("gateway").isEnabledFor(logging.INFO):
        request_observers.append(request_logger())
    if settings.METRICS_PORT:
        from gateway.metrics import recording
        from gateway.trail import call_observers

        request_observers.append(recording.count_response)
        call_observers.append(recording.count_call)


def request_logger() -> Callable[[HttpRequest, HttpResponse, float], None]:
    log = BatchedLog("gateway.requests", "request")

    def log_request(request: HttpRequest, response: HttpResponse, seconds: float) -> None:
        if request.path_info != "/health" or response.status_code != 200:
            log.add(
                {
                    "request_id": request_id.get(),
                    "method": method_of(request),
                    "route": route_of(request),
                    "status": response.status_code,
                    "ms": round(seconds * 1000, 1),
                }
            )

    return log_request


def _watch_for_the_end() -> None:
    """Must run before any other thread starts, since threads inherit the blocked signals."""
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    for watch in (_stop_once, _stop_with_parent):
        threading.Thread(target=watch, daemon=True).start()


def _stop_once() -> None:
    """granian's handler can hang if it runs twice, and Ctrl-C brings a worker two signals."""
    signal.sigwait(STOP_SIGNALS)
    drain = signal.getsignal(signal.SIGTERM)
    if not callable(drain):
        os._exit(0)
    drain(signal.SIGTERM, None)


def _stop_with_parent() -> None:
    """An orphan would keep the port, and go on serving with no jobs and no one to stop it."""
    if parent := multiprocessing.parent_process():
        while os.getppid() == parent.pid:
            time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(ORPHAN_SECONDS)
        os._exit(1)
