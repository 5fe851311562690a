"""What a worker counts. Every label comes from a closed list, never from the caller."""

import time
from functools import cache

from django.http import HttpRequest, HttpResponse
from prometheus_client import Counter, Gauge, Histogram

from config.errors import GatewayError
from gateway.edge import route_of
from gateway.trail import Trail, outcome_of

BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 60, 180)

# Looking a series up costs more than counting in it, hence the caches.
responses = cache(Counter("gateway_responses", "HTTP responses.", ["route", "status"]).labels)
calls = cache(Counter("gateway_calls", "Tool calls.", ["tool", "outcome", "code"]).labels)
own_seconds = cache(
    Histogram(
        "gateway_call_seconds", "A call's time, less its upstream's.", ["tool"], buckets=BUCKETS
    ).labels
)
upstream_seconds = cache(
    Histogram(
        "gateway_upstream_seconds", "A call's wait for its upstream.", ["tool"], buckets=BUCKETS
    ).labels
)
withheld = cache(
    Counter("gateway_rows_withheld", "Rows kept from a caller.", ["tool", "reason"]).labels
)
breaker_open = cache(
    Gauge(
        "gateway_breaker_open",
        "Whether calls to a system are paused, as a worker last found.",
        ["system"],
        multiprocess_mode="mostrecent",
    ).labels
)
_breakers: dict[str, bool] = {}


def count_response(request: HttpRequest, response: HttpResponse, seconds: float) -> None:
    responses(route_of(request), response.status_code).inc()


def count_call(trail: Trail, error: GatewayError | None) -> None:
    tool, upstream = trail.known_key, trail.upstream
    waited = upstream.seconds_waited if upstream else 0.0
    calls(tool, outcome_of(error), error.code if error else "").inc()
    own_seconds(tool).observe(max(0.0, time.perf_counter() - trail.started - waited))
    if trail.filtered_count:
        withheld(tool, "out_of_scope").inc(trail.filtered_count)
    if trail.missing_ids:
        withheld(tool, "unmapped").inc(len(trail.missing_ids))
    if upstream:
        if upstream.requests_made:
            upstream_seconds(tool).observe(waited)
        system, is_open = upstream.client.name, upstream.client.breaker.is_open
        if is_open or _breakers.get(system, True):
            breaker_open(system).set(is_open)
            _breakers[system] = is_open
