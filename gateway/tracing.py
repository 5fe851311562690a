"""OpenTelemetry spans for each request and each call. Needs the `tracing` extra."""

import time
from multiprocessing.util import Finalize

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.http import HttpRequest, HttpResponse
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from config.errors import GatewayError
from gateway.edge import Handler, method_of, route_of
from gateway.trail import Trail, call_observers, outcome_of

tracer = trace.get_tracer("enterprise-gateway")


def span_processor() -> BatchSpanProcessor:
    """As the SDK's own `OTEL_` settings describe it."""
    try:
        return BatchSpanProcessor(OTLPSpanExporter())
    except ValueError as error:
        raise ImproperlyConfigured(f"An OTEL_ setting is wrong: {error}") from None


def traced(inner: Handler) -> Handler:
    """A middleware, which a worker puts first when tracing is on."""
    resource = Resource.create({"service.name": settings.TRACING_SERVICE_NAME})
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    Finalize(None, provider.shutdown, exitpriority=0)
    provider.add_span_processor(span_processor())
    trace.set_tracer_provider(provider)
    call_observers.append(trace_call)
    propagator = TraceContextTextMapPropagator()

    def handle(request: HttpRequest) -> HttpResponse:
        if request.path_info == "/health":
            return inner(request)
        parent = propagator.extract({"traceparent": request.META.get("HTTP_TRACEPARENT", "")})
        method = method_of(request)
        with tracer.start_as_current_span(
            method,
            parent,
            trace.SpanKind.SERVER,
            # Both would export an exception's text.
            record_exception=False,
            set_status_on_exception=False,
        ) as span:
            response = inner(request)
            span.update_name(f"{method} {route_of(request)}")
            span.set_attributes(
                {
                    "http.request.method": method,
                    "http.route": route_of(request),
                    "http.response.status_code": response.status_code,
                    "gateway.request_id": response["X-Request-ID"],
                }
            )
            if response.status_code >= 500:
                span.set_status(trace.StatusCode.ERROR)
            return response

    return handle


def trace_call(trail: Trail, error: GatewayError | None) -> None:
    began = time.time_ns() - int((time.perf_counter() - trail.started) * 1e9)
    span = tracer.start_span(f"call {trail.known_key}", start_time=began)
    span.set_attributes(
        {
            "gateway.tool": trail.known_key,
            "gateway.outcome": outcome_of(error).value,
            "gateway.rows": trail.row_count,
        }
    )
    if upstream := trail.upstream:
        span.set_attribute("gateway.upstream.requests", upstream.requests_made)
        span.set_attribute("gateway.upstream.seconds", upstream.seconds_waited)
    if error:
        span.set_attribute("error.type", error.code)
        if error.status >= 500:
            span.set_status(trace.StatusCode.ERROR)
    span.end()
