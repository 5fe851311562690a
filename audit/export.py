"""Audit rows as a stream of JSON Lines or CSV."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import orjson
from django.db.models import QuerySet

from audit.models import AuditLog
from audit.rows import ROWS_PER_PAGE, read_lines

CONTENT_TYPES = {"jsonl": "application/x-ndjson", "csv": "text/csv; charset=utf-8"}
COLUMNS = [field.name for field in AuditLog._meta.fields]


def stream(rows: QuerySet[AuditLog], format: str, *, newest_first: bool = False) -> Iterator[bytes]:
    """`rows` must not be sliced. Each chunk ends with a whole row."""
    lines = (line for _, line in read_lines(rows, newest_first=newest_first))
    if format == "csv":
        # Without the byte-order mark, Excel garbles Chinese names.
        yield "\ufeff".encode() + _csv([COLUMNS])
    while page := list(islice(lines, ROWS_PER_PAGE)):
        if format == "csv":
            yield _csv([_cell(row[name]) for name in COLUMNS] for row in map(orjson.loads, page))
        else:
            yield b"\n".join(page) + b"\n"


def as_spreadsheet_text(text: str) -> str:
    """A leading quote keeps a spreadsheet from running the text as a formula."""
    is_risky = text.startswith(("\t", "\r", "\n")) or text.lstrip().startswith(
        tuple("=+-@＝＋－＠")
    )
    return f"'{text}" if is_risky else text


def _cell(value: Any) -> str:
    if value is None:
        return ""
    return as_spreadsheet_text(value) if isinstance(value, str) else orjson.dumps(value).decode()


def _csv(rows: Iterable[list[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue().encode()
