"""Reading rows in bulk, in the one form that is hashed, exported and archived.

Every seal ever made depends on this form, which is the same on SQLite and PostgreSQL.
"""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import orjson
from django.db import OperationalError, connection
from django.db.models import F, Func, QuerySet, TextField
from django.db.models.functions import Cast

from audit.models import AuditLog

# A row's id and its line of JSON.
Line = tuple[int, bytes]

ROWS_PER_PAGE = 1000

# To the millisecond, which is what survives `dumpdata`.
_TIME = {
    "postgresql": """to_char(%(expressions)s AT TIME ZONE 'UTC',
        'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')""",
    "sqlite": "replace(substr(%(expressions)s || '.000', 1, 23), ' ', 'T') || 'Z'",
}


def time_as_text() -> Func:
    return Func(F("at"), template=_TIME[connection.vendor], output_field=TextField())


def as_text(column: str) -> Cast:
    """Spares the ORM's converters, which would cost more than all the rest."""
    return Cast(column, TextField())


def read_values(
    rows: QuerySet[AuditLog], *columns: Any, newest_first: bool = False
) -> Iterator[tuple[Any, ...]]:
    """The id and `columns` of each row. No cursor or transaction stays open between pages."""
    order, beyond = ("-id", "id__lt") if newest_first else ("id", "id__gt")
    rest = rows
    while True:
        page = _fetch(rest.order_by(order).values_list("id", *columns)[:ROWS_PER_PAGE])
        yield from page
        if len(page) < ROWS_PER_PAGE:
            return
        # Of two bounds on the id SQLite seeks to the first, so this one must lead.
        rest = AuditLog.objects.filter(**{beyond: page[-1][0]}) & rows


def _fetch(page: QuerySet[AuditLog, tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    try:
        return list(page)
    except OperationalError as error:
        if not str(error).startswith("Could not decode"):
            raise
    # SQLite stores text that is not UTF-8 if it is written by hand.
    connection.connection.text_factory = _text_or_bytes
    try:
        return list(page)
    finally:
        connection.connection.text_factory = str


def _text_or_bytes(stored: bytes) -> str | bytes:
    try:
        return stored.decode()
    except UnicodeDecodeError:
        return stored


def read_lines(rows: QuerySet[AuditLog], *, newest_first: bool = False) -> Iterator[Line]:
    values = read_values(
        rows,
        *(time_as_text(), "request_id", as_text("user_id"), "username", "tool_key", "action"),
        *(as_text("request"), as_text("response_summary"), "outcome", as_text("meta")),
        newest_first=newest_first,
    )
    for pk, at, request_id, user, name, tool, action, request, summary, outcome, meta in values:
        if user and len(user) == 32:
            user = f"{user[:8]}-{user[8:12]}-{user[12:16]}-{user[16:20]}-{user[20:]}"
        row = {
            "action": action,
            "at": at,
            "id": pk,
            "meta": meta,
            "outcome": outcome,
            "request": request,
            "request_id": request_id,
            "response_summary": summary,
            "tool_key": tool,
            "user_id": user,
            "username": name,
        }
        try:
            row["meta"], row["request"] = orjson.loads(meta), orjson.loads(request)
            row["response_summary"] = orjson.loads(summary)
            line = orjson.dumps(row, option=orjson.OPT_SORT_KEYS)
            if b"+" in line or b"-0.0" in line:
                line = orjson.dumps(_plain_numbers(row), option=orjson.OPT_SORT_KEYS)
        except (orjson.JSONDecodeError, orjson.JSONEncodeError, RecursionError):
            # Only a row written by hand can be unreadable, and it must not stop the sealing.
            row.update(meta=meta, request=request, response_summary=summary)
            line = orjson.dumps(row, default=repr)
        yield pk, line


def _plain_numbers(value: Any) -> Any:
    """PostgreSQL spells 1e+16 out and has no negative zero, while SQLite keeps what it is given."""
    if isinstance(value, dict):
        return {key: _plain_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain_numbers(item) for item in value]
    if isinstance(value, float):
        return orjson.Fragment(f"{Decimal(repr(value)):f}") if abs(value) >= 1e16 else value + 0.0
    return value
