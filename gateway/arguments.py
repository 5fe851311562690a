"""Checks a call's arguments against the tool's model."""

import re
from typing import Any

import orjson
from pydantic import ValidationError

from config.errors import InvalidParams
from gateway.bodies import check_json
from tools.arguments import Arguments, takes_only_whole_numbers
from tools.shapes import Tool

PROBLEMS_TOLD = 10
# From here on, a float may have been rounded to another record's id.
EXACT_FLOATS = 2**53


def parse_arguments(tool: Tool, params: object) -> Arguments:
    if not isinstance(params, dict | None):
        raise InvalidParams("The arguments must be a JSON object.")
    # Models write null for an argument that they mean to leave out.
    known = tool.input_schema["properties"]
    given = {
        name: _with_integers(value, known.get(name))
        for name, value in (params or {}).items()
        if value is not None or name not in known
    }
    try:
        encoded = orjson.dumps(given)
    except orjson.JSONEncodeError:
        raise InvalidParams("The arguments must be JSON, with text in valid Unicode.") from None
    check_json(given, encoded)
    try:
        return tool.arguments.model_validate_json(encoded)
    except ValidationError as error:
        problems: dict[str, str] = {}
        for problem in error.errors(include_input=False, include_url=False)[:PROBLEMS_TOLD]:
            name = str(problem["loc"][0])[:50] if problem["loc"] else "arguments"
            is_unknown = problem["type"] == "extra_forbidden" and name not in known
            hint = f"No such argument; there are: {', '.join(known)}"
            problems.setdefault(
                name, hint if is_unknown else _advice(tool, name, given, problem["msg"])
            )
        told = " ".join(f"`{name}`: {text.rstrip('.')}." for name, text in problems.items())
        raise InvalidParams(
            f"Correct the arguments and call again. {told}",
            details=problems,
            reason=" ".join(name for name in problems if name in known),
        ) from None


def _with_integers(value: Any, schema: Any) -> Any:
    """JSON Schema counts 5.0 as an integer, and some model APIs write every number that way."""
    if not isinstance(schema, dict):
        return value
    if isinstance(value, list):
        return [_with_integers(item, schema.get("items")) for item in value]
    if isinstance(value, dict):
        known = schema.get("properties", {})
        return {name: _with_integers(item, known.get(name)) for name, item in value.items()}
    is_whole = type(value) is float and value.is_integer() and abs(value) < EXACT_FLOATS
    return int(value) if is_whole and takes_only_whole_numbers(schema) else value


def _advice(tool: Tool, name: str, given: dict[str, Any], problem: str) -> str:
    """Told only that a value is too short, a model makes one up."""
    schema, value = tool.input_schema, given.get(name)
    if not isinstance(value, str):
        return problem
    if not value.strip() and name not in schema.get("required", ()):
        return "It cannot be empty. If you have no value for it, leave it out"
    takes_number = schema["properties"][name].get("type") in ("integer", "number")
    if takes_number and re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", value):
        return "Send the number without quotes"
    return problem
