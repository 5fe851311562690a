"""How an adapter describes the records of its system."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from tools.http import Upstream

Row = dict[str, Any]
Getter = Callable[[Row], Any]
Position = int | str
StatedAttribute = Literal["customer_id", "region", "sales_user_id", "operation_user_id"]

# What a getter returns for a key that the row lacks. It differs from null, which means "nobody".
UNSTATED = ...


def at(path: str) -> Getter:
    """Reads a dotted path from a row."""
    if "." not in path:
        return lambda row: row.get(path, UNSTATED)
    names = path.split(".")

    def read(row: Row) -> Any:
        value: Any = row
        for name in names:
            if value is None or value is UNSTATED:
                break
            value = value.get(name, UNSTATED)
        return value

    return read


def row_list(value: object) -> list[Row]:
    """`value`, if it is a list of objects."""
    if not isinstance(value, list) or not set(map(type, value)) <= {dict}:
        raise TypeError("expected a list of objects")
    return value


def one_row(value: object) -> Row:
    return row_list([value])[0]


@dataclass(frozen=True, slots=True)
class PageRequest:
    size: int
    # A row offset, or the upstream's own cursor. None is the start.
    position: Position | None = None
    # A hint: only rows with this value of the listing's `narrows_by` are wanted.
    narrowed_to: str | None = None
    # A hint from the sync, for entities that are `incremental`.
    changed_since: datetime | None = None

    @property
    def number(self) -> int:
        """The page, counted from 1, that holds the row at `position`."""
        return int(self.position or 0) // self.size + 1

    def numbered(self, rows: object, *, total: int) -> "Page":
        """The answer of an upstream that numbers its pages and counts its rows."""
        start = (self.number - 1) * self.size
        found = row_list(rows)
        more = bool(found) and start + len(found) < total
        if more and len(found) != self.size:
            raise ValueError("the page is not of the size asked for")
        return Page(found, start, start + self.size if more else None, total)


@dataclass(frozen=True, slots=True)
class Page:
    rows: list[Row]
    # The position that gives this page again.
    start: Position | None = None
    # The position of the following page. None at the end.
    next: Position | None = None
    # The upstream's own count, for the sync's progress. It never reaches a caller.
    total: int | None = None


@dataclass(frozen=True, slots=True)
class Person:
    """Somebody as an upstream knows them."""

    id: str
    name: str = ""
    email: str = ""
    casdoor_sub: str = ""


@dataclass(frozen=True, eq=False, kw_only=True)
class RecordType:
    name: str
    # Dotted paths, such as `customer.name`. Any other field reaches `super_admin` only.
    fields: tuple[str, ...]
    # The row's identity, for cursors and for the audit log.
    key: Getter | None = None
    # Text that sorts as the upstream lists its rows. An entity's must be digits of a fixed width.
    order: Callable[[Row], str] | None = None
    # The fields that `q` looks in.
    searched: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Entity(RecordType):
    """A kind of record that has owners, and so an entry in the identity map."""

    key: Getter
    # Where a row states each owner. People are given by the upstream's own ids.
    owner: Mapping[StatedAttribute, Getter]
    # One record by its id, or None if there is none.
    get: Callable[[Upstream, str], Row | None]
    scan: Callable[[Upstream, PageRequest], Page]
    page_size: int
    # The attribute by which `scan` can narrow.
    narrows_by: StatedAttribute | None = None
    # The field that people quote in place of the id, and how to tell such a value from an id.
    alias_field: str | None = None
    is_alias: Callable[[str], bool] = field(default=lambda reference: False)
    # Whether `scan` honours `changed_since`.
    incremental: bool = False
    # The people that a row names, for the sync.
    people: Callable[[Row], Iterable[Person]] | None = None
    # Ids that child rows still name although `scan` and `get` no longer know them.
    retired: Callable[[Upstream], Iterable[str]] | None = None
    # A customer's salesperson is copied from the entity that `gives` to those that `take`.
    salesperson: Literal["gives", "takes"] | None = None
