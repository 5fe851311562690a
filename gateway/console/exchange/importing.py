"""Imports a file as one guarded change: all of it, or nothing."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import NON_FIELD_ERRORS
from django.utils.translation import gettext as _

from audit.log import Author
from config.errors import GatewayError, InvalidParams
from gateway.console.exchange.files import Table, at_line, read_table
from gateway.console.exchange.resources import ROWS_TOLD, ChangedRow, TextResource
from policies.changes import Change, guarded_change
from policies.impact import previewing
from policies.outcomes import Impact


@dataclass(frozen=True, slots=True)
class Report:
    created: int
    updated: int
    unchanged: int
    # The first of the rows that change.
    rows: list[ChangedRow]
    # Only a preview has one.
    impact: Impact | None


def import_file(
    resource: TextResource, content: bytes, author: Author, *, preview: bool = False
) -> Report:
    """Raises a `GatewayError` with one line of its message for each line that is wrong."""
    columns = {name: name for name in resource.all_columns()}
    columns |= {name.removesuffix("_id"): name for name in columns if name.endswith("_user_id")}
    table = read_table(content, columns, resource.key_columns)
    change: Change | None = None
    impact = None
    try:
        if preview:
            with previewing(author) as previewed:
                change = previewed.change
                totals = _write(resource, table)
            impact = previewed.impact
        else:
            with guarded_change(author) as change:
                totals = _write(resource, table)
    except GatewayError as error:
        key = change and change.culprit and resource.key_changed_by(change.culprit)
        if key and key in resource.line_of:
            told = at_line(resource.line_of[key], error.message)
            raise type(error)(told, reason=error.reason) from error
        raise
    return Report(totals["new"], totals["update"], totals["skip"], resource.changed_rows, impact)


def _write(resource: TextResource, table: Table) -> dict[str, int]:
    result = resource.import_data(table.dataset, lines=table.lines, use_transactions=False)
    for failure in (*result.base_errors, *(row.errors[0] for row in result.error_rows)):
        raise failure.error
    if result.invalid_rows:
        raise InvalidParams("\n".join(_problems(result.invalid_rows, table.lines)))
    return dict(result.totals)


def _problems(rows: list[Any], lines: list[int]) -> Iterator[str]:
    for row in rows[:ROWS_TOLD]:
        for column, texts in row.error_dict.items():
            named = [] if column == NON_FIELD_ERRORS else [f"{column}:"]
            yield at_line(lines[row.number - 1], " ".join([*named, *texts]))
    if len(rows) > ROWS_TOLD:
        yield _("%d more lines are wrong.") % (len(rows) - ROWS_TOLD)
