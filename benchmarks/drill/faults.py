"""Two replicas on one PostgreSQL, under load, while four things go wrong."""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import psutil
import urllib3

from benchmarks.drill.checks import CHECKS, HUNG, REVOKED, Arrival, Evidence, Finding
from benchmarks.drill.rig import Errand, Installation, callers, read_ticket, write_message
from benchmarks.postgres import Postgres, scratch_postgres
from benchmarks.processes import BenchmarkError, Server
from tools.standins import Request, StandIns

DATABASE = "drill"
UPSTREAM_SECONDS = 0.02
# In seconds from the start of the load. The hang outlasts a call's deadline.
HANG, KILL, CRASH, RESTART, REVOKE, RELEASE, END = 3, 6, 12, 18, 26, 32, 42


def run_drill(folder: Path) -> list[Finding]:
    seen = Evidence()
    with ExitStack() as running:
        postgres = running.enter_context(scratch_postgres())
        standins = running.enter_context(StandIns())
        url = postgres.create_database(DATABASE)
        gateway = Installation(folder, DATABASE_URL=url, **standins.settings)
        ops, sales = gateway.token("ops1"), gateway.token("sales1")
        admin = gateway.token("pa", "admin")
        errands = [
            *[read_ticket(ops)] * 6,
            *[write_message(ops)] * 6,
            *[Errand(sales, REVOKED, lambda _: {"customer_id": 1})] * 4,
            *[Errand(ops, HUNG, lambda _: {"query": "quota"})] * 4,
        ]
        replicas = dict(running.enter_context(gateway.replica()) for _ in range(2))
        first, servers = next(iter(replicas)), list(replicas.values())
        _record_arrivals(standins, seen)

        with callers(errands, list(replicas)) as seen.calls:
            started = time.monotonic()

            def at(second: int, event: str) -> float:
                time.sleep(max(0, started + second - time.monotonic()))
                print(f"{second:3} s  {event}", flush=True)
                return time.monotonic()

            hung_at = at(HANG, "the knowledge base hangs")
            standins.kb.delay = END
            at(KILL, "a worker is killed")
            workers = _workers(servers)
            seen.workers_before = len(workers)
            workers[0].kill()
            at(CRASH, "PostgreSQL crashes")
            postgres.stop(crash=True)
            seen.down = (time.monotonic(), at(RESTART, "PostgreSQL is started"))
            postgres.start()
            seen.ready_at = time.monotonic()
            at(REVOKE, "a grant is revoked")
            _revoke(postgres, first, admin)
            seen.revoked_at = time.monotonic()
            seen.hung = (hung_at, at(RELEASE, "the knowledge base recovers"))
            standins.kb.reset(standins.company)
            seen.ended_at = at(END, "the load ends")

        replaced, untouched = (server.memory_mb() for server in servers)
        print(f"A replica takes {untouched:.0f} MB, or {replaced:.0f} MB with a worker replaced.")
        seen.workers_after = len(_workers(servers))
        seen.killed_worker_is_gone = not workers[0].is_running()
        _examine_log(postgres, gateway, seen)
    return [check(seen) for check in CHECKS]


def _record_arrivals(standins: StandIns, seen: Evidence) -> None:
    def record(request: Request) -> None:
        marker = request.fields.get("content", "")
        seen.arrivals.append(Arrival(request.headers.get("X-Request-ID", "?"), marker))

    for standin in standins.all:
        # The delay keeps writes in flight for the faults to cut off.
        standin.fault, standin.delay = record, UPSTREAM_SECONDS


def _workers(servers: list[Server]) -> list[psutil.Process]:
    return [
        child
        for server in servers
        for child in psutil.Process(server.process.pid).children()
        if any(socket.status == psutil.CONN_LISTEN for socket in child.net_connections())
    ]


def _column(postgres: Postgres, query: str, *values: object) -> list[Any]:
    with postgres.connect(DATABASE) as connection:
        return [row[0] for row in connection.execute(query, values)]


def _revoke(postgres: Postgres, replica: str, token: str) -> None:
    query = "SELECT id FROM policies_toolpermission WHERE tool_id = %s AND role_id = %s"
    (grant,) = _column(postgres, query, REVOKED, "internal_sales")
    reply = urllib3.request(
        "DELETE",
        f"{replica}/api/admin/tool-permissions/{grant}",
        headers={"Authorization": f"Bearer {token}"},
        timeout=10,
    )
    if reply.status != 204:
        raise BenchmarkError(f"The admin API answered the revocation with {reply.status}.")


def _examine_log(postgres: Postgres, gateway: Installation, seen: Evidence) -> None:
    query = "SELECT request_id FROM audit_auditlog WHERE action = %s AND outcome = 'ok'"
    seen.audited = set(_column(postgres, query, "call"))
    seen.announced = set(_column(postgres, query, "write"))
    unsealed = "SELECT (SELECT max(id) FROM audit_auditlog) - max(last_row) FROM audit_seal"
    ends = time.monotonic() + 20
    while not seen.seals_resumed and time.monotonic() < ends:
        time.sleep(0.5)
        seen.seals_resumed = _column(postgres, unsealed) == [0]
    size = """SELECT sum(pg_total_relation_size(relid)) / (SELECT count(*) FROM audit_auditlog)
        FROM pg_stat_user_tables WHERE starts_with(relname, 'audit_')"""
    print(f"An audit row takes {_column(postgres, size)[0]:.0f} bytes, with indexes and seals.")
    seen.log_verifies = _verifies(gateway)
    with postgres.connect(DATABASE) as connection:
        # As a superuser could, with the triggers off.
        connection.execute("SET session_replication_role = replica")
        connection.execute(
            "UPDATE audit_auditlog SET username = 'nobody' "
            "WHERE id = (SELECT max(id) FROM audit_auditlog WHERE action = 'write')"
        )
    seen.tampering_is_found = not _verifies(gateway)


def _verifies(gateway: Installation) -> bool:
    try:
        gateway.run("audit", "verify")
    except BenchmarkError:
        return False
    return True
