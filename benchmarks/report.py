"""Samples as Markdown: medians over the rounds, with ratios from the same run."""

import os
import platform
from collections.abc import Iterable, Sequence
from statistics import median

import psutil

from benchmarks.measure import Case, Sample


def machine() -> str:
    memory = psutil.virtual_memory().total / 2**30
    return (
        f"{len(os.sched_getaffinity(0))} {platform.machine()} cores, {memory:.0f} GiB, "
        f"Python {platform.python_version()}"
    )


def case_report(case: Case, samples: Sequence[Sample]) -> str:
    """The ratio is the first target's calls a second over each other's."""
    turns: dict[str, list[Sample]] = {}
    for sample in samples:
        turns.setdefault(sample.target, []).append(sample)
    first = samples[0].target
    rows = [_row(case, own, first=turns[first]) for own in turns.values()]
    columns = [column for column in rows[0] if any(row[column] for row in rows)]
    lines = [columns, ["---"] * len(columns), *([row[name] for name in columns] for row in rows)]
    table = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    faults = [f"- **Fault**, {each.target}: {fault}" for each in samples for fault in each.faults]
    heading = f"### {case.title}, {case.connections} callers"
    return "\n\n".join([heading, table, "\n".join(faults)]).strip()


def _row(case: Case, turns: Sequence[Sample], *, first: Sequence[Sample]) -> dict[str, str]:
    rates = [turn.calls_per_second for turn in turns]
    rate = median(rates)
    first_rate = median(turn.calls_per_second for turn in first)
    connections = [turn.postgres_connections for turn in turns if turn.postgres_connections]
    audited = [turn.audit_rows for turn in turns if turn.audit_rows is not None]
    replies = sum(turn.good_replies for turn in turns)
    return {
        "Contender": turns[0].target,
        "Calls/s (range)": f"{rate:.0f} ({min(rates):.0f} to {max(rates):.0f})",
        "First row ÷ this": f"{first_rate / rate:.2f}×" if rate else "",
        "Of the ceiling": f"{rate / case.ceiling:.0%}" if case.ceiling else "",
        "p50 ms": _median((turn.p50_ms for turn in turns), digits=1),
        "p99 ms": _median((turn.p99_ms for turn in turns), digits=1),
        "CPU ms/call": _median((turn.cpu_ms for turn in turns), digits=2),
        "PostgreSQL CPU ms/call": _median((turn.postgres_cpu_ms for turn in turns), digits=2),
        "Most connections": str(max(connections, default="")),
        "Memory MB": _median((turn.memory_mb for turn in turns), digits=0),
        "Audit rows / replies": f"{sum(audited)} / {replies}" if audited else "",
    }


def _median(values: Iterable[float | None], *, digits: int) -> str:
    known = [value for value in values if value is not None]
    return f"{median(known):.{digits}f}" if known else ""
