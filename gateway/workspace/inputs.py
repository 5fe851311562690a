"""A tool's form, drawn from its schema. It only converts: the service checks the arguments."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import orjson

from gateway.workspace.wording import field_label, prose

LONGEST_LINE = 500

Schema = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Input:
    name: str
    schema: Schema
    is_required: bool
    value: str

    @property
    def label(self) -> str:
        return field_label(self.name)

    @property
    def choices(self) -> list[str]:
        values = [True, False] if self.schema.get("type") == "boolean" else self.schema.get("enum")
        return [as_typed(value) for value in values or ()]

    @property
    def is_lines(self) -> bool:
        return _is_lines(self.schema)

    @property
    def widget(self) -> str:
        kind = self.schema.get("type")
        if self.choices:
            return "select"
        if kind in ("array", "object") or self.schema.get("maxLength", 0) > LONGEST_LINE:
            return "textarea"
        if kind in ("integer", "number"):
            return "number"
        formats = {option.get("format") for option in self.schema.get("anyOf", [self.schema])}
        # A date picker would silently drop a prefilled time of day.
        return "date" if "date" in formats and len(self.value) in (0, 10) else "text"

    @property
    def default(self) -> str:
        return as_typed(self.schema.get("default", ""))

    @property
    def example(self) -> str:
        return as_typed(next(iter(self.schema.get("examples", ())), ""))

    @property
    def help(self) -> str:
        return prose(self.schema.get("description", ""))


def inputs_of(schema: Schema, typed: Mapping[str, str]) -> list[Input]:
    """Required arguments first and the page size last. The cursor belongs to "next page"."""
    required = schema.get("required", ())
    inputs = [
        Input(name, described, name in required, typed.get(name, ""))
        for name, described in schema["properties"].items()
        if name != "cursor"
    ]
    return sorted(inputs, key=lambda one: (not one.is_required, one.name == "limit"))


def arguments_of(schema: Schema, typed: Mapping[str, str]) -> dict[str, Any]:
    """An empty box is an argument left out. What does not convert goes on, to be refused."""
    described = schema["properties"]
    return {name: _value(described.get(name, {}), text) for name, text in typed.items() if text}


def _value(schema: Schema, text: str) -> Any:
    # Browsers send every line break as CRLF.
    text = text.replace("\r\n", "\n")
    if _is_lines(schema):
        return [line.strip() for line in text.split("\n") if line.strip()]
    if "enum" in schema:
        return next((choice for choice in schema["enum"] if as_typed(choice) == text), text)
    if any(map(_takes_text, schema.get("anyOf", [schema]))):
        return text
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return text


def _takes_text(schema: Schema) -> bool:
    stated = schema.get("type", "string")
    return "string" in (stated if isinstance(stated, list) else [stated])


def _is_lines(schema: Schema) -> bool:
    return schema.get("type") == "array" and schema.get("items", {}).get("type") == "string"


def as_typed(value: object) -> str:
    """A JSON value as a person would type it into a form."""
    return value if isinstance(value, str) else orjson.dumps(value).decode()
