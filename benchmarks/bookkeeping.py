"""CPU time that the rate limit, the request log and the metrics each add to a call."""

import os
import sys
import tempfile
import time
from collections.abc import Callable

import django

CALLS = 5000
ROUNDS = 7


def microseconds(work: Callable[[], object]) -> float:
    """The best round, with the time of the thread that writes the log."""
    rounds = []
    for _ in range(ROUNDS):
        started = time.process_time()
        for _ in range(CALLS):
            work()
        time.sleep(0.3)
        rounds.append((time.process_time() - started) / CALLS * 1e6)
    return min(rounds)


def measure() -> None:
    from django.http import HttpResponse
    from django.test import RequestFactory
    from django.urls import resolve

    from audit.log import Author
    from gateway.metrics import recording
    from gateway.rate import count_call
    from gateway.trail import Trail
    from gateway.worker import request_logger
    from tools.http import Client, Endpoint, Upstream

    request, response = RequestFactory().post("/api/tools/call"), HttpResponse()
    request.resolver_match = resolve(request.path)
    upstream = Upstream(Client("gongdan", Endpoint("http://127.0.0.1")))
    upstream.requests_made, upstream.seconds_waited = 1, 0.02
    trail = Trail(Author("rest"), "gongdan.search_tickets", upstream=upstream, filtered_count=3)
    log_request = request_logger()

    def count() -> None:
        recording.count_call(trail, None)
        recording.count_response(request, response, 0.02)

    for name, work in {
        "rate limit": lambda: count_call("de300000-0000-4000-8000-000000000004"),
        "request log": lambda: log_request(request, response, 0.02),
        "metrics": count,
    }.items():
        print(f"{name:12} {microseconds(work):5.1f} µs")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, open(f"{folder}/log", "w") as log:
        os.environ.update(
            DJANGO_SETTINGS_MODULE="config.settings",
            DATA_DIR=folder,
            PROMETHEUS_MULTIPROC_DIR=folder,
            RATE_LIMIT="1000000/minute",
            REDIS_URL="",
        )
        django.setup()
        sys.stderr = log
        try:
            measure()
        finally:
            sys.stderr = sys.__stderr__
