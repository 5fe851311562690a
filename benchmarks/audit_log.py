"""Times sealing, verifying, searching and exporting a large audit log, in a scratch database.

python -m benchmarks.audit_log [--rows 5000000] [--sqlite]
"""

import argparse
import logging
import os
import tempfile
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import partial
from hashlib import md5
from random import Random
from statistics import median
from typing import Any

import django
import orjson
import psutil
from django.core.management import call_command
from django.db import connection, transaction

from benchmarks.postgres import scratch_postgres
from benchmarks.report import machine

RECORDS = 1_000_000
DAYS = 30
PAGE = 100
NOW = datetime.now(UTC)


def record(number: int) -> str:
    return str(uuid.UUID(bytes=md5(b"%d" % number).digest()))


def made_up_rows(count: int) -> Any:
    """Of 1,000 calls, 2 disclose 500 records, 280 disclose 20, and the rest one.

    The rare values that are searched for lie in the oldest rows, where they are hardest to find.
    """
    draw = Random(1)
    records = [record(number) for number in range(RECORDS)]
    for n in range(count):
        size = 500 if n % 500 == 7 else 20 if n % 25 < 7 else 1
        start = draw.randrange(RECORDS - size)
        ids = records[start : start + size]
        ids += ["often"] * (n % 100 == 0) + ["always"] * (n % 10 == 0) + ["once"] * (n == 9)
        ids += ["formerly"] * (n < count // 25)
        action, outcome = ("deny", "denied") if n % 50 == 1 else ("call", "ok")
        if n % 2000 == 3:
            action, outcome = "missing_identity_map", "denied"
        if n < 5:
            action, outcome = "change_refused", "error"
        summary = {"row_count": size, "filtered_count": int(n % 100_000 == 8), "dropped_count": 0}
        meta = {"route": "mcp", "credential": "token:12", "entity": "gongdan/ticket", "ms": 12.3}
        yield (
            f"{NOW - timedelta(days=DAYS * (1 - n / count)):%F %T.%f}",
            f"{n * 0x9E3779B97F4A7C15 % 2**64:032x}",
            f"{n % 2000:032x}",
            "rare" if n < 5 else f"user{n % 2000}",
            "rare.tool" if n < 5 else f"gongdan.tool{n % 17}",
            action,
            '{"limit":20}',
            orjson.dumps(summary | {"ids": ids, "masked_fields": ["contactInfo"]}).decode(),
            outcome,
            orjson.dumps(meta | {"rules": ["grant 14", "scope 3"]}).decode(),
        )


def fill(count: int) -> None:
    from audit.log import COLUMNS, PLACEHOLDERS

    with transaction.atomic(), connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            insert = f"INSERT INTO audit_auditlog ({COLUMNS}) VALUES {PLACEHOLDERS}"
            cursor.executemany(insert, made_up_rows(count))
        else:
            with cursor.copy(f"COPY audit_auditlog ({COLUMNS}) FROM STDIN") as copy:
                for row in made_up_rows(count):
                    copy.write_row(row)
        cursor.execute("ANALYZE")


def cpu_seconds() -> float:
    """Of this process, and of the PostgreSQL process that serves it."""
    if connection.vendor == "sqlite":
        return time.process_time()
    connection.ensure_connection()
    backend = psutil.Process(connection.connection.info.backend_pid)
    return time.process_time() + sum(backend.cpu_times()[:2])


def timed(work: Callable[[], object]) -> tuple[float, float]:
    cpu, clock = cpu_seconds(), time.perf_counter()
    work()
    return time.perf_counter() - clock, cpu_seconds() - cpu


def bulk_work(count: int) -> None:
    from audit.export import stream
    from audit.models import AuditLog
    from audit.sealing import seal
    from audit.verification import verify

    def check() -> None:
        assert verify().rows == count

    part = min(count, 500_000)
    rows = AuditLog.objects.filter(id__lte=part)
    steps: list[tuple[str, int, Callable[[], object]]] = [
        ("Seal and index", count, seal),
        ("Verify", count, check),
        ("Export JSON Lines", part, lambda: sum(map(len, stream(rows, "jsonl")))),
        ("Export CSV", part, lambda: sum(map(len, stream(rows, "csv")))),
    ]
    print("| Work | Rows a second | CPU µs a row |\n| --- | --- | --- |")
    for name, size, work in steps:
        clock, cpu = timed(work)
        print(f"| {name} | {size / clock:,.0f} | {cpu / size * 1e6:.1f} |", flush=True)


def searches() -> None:
    from audit.activity import recent_activity
    from audit.search import search

    def page(**filters: Any) -> list[Any]:
        return list(search(**filters)[:PAGE])

    long_ago = NOW - timedelta(days=DAYS - 2)
    cases: dict[str, dict[str, Any]] = {
        "none": {},
        "person": {"user": "user7"},
        "person, rare": {"user": "rare"},
        "tool": {"tool": "gongdan.tool3"},
        "tool, rare": {"tool": "rare.tool"},
        "outcome": {"outcome": "denied"},
        "outcome, rare": {"outcome": "error"},
        "action": {"action": "deny"},
        "action, rare": {"action": "change_refused"},
        "action filter, rare": {"action": "filter"},
        "action mask": {"action": "mask"},
        "time, since long ago": {"since": long_ago},
        "time, until long ago": {"until": long_ago},
        "time, one old day": {"since": long_ago - timedelta(days=1), "until": long_ago},
        "request id": {"request_id": f"{0:032x}"},
        "record": {"record": record(4242)},
        "record, in one row": {"record": "once"},
        "record, in no row": {"record": "never"},
        "record, in 1% of rows": {"record": "often"},
        "record, in 10% of rows": {"record": "always"},
        "record, once common": {"record": "formerly"},
        "person and record": {"user": "user0", "record": "often"},
        "person and outcome": {"user": "user7", "outcome": "denied"},
        "tool and old day": {"tool": "gongdan.tool3", "until": long_ago},
    }
    works: dict[str, Callable[[], list[Any]]] = {
        name: partial(page, **filters) for name, filters in cases.items()
    }
    works["dashboard"] = lambda: recent_activity().days
    print("\n| Filter | Rows | First ms | Median ms of 5 |\n| --- | --- | --- | --- |")
    for name, work in works.items():
        times = [timed(work)[0] * 1000 for _ in range(5)]
        print(f"| {name} | {len(work())} | {times[0]:.0f} | {median(times):.0f} |", flush=True)


def appends() -> None:
    """What the triggers and the two partial indexes add to a call's INSERT, in alternate rounds."""
    from audit.log import Author, Event, append
    from audit.triggers import remove_triggers

    ids = {"ids": [record(number) for number in range(20)]}
    event = Event(Author("mcp", "0" * 32, username="user7"), "call", response_summary=ids)
    each = 3000
    costs: dict[bool, list[float]] = {True: [], False: []}
    for guarded in [True, False] * 7:
        with transaction.atomic(), connection.cursor() as cursor:
            if not guarded:
                remove_triggers()
                cursor.execute("DROP INDEX audit_action")
                cursor.execute("DROP INDEX audit_outcome")
            costs[guarded].append(timed(lambda: list(map(append, [event] * each)))[1])
            transaction.set_rollback(True)
    guarded_cost, bare_cost = (median(costs[key]) / each * 1e6 for key in (True, False))
    print(f"\nAppending a row: {guarded_cost:.0f} µs of CPU; {bare_cost:.0f} µs without guards.")


def sealing_job() -> None:
    """The job's usual turn: the few rows of the last seconds, at the end of a long log."""
    from audit.log import Author, Event, append
    from audit.sealing import seal

    for count in (0, 10):
        cpu = 0.0
        for _ in range(200):
            append(*[Event(Author("mcp"), "call")] * count)
            cpu += timed(seal)[1]
        print(f"A turn of the sealing job with {count} new rows: {cpu / 200 * 1000:.1f} ms of CPU.")


def sizes(count: int) -> None:
    with connection.cursor() as cursor:
        for table in ("audit_auditlog", "audit_seal", "audit_posting", "audit_chapter"):
            cursor.execute("SELECT pg_total_relation_size(%s)", [table])
            print(f"{table}: {cursor.fetchone()[0] / count:.0f} bytes a row")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--sqlite", action="store_true")
    options = parser.parse_args()
    with ExitStack() as stack:
        os.environ.update(
            DJANGO_SETTINGS_MODULE="config.settings",
            DATA_DIR=stack.enter_context(tempfile.TemporaryDirectory()),
            DATABASE_URL="" if options.sqlite else stack.enter_context(scratch_postgres()).url(),
        )
        django.setup()
        logging.disable(logging.INFO)
        call_command("migrate", verbosity=0)
        print(f"{options.rows:,} rows on {connection.display_name}; {machine()}\n", flush=True)
        fill(options.rows)
        bulk_work(options.rows)
        searches()
        if not options.sqlite:
            sizes(options.rows)
        appends()
        sealing_job()


if __name__ == "__main__":
    main()
