"""How far the log is final.

PostgreSQL draws ids in order but commits them in any order, so a gap may be a rollback or a row
that is still to come. Seals and export cursors must never pass one of the second kind.
"""

import time

from django.db import connection

from audit.models import AuditLog
from config.database import run_statement

PATIENCE_SECONDS = 2.0

# A row with an id that was never drawn must not carry the horizon past all the rows to come.
_NEWEST = """
    SELECT coalesce(max(id), 0) FROM audit_auditlog WHERE id <=
        (SELECT pg_sequence_last_value(pg_get_serial_sequence('audit_auditlog', 'id')))"""
# An INSERT takes this lock before it draws an id, and keeps it until its transaction has ended.
_WRITERS = """
    SELECT virtualtransaction FROM pg_locks
    WHERE relation = 'audit_auditlog'::regclass AND mode = 'RowExclusiveLock' AND granted
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
        AND pid IS DISTINCT FROM pg_backend_pid()"""


def newest_id() -> int:
    return AuditLog.objects.values_list("id", flat=True).first() or 0


def settled_id(after: int) -> int:
    """An id up to which no row can still appear; `after` if nothing beyond it is sure yet.

    It waits briefly for the writers of this moment. No writer ever waits for it.
    """
    if connection.vendor == "sqlite":
        return max(after, newest_id())
    [(newest,)] = run_statement(_NEWEST)
    if newest <= after:
        return after
    gives_up = time.monotonic() + PATIENCE_SECONDS
    writers = set(run_statement(_WRITERS))
    while writers:
        if time.monotonic() > gives_up:
            return after
        time.sleep(0.02)
        writers &= set(run_statement(_WRITERS))
    return int(newest)
