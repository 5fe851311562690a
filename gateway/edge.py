"""The first middleware: names each request, and spares machines the middleware for browsers."""

import os
from collections.abc import Callable
from contextvars import ContextVar

import orjson
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse
from django.urls import get_resolver
from django.views.decorators.csrf import csrf_exempt

from config.errors import GatewayError, InvalidParams, NotFound

Handler = Callable[[HttpRequest], HttpResponse]

request_id: ContextVar[str] = ContextVar("request_id", default="")


def new_request_id() -> str:
    return os.urandom(16).hex()


def edge(for_browsers: Handler) -> Handler:
    def handle(request: HttpRequest) -> HttpResponse:
        reset = request_id.set(new_request_id())
        try:
            response = _for_machines(request) if _is_machine(request) else for_browsers(request)
            response["X-Request-ID"] = request_id.get()
            response.setdefault("Cache-Control", "no-store")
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
    response: HttpResponse = match.func(request, *match.args, **match.kwargs)
    if render := getattr(response, "render", None):
        render()
    response["X-Content-Type-Options"] = "nosniff"
    return response


def json_response(data: object, status: int = 200) -> HttpResponse:
    return HttpResponse(orjson.dumps(data), "application/json", status)


def error_response(error: GatewayError) -> HttpResponse:
    return json_response(error.body(request_id.get()), error.status)


@csrf_exempt
def no_such_route(request: HttpRequest) -> HttpResponse:
    return error_response(NotFound("There is no such route. Routes have no trailing slash."))
