"""The routes of the tool server. A page on any site may call them, but only with a token."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt

from accounts.models import TokenScope
from config.errors import GatewayError, MethodNotAllowed, Unauthenticated
from gateway import published
from gateway.bodies import read_json
from gateway.callers import Caller, identify
from gateway.edge import error_response, json_response
from gateway.faults import as_gateway_error
from gateway.openapi.document import document_of
from gateway.rest.transport import error_headers
from gateway.service import call_tool, refuse_call

# Open WebUI calls a user's own tool servers from the browser, and adds X-Session-Id. A wildcard
# here would let any site send the demo's X-Dev-User.
CROSS_SITE_HEADERS = "Authorization, Content-Type, Idempotency-Key, X-Session-Id"


@csrf_exempt
def document(request: HttpRequest) -> HttpResponse:
    def answer(caller: Caller) -> object:
        caller.require_scope(TokenScope.TOOLS_CALL)
        return document_of(caller.policy.tools)

    return _serve(request, "GET", answer)


@csrf_exempt
def operation(request: HttpRequest, name: str) -> HttpResponse:
    def answer(caller: Caller) -> object:
        try:
            params = read_json(request) if _has_body(request) else None
        except GatewayError as error:
            refuse_call(caller, error)
        once = request.META.get("HTTP_IDEMPOTENCY_KEY")
        return call_tool(caller, published.key_of(name), params, idempotency_key=once)

    return _serve(request, "POST", answer)


def _has_body(request: HttpRequest) -> bool:
    length = request.META.get("CONTENT_LENGTH")
    return length not in (None, "", "0") or "HTTP_TRANSFER_ENCODING" in request.META


def _serve(request: HttpRequest, method: str, answer: Callable[[Caller], object]) -> HttpResponse:
    if request.method == "OPTIONS":
        response = HttpResponse(status=204)
        response["Access-Control-Allow-Methods"] = method
        response["Access-Control-Allow-Headers"] = CROSS_SITE_HEADERS
        response["Access-Control-Max-Age"] = "600"
    else:
        try:
            caller = identify(request, "openapi")
            if caller.author.credential == "session":
                raise Unauthenticated("Send a token as `Authorization: Bearer <token>`.")
            if request.method != method:
                raise MethodNotAllowed(f"Use {method}.")
            response = json_response(answer(caller))
        except Exception as raised:
            error = as_gateway_error(raised)
            response = error_response(error)
            for name, value in error_headers(error).items():
                response[name] = value
    response["Allow"] = f"{method}, OPTIONS"
    response["Access-Control-Allow-Origin"] = "*"
    response["Access-Control-Expose-Headers"] = "Retry-After, X-Request-ID"
    return response
