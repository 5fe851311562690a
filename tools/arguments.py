"""The base of every tool's argument model, and the schema published from it."""

from collections.abc import Mapping
from datetime import date, datetime
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

MAX_LIMIT = 500
PAGING_ARGUMENTS = frozenset({"limit", "cursor"})

Line = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=20_000)]
# Models often send an empty search to mean "everything".
Search = Annotated[str, StringConstraints(strip_whitespace=True, max_length=500)]


def _from_iso(value: object) -> object:
    """Pydantic would read "2026" or "20261230" as seconds since 1970."""
    if not isinstance(value, str):
        return value
    try:
        is_day = len(value) <= len("YYYY-MM-DD")
        return date.fromisoformat(value) if is_day else datetime.fromisoformat(value.upper())
    except ValueError:
        raise ValueError("it must be a real date, as YYYY-MM-DD") from None


Day = Annotated[date, BeforeValidator(_from_iso)]
DayOrMoment = Annotated[date | datetime, BeforeValidator(_from_iso)]


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)


class ListArguments(Arguments):
    limit: int = Field(20, ge=1, le=MAX_LIMIT, description="The most rows to return.")
    cursor: str | None = Field(
        None,
        max_length=8000,
        description="`meta.next_cursor` of the last answer, to go on. Keep the other arguments.",
    )


class _PlainSchema(GenerateJsonSchema):
    """Leaves out titles and `null` alternatives, which several model APIs refuse."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        described = super().default_schema(schema)
        return {key: value for key, value in described.items() if value is not None}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def schema_of(model: type[Arguments]) -> dict[str, Any]:
    schema = model.model_json_schema(schema_generator=_PlainSchema)
    return {key: value for key, value in schema.items() if key not in ("title", "description")}


def takes_only_whole_numbers(schema: Mapping[str, Any]) -> bool:
    if (stated := schema.get("type")) is None:
        listed = set(map(type, schema.get("enum", ())))
        return int in listed and float not in listed
    kinds = stated if isinstance(stated, list) else [stated]
    return "integer" in kinds and "number" not in kinds
