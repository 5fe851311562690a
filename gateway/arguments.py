"""Checks a call's arguments against the tool's model."""

import orjson
from pydantic import ValidationError

from config.errors import InvalidParams
from gateway.bodies import check_json
from tools.arguments import Arguments
from tools.shapes import Tool

PROBLEMS_TOLD = 10


def parse_arguments(tool: Tool, params: object) -> Arguments:
    if not isinstance(params, dict | None):
        raise InvalidParams("The arguments must be a JSON object.")
    # Models write null for an argument that they mean to leave out.
    known = tool.input_schema["properties"]
    given = {n: value for n, value in (params or {}).items() if value is not None or n not in known}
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
            problems.setdefault(name, hint if is_unknown else problem["msg"])
        told = " ".join(f"`{name}`: {text.rstrip('.')}." for name, text in problems.items())
        raise InvalidParams(
            f"Correct the arguments and call again. {told}",
            details=problems,
            reason=" ".join(name for name in problems if name in known),
        ) from None
