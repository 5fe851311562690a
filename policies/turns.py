"""Lets one thread of a process at a time ask the database for the lock on changes to access.

An import holds that lock for many seconds. If every call that has a record to map waited for it on
a connection of its own, the pool would have none left for the calls that only read.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import connection, transaction

from config.database import release_connection
from config.errors import Unavailable

_turn = threading.Lock()


@contextmanager
def writing_access() -> Iterator[None]:
    """A transaction that writes rules or map entries."""
    # An open transaction may hold the lock already, and must not queue behind those who want it.
    queues = not connection.in_atomic_block
    if queues and not _turn.acquire(blocking=False):
        release_connection()
        if not _turn.acquire(timeout=(settings.SERVING and settings.DATABASE_TIMEOUT) or -1):
            raise Unavailable(reason="waited too long for another change")
    try:
        with transaction.atomic():
            yield
    finally:
        if queues:
            _turn.release()
