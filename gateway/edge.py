"""The first middleware: names each request, and spares machines the middleware for browsers."""

import os
import sys
import time
from collections.abc import Callable
from http import HTTPMethod

import orjson
from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse
from django.urls import get_resolver
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt

from config.errors import GatewayError, InvalidParams, NotFound, Unavailable
from config.logs import request_id as request_id
from gateway.faults import as_gateway_error

Handler = Callable[[HttpRequest], HttpResponse]
_METHODS = frozenset(HTTPMethod)

# The log and the metrics of a worker, which hear of each response and the seconds that it took.
request_observers: list[Callable[[HttpRequest, HttpResponse, float], None]] = []


def new_request_id() -> str:
    return os.urandom(16).hex()


def edge(for_browsers: Handler) -> Handler:
    def handle(request: HttpRequest) -> HttpResponse:
        started, reset = time.perf_counter(), request_id.set(new_request_id())
        if settings.SECURE_SSL_REDIRECT:
            # TLS ended at the proxy. Redirecting a proxy that does not say so would loop.
            request.META["wsgi.url_scheme"] = "https"
        try:
            response = _for_machines(request) if _is_machine(request) else for_browsers(request)
            response["X-Request-ID"] = request_id.get()
            response.setdefault("Cache-Control", "no-store")
            for observe in request_observers:
                observe(request, response, time.perf_counter() - started)
            return response
        finally:
            request_id.reset(reset)

    return handle


def _is_machine(request: HttpRequest) -> bool:
    path, headers = request.path_info, request.META
    has_credential = "HTTP_AUTHORIZATION" in headers or "HTTP_X_DEV_USER" in headers
    return path in ("/mcp", "/health") or (has_credential and path.startswith("/api/"))


def _for_machines(request: HttpRequest) -> HttpResponse:
    """No session is attached here, so a cookie can never sign these requests in."""
    try:
        # Load balancers probe a replica by its own address.
        if request.path_info != "/health":
            request.get_host()
    except DisallowedHost:
        return error_response(InvalidParams("Use the address in the gateway's PUBLIC_URL."))
    match = request.resolver_match = get_resolver().resolve(request.path_info)
    try:
        response: HttpResponse = match.func(request, *match.args, **match.kwargs)
        if render := getattr(response, "render", None):
            render()
    except Exception as raised:
        response = error_response(as_gateway_error(raised))
    response["X-Content-Type-Options"] = "nosniff"
    return response


def json_response(data: object, status: int = 200) -> HttpResponse:
    return HttpResponse(orjson.dumps(data), "application/json", status)


def error_response(error: GatewayError) -> HttpResponse:
    return json_response(error.body(request_id.get()), error.status)


@csrf_exempt
def no_such_route(request: HttpRequest) -> HttpResponse:
    return error_response(NotFound("There is no such route. Routes have no trailing slash."))


def server_error(request: HttpRequest) -> HttpResponse:
    """Django's handler for an exception. It renders no template, since one might query."""
    raised = sys.exception()
    error = as_gateway_error(raised) if isinstance(raised, Exception) else GatewayError()
    if request.path_info.startswith("/api/"):
        return error_response(error)
    if isinstance(error, Unavailable):
        message = _("The gateway is unavailable right now. Try again in a minute.")
    elif error.status < 500:
        message = error.message
    else:
        message = _("The gateway failed. Give the request id to an administrator.")
    text = f"{message}\n\nX-Request-ID: {request_id.get()}\n"
    headers = {"X-Content-Type-Options": "nosniff"}
    return HttpResponse(text, "text/plain; charset=utf-8", error.status, headers=headers)


def route_of(request: HttpRequest) -> str:
    """The pattern that matched. The path itself holds whatever the caller put there."""
    match = request.resolver_match
    return f"/{match.route.strip('^$')}" if match else "other"


def method_of(request: HttpRequest) -> str:
    return str(request.method) if request.method in _METHODS else "other"
