from typing import Any

from config.errors import InvalidParams
from gateway.callers import Caller


class NotUnderstood(InvalidParams):
    pass


def actions_for(
    caller: Caller, request: str, selected: dict[str, Any]
) -> list[tuple[str, dict[str, Any]]]:
    raise NotUnderstood("This request was not understood.")
