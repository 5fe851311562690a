"""Repeats an argument's rules in its description.

Of a person's own tool server, Open WebUI shows the model only each argument's type and
description, and nothing of an argument that has no type.
"""

import json
from typing import Any

# Lengths and patterns would cost more words than they save. A refusal names them.
LABELS = {
    "enum": "One of",
    "const": "Always",
    "format": "Format",
    "minimum": "Minimum",
    "maximum": "Maximum",
    "maxItems": "Most items",
    "default": "Default",
    "examples": "For example",
}
TYPES = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
    type(None): "null",
}


def spelled_out(schema: Any) -> Any:
    """A copy that accepts the same values."""
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    if rules := [_sentence(keyword, schema[keyword]) for keyword in LABELS if keyword in schema]:
        copy["description"] = " ".join([schema.get("description", ""), *rules]).strip()
    if kinds := sorted({TYPES[type(value)] for value in schema.get("enum", ())}):
        copy.setdefault("type", kinds if len(kinds) > 1 else kinds[0])
    if "properties" in schema:
        copy["properties"] = {name: spelled_out(s) for name, s in schema["properties"].items()}
    if "items" in schema:
        copy["items"] = spelled_out(schema["items"])
    for keyword in schema.keys() & {"allOf", "anyOf", "oneOf"}:
        copy[keyword] = [spelled_out(each) for each in schema[keyword]]
    return copy


def _sentence(keyword: str, stated: Any) -> str:
    values = stated if keyword in ("enum", "examples") else [stated]
    return f"{LABELS[keyword]}: {', '.join(json.dumps(v, ensure_ascii=False) for v in values)}."
