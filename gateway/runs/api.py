"""`/api/copilot/`."""

from typing import Any

from django.core.exceptions import ValidationError
from django.utils import translation
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.decorators import action
from rest_framework.exceptions import NotFound
from rest_framework.pagination import CursorPagination
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import GenericViewSet, ViewSet

from accounts.models import TokenScope
from config.errors import GatewayError, InvalidParams
from gateway.bodies import read_json
from gateway.callers import Caller
from gateway.rest.schema import SingleObjectSchema
from gateway.rest.serializers import Shape
from gateway.rest.transport import caller_of
from gateway.rest.views import capabilities
from gateway.runs import serializers
from gateway.runs.access import operation
from gateway.runs.execution import EXECUTE_SCOPES, cancel_run, execute_run, renewed
from gateway.runs.models import MAX_STEPS, OPEN_STATES, Run
from gateway.runs.planning import Body, Context, create_run, parse_body, plan_steps
from gateway.runs.reading import outline, read_run, with_results
from gateway.runs.steps import needs_approval
from gateway.runs.store import matching, runs_of
from gateway.runs.text.intents import READERS, examples_of
from gateway.service import refuse_call
from tools.registry import registry
from tools.shapes import Effect

KEY_HEADER = OpenApiParameter("Idempotency-Key", location="header", required=True)


class Confirmation(Body):
    confirmed: bool = False


class Selection(Body):
    context: Context | None = None


class Nothing(Body):
    pass


def body_of(request: Request, kind: type[Body] | None = None) -> Any:
    """No body counts as an empty one."""
    try:
        has_body = request.META.get("CONTENT_LENGTH") not in (None, "", "0")
        is_chunked = "HTTP_TRANSFER_ENCODING" in request.META
        body = read_json(request._request) if has_body or is_chunked else {}
        return parse_body(kind, body) if kind else body
    except GatewayError as error:
        refuse_call(caller_of(request), error)


class NewestFirst(CursorPagination):
    ordering = "-created_at"
    page_size, page_size_query_param, max_page_size = 20, "limit", 100

    def paginate_queryset(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super().paginate_queryset(*arguments, **options)
        except (NotFound, ValidationError, OverflowError):
            raise InvalidParams("Send `cursor` as `next` or `previous` gave it.") from None


class HistoryViewSet(GenericViewSet[Run]):
    """Your runs that are over, newest first, without their results."""

    route = "copilot"
    queryset = Run.objects.none()
    pagination_class = NewestFirst
    serializer_class: Any = serializers.RunSerializer
    left_out: tuple[str, ...] = OPEN_STATES

    @extend_schema(
        parameters=[serializers.RunSearchSerializer],
        responses=serializers.RunSerializer(many=True),
    )
    def list(self, request: Request) -> Response:
        caller = caller_of(request)
        with operation(caller, "list", TokenScope.COPILOT_READ):
            search = serializers.RunSearchSerializer(data=request.query_params)
            search.is_valid(raise_exception=True)
            with runs_of(caller.author.user_id) as runs:
                runs = matching(runs, search.validated_data.get("q", ""))
                if state := search.validated_data.get("state"):
                    runs = runs.filter(state=state)
                page = self.paginate_queryset(runs.exclude(state__in=self.left_out)) or []
        return self.get_paginated_response([outline(caller, run) for run in page])


class RunViewSet(HistoryViewSet):
    """Plans of tool calls. A plan is stored first, and runs once, when you execute it."""

    serializer_class = serializers.WishSerializer
    left_out = ()

    @extend_schema(
        parameters=[KEY_HEADER],
        responses={200: serializers.RunSerializer, 201: serializers.RunSerializer},
    )
    def create(self, request: Request) -> Response:
        caller, key = caller_of(request), request.headers.get("Idempotency-Key")
        with translation.override("en"):
            run, is_new = create_run(caller, body_of(request), key)
        show = with_results if TokenScope.COPILOT_READ in caller.scopes else outline
        return Response(show(caller, run), 201 if is_new else 200)

    @extend_schema(responses=serializers.RunSerializer)
    def retrieve(self, request: Request, pk: str) -> Response:
        return Response(read_run(caller_of(request), pk))

    @extend_schema(responses=serializers.RunSerializer)
    @action(["POST"], detail=True, serializer_class=serializers.ExecuteSerializer)
    def execute(self, request: Request, pk: str) -> Response:
        """Run the plan to its end. One with a write or external step needs `confirmed`."""
        caller = caller_of(request)
        run = execute_run(caller, pk, confirmed=body_of(request, Confirmation).confirmed)
        return Response(with_results(renewed(caller), run, just_ran=True))

    @extend_schema(request=None, responses=serializers.RunSerializer)
    @action(["POST"], detail=True, serializer_class=Shape)
    def cancel(self, request: Request, pk: str) -> Response:
        """Cancel a plan that has not started."""
        caller = caller_of(request)
        body_of(request, Nothing)
        return Response(outline(caller, cancel_run(caller, pk)))


class CapabilitiesViewSet(ViewSet):
    """What a plan of yours can do. A POST also checks the records in its `context`."""

    route = "copilot"
    schema = SingleObjectSchema()
    serializer_class = serializers.SelectionSerializer

    @extend_schema(responses=serializers.CopilotCapabilitiesSerializer)
    def list(self, request: Request) -> Response:
        return Response(_capabilities(caller_of(request)))

    @extend_schema(responses={200: serializers.CopilotCapabilitiesSerializer})
    def create(self, request: Request) -> Response:
        caller, context = caller_of(request), body_of(request, Selection).context
        answer = _capabilities(caller)
        selected = context.model_dump(exclude_none=True) if context else {}
        plan_steps(caller, [(READERS[name], {name: value}) for name, value in selected.items()])
        return Response(answer)


def _capabilities(caller: Caller) -> dict[str, Any]:
    with operation(caller, "capabilities", TokenScope.COPILOT_READ):
        tools = capabilities(caller)
    for tool in tools:
        key, effect = tool["key"], registry().tools[tool["key"]].effect
        confirms = effect is not Effect.READ or needs_approval(caller.policy, key)
        tool.update(effect=effect, requires_confirmation=confirms, examples=examples_of(key))
    can_execute = caller.scopes.issuperset(EXECUTE_SCOPES)
    return {"tools": tools, "max_steps": MAX_STEPS, "can_execute": can_execute}
