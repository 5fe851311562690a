import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.db import connection, transaction

from accounts.models import User
from policies.changes import COMMAND_LINE, guarded_change
from policies.models import Revision

WRITERS = 12


@pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has no pool to exhaust.")
def test_writers_that_wait_for_a_long_change_leave_connections_for_readers(transactional_db):
    started = Barrier(WRITERS + 1)

    def write(number):
        started.wait()
        try:
            with guarded_change(COMMAND_LINE):
                User.objects.create(username=f"waiting{number}")
        finally:
            connection.close()

    def read():
        try:
            return User.objects.count()
        finally:
            connection.close()

    with ThreadPoolExecutor(WRITERS + 1) as pool:
        with transaction.atomic():
            assert Revision.objects.update(journaling=False)
            writes = [pool.submit(write, number) for number in range(WRITERS)]
            started.wait()
            time.sleep(0.3)
            assert pool.submit(read).result() == 0
        for each in writes:
            each.result()
    assert User.objects.count() == WRITERS
