"""Turns a declared JSON Schema into a tool's argument model."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import jsonschema_rs
from pydantic import AfterValidator, Field, WithJsonSchema, create_model

from tools.arguments import Arguments, ListArguments, Search, takes_only_whole_numbers
from tools.connectors.spec import ArgumentSchema

GATEWAY_ARGUMENTS = ("limit", "cursor", "q")


def is_argument_name(name: str) -> bool:
    is_plain = name.isascii() and name.isidentifier() and not name.startswith(("_", "model_"))
    return is_plain and not hasattr(Arguments, name) and name not in GATEWAY_ARGUMENTS


def validator_of(schema: Mapping[str, Any]) -> jsonschema_rs.Draft202012Validator:
    return jsonschema_rs.Draft202012Validator(
        dict(schema), offline=True, validate_formats=True, mask="the value"
    )


def schema_problems(schema: Mapping[str, Any]) -> Iterator[str]:
    if not schema.keys() & {"type", "enum"}:
        yield "Give it a `type` or an `enum`."
    if isinstance(schema.get("required"), bool):
        yield "List required arguments under `arguments.required`."
        return
    if "'$ref':" in repr(schema):
        yield "Write the schema out: chat clients do not follow `$ref`."
        return
    try:
        validator = validator_of(schema)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        yield f"This is not a usable JSON Schema: {str(error).splitlines()[0]}."
        return
    for value in [*schema.get("enum", ()), schema.get("default")]:
        if value is not None and not validator.is_valid(value):
            yield f"Its own value {value!r} does not meet the schema."


def argument_model(
    declared: ArgumentSchema, *, is_list: bool, searched: tuple[str, ...] = ()
) -> type[Arguments]:
    fields: dict[str, Any] = {
        name: (_annotation(schema), ... if name in declared.required else schema.get("default"))
        for name, schema in declared.properties.items()
    }
    if searched:
        words = f"Words that must all appear in: {', '.join(searched)}."
        fields["q"] = (Search | None, Field(None, description=words))
    return create_model("Declared", __base__=ListArguments if is_list else Arguments, **fields)


def _annotation(schema: dict[str, Any]) -> Any:
    validator = validator_of(schema)

    def check(value: Any) -> Any:
        if error := next(validator.iter_errors(value), None):
            raise ValueError(error.message)
        # The gateway has made an integer of every float that is exactly one.
        if isinstance(value, float) and takes_only_whole_numbers(schema):
            raise ValueError("the number is too large to be exact")
        return value

    return Annotated[Any, AfterValidator(check), WithJsonSchema(schema)]
