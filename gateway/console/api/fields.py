"""The parts that the admin API's serializers are made of."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models
from rest_framework import serializers

from accounts.models import Role, User
from config.moments import check_year
from policies.codes import meant_code, shown_code

MOST_LISTED = 1000


class Moment(serializers.DateTimeField):
    def enforce_timezone(self, value: datetime) -> datetime:
        check_year(value)
        return super().enforce_timezone(value)


class CustomerCode(serializers.CharField):
    def __init__(self, **options: Any) -> None:
        text = "Masked unless you are a super admin. Sending the masked value back changes nothing."
        super().__init__(help_text=text, allow_blank=True, required=False, **options)

    def to_representation(self, value: str) -> Any:
        return shown_code(value, self.context["roles"])


class Key(serializers.PrimaryKeyRelatedField[Any]):
    """Names a row by its key, which must be text."""

    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, str):
            self.fail("incorrect_type", data_type=type(data).__name__)
        try:
            return super().to_internal_value(data)
        except ValidationError:
            self.fail("does_not_exist", pk_value=data)


def user_key(**options: Any) -> Key:
    return Key(queryset=User.objects.all(), allow_null=True, required=False, **options)


def role_key(**options: Any) -> Key:
    return Key(queryset=Role.objects.all(), **options)


def code_meant(sent: str | None, stored: str | None) -> str:
    return str(meant_code(sent, stored) or "")


class Closed(serializers.Serializer[Any]):
    """Refuses fields that it does not know, where DRF would drop them in silence."""

    def to_internal_value(self, data: Any) -> Any:
        given = data if isinstance(data, Mapping) else {}
        if unknown := given.keys() - self.fields.keys():
            raise serializers.ValidationError(
                {name: ["There is no such field."] for name in sorted(unknown)[:20]}
            )
        for name, value in given.items():
            # DRF would look up every item first, while all other changes wait.
            if isinstance(value, list) and len(value) > MOST_LISTED:
                raise serializers.ValidationError({name: [f"Give at most {MOST_LISTED} items."]})
        return super().to_internal_value(data)


class RowSerializer(Closed, serializers.ModelSerializer[Any]):
    serializer_field_mapping = {
        **serializers.ModelSerializer.serializer_field_mapping,
        models.DateTimeField: Moment,
    }
    # The fields that say which thing a row is about. They are set once.
    fixed: tuple[str, ...] = ()

    def build_standard_field(self, field_name: str, model_field: Any) -> Any:
        kind, options = super().build_standard_field(field_name, model_field)
        # The browsable API's form would otherwise offer a new user as inactive.
        if isinstance(model_field, models.BooleanField):
            options["initial"] = model_field.default
        return kind, options

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        for name in self.fixed:
            if self.instance and name in attrs and attrs[name] != getattr(self.instance, name):
                raise serializers.ValidationError({name: "This cannot be changed."})
        return attrs
