"""Lets transactional tests empty the database, which the audit log's triggers would refuse."""

from contextlib import contextmanager

import pytest
from django.db.backends.base.operations import BaseDatabaseOperations

from audit.triggers import install_triggers, remove_triggers


@contextmanager
def unprotected_log():
    """What the owner of the database can do."""
    remove_triggers()
    try:
        yield
    finally:
        install_triggers()


@pytest.fixture(scope="session", autouse=True)
def flushable_log():
    flush = BaseDatabaseOperations.execute_sql_flush

    def flush_unprotected(operations, statements):
        with unprotected_log():
            flush(operations, statements)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(BaseDatabaseOperations, "execute_sql_flush", flush_unprotected)
        yield
