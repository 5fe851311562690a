"""Appending to the audit log."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import orjson
from django.db import DEFAULT_DB_ALIAS, connections
from django.utils import timezone

from audit.models import Outcome
from config.database import SharedTrip, run_statement

COLUMNS = (
    "at, request_id, user_id, username, tool_key, action, request, response_summary, outcome, meta"
)
PLACEHOLDERS = f"({', '.join(['%s'] * 10)})"
ROWS_PER_STATEMENT = 1000


@dataclass(frozen=True, slots=True)
class Author:
    """Who is acting, and by which way in. The gateway's own jobs and commands have no user id."""

    route: str
    request_id: str = ""
    user_id: str | None = None
    username: str = ""
    credential: str = ""


@dataclass(slots=True)
class Event:
    """An audit row to be. It must hold no secret, customer code, free text or upstream body."""

    author: Author
    action: str
    outcome: str = Outcome.OK
    tool_key: str = ""
    request: Mapping[str, Any] = field(default_factory=dict)
    response_summary: Mapping[str, Any] = field(default_factory=dict)
    meta: Mapping[str, Any] = field(default_factory=dict)


def append(*events: Event) -> None:
    """Write the events together. Outside a transaction they are committed on return."""
    now = connections[DEFAULT_DB_ALIAS].ops.adapt_datetimefield_value(timezone.now())
    _commit([_values(event, now) for event in events])


def _values(event: Event, now: object) -> tuple[object, ...]:
    author = event.author
    meta = {"route": author.route, "credential": author.credential, **event.meta}
    return (
        now,
        author.request_id,
        author.user_id and author.user_id.replace("-", ""),
        author.username,
        event.tool_key,
        event.action,
        _json(event.request),
        _json(event.response_summary),
        str(event.outcome),
        _json(meta),
    )


def _json(value: Mapping[str, Any]) -> str:
    # PostgreSQL refuses a NUL, and one bad row would fail every row that shares its statement.
    text = orjson.dumps(value, default=str).decode()
    if "\\u0000" in text:
        text = text.replace("\\\\", "\\u005c").replace("\\u0000", "\\ufffd")
    return text


def _insert(groups: list[list[tuple[object, ...]]]) -> None:
    rows = list(chain.from_iterable(groups))
    for start in range(0, len(rows), ROWS_PER_STATEMENT):
        part = rows[start : start + ROWS_PER_STATEMENT]
        values = ", ".join([PLACEHOLDERS] * len(part))
        run_statement(
            f"INSERT INTO audit_auditlog ({COLUMNS}) VALUES {values}",
            list(chain.from_iterable(part)),
        )


_commit = SharedTrip(_insert)
