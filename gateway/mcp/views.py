"""`/mcp`: one message in each POST, and a JSON answer. There are no sessions and no streams."""

from contextlib import suppress

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from mcp_types import jsonrpc

from config.errors import Forbidden, GatewayError, InvalidParams, MethodNotAllowed, Unauthenticated
from gateway.bodies import read_json
from gateway.callers import Caller, identify
from gateway.edge import error_response, json_response
from gateway.faults import as_gateway_error
from gateway.mcp.discovery import challenge
from gateway.mcp.methods import result_of
from gateway.mcp.protocol import (
    BATCHING_VERSION,
    Json,
    ProtocolError,
    header_version,
    read_request,
)
from gateway.service import refuse_call

ROUTE = "mcp"
MAX_BATCH = 20


@csrf_exempt
def endpoint(request: HttpRequest) -> HttpResponse:
    try:
        if request.META.get("HTTP_ORIGIN", settings.PUBLIC_URL) != settings.PUBLIC_URL:
            raise Forbidden("A page of another site may not call this address.")
        # Clients look for the sign-in with a GET, or an empty `initialize`, and expect a 401.
        caller = identify(request, ROUTE)
        if request.method != "POST":
            raise MethodNotAllowed("Send each message in a POST. The server opens no streams.")
        return _answer_post(request, caller)
    except Exception as raised:
        return _refusal(request, as_gateway_error(raised))


def _answer_post(request: HttpRequest, caller: Caller) -> HttpResponse:
    try:
        body = read_json(request)
    except GatewayError as error:
        _audit_malformed(caller, error)
        unreadable = ProtocolError(jsonrpc.PARSE_ERROR, error.message)
        return json_response(unreadable.reply(None), error.status)
    is_batch = isinstance(body, list) and header_version(request.META) == BATCHING_VERSION
    reply: Json | list[Json] | None
    if is_batch and 0 < len(body) <= MAX_BATCH:
        reply, status = [each for sent in body if (each := _answer_in_batch(request, sent))], 200
    else:
        reply, status = _answer(request, caller, body)
    return json_response(reply, status) if reply else HttpResponse(status=202)


def _answer(request: HttpRequest, caller: Caller, message: object) -> tuple[Json | None, int]:
    try:
        if not (asked := read_request(message, request.META)):
            return None, 202
        return {"jsonrpc": "2.0", "id": asked.id, "result": result_of(caller, asked)}, 200
    except ProtocolError as error:
        if isinstance(message, dict) and message.get("method") == "tools/call":
            _audit_malformed(caller, InvalidParams(error.message))
        return error.reply(message), error.status


def _answer_in_batch(request: HttpRequest, message: object) -> Json | None:
    """Rights are read again for each. An HTTP error would hide the writes already made."""
    try:
        return _answer(request, identify(request, ROUTE), message)[0]
    except Exception as raised:
        error = as_gateway_error(raised)
        return ProtocolError(jsonrpc.INTERNAL_ERROR, error.message).reply(message)


def _audit_malformed(caller: Caller, error: GatewayError) -> None:
    """Raises only if something else went wrong first, such as the rate limit."""
    with suppress(type(error)):
        refuse_call(caller, error)


def _refusal(request: HttpRequest, error: GatewayError) -> HttpResponse:
    response = error_response(error)
    if isinstance(error, Unauthenticated):
        sent_one = "HTTP_AUTHORIZATION" in request.META
        response["WWW-Authenticate"] = challenge("invalid_token" if sent_one else "")
    elif error.reason == "token_scope":
        response["WWW-Authenticate"] = challenge("insufficient_scope")
    elif isinstance(error, MethodNotAllowed):
        response["Allow"] = "POST"
    return response
