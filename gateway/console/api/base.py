"""What every route of the admin API shares: who may use it, its pages, and its guarded writes."""

from collections.abc import Callable
from hashlib import sha256
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Model
from django.utils.functional import cached_property
from django.utils.http import parse_etags, quote_etag
from django_filters.rest_framework import BooleanFilter, DjangoFilterBackend
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import exceptions, mixins, serializers
from rest_framework.pagination import CursorPagination
from rest_framework.permissions import SAFE_METHODS, BasePermission
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView
from rest_framework.viewsets import GenericViewSet

from audit.log import Event, append
from audit.models import Outcome
from config.errors import Conflict, Forbidden, InvalidParams, Outdated
from gateway.console.api.results import ImpactSerializer
from gateway.rest.transport import caller_of
from policies.changes import Change, guarded_change
from policies.directory import Directory
from policies.impact import previewing

PREVIEW = OpenApiParameter(
    "preview",
    bool,
    description="Save nothing, and answer 200 with who would gain or lose what (an `Impact`).",
)
IF_MATCH = OpenApiParameter(
    "If-Match",
    str,
    "header",
    description="The `ETag` that the row had when you read it. If it has changed, you get 412.",
)


class Pages(CursorPagination):
    page_size = 100
    max_page_size = 1000
    page_size_query_param = "limit"

    def get_ordering(self, request: Request, queryset: Any, view: Any) -> tuple[str, ...]:
        return (view.ordering,)

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> Any:
        try:
            cursor = self.decode_cursor(request)
            if cursor and "\0" in str(cursor.position):
                raise ValueError
            return super().paginate_queryset(queryset, request, view)
        except (exceptions.NotFound, ValueError, ValidationError):
            raise InvalidParams("This cursor is not from this list. Start again.") from None


class IsAdmin(BasePermission):
    """The browsable API asks this too, before it draws a form."""

    def has_permission(self, request: Request, view: APIView) -> bool:
        try:
            if request.auth:
                caller_of(request).require_admin()
        except Forbidden:
            return False
        return bool(request.auth)


class AdminsOnly(APIView):
    route = "admin_api"
    permission_classes = [IsAdmin]

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        try:
            super().initial(request, *args, **kwargs)
        except exceptions.PermissionDenied:
            if request.auth:
                _require_admin(request)
            raise


def _require_admin(request: Request) -> None:
    caller = caller_of(request)
    try:
        caller.require_admin()
    except Forbidden as refusal:
        asked = {"view": request.resolver_match and request.resolver_match.url_name}
        meta = {"code": refusal.code, "reason": refusal.reason}
        append(Event(caller.author, "deny", Outcome.DENIED, request=asked, meta=meta))
        raise


