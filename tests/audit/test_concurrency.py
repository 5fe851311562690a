import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import orjson
import pytest
from django.core.management import CommandError, call_command
from django.db import connection, transaction

from audit.log import Event, append
from audit.models import AuditLog
from audit.sealing import seal
from audit.verification import verify
from tests.audit.entries import AUTHOR, write

on_postgresql = pytest.mark.skipif(
    connection.vendor != "postgresql", reason="SQLite has one writer; set TEST_DATABASE_URL"
)


def in_own_connection(work):
    try:
        return work()
    finally:
        connection.close()


@contextmanager
def open_transaction(*, commits):
    """Another worker has appended a row, and ends its transaction when the block ends."""
    written, may_end = threading.Event(), threading.Event()

    def work():
        with transaction.atomic():
            append(Event(AUTHOR, "change"))
            written.set()
            may_end.wait(30)
            transaction.set_rollback(not commits)

    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(in_own_connection, work)
        assert written.wait(30)
        try:
            yield
        finally:
            may_end.set()
        done.result()


def test_many_workers_appending_to_an_empty_log_beside_two_sealers_verify(transactional_db):
    def appender():
        for turn in range(20):
            with transaction.atomic():
                append(Event(AUTHOR, "call"), Event(AUTHOR, "call"))
                transaction.set_rollback(turn % 4 == 0)

    def sealer():
        while not all(worker.done() for worker in workers):
            seal()

    with ThreadPoolExecutor(7) as pool:
        workers = [pool.submit(in_own_connection, appender) for _ in range(5)]
        for task in [*workers, *[pool.submit(in_own_connection, sealer) for _ in range(2)]]:
            task.result()
    seal()
    report = verify()
    assert (report.rows, report.unsealed) == (5 * 15 * 2, 0)


@on_postgresql
@pytest.mark.parametrize("commits", [True, False])
def test_late_transaction_is_skipped_by_neither_seals_nor_the_export_cursor(
    transactional_db, monkeypatch, capsys, tmp_path, commits
):
    def collect():
        call_command("audit", "export", "--cursor-file", str(tmp_path / "cursor"))
        return [orjson.loads(line)["action"] for line in capsys.readouterr().out.splitlines()]

    monkeypatch.setattr("audit.horizon.PATIENCE_SECONDS", 0.05)
    with open_transaction(commits=commits):
        write()
        assert (seal(), collect()) == ([], [])
        with pytest.raises(CommandError, match="still open"):
            call_command("audit", "seal")
    expected = ["change", "call"] if commits else ["call"]
    assert collect() == expected
    seal()
    assert verify().rows == len(expected)


@on_postgresql
def test_row_with_an_id_far_ahead_does_not_end_the_sealing(db):
    write()
    AuditLog.objects.create(id=10**15, action="call", outcome="ok")
    seal()
    write()
    seal()
    assert verify().rows == 2
