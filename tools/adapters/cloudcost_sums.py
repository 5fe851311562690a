"""Sums of cloud costs: in decimals, and never across currencies."""

from collections import defaultdict
from collections.abc import Iterable
from decimal import ROUND_HALF_UP, Decimal

from tools.records import Row

OWN_ACCOUNTS = "Covers only the cloud accounts that the caller may see."
SEVERAL_CURRENCIES = " They are billed in several currencies, so the totals are in `by_currency`."


def total(rows: Iterable[Row], field: str = "cost") -> Decimal:
    return sum((Decimal(str(row[field])) for row in rows), Decimal())


def group_total(rows: list[Row]) -> Row:
    credited = [row for row in rows if row.get("credits_total") is not None]
    # A list price for only some of the rows would read as a price below the cost.
    has_list_price = all(row.get("cost_at_list") is not None for row in rows)
    return {
        "cost": float(total(rows)),
        "cost_at_list": float(total(rows, "cost_at_list")) if has_list_price else None,
        "credits_total": float(total(credited, "credits_total")) if credited else None,
        "row_count": len(rows),
    }


def overview_of(month: str, rows: list[Row]) -> Row:
    """The overview of `month`, from daily rows of that month and the one before."""
    billed_in = defaultdict(list)
    for row in rows:
        billed_in[row.get("currency")].append(row)
    figures = [_figures(month, name, billed_in[name]) for name in sorted(billed_in, key=str)]
    headline = figures[0] if figures else _figures(month, None, [])
    is_mixed = len(figures) > 1
    return {
        "month": month,
        **(dict.fromkeys(headline) if is_mixed else headline),
        "active_projects": len({r["account_id"] for r in rows if r["date"].startswith(month)}),
        "by_currency": figures,
        "note": OWN_ACCOUNTS + (SEVERAL_CURRENCIES if is_mixed else ""),
    }


def _figures(month: str, currency: str | None, rows: list[Row]) -> Row:
    now = total(row for row in rows if row["date"].startswith(month))
    before = total(rows) - now
    change = (now - before) / before * 100 if before else Decimal()
    return {
        "currency": currency,
        "total_cost": float(now),
        "prev_month_cost": float(before),
        "mom_change_pct": float(change.quantize(Decimal("0.01"), ROUND_HALF_UP)),
    }
