"""A grant's constraints as rows of argument, condition and value, in place of JSON Schema."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import orjson
from django.core.exceptions import ValidationError
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from gateway.workspace.inputs import as_typed

CONDITIONS = {
    "enum": _("is one of"),
    "maximum": _("is at most"),
    "minimum": _("is at least"),
    "maxLength": _("has at most this many characters"),
}


class Limit(NamedTuple):
    argument: str
    condition: str
    value: str

    def __str__(self) -> str:
        return f"{self.argument} {CONDITIONS[self.condition]} {self.value}"


def limits_in(schema: Any, arguments: Mapping[str, Any]) -> list[Limit] | None:
    """None if rows cannot say exactly what the schema does."""
    try:
        limits = [
            Limit(argument, condition, ", ".join(map(as_typed, v if condition == "enum" else [v])))
            for argument, conditions in (schema or {}).get("properties", {}).items()
            for condition, v in conditions.items()
        ]
        return limits if schema_of(limits, arguments) == schema else None
    except (AttributeError, TypeError, ValidationError):
        return None


def schema_of(limits: Iterable[Limit], arguments: Mapping[str, Any]) -> dict[str, Any] | None:
    """`arguments` are the properties of the tool's input schema."""
    properties: dict[str, dict[str, Any]] = {}
    for argument, condition, text in limits:
        if argument not in arguments or condition not in CONDITIONS:
            raise ValidationError(gettext("This tool has no argument %s.") % argument)
        conditions = properties.setdefault(argument, {})
        if condition in conditions:
            raise ValidationError(gettext("%s has the same condition twice.") % argument)
        conditions[condition] = _value(argument, condition, text, arguments[argument])
    return {"properties": properties} if properties else None


def _value(argument: str, condition: str, text: str, declared: Mapping[str, Any]) -> Any:
    options = declared.get("anyOf", [declared])
    is_text = not any(o.get("type") in ("integer", "number", "boolean") for o in options)
    if condition != "enum":
        if is_text != (condition == "maxLength"):
            raise ValidationError(gettext("That condition does not fit %s.") % argument)
        return _number(text)
    values = [value.strip() for value in text.replace("，", ",").split(",") if value.strip()]
    known = [choice for option in options for choice in option.get("enum", ())]
    if is_text and known and not set(values) <= set(known):
        raise ValidationError(gettext("Choose from: %s.") % ", ".join(map(as_typed, known)))
    return values if is_text else [_number(value) for value in values]


def _number(text: str) -> Any:
    try:
        if isinstance(number := orjson.loads(text), int | float):
            return number
    except orjson.JSONDecodeError:
        pass
    raise ValidationError(gettext("%s is not a number.") % text)