class AdminViewSet(AdminsOnly, GenericViewSet[Any]):
    pagination_class: type[Pages] | None = Pages
    filter_backends = [DjangoFilterBackend]
    lookup_value_regex = "[^/]+"
    ordering = "pk"
    # Query parameters that no filter set describes.
    query_serializer: type[serializers.Serializer[Any]] = serializers.Serializer

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        if "\0" in request.path:
            raise InvalidParams("Text must not hold a NUL character. Remove it.")
        self._check_query(request)

    def _check_query(self, request: Request) -> None:
        """A misspelt filter would list everything, and a misspelt `preview` would save."""
        filters = getattr(getattr(self, "filterset_class", None), "base_filters", {})
        known = {"format", "cursor", "limit", *filters, *self.query_serializer().fields}
        if request.method not in SAFE_METHODS:
            known.add("preview")
        if unknown := request.query_params.keys() - known:
            raise InvalidParams(
                f"There is no parameter {min(unknown)!r}. Use: {', '.join(sorted(known))}."
            )
        for name, value in request.query_params.items():
            if len(request.query_params.getlist(name)) > 1:
                raise InvalidParams(f"Give `{name}` once.")
            is_flag = name == "preview" or (value and isinstance(filters.get(name), BooleanFilter))
            if is_flag and value not in ("true", "false"):
                raise InvalidParams(f"`{name}` is true or false.")

    @cached_property
    def query(self) -> dict[str, Any]:
        given = {name: value for name, value in self.request.query_params.items() if value}
        serializer = self.query_serializer(data=given)
        serializer.is_valid(raise_exception=True)
        return dict(serializer.validated_data)

    @property
    def viewer_roles(self) -> frozenset[str]:
        return caller_of(self.request).policy.roles

    def get_serializer_context(self) -> dict[str, Any]:
        roles = self.viewer_roles if getattr(self.request, "auth", None) else ()
        return {**super().get_serializer_context(), "roles": roles, "directory": Directory()}

    def get_object(self) -> Any:
        """A write asks under the lock, so nothing can come between this check and its save."""
        row = super().get_object()
        if (seen := self.request.headers.get("If-Match")) is not None:
            # A proxy that compresses an answer marks its tag as weak.
            tags = {tag.removeprefix("W/") for tag in parse_etags(seen)}
            if tags.isdisjoint({"*", self.show(row)["ETag"]}):
                raise Outdated(reason="changed_meanwhile")
        return row

    def show(self, row: Model, status: int = 200) -> Response:
        # The class's own, since an action may take another kind of body.
        serializer: Any = type(self).serializer_class
        data = serializer(row, context=self.get_serializer_context()).data
        tag = quote_etag(sha256(JSONRenderer().render(data)).hexdigest()[:32])
        return Response(data, status, headers={"ETag": tag})

    def write(self, change: Callable[[Any], Model | None], status: int = 200) -> Response:
        """Give the request's body to `change`, and answer with the object that it returns."""
        # Read before the lock is taken, so that a slow client holds up nobody.
        body = self.request.data
        author = caller_of(self.request).author
        if self.request.query_params.get("preview") == "true":
            with previewing(author) as preview:
                change(body)
            return Response(ImpactSerializer(preview.impact).data)
        answer = Response(status=204)

        def read_back(_: Change) -> None:
            """Under the lock, or the tag could vouch for the next writer's change too."""
            nonlocal answer
            if written is not None:
                answer = self.show(self.get_queryset().get(pk=written.pk), status)

        with guarded_change(author) as guarded:
            written = change(body)
            guarded.when_applied.append(read_back)
        return answer

    def save(self, body: Any, instance: Model | None = None, *, partial: bool = False) -> Model:
        serializer: Any = self.get_serializer(instance, data=body, partial=partial)
        if not serializer.is_valid():
            for problems in serializer.errors.values():
                if taken := [p for p in problems if getattr(p, "code", "") == "unique"]:
                    raise Conflict(str(taken[0]), reason="exists")
            raise exceptions.ValidationError(serializer.errors)
        saved: Model = serializer.save()
        return saved

    def remove(self, instance: Model) -> None:
        instance.delete()


class ReadableViewSet(mixins.ListModelMixin, AdminViewSet):
    def retrieve(self, request: Request, pk: str) -> Response:
        return self.show(self.get_object())


class EditableViewSet(ReadableViewSet):
    @extend_schema(parameters=[PREVIEW, IF_MATCH])
    def update(self, request: Request, pk: str) -> Response:
        return self.write(lambda body: self.save(body, self.get_object()))

    @extend_schema(parameters=[PREVIEW, IF_MATCH])
    def partial_update(self, request: Request, pk: str) -> Response:
        return self.write(lambda body: self.save(body, self.get_object(), partial=True))


class ResourceViewSet(EditableViewSet):
    @extend_schema(parameters=[PREVIEW])
    def create(self, request: Request) -> Response:
        return self.write(self.save, 201)

    @extend_schema(parameters=[PREVIEW, IF_MATCH])
    def destroy(self, request: Request, pk: str) -> Response:
        return self.write(lambda body: self.remove(self.get_object()))
