"""Reads a JSON request body, within the gateway's limits."""

from typing import Any

import orjson
from django.http import HttpRequest

from config.errors import InvalidParams, TooLarge

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 32


def read_json(request: HttpRequest) -> Any:
    # Django reads nothing of a chunked body, which has no length.
    is_chunked = not request.META.get("CONTENT_LENGTH") and "wsgi.input_terminated" in request.META
    try:
        body = (request.META["wsgi.input"] if is_chunked else request).read(MAX_BYTES + 1)
    except OSError:
        raise InvalidParams("The request's body was cut off. Send it again.") from None
    return parse_json(body)


def parse_json(body: bytes) -> Any:
    if len(body) > MAX_BYTES:
        raise TooLarge("The request is larger than 1 MB. Send less.")
    try:
        value = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise InvalidParams(f"The body is not valid JSON in UTF-8: {error}.") from None
    check_json(value, body)
    return value


def check_json(value: object, encoded: bytes) -> None:
    """Refuse deep nesting and NUL. A look at the encoded form rules both out for most values."""
    if b"\\u0000" not in encoded and encoded.count(b"[") + encoded.count(b"{") <= MAX_DEPTH:
        return
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        if any(isinstance(item, str) and "\0" in item for item in level):
            raise InvalidParams("Text must not hold a NUL character. Remove it.")
        holders = [item for item in level if isinstance(item, dict | list)]
        if not holders:
            return
        level = [item for holder in holders for item in holder]
        level += [
            item for holder in holders if isinstance(holder, dict) for item in holder.values()
        ]
    raise InvalidParams(f"The JSON is nested more than {MAX_DEPTH} deep. Flatten it.")
