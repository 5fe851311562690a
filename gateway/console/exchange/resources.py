"""What the resources of users and of map entries share, on top of django-import-export."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, ClassVar, NamedTuple

import orjson
from django.core.exceptions import ValidationError
from django.db.models import Model
from django.utils.translation import gettext as _
from import_export.fields import Field
from import_export.instance_loaders import BaseInstanceLoader
from import_export.resources import Resource
from tablib import Dataset

from config.errors import InvalidParams
from gateway.bodies import parse_json
from gateway.console.exchange.files import as_typed, reads_as
from policies.batches import in_batches
from policies.codes import meant_code, shown_code
from policies.journal import Diff

ROWS_PER_QUERY = 2_000
ROWS_TOLD = 100

Key = tuple[str, ...]
Cells = Mapping[str, str]


class ChangedRow(NamedTuple):
    line: int
    name: str
    is_new: bool
    # Each column that changes, with its text before and after.
    cells: list[tuple[str, str, str]]


class TextResource(Resource):  # type: ignore[misc]
    """Every cell is text. One that reads as its export would is left alone."""

    model: ClassVar[type[Model]]
    key_columns: ClassVar[Key]
    columns: ClassVar[tuple[str, ...]]
    # Exported for the reader's sake, and passed over on import.
    shown_only: ClassVar[tuple[str, ...]] = ()

    class Meta:
        use_bulk = True
        skip_diff = True
        report_skipped = False
        batch_size = ROWS_PER_QUERY
        using_db = "default"
        import_id_fields = ()
        instance_loader_class = BaseInstanceLoader

    def __init__(self, roles: Collection[str]) -> None:
        """`roles` are those of the admin who will read the file."""
        super().__init__()
        self.roles = roles
        self.fields = {name: Field(name, name) for name in self.all_columns()}
        # The line on which each row that has been read stands.
        self.line_of: dict[Key, int] = {}
        self.changed_rows: list[ChangedRow] = []
        self._written: list[Field] = []

    @classmethod
    def all_columns(cls) -> tuple[str, ...]:
        return (*cls.key_columns, *cls.columns, *cls.shown_only)

    def stored(self, keys: list[Key]) -> Iterator[Any]:
        raise NotImplementedError

    def key_changed_by(self, diff: Diff) -> Key | None:
        raise NotImplementedError

    def show(self, row: Any, column: str) -> str:
        value = getattr(row, column)
        if column == "metadata":
            return orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode() if value else ""
        return str(shown_code(value, self.roles) if "customer" in column else value or "")

    def write(self, row: Any, column: str, cell: str) -> None:
        value = parse_json(cell.encode() or b"{}") if column == "metadata" else cell
        if column == "customer_id":
            value = meant_code(cell, row.customer_id)
        setattr(row, column, self.checked(column, value))

    def checked(self, column: str, value: Any) -> Any:
        if isinstance(value, str) and ("\n" in value or "\r" in value):
            raise ValueError(_("The value runs over several lines. Is a quotation mark missing?"))
        if isinstance(value, str) and re.search(r"[\x00-\x08\x0b-\x1f\x7f]", value):
            raise ValueError(_("The value holds a control character."))
        return self.model._meta.get_field(column).clean(value, None)  # type: ignore[union-attr]

    def before_import(self, dataset: Dataset, *, lines: list[int], **kwargs: Any) -> None:
        self._lines = lines
        self._written = [self.fields[name] for name in dataset.headers if name in self.columns]
        typed = list(zip(*(dataset[name] for name in self.key_columns), strict=True))
        keys = list({*typed, *(key for cells in typed if (key := _as_typed_or_none(cells)))})
        self._stored = {
            row.natural_key(): row
            for part in in_batches(keys, ROWS_PER_QUERY)
            for row in self.stored(part)
        }

    def before_import_row(self, row: Cells, *, row_number: int, **kwargs: Any) -> None:
        self._line = self._lines[row_number - 1]

    def get_or_init_instance(self, instance_loader: Any, row: Cells) -> tuple[Any, bool]:
        key = tuple(row[name] for name in self.key_columns)
        if key not in self._stored:
            key = tuple(self._key_cell(name, row[name]) for name in self.key_columns)
        if (first := self.line_of.setdefault(key, self._line)) != self._line:
            raise ValidationError(_("This repeats line %d.") % first)
        self._row = ChangedRow(self._line, " ".join(key), key not in self._stored, [])
        return self._stored.get(key) or self.new(key), self._row.is_new

    def _key_cell(self, column: str, cell: str) -> str:
        try:
            return str(self.checked(column, as_typed(cell)))
        except (ValueError, ValidationError) as error:
            raise ValidationError({column: _told(error)}) from None

    def new(self, key: Key) -> Any:
        return self.model(**dict(zip(self.key_columns, key, strict=True)))

    def get_import_fields(self) -> list[Field]:
        return self._written

    def import_field(self, field: Field, instance: Any, row: Cells, *args: Any, **kw: Any) -> None:
        column, cell = field.column_name, row[field.column_name]
        if not reads_as(before := self.show(instance, column), cell):
            try:
                self.write(instance, column, as_typed(cell))
            except (ValidationError, InvalidParams) as error:
                raise ValueError(_told(error)) from None
            if (after := self.show(instance, column)) != before:
                self._row.cells.append((column, before, after))

    def skip_row(self, instance: Any, original: None, row: Cells, errors: Any = None) -> bool:
        if not (errors or self._row.is_new or self._row.cells):
            return True
        if not errors:
            instance.clean()
        if len(self.changed_rows) < ROWS_TOLD:
            self.changed_rows.append(self._row)
        return False

    def bulk_create(self, *args: Any, **kwargs: Any) -> None:
        self.model._default_manager.bulk_create(self.create_instances)
        self.create_instances.clear()

    def bulk_update(self, *args: Any, **kwargs: Any) -> None:
        # An upsert: Django's `bulk_update` builds a CASE for every cell, and is far slower.
        fields = [f.name for f in self.model._meta.concrete_fields if not f.generated]
        fields.remove("id")
        self.model._default_manager.bulk_create(
            self.update_instances, update_conflicts=True, unique_fields=["id"], update_fields=fields
        )
        self.update_instances.clear()

    def export_resource(self, instance: Any, *args: Any, **kwargs: Any) -> list[str]:
        return [self.show(instance, column) for column in self.fields]

    def get_export_headers(self, *args: Any, **kwargs: Any) -> list[str]:
        return list(self.fields)


def _as_typed_or_none(cells: Key) -> Key | None:
    try:
        return tuple(map(as_typed, cells))
    except ValueError:
        return None


def _told(error: Exception) -> str:
    return " ".join(error.messages) if isinstance(error, ValidationError) else str(error)
