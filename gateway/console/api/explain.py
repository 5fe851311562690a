"""Why a call is allowed or refused, and who can see a record."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.models import User
from config.errors import InvalidParams, NotFound
from gateway.console.api.base import AdminViewSet
from gateway.console.api.results import ExplanationSerializer, ViewersSerializer
from gateway.rest.schema import SingleObjectSchema
from policies.access import entries_named, who_can_see
from policies.explain import why, why_request


class QuestionViewSet(AdminViewSet):
    schema = SingleObjectSchema()
    pagination_class = None
    filter_backends = []


class WhyQuery(serializers.Serializer[Any]):
    user = serializers.CharField(required=False, help_text="A username, or a user's id.")
    tool = serializers.CharField(required=False)
    record = serializers.CharField(default="", help_text="A record's id or number.")
    request_id = serializers.CharField(required=False, help_text="In place of the others.")


class WhyViewSet(QuestionViewSet):
    """Each step of a decision, the rule that settled it, and what would change it.

    Ask with `?user=&tool=`, with `&record=` if you like, or with `?request_id=`.
    """

    query_serializer = WhyQuery
    serializer_class = ExplanationSerializer

    @extend_schema(parameters=[WhyQuery])
    def list(self, request: Request) -> Response:
        match self.query:
            case {"request_id": request_id}:
                explanation = why_request(request_id, roles=self.viewer_roles)
            case {"user": name, "tool": tool, "record": record}:
                user = User.objects.filter(username=name).first()
                explanation = why(user.pk if user else name, tool, record, roles=self.viewer_roles)
            case _:
                raise InvalidParams("Give `user` and `tool`, or `request_id`.")
        return Response(ExplanationSerializer(explanation).data)


class WhoCanSeeQuery(serializers.Serializer[Any]):
    source_system = serializers.CharField()
    entity_type = serializers.CharField()
    record = serializers.CharField(help_text="A record's id or number.")
    limit = serializers.IntegerField(default=200, min_value=1, max_value=100_000)


class WhoCanSeeViewSet(QuestionViewSet):
    """The people who can see a record. Ask with `?source_system=&entity_type=&record=`."""

    query_serializer = WhoCanSeeQuery
    serializer_class = ViewersSerializer

    @extend_schema(parameters=[WhoCanSeeQuery])
    def list(self, request: Request) -> Response:
        query = self.query
        found = entries_named(query["source_system"], query["entity_type"], query["record"])
        if not found:
            raise NotFound("The record is not in the identity map.")
        if len(found) > 1:
            ids = ", ".join(entry.source_entity_id for entry in found)
            raise InvalidParams(f"Several records have this number. Give one's id: {ids}.")
        viewers = who_can_see(found[0], roles=self.viewer_roles, limit=query["limit"])
        return Response(ViewersSerializer(viewers).data)
