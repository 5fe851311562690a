"""Systems, tools, and the three kinds of rule."""

from typing import Any

from django.db.models import QuerySet
from django.utils.functional import cached_property
from django_filters import rest_framework as filters
from rest_framework import serializers

from accounts.models import Role, User
from gateway.console.api.base import EditableViewSet, ResourceViewSet
from gateway.console.api.fields import Key, RowSerializer, role_key
from policies.codes import meant_scope, shown_scope
from policies.models import DataScope, FieldPolicy, System, Tool, ToolPermission
from policies.sentences import scope_sentences
from tools.registry import registry

SUBJECTS = {"role": Role, "user": User}


def _declared(name: str) -> serializers.CharField:
    return serializers.CharField(source=f"declared.{name}", read_only=True, allow_null=True)


class SystemSerializer(RowSerializer):
    is_configured = serializers.BooleanField(read_only=True)

    class Meta:
        model = System
        fields = ("key", "is_enabled", "auto_map", "is_configured", "last_sync")
        read_only_fields = ("key",)


class SystemViewSet(EditableViewSet):
    """The upstream systems. Their addresses and keys are the operator's, and are not here."""

    queryset = System.objects.all()
    serializer_class = SystemSerializer


class ToolSerializer(RowSerializer):
    category = serializers.SerializerMethodField()
    display_name = _declared("display_name")
    description = _declared("description")
    effect = _declared("effect")
    input_schema = serializers.DictField(
        source="declared.input_schema", read_only=True, allow_null=True
    )

    class Meta:
        model = Tool
        fields = (
            *("key", "is_enabled", "requires_confirmation"),
            *("category", "display_name", "description", "effect", "input_schema"),
        )
        read_only_fields = ("key",)

    def get_category(self, tool: Tool) -> str | None:
        return registry().systems[tool.declared.system].category if tool.declared else None


class ToolFilter(filters.FilterSet):  # type: ignore[misc]
    system = filters.CharFilter(method="of_system", label="System")

    class Meta:
        model = Tool
        fields = ("is_enabled", "requires_confirmation")

    def of_system(self, tools: QuerySet[Tool], name: str, key: str) -> QuerySet[Tool]:
        return tools.filter(key__startswith=f"{key}.")


class ToolViewSet(EditableViewSet):
    """The tools that adapters and connectors declare."""

    queryset = Tool.objects.all()
    serializer_class = ToolSerializer
    filterset_class = ToolFilter


class SubjectRuleSerializer(RowSerializer):
    subject_type = serializers.ChoiceField(list(SUBJECTS))
    subject_id = serializers.CharField(help_text="A role's key, or a user's id.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        kind = attrs.pop("subject_type", None) or self.instance.subject_type  # type: ignore[union-attr]
        key = attrs.pop("subject_id", None) or self.instance.subject_id  # type: ignore[union-attr]
        try:
            subject = Key(queryset=SUBJECTS[kind]._default_manager.all()).to_internal_value(key)
        except serializers.ValidationError:
            raise serializers.ValidationError({"subject_id": f"There is no such {kind}."}) from None
        return {**attrs, "role": None, "user": None, kind: subject}


class SubjectFilter(filters.FilterSet):  # type: ignore[misc]
    subject_type = filters.ChoiceFilter(
        method="of_type", choices=[(kind, kind) for kind in SUBJECTS], label="Subject type"
    )
    subject_id = filters.CharFilter(method="of_subject", label="A role's key, or a user's id")

    def of_type(self, rules: QuerySet[Any], name: str, kind: str) -> QuerySet[Any]:
        return rules.exclude(**{kind: None})

    def of_subject(self, rules: QuerySet[Any], name: str, key: str) -> QuerySet[Any]:
        try:
            return rules.filter(user=serializers.UUIDField().to_internal_value(key))
        except serializers.ValidationError:
            return rules.filter(role=key)


class ToolPermissionSerializer(SubjectRuleSerializer):
    tool = Key(queryset=Tool.objects.all())

    class Meta:
        model = ToolPermission
        fields = ("id", "subject_type", "subject_id", "tool", "allow", "constraints", "expires_at")


class ToolPermissionFilter(SubjectFilter):
    tool = filters.CharFilter()
    allow = filters.BooleanFilter()


class ToolPermissionViewSet(ResourceViewSet):
    """Who may call which tool. A deny beats every allow."""

    queryset = ToolPermission.objects.all()
    serializer_class = ToolPermissionSerializer
    filterset_class = ToolPermissionFilter


class Scope(serializers.JSONField):
    def to_representation(self, value: Any) -> Any:
        return shown_scope(value, self.context["roles"])


class DataScopeSerializer(SubjectRuleSerializer):
    scope = Scope(help_text='`{"all": true}`, or attributes that must all match.')
    sentence = serializers.SerializerMethodField()

    class Meta:
        model = DataScope
        fields = (
            *("id", "subject_type", "subject_id", "source_system", "entity_type", "scope"),
            *("sentence", "expires_at"),
        )

    def get_sentence(self, rule: DataScope) -> str:
        return self._sentences[rule.pk]

    @cached_property
    def _sentences(self) -> dict[int, str]:
        rules: Any = self.parent.instance if self.parent else [self.instance]
        texts = scope_sentences([rule.scope for rule in rules], self.context["roles"])
        return {rule.pk: text for rule, text in zip(rules, texts, strict=True)}

    def validate_scope(self, sent: Any) -> Any:
        return meant_scope(sent, self.instance and self.instance.scope)


class DataScopeFilter(SubjectFilter):
    source_system = filters.CharFilter()
    entity_type = filters.CharFilter()


class DataScopeViewSet(ResourceViewSet):
    """Which records a role or a user reaches. Separate scopes are alternatives."""

    queryset = DataScope.objects.all()
    serializer_class = DataScopeSerializer
    filterset_class = DataScopeFilter


class FieldPolicySerializer(RowSerializer):
    role_keys = role_key(
        source="roles", many=True, required=False, help_text="The roles that still see the field."
    )

    class Meta:
        model = FieldPolicy
        fields = ("id", "source_system", "entity_type", "field_path", "policy", "role_keys")


class FieldPolicyFilter(filters.FilterSet):  # type: ignore[misc]
    class Meta:
        model = FieldPolicy
        fields = ("source_system", "entity_type", "field_path", "policy")


class FieldPolicyViewSet(ResourceViewSet):
    """Which fields are dropped, masked, hashed or scrubbed, and who still sees them."""

    queryset = FieldPolicy.objects.prefetch_related("roles")
    serializer_class = FieldPolicySerializer
    filterset_class = FieldPolicyFilter
