"""On SQLite: a sync, an import and sixteen callers, all at once."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from benchmarks.drill.checks import Finding
from benchmarks.drill.rig import Installation, callers, read_ticket, write_message
from benchmarks.processes import BenchmarkError
from tools.standins import StandIns, large_company

TICKETS, CUSTOMERS, IMPORTED = 50_000, 20_000, 20_000
LOCKED = ("database is locked", "SQLITE_BUSY", "SQLITE_LOCKED")


def run_drill(folder: Path) -> list[Finding]:
    sheet = folder / "owners.csv"
    rows = (f"cloudcost,service_account,{100_000 + n},imported\n" for n in range(IMPORTED))
    header = "source_system,entity_type,source_entity_id,region\n"
    sheet.write_text(header + "".join(rows))

    with StandIns(large_company(TICKETS, CUSTOMERS)) as standins:
        gateway = Installation(folder, **standins.settings)
        token = gateway.token("ops1")

        def timed(*command: str | Path) -> tuple[float, str]:
            started = time.monotonic()
            try:
                gateway.run(*command)
            except BenchmarkError as error:
                return time.monotonic() - started, str(error)
            return time.monotonic() - started, ""

        errands = [read_ticket(token)] * 12 + [write_message(token)] * 4
        with (
            gateway.replica() as (url, server),
            callers(errands, [url]) as calls,
            ThreadPoolExecutor() as commands,
        ):
            syncing = commands.submit(timed, "sync_identity_map", "gongdan", "xiaoshou")
            importing = commands.submit(timed, "identity_map", "import", sheet)
            sync_seconds, sync_error = syncing.result()
            import_seconds, import_error = importing.result()

    with closing(sqlite3.connect(folder / "gateway.sqlite3")) as database:
        count = "SELECT count(*) FROM policies_identitymap WHERE "
        [(synced,)] = database.execute(count + "source_system IN ('gongdan', 'xiaoshou')")
        [(imported,)] = database.execute(count + "region = 'imported'")
    output = server.log.read_text() + sync_error + import_error
    locks = sum(map(output.count, LOCKED))
    failed = sum(call.status != 200 for call in calls)
    slowest = max(call.ended - call.began for call in calls)
    return [
        Finding(
            "The sync ended",
            not sync_error and synced == TICKETS + CUSTOMERS,
            sync_error or f"{synced:,} records in {sync_seconds:.0f} s",
        ),
        Finding(
            "The import ended",
            not import_error and imported == IMPORTED,
            import_error or f"{imported:,} rows in {import_seconds:.0f} s",
        ),
        Finding(
            "The database was never locked",
            not (locks or failed),
            f"{locks} lock errors; {len(calls):,} calls, {failed} failed, slowest {slowest:.1f} s",
        ),
    ]
