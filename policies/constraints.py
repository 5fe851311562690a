"""Constraints on a grant: a JSON Schema that a call's arguments must meet.

JSON Schema lets a missing value, or one of another type, pass a rule that does not apply to it.
Here a rule that cannot be evaluated refuses, so each schema is tightened before it is used.
"""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import jsonschema_rs
import orjson
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

_TYPE_OF_KEYWORD = {
    **dict.fromkeys(("minLength", "maxLength", "pattern", "format"), "string"),
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), "number"),
    **dict.fromkeys(("items", "contains", "minItems", "maxItems", "uniqueItems"), "array"),
    **dict.fromkeys(("properties", "required", "additionalProperties"), "object"),
    "multipleOf": "number",
}
_ONE_SCHEMA = ("items", "contains", "not", "if", "then", "else")
_MANY_SCHEMAS = ("allOf", "anyOf", "oneOf")
_KEYWORDS = {
    *_TYPE_OF_KEYWORD,
    *_ONE_SCHEMA,
    *_MANY_SCHEMAS,
    *("type", "enum", "const", "title", "description", "$schema", "$comment"),
}


def check_constraints(schema: Any, input_schema: Mapping[str, Any]) -> None:
    arguments = input_schema["properties"]
    if not isinstance(schema, dict) or not schema:
        raise ValidationError(_("Constraints are a JSON Schema object with at least one rule."))
    try:
        jsonschema_rs.Draft202012Validator(schema, offline=True)
        _validator(orjson.dumps(schema))
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        problem = str(error).partition("\n")[0]
        raise ValidationError(_("This is not a usable JSON Schema: %s") % problem) from None
    if unknown := _named_arguments(schema) - set(arguments):
        raise ValidationError(
            _("The tool has no argument %(name)s. It has: %(known)s.")
            % {"name": ", ".join(sorted(unknown)), "known": ", ".join(arguments)}
        )
    for name, value in _excluded_values(schema):
        declared = {**arguments[name], "$defs": input_schema.get("$defs", {})}
        if not jsonschema_rs.Draft202012Validator(declared, offline=True).is_valid(value):
            raise ValidationError(
                _("%(name)s is never %(value)s, so this rules nothing out.")
                % {"name": name, "value": orjson.dumps(value).decode()}
            )


def meets(schema: Any, arguments: Mapping[str, Any]) -> bool:
    try:
        return bool(schema) and _validator(orjson.dumps(schema)).is_valid(arguments)
    except (ValueError, TypeError, AttributeError, jsonschema_rs.ReferencingError):
        return False


@lru_cache(maxsize=1024)
def _validator(schema: bytes) -> jsonschema_rs.Draft202012Validator:
    return jsonschema_rs.Draft202012Validator(
        _tightened(orjson.loads(schema), negated=False),
        offline=True,
        validate_formats=True,
        ignore_unknown_formats=False,
        pattern_options=jsonschema_rs.RegexOptions(),
    )


def _tightened(schema: Any, *, negated: bool) -> Any:
    if isinstance(schema, bool):
        return schema
    if unknown := set(schema) - _KEYWORDS:
        raise ValueError(f"{min(unknown)!r} is not a keyword. Put arguments under 'properties'.")
    tight = dict(schema)
    for keyword in set(schema) & set(_ONE_SCHEMA):
        # Under `not` and `if`, a rule that does not apply already counts against the caller.
        flipped = keyword == "if" or negated != (keyword == "not")
        tight[keyword] = _tightened(schema[keyword], negated=flipped)
    for keyword in set(schema) & set(_MANY_SCHEMAS):
        tight[keyword] = [_tightened(part, negated=negated) for part in schema[keyword]]
    if properties := schema.get("properties"):
        tight["properties"] = {n: _tightened(p, negated=negated) for n, p in properties.items()}
    if not negated:
        needed = _presumed(schema)
        if "else" in schema and isinstance(schema.get("if"), dict):
            # A missing argument would meet the `if`, and so escape the `else`.
            needed |= _presumed(schema["if"])
        if needed:
            tight["required"] = sorted(needed.union(schema.get("required", ())))
        if types := {_TYPE_OF_KEYWORD[keyword] for keyword in schema.keys() & _TYPE_OF_KEYWORD}:
            tight["allOf"] = [*tight.get("allOf", ()), *({"type": name} for name in types)]
    return tight


def _presumed(schema: Any) -> set[str]:
    """The arguments that a schema has rules for, without saying that they must be present."""
    ruled = {name for name, part in schema.get("properties", {}).items() if part is not False}
    return ruled.difference(schema.get("required", ()))


def _named_arguments(schema: Any) -> set[str]:
    if isinstance(schema, bool):
        return set()
    parts = [schema[keyword] for keyword in ("not", "if", "then", "else") if keyword in schema]
    parts += [part for keyword in _MANY_SCHEMAS for part in schema.get(keyword, ())]
    own = {*schema.get("properties", ()), *schema.get("required", ())}
    return own.union(*map(_named_arguments, parts))


def _excluded_values(
    schema: Any, argument: str = "", *, negated: bool = False
) -> Iterator[tuple[str, Any]]:
    """Arguments' values under `not` and `if`, where one that is misspelt lets every call pass."""
    if isinstance(schema, bool):
        return
    if argument and negated:
        values = [*schema.get("enum", ()), *([schema["const"]] if "const" in schema else [])]
        yield from ((argument, value) for value in values)
    for name, part in () if argument else schema.get("properties", {}).items():
        yield from _excluded_values(part, name, negated=negated)
    for keyword in schema.keys() & {"not", "if", "then", "else"}:
        flipped = keyword == "if" or negated != (keyword == "not")
        yield from _excluded_values(schema[keyword], argument, negated=flipped)
    for part in (part for keyword in _MANY_SCHEMAS for part in schema.get(keyword, ())):
        yield from _excluded_values(part, argument, negated=negated)
