"""Starts one worker process. It is imported before Django is set up, so it imports little."""

import gc
import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpRequest, HttpResponse
from django.urls import get_resolver

from config.logs import BatchedLog, log_uncaught_exceptions, request_id
from gateway.edge import method_of, request_observers, route_of
from gateway.rate import HostWindows, current_limiter

ORPHAN_SECONDS = 3


def apply_settings(overrides: dict[str, Any]) -> None:
    for name, value in overrides.items():
        setattr(settings, name, value)


def start_worker(overrides: dict[str, Any], windows: HostWindows) -> Callable[..., Iterable[bytes]]:
    threading.Thread(target=_end_with_parent, name="parent", daemon=True).start()
    apply_settings(overrides)
    django = get_wsgi_application()
    log_uncaught_exceptions()
    current_limiter().host = windows
    if logging.getLogger("gateway").isEnabledFor(logging.INFO):
        request_observers.append(request_logger())

    def application(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        response: Any = django(environ, start_response)
        if getattr(response, "streaming", True):
            return response  # type: ignore[no-any-return]
        # granian sends a list in one piece, and anything else as a stream.
        response.close()
        return [response.content]

    get_resolver().check()
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
    return application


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


def _end_with_parent() -> None:
    """An orphan would keep the port, and go on serving with no jobs and no one to stop it."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(ORPHAN_SECONDS)
        os._exit(1)
