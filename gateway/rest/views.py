from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import ViewSet

from accounts.models import TokenScope
from config.errors import GatewayError, InvalidParams
from gateway.bodies import read_json
from gateway.callers import Caller
from gateway.rest import serializers
from gateway.rest.schema import SingleObjectSchema
from gateway.rest.transport import caller_of
from gateway.service import call_tool, refuse_call
from tools.registry import registry


class MeViewSet(ViewSet):
    """Who the gateway takes you for."""

    schema = SingleObjectSchema()

    @extend_schema(responses=serializers.MeSerializer)
    def list(self, request: Request) -> Response:
        policy = caller_of(request).policy
        user = policy.user
        person = {name: getattr(user, name) for name in ("id", "username", "display_name", "email")}
        return Response(
            {
                "user": person,
                "roles": sorted(policy.roles),
                "casdoor_sub": user.casdoor_sub,
                "department_id": user.department_id or None,
                "region": user.region or None,
            }
        )


def capabilities(caller: Caller) -> list[dict[str, Any]]:
    return [
        {
            "key": tool.key,
            "category": registry().systems[tool.system].category,
            "display_name": tool.display_name,
            "description": tool.description,
            "input_schema": tool.input_schema,
            "allowed": True,
        }
        for tool in (caller.policy.tools if TokenScope.TOOLS_CALL in caller.scopes else ())
    ]


class CapabilitiesViewSet(ViewSet):
    """The tools that you can call. Each call is checked again."""

    schema = SingleObjectSchema()

    @extend_schema(responses=serializers.CapabilitiesSerializer)
    def list(self, request: Request) -> Response:
        return Response({"tools": capabilities(caller_of(request))})


class CallViewSet(ViewSet):
    """Call a tool. You get only your rows and your fields."""

    get_serializer = serializer_class = serializers.CallSerializer

    @extend_schema(
        parameters=[OpenApiParameter("Idempotency-Key", location="header")],
        responses={200: serializers.AnswerSerializer},
    )
    def create(self, request: Request) -> Response:
        caller = caller_of(request)
        try:
            body = read_json(request._request)
            if (
                not isinstance(body, dict)
                or not isinstance(body.get("tool"), str)
                or body.keys() - {"tool", "params"}
            ):
                raise InvalidParams('Send {"tool": "<key>", "params": {...}}, and nothing else.')
        except GatewayError as error:
            refuse_call(caller, error)
        key = request.META.get("HTTP_IDEMPOTENCY_KEY")
        tool, params = body["tool"], body.get("params")
        encoded = request.accepted_renderer.format == "json"
        return Response(call_tool(caller, tool, params, idempotency_key=key, encoded=encoded))
