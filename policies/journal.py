"""Reads what a guarded change has written, from the journal that the triggers keep."""

import sys
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Any

import orjson
from django.db import connection, models
from django.db.models.functions import Cast

from policies.models import JournalRow
from policies.models.identity import MATCH_COLUMNS
from policies.scopes import Owners
from policies.triggers import WATCHED

Values = dict[str, Any]

_MODELS = {model._meta.db_table: model for model in WATCHED}
_NOISE = ("last_login", "updated_at")


@dataclass(frozen=True, slots=True)
class Diff:
    """One row before and after the change, by attribute name. None where it did not exist."""

    model: type[models.Model]
    before: Values | None
    after: Values | None

    @property
    def sides(self) -> list[Values]:
        return [side for side in (self.before, self.after) if side is not None]

    @property
    def pk(self) -> Any:
        return self.sides[-1][self.model._meta.pk.attname]

    @property
    def operation(self) -> str:
        return "create" if self.before is None else "delete" if self.after is None else "update"

    @property
    def changed(self) -> set[str]:
        """The attributes that differ; for a new or deleted row, those that have a value."""
        if self.before is None or self.after is None:
            return {name for name, value in self.sides[0].items() if value not in (None, "")}
        return {name for name, value in self.after.items() if value != self.before[name]}

    def values(self, name: str) -> set[Any]:
        """What an attribute was and is."""
        return {side[name] for side in self.sides if side.get(name) is not None}


def owners_in(entry: Values) -> Owners:
    """The owners of a map entry, from one side of its diff."""
    return Owners._make(entry[column] for column in MATCH_COLUMNS.values())


class Journal:
    """Each `read` takes in what has been written since the last."""

    def __init__(self) -> None:
        self._diffs: dict[tuple[str, Any], Diff] = {}
        self._position = 0

    def read(self) -> list[Diff]:
        """The net effect on each row, in the order in which the rows were first written."""
        rows = JournalRow.objects.filter(pk__gt=self._position).order_by("pk")
        as_text = (Cast(side, models.TextField()) for side in ("before", "after"))
        for position, table, before, after in rows.values_list(
            "pk", "table_name", *as_text
        ).iterator():
            model = _MODELS[table]
            diff = Diff(model, _values(model, before), _values(model, after))
            key = (table, diff.pk)
            earlier = self._diffs.get(key)
            self._diffs[key] = Diff(model, earlier.before, diff.after) if earlier else diff
            self._position = position
        return [diff for diff in self._diffs.values() if diff.before != diff.after]


def _values(model: type[models.Model], stored: str | None) -> Values | None:
    row = stored and orjson.loads(stored)
    if not row:
        return None
    plain, converted = _columns(model)
    # An import's rows repeat most of their texts, which would otherwise each be kept.
    values = {name: (text := row[name]) and sys.intern(text) for name in plain}
    for field in converted:
        values[field.attname] = _value(field, row[field.column])
    return values


@cache
def _columns(model: type[models.Model]) -> tuple[list[str], list["models.Field[Any, Any]"]]:
    """The names of the text columns, which are read as they are, and the other fields."""
    fields = [field for field in model._meta.concrete_fields if field.column not in _NOISE]
    texts = [f for f in fields if isinstance(f, models.CharField) or f.generated]
    return [field.attname for field in texts], [field for field in fields if field not in texts]


def _value(field: "models.Field[Any, Any]", stored: Any) -> Any:
    if stored is None:
        return None
    if isinstance(field, models.JSONField):
        is_text = isinstance(stored, str) and connection.vendor == "sqlite"
        return orjson.loads(stored) if is_text else stored
    value = field.to_python(stored)
    return value.replace(tzinfo=value.tzinfo or UTC) if isinstance(value, datetime) else value
