"""The identity map."""

from typing import Any

from django.db.models import Model, QuerySet
from django_filters import rest_framework as filters
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.roles import SUPER_ADMIN
from config.errors import Forbidden, NotFound
from gateway.console.api.base import IF_MATCH, PREVIEW, ResourceViewSet
from gateway.console.api.fields import CustomerCode, RowSerializer, code_meant, user_key
from gateway.console.records.selections import records_named
from gateway.rest.transport import caller_of
from policies.codes import is_masked, shown_code
from policies.directory import Directory
from policies.entries import WRITABLE, effective_attributes, write_attribute
from policies.models import IdentityMap
from policies.models.identity import PINNABLE
from policies.scopes import compile_reach

IDENTITY = ("source_system", "entity_type", "source_entity_id")


def _text() -> serializers.CharField:
    return serializers.CharField(max_length=255, allow_blank=True, allow_null=True, required=False)


class StatedSerializer(serializers.Serializer[Any]):
    """What the upstream says, whether or not a pin overrides it."""

    customer_id = CustomerCode(source="stated_customer")
    region = serializers.CharField(source="stated_region")
    sales_account = serializers.CharField(source="stated_sales")
    operation_account = serializers.CharField(source="stated_operation")


@extend_schema_field({"type": "array", "items": {"type": "string", "enum": list(PINNABLE)}})
class Pins(serializers.ListField):
    child = serializers.ChoiceField(PINNABLE)

    def get_attribute(self, instance: IdentityMap) -> list[str]:
        return instance.pins


class EntrySerializer(RowSerializer):
    fixed = IDENTITY
    tenant_id = _text()
    customer_id = CustomerCode(max_length=255, allow_null=True)
    owner_user_id = user_key(source="owner_user")
    department_id = _text()
    sales_user_id = user_key(source="sales_user")
    operation_user_id = user_key(source="operation_user")
    region = _text()
    visibility_level = _text()
    pinned = Pins(
        required=False,
        help_text="If you send this, an attribute that you leave as it was is pinned only if "
        "it is listed here.",
    )
    stated = StatedSerializer(source="*", read_only=True)

    class Meta:
        model = IdentityMap
        fields = ("id", *IDENTITY, "alias", *WRITABLE, "metadata", "pinned", "stated")

    def to_representation(self, instance: IdentityMap) -> dict[str, Any]:
        attributes = effective_attributes(instance, self.context["directory"])
        attributes["customer_id"] = shown_code(attributes["customer_id"], self.context["roles"])
        return {**super().to_representation(instance), **attributes}

    def validate_customer_id(self, sent: str | None) -> str | None:
        code_meant(sent, self.instance and self.instance.match_customer)
        return sent

    def create(self, validated_data: dict[str, Any]) -> IdentityMap:
        return self.update(IdentityMap(), validated_data)

    def update(self, instance: IdentityMap, validated_data: dict[str, Any]) -> IdentityMap:
        directory, pinned = self.context["directory"], validated_data.pop("pinned", None)
        if pinned is not None:
            holds = effective_attributes(instance, directory)
            for name in set(instance.pins) - set(pinned):
                instance.unpin(name)
            for name in sorted(set(pinned) - set(instance.pins)):
                instance.pin(name, holds[name])
        for name, value in validated_data.items():
            attribute = f"{name}_id" if name.endswith("_user") else name
            value = value.pk if isinstance(value, Model) else value
            if attribute not in WRITABLE:
                setattr(instance, name, value)
            elif pinned is None and instance.pk and not is_masked(value):
                instance.pin(attribute, value)
            else:
                write_attribute(instance, attribute, value, directory)
        instance.save()
        return instance


class EntryFilter(filters.FilterSet):  # type: ignore[misc]
    record = filters.CharFilter(method="named", label="A record's id or number")
    pinned = filters.BooleanFilter(method="with_pins", label="Has a pin")
    owner_user_id = filters.UUIDFilter(method="holding", label="Creator's id")
    sales_user_id = filters.UUIDFilter(method="holding", label="Salesperson's id")
    operation_user_id = filters.UUIDFilter(method="holding", label="Engineer's or operator's id")
    department_id = filters.CharFilter(method="holding", label="Department")
    customer_id = filters.CharFilter(method="with_code", label="Customer code (super admins only)")
    region = filters.CharFilter("match_region", label="Region")

    class Meta:
        model = IdentityMap
        fields = (*IDENTITY, "alias", "tenant_id", "visibility_level")

    def named(self, entries: Any, name: str, reference: str) -> QuerySet[IdentityMap]:
        return entries & records_named(reference)  # type: ignore[no-any-return]

    def with_code(self, entries: Any, name: str, code: str) -> Any:
        # The answer would tell whether a guessed code is a real one, and whose.
        if SUPER_ADMIN not in caller_of(self.request).policy.roles:
            raise Forbidden("Only a super admin can filter by a customer code.")
        return entries.filter(match_customer=code)

    def with_pins(self, entries: Any, name: str, wanted: bool) -> Any:
        return entries.exclude(pinned="") if wanted else entries.filter(pinned="")

    def holding(self, entries: Any, attribute: str, value: object) -> Any:
        if str(value).startswith("$"):
            return entries.none()
        reach = compile_reach({"filter": {attribute: str(value)}}, None, Directory())
        return entries.in_reach(reach)


class EntryViewSet(ResourceViewSet):
    """Who owns each upstream record.

    The attributes are those that hold. What you write is pinned, and a pin beats the upstream.
    """

    queryset = IdentityMap.objects.all()
    serializer_class = EntrySerializer
    filterset_class = EntryFilter

    @extend_schema(
        parameters=[PREVIEW, IF_MATCH, OpenApiParameter("attribute", str, "path", enum=PINNABLE)],
        responses=EntrySerializer,
    )
    @action(["DELETE"], detail=True, url_path="pins/(?P<attribute>[^/]+)")
    def unpin(self, request: Request, pk: str, attribute: str) -> Response:
        """Let an attribute follow the upstream again."""

        def release(body: Any) -> IdentityMap:
            entry: IdentityMap = self.get_object()
            if attribute not in entry.pins:
                raise NotFound("The entry has no such pin.")
            entry.unpin(attribute)
            entry.save()
            return entry

        return self.write(release)
