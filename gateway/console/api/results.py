"""The shapes of explanations and previews."""

from typing import Any

from rest_framework import serializers
from rest_framework.serializers import BooleanField, CharField, DateTimeField, IntegerField


class Result(serializers.Serializer[Any]):
    pass


def _texts(**options: Any) -> serializers.ListField:
    return serializers.ListField(child=CharField(), **options)


class RuleRefSerializer(Result):
    kind = CharField(help_text="`tool_permission`, `data_scope` or `field_policy`.")
    id = IntegerField()
    text = CharField()
    role = CharField(allow_null=True)
    expires_at = DateTimeField(allow_null=True)


class DecisionStepSerializer(Result):
    name = CharField()
    title = CharField()
    passed = BooleanField()
    text = CharField()
    rules = RuleRefSerializer(many=True)
    remedy = CharField()


class LoggedSerializer(Result):
    audit_id = IntegerField()
    at = DateTimeField()
    action = CharField()
    outcome = CharField()
    code = CharField()
    reason = CharField()
    text = CharField()
    rules = _texts()


class ExplanationSerializer(Result):
    user_id = CharField()
    username = CharField()
    tool = CharField()
    record = CharField()
    entry_id = IntegerField(allow_null=True)
    allowed = BooleanField(help_text="Under the rules as they stand now.")
    steps = DecisionStepSerializer(many=True)
    logged = LoggedSerializer(allow_null=True)


class ViewerSerializer(Result):
    user_id = CharField()
    username = CharField()
    display_name = CharField()
    tools = _texts()
    rules = RuleRefSerializer(many=True)


class ViewersSerializer(Result):
    total = IntegerField()
    viewers = ViewerSerializer(many=True)


class ToolAccessSerializer(Result):
    key = CharField()
    allowed = BooleanField()
    verdict = CharField()
    text = CharField()
    rules = RuleRefSerializer(many=True)


class ScopeAccessSerializer(Result):
    entity = CharField()
    sentence = CharField()
    records = IntegerField()
    is_capped = BooleanField(help_text="Whether there are more records than were counted.")
    rule = RuleRefSerializer()


class FieldAccessSerializer(Result):
    rows = CharField()
    field = CharField()
    policy = CharField()
    rule = RuleRefSerializer()


class WithFields(Result):
    """A serializer cannot declare a field named `fields`, so it is added here."""

    of_fields: type[Result]

    def get_fields(self) -> dict[str, Any]:
        return {**super().get_fields(), "fields": self.of_fields(many=True)}


class AccessSerializer(WithFields):
    """What one person is given."""

    user_id = CharField()
    username = CharField()
    roles = _texts()
    tools = ToolAccessSerializer(many=True)
    scopes = ScopeAccessSerializer(many=True)
    of_fields = FieldAccessSerializer


class SpanSerializer(Result):
    least = IntegerField()
    most = IntegerField()


class RecordChangeSerializer(Result):
    entity = CharField()
    gained = SpanSerializer(allow_null=True, help_text="For each person. Null if not counted.")
    lost = SpanSerializer(allow_null=True)


class FieldChangeSerializer(Result):
    rows = CharField()
    field = CharField()
    before = CharField(help_text="A policy, or empty for a field that is shown.")
    after = CharField()


class GroupSerializer(WithFields):
    """People who are affected alike."""

    people = IntegerField()
    usernames = _texts()
    roles_gained = _texts()
    roles_lost = _texts()
    tools_gained = _texts()
    tools_lost = _texts()
    tools_constrained = _texts()
    records = RecordChangeSerializer(many=True)
    of_fields = FieldChangeSerializer


class ImpactSerializer(Result):
    rows = serializers.DictField(child=IntegerField())
    people = IntegerField()
    groups = GroupSerializer(many=True)
    caveats = _texts()
    lines = _texts()
