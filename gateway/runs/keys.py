"""Idempotency keys."""

import re
from hashlib import sha256
from typing import NamedTuple

import orjson

from config.errors import InvalidParams


class Claim(NamedTuple):
    """A request, and the key that it was sent under (blank if none), as digests."""

    key: str
    request: str


def claim_of(key: str | None, request: object) -> Claim:
    if key is not None and not re.fullmatch(r"[ -~]{1,255}", key):
        raise InvalidParams("An `Idempotency-Key` is 1 to 255 ASCII characters, such as a UUID.")
    return Claim(
        sha256(key.encode()).hexdigest() if key else "",
        sha256(orjson.dumps(request, option=orjson.OPT_SORT_KEYS)).hexdigest(),
    )
