"""The shapes of the API's bodies, for its schema and its browsable pages."""

from typing import Any

from rest_framework import serializers

Shape = serializers.Serializer[Any]


class PersonSerializer(Shape):
    id = serializers.UUIDField()
    username = serializers.CharField()
    display_name = serializers.CharField(allow_blank=True)
    email = serializers.CharField(allow_blank=True)


class MeSerializer(Shape):
    user = PersonSerializer()
    roles = serializers.ListField(child=serializers.CharField())
    casdoor_sub = serializers.CharField(allow_null=True)
    department_id = serializers.CharField(allow_null=True)
    region = serializers.CharField(allow_null=True)


class CapabilitySerializer(Shape):
    key = serializers.CharField()
    category = serializers.CharField()
    display_name = serializers.CharField()
    description = serializers.CharField()
    input_schema = serializers.DictField()
    allowed = serializers.BooleanField()


class CapabilitiesSerializer(Shape):
    tools = CapabilitySerializer(many=True)


class CallSerializer(Shape):
    tool = serializers.CharField(initial="gongdan.get_own_tickets")
    params = serializers.DictField(required=False, allow_null=True, initial={"limit": 5})


class AnswerMetaSerializer(Shape):
    request_id = serializers.CharField()
    filtered_count = serializers.IntegerField(allow_null=True)
    dropped_count = serializers.IntegerField(allow_null=True)
    masked_fields = serializers.ListField(child=serializers.CharField())
    next_cursor = serializers.CharField(required=False, allow_null=True)
    total = serializers.IntegerField(required=False, allow_null=True)
    incomplete = serializers.CharField(required=False, allow_null=True)


class AnswerSerializer(Shape):
    data = serializers.JSONField(help_text="An array for a list, otherwise an object.")  # type: ignore[assignment]
    meta = AnswerMetaSerializer()
