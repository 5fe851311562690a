"""Lays out a `{data, meta}` answer for people to read."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

import orjson
from django.utils import timezone
from django.utils.translation import gettext as _

from gateway.workspace.wording import english_label, field_label, value_label
from policies.scrub import HIDDEN
from tools.records import Row

MAIN_COLUMNS = 6
LONG_TEXT = 40
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d[\d:.]*(Z|[+-]\d\d:\d\d)?")
_LINK = re.compile(r"https?://\S+")
# Fields that hold one of a few fixed values, which the catalogue may have words for.
_CODED = re.compile(r"(status|priority|tier|role|phase|env|^note)$", re.IGNORECASE)
# The columns that say most about a row, by how their label ends. The rest are a click away.
_TELLING = [
    re.compile(rf"(^| )({words})$")
    for words in (
        "^id|number|title|^date",
        "name|^customer id",
        "status",
        "description|content|snippet|summary|url|link",
        "cost|amount|price|currency|quantity|product",
        "created at|industry|priority|region|provider|author role",
    )
]
_LAST_KINDS = ("empty", "table")


class Cell(NamedTuple):
    # empty, masked, number, moment, link, status, text, long or table
    kind: str
    text: str = ""
    table: "Table | None" = None


class Column(NamedTuple):
    path: str
    label: str
    is_restricted: bool


Fields = list[tuple[Column, Cell]]


@dataclass(frozen=True, slots=True)
class Table:
    columns: list[Column]
    # Each row's main fields, and all of its fields if there are more.
    rows: list[tuple[Fields, Fields]]

    @property
    def has_more(self) -> bool:
        return any(everything for _main, everything in self.rows)


@dataclass(frozen=True, slots=True)
class Layout:
    table: Table | None
    record: Fields
    json: str


def lay_out(answer: Mapping[str, Any]) -> Layout:
    data, restricted = answer["data"], answer["meta"].get("masked_fields", ())
    json = orjson.dumps(answer, option=orjson.OPT_INDENT_2).decode()
    if isinstance(data, list):
        return Layout(_table(data, "", restricted), [], json)
    return Layout(None, sorted(_fields(data, "", restricted), key=_rank), json)


def _fields(
    row: Row, root: str, restricted: Collection[str], prefix: str = ""
) -> Iterator[tuple[Column, Cell]]:
    for name, value in row.items():
        path = prefix + name
        if isinstance(value, dict) and value:
            yield from _fields(value, root, restricted, f"{path}.")
        else:
            column = Column(path, field_label(path), root + path in restricted)
            yield column, _cell(value, root + path, restricted)


def _cell(value: Any, path: str, restricted: Collection[str]) -> Cell:
    match value:
        case None | "" | []:
            return Cell("empty")
        case bool():
            return Cell("text", _("Yes") if value else _("No"))
        case int() | float():
            return Cell("number", str(value))
        case str():
            return _text_cell(value, path)
        case list() if all(isinstance(item, dict) for item in value):
            return Cell("table", table=_table(value, f"{path}.", restricted))
        case list() if all(isinstance(item, str) for item in value):
            return _text_cell("\n".join(value), path)
    return Cell("long", orjson.dumps(value).decode()) if value else Cell("empty")


def _text_cell(text: str, path: str) -> Cell:
    if text == HIDDEN:
        return Cell("masked")
    if _LINK.fullmatch(text):
        return Cell("link", text)
    if _MOMENT.fullmatch(text):
        try:
            moment = datetime.fromisoformat(text)
            local = timezone.localtime(moment) if moment.tzinfo else moment
        except (ValueError, OverflowError):
            return Cell("text", text)
        return Cell("moment", local.strftime("%Y-%m-%d %H:%M %Z").strip())
    if _CODED.search(path):
        text = value_label(text)
    # Bytes are a better guide to width than characters, of which Chinese has wide ones.
    if len(text.encode()) > LONG_TEXT or "\n" in text:
        return Cell("long", text)
    return Cell("status" if path.lower().endswith("status") else "text", text)


def _table(rows: list[Row], root: str, restricted: Collection[str]) -> Table:
    laid_out = [dict(_fields(row, root, restricted)) for row in rows]
    samples = {c: cell for row in laid_out for c, cell in row.items() if cell.kind != "empty"}
    columns = _main_columns(samples)
    # A table shows only the start of a long text.
    is_partial = len(samples) > len(columns) or any(
        cell.kind == "long" for row in laid_out for cell in row.values()
    )
    main = ([(c, row.get(c, Cell("empty"))) for c in columns] for row in laid_out)
    details = (sorted(row.items(), key=_rank) if is_partial else [] for row in laid_out)
    return Table(columns, list(zip(main, details, strict=True)))


def _main_columns(samples: Mapping[Column, Cell]) -> list[Column]:
    ranked = [column for column, _sample in sorted(samples.items(), key=_rank)]
    telling = [column for column in ranked if not _UUID.fullmatch(samples[column].text)]
    # One masked column stays in view, so that a reader sees that something is withheld.
    masked = [column for column in ranked if samples[column].kind == "masked"][:1]
    others = [column for column in telling or ranked if column not in masked]
    return others[: MAIN_COLUMNS - len(masked)] + masked


def _rank(field: tuple[Column, Cell]) -> int:
    column, cell = field
    if cell.kind in _LAST_KINDS:
        return len(_TELLING) + 2 + _LAST_KINDS.index(cell.kind)
    if _UUID.fullmatch(cell.text):
        return len(_TELLING) + 1
    return _place_of(column.path)


@lru_cache(maxsize=1024)
def _place_of(path: str) -> int:
    label = english_label(path).lower()
    return next((n for n, words in enumerate(_TELLING) if words.search(label)), len(_TELLING))
