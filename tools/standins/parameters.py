"""Query and path values, refused the way FastAPI refuses them."""

import re
from typing import Any

from tools.standins.server import Refusal, Request


def invalid(kind: str, place: str, name: str, message: str, given: Any) -> Refusal:
    problem = {"type": kind, "loc": [place, name], "msg": message, "input": given}
    return Refusal(422, {"detail": [problem]})


def integer(text: str, name: str, place: str = "path") -> int:
    try:
        return int(text)
    except ValueError:
        raise invalid("int_parsing", place, name, "Input should be a valid integer", text) from None


def number(request: Request, name: str, default: int = 0) -> int:
    return integer(request.query.get(name, str(default)), name, "query")


def flag(request: Request, name: str, *, default: bool = False) -> bool:
    text = request.query.get(name, str(default)).lower()
    if text in ("true", "1", "yes", "on"):
        return True
    if text in ("false", "0", "no", "off"):
        return False
    raise invalid("bool_parsing", "query", name, "Input should be a valid boolean", text)


def required(request: Request, name: str, pattern: str) -> str:
    text = request.query.get(name)
    if text is None:
        raise invalid("missing", "query", name, "Field required", None)
    if not re.fullmatch(pattern, text):
        message = f"String should match pattern '{pattern}'"
        raise invalid("string_pattern_mismatch", "query", name, message, text)
    return text


def paging(request: Request, default_size: int) -> tuple[int, int]:
    page, size = number(request, "page", 1), number(request, "page_size", default_size)
    for name, value in (("page", page), ("page_size", size)):
        if value < 1:
            message = "Input should be greater than or equal to 1"
            raise invalid("greater_than_equal", "query", name, message, str(value))
    if size > 500:
        message = "Input should be less than or equal to 500"
        raise invalid("less_than_equal", "query", "page_size", message, str(size))
    return page, size
