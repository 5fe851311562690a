"""How Django REST framework signs callers in, reads and writes JSON, and answers errors."""

from collections.abc import Mapping
from typing import IO, Any, cast

import orjson
from django.core.exceptions import PermissionDenied
from django.http import Http404
from rest_framework import exceptions
from rest_framework.authentication import SessionAuthentication
from rest_framework.parsers import BaseParser
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.encoders import JSONEncoder

from config import errors
from gateway.bodies import read_json
from gateway.callers import Caller, identify
from gateway.edge import request_id
from gateway.faults import as_gateway_error

_ERROR_OF_STATUS = {
    error.status: error
    for error in (
        errors.Unauthenticated,
        errors.Forbidden,
        errors.NotFound,
        errors.MethodNotAllowed,
    )
}
_encode_other = JSONEncoder().default


def caller_of(request: Request) -> Caller:
    return cast(Caller, request.auth)


class CallerAuthentication(SessionAuthentication):
    """`request.auth` is the `Caller`. A view names its way in with a `route` attribute."""

    def authenticate(self, request: Request) -> tuple[Any, Caller] | None:
        view = (request.parser_context or {}).get("view")
        try:
            caller = identify(request._request, getattr(view, "route", "rest"))
        except errors.Unauthenticated:
            if "HTTP_AUTHORIZATION" in request.META:
                raise
            return None
        if caller.author.credential != "session":
            return caller, caller
        self.enforce_csrf(request._request)  # type: ignore[arg-type]
        return request._request.user, caller


class JsonParser(BaseParser):
    media_type = "application/json"
    renderer_class = JSONRenderer

    def parse(
        self,
        stream: IO[Any],
        media_type: str | None = None,
        parser_context: Mapping[str, Any] | None = None,
    ) -> Any:
        return read_json((parser_context or {})["request"]._request)


class JsonRenderer(JSONRenderer):
    def render(
        self,
        data: Any,
        accepted_media_type: str | None = None,
        renderer_context: Mapping[str, Any] | None = None,
    ) -> bytes:
        if data is None:
            return b""
        indented = orjson.OPT_INDENT_2 if (renderer_context or {}).get("indent") else 0
        return orjson.dumps(
            data, _encode_other, indented | orjson.OPT_UTC_Z | orjson.OPT_NON_STR_KEYS
        )


def answer_error(raised: Exception, context: Mapping[str, Any]) -> Response:
    error = _translated(raised)
    return Response(error.body(request_id.get()), error.status, headers=error_headers(error))


def error_headers(error: errors.GatewayError) -> dict[str, str]:
    if isinstance(error, errors.Unauthenticated):
        return {"WWW-Authenticate": "Bearer"}
    wait = error.details.get("retry_after")
    return {"Retry-After": str(wait)} if isinstance(wait, int) else {}


def _translated(raised: Exception) -> errors.GatewayError:
    match raised:
        case exceptions.NotAuthenticated():
            return errors.Unauthenticated()
        case Http404():
            return errors.NotFound()
        case PermissionDenied():
            return errors.Forbidden()
        case exceptions.ValidationError(detail=detail):
            fields = detail if isinstance(detail, dict) else {"body": detail}
            told = " ".join(f"{name}: {_sentences(problem)}" for name, problem in fields.items())
            return errors.InvalidParams(
                told.replace("non_field_errors: ", ""), details=dict(fields)
            )
        case exceptions.APIException(status_code=status, detail=detail):
            return _ERROR_OF_STATUS.get(status, errors.InvalidParams)(str(detail))
    return as_gateway_error(raised)


def _sentences(problem: object) -> str:
    if isinstance(problem, dict | list):
        return " ".join(map(_sentences, problem.values() if isinstance(problem, dict) else problem))
    return str(problem)
