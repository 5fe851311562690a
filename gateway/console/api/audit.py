"""The audit log."""

from contextlib import suppress
from datetime import time
from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers

from audit.models import AuditLog, Outcome
from audit.search import search
from config.moments import read_moment
from gateway.console.api.base import ReadableViewSet
from gateway.console.api.fields import Moment
from gateway.console.records.selections import logged_id


class AuditSerializer(serializers.ModelSerializer[AuditLog]):
    class Meta:
        model = AuditLog
        fields = (
            *("id", "at", "request_id", "user_id", "username", "tool_key", "action", "request"),
            *("response_summary", "outcome", "meta"),
        )


class LastMoment(Moment):
    """A date means its whole day, as it does for `audit export`."""

    def to_internal_value(self, value: Any) -> Any:
        with suppress(ValueError):
            value = read_moment(value, day_at=time.max)
        return super().to_internal_value(value)


class AuditQuery(serializers.Serializer[Any]):
    user = serializers.CharField(required=False, help_text="A username.")
    tool = serializers.CharField(required=False)
    outcome = serializers.ChoiceField(Outcome.values, required=False)
    action = serializers.CharField(
        required=False, help_text="Also `filter` or `mask`, for the calls that did so."
    )
    record = serializers.CharField(required=False, help_text="A record's id or number.")
    request_id = serializers.CharField(required=False)

    def validate_record(self, reference: str) -> str:
        return logged_id(reference)

    def get_fields(self) -> dict[str, Any]:
        return {
            **super().get_fields(),
            "from": Moment(source="since", required=False),
            "to": LastMoment(source="until", required=False),
        }


@extend_schema_view(list=extend_schema(parameters=[AuditQuery]))
class AuditViewSet(ReadableViewSet):
    """Every call, refusal and change, newest first.

    Filter by `user`, `tool`, `outcome`, `action`, `record`, `request_id`, `from` and `to`.
    """

    queryset = AuditLog.objects.all()
    serializer_class = AuditSerializer
    query_serializer = AuditQuery
    ordering = "-id"

    def filter_queryset(self, queryset: Any) -> Any:
        return search(**self.query)
