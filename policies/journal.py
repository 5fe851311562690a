"""Reads what a guarded change has written, from the journal that the triggers keep."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import orjson
from django.db import connection, models

from policies.models import JournalRow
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


def read_journal() -> list[Diff]:
    """The net effect on each row, in the order in which the rows were first written."""
    diffs: dict[tuple[str, Any], Diff] = {}
    rows = JournalRow.objects.order_by("pk").values_list("table_name", "before", "after")
    for table, before, after in rows:
        model = _MODELS[table]
        diff = Diff(model, _values(model, before), _values(model, after))
        earlier = diffs.get((table, diff.pk))
        diffs[table, diff.pk] = Diff(model, earlier.before, diff.after) if earlier else diff
    return [diff for diff in diffs.values() if diff.before != diff.after]


def _values(model: type[models.Model], stored: Values | None) -> Values | None:
    if stored is None:
        return None
    fields = (field for field in model._meta.concrete_fields if field.column not in _NOISE)
    return {field.attname: _value(field, stored[str(field.column)]) for field in fields}


def _value(field: "models.Field[Any, Any]", stored: Any) -> Any:
    if isinstance(field, models.JSONField):
        is_text = connection.vendor == "sqlite" and isinstance(stored, str)
        return orjson.loads(stored) if is_text else stored
    value = None if stored is None else field.to_python(stored)
    return value.replace(tzinfo=value.tzinfo or UTC) if isinstance(value, datetime) else value
