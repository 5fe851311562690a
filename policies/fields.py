"""Field policies: which fields of a row a caller is given, and in what form."""

import gc
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import repeat
from typing import Any

import orjson
from django.utils.crypto import salted_hmac

from policies.scrub import HIDDEN, scrub_all
from tools.records import RecordType, Row

STRICTEST_FIRST = DROP, MASK, HASH, SCRUB = ("drop", "mask", "hash", "scrub")
FIELD_PATH = re.compile(r"[^\s.\[\]?]+(\.[^\s.\[\]?]+)*")
_CONTAINERS: frozenset[object] = frozenset({dict, list})
_type_of: Callable[[object], type] = type

Path = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class FieldRule:
    id: int
    source_system: str
    entity_type: str
    field_path: str
    policy: str
    role_keys: frozenset[str]

    @property
    def name(self) -> str:
        return f"field_policy:{self.id}"

    @property
    def strictness(self) -> int:
        """0 is the strictest. A policy that plain SQL misspelt counts as `drop`."""
        return STRICTEST_FIRST.index(self.policy) if self.policy in STRICTEST_FIRST else 0


def names_field(field_path: str, path: Path) -> bool:
    """A pattern without a dot matches a name at any depth; a dotted one starts at the record."""
    globs = field_path.lower().split(".")
    names = path if len(globs) > 1 else path[-1:]
    return len(globs) == len(names) and all(
        fnmatchcase(name.lower(), glob) for name, glob in zip(names, globs, strict=True)
    )


def declared_paths(record_type: RecordType) -> list[Path]:
    """Each declared field and each object that holds one, parents first."""
    split = (tuple(name.split(".")) for name in record_type.fields)
    return list(dict.fromkeys(path[: n + 1] for path in split for n in range(len(path))))


def pseudonym(value: object) -> str:
    """The same for equal values, and of no use without the server's key."""
    data = value if isinstance(value, str) else orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
    return salted_hmac("policies.fields.hash", data, algorithm="sha256").hexdigest()[:12]


@dataclass(slots=True)
class _Field:
    path: Path
    rule: FieldRule | None
    policy: str | None
    children: dict[str, "_Field"] = field(default_factory=dict)


class Projection:
    """The field policies that bind one set of roles, compiled for one kind of row."""

    def __init__(
        self, record_type: RecordType, rules: Sequence[FieldRule], *, sees_undeclared: bool
    ) -> None:
        self.rules = sorted(rules, key=lambda rule: (rule.strictness, rule.id))
        self._sees_undeclared = sees_undeclared
        self._root = _Field((), None, None)
        self._declared = {self._root.path: self._root}
        for path in declared_paths(record_type):
            parent = self._declared[path[:-1]]
            parent.children[path[-1]] = self._declared[path] = self._field(parent, path[-1])
        # Each restricted declared field, with the rule that settles it.
        self.restrictions: dict[str, FieldRule] = {
            ".".join(path): found.rule
            for path, found in self._declared.items()
            if found.rule and found.rule is not self._declared[path[:-1]].rule
        }
        self.masked_fields = sorted(self.restrictions)
        self.rule_names = sorted({rule.name for rule in self.restrictions.values()})

    def _field(self, parent: _Field, name: str) -> _Field:
        path = (*parent.path, name)
        rules = (r for r in self.rules if r is parent.rule or names_field(r.field_path, path))
        rule = next(rules, None)
        return _Field(path, rule, STRICTEST_FIRST[rule.strictness] if rule else None)

    def rule_for(self, dotted_path: str) -> FieldRule | None:
        """The rule that restricts a field, itself or through an object that holds it."""
        found = self._root
        for name in dotted_path.split("."):
            found = found.children.get(name) or self._field(found, name)
        return found.rule

    def apply(self, rows: list[Row]) -> set[str]:
        """Restrict the rows in place, and return the paths of the undeclared fields in them."""
        undeclared: set[str] = set()
        self._apply(rows, self._root, undeclared)
        return undeclared

    def _apply(self, rows: list[Row], parent: _Field, undeclared: set[str]) -> None:
        # Column by column, so that a field with nothing to do costs no Python step per row.
        # The collector tracks every dict that holds a list or a dict, so the others are flat.
        is_flat = not any(map(gc.is_tracked, rows))
        for name in set().union(*rows):
            column = parent.children.get(name)
            if column is None:
                undeclared.add(".".join((*parent.path, name)))
                column = self._field(parent, name) if self._sees_undeclared else None
            if column is None or column.policy == DROP:
                for row in rows:
                    row.pop(name, None)
                continue
            if not is_flat and column.policy != MASK:
                values = list(map(dict.get, rows, repeat(name)))
                if not _CONTAINERS.isdisjoint(map(_type_of, values)):
                    self._apply(list(_objects_in(values)), column, undeclared)
            if column.policy == MASK:
                for row in rows:
                    if name in row:
                        row[name] = HIDDEN
            elif column.policy == HASH:
                for row in rows:
                    if name in row:
                        row[name] = pseudonym(row[name])
            elif column.policy == SCRUB:
                _scrub_places([(row, name) for row in rows if name in row])


def _objects_in(values: Iterable[Any]) -> Iterator[Row]:
    for value in values:
        if type(value) is dict:
            yield value
        elif type(value) is list and value:
            yield from _objects_in(value)


def _scrub_places(places: list[tuple[Any, Any]]) -> None:
    texts = []
    for holder, key in places:
        value = holder[key]
        if isinstance(value, str):
            texts.append((holder, key))
        elif type(value) is list:
            places.extend((value, index) for index in range(len(value)))
    for (holder, key), text in zip(texts, scrub_all([h[k] for h, k in texts]), strict=True):
        holder[key] = text
