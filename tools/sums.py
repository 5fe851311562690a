"""Sums of money: in decimals, and never across currencies."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from decimal import Decimal

from tools.records import Row

OWN_ROWS = "Covers only the records that the caller may see."
SEVERAL_CURRENCIES = " They are in several currencies, so the totals are in `by_currency`."


def total(rows: Iterable[Row], field: str) -> Decimal:
    return sum((Decimal(str(row[field])) for row in rows if row[field] is not None), Decimal())


def per_currency(rows: list[Row], field: str, figures: Callable[[list[Row]], Row]) -> Row:
    """The figures of each currency. They also stand at the top when there is only one."""
    groups = defaultdict(list)
    for row in rows:
        groups[row.get(field)].append(row)
    listed = [{field: name, **figures(groups[name])} for name in sorted(groups, key=str)]
    headline = listed[0] if listed else {field: None, **figures([])}
    if len(listed) > 1:
        note = OWN_ROWS + SEVERAL_CURRENCIES
        return {**dict.fromkeys(headline), "by_currency": listed, "note": note}
    return {**headline, "by_currency": listed, "note": OWN_ROWS}
