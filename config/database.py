"""Database access for the few statements on the path of every call."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Generic, TypeVar, cast

import psycopg
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper

Item = TypeVar("Item")
Result = TypeVar("Result")


# SQLite has no pool. Without these, each of a worker's hundreds of threads would open its own.
_spare_sqlite: list[BaseDatabaseWrapper] = []


def run_statement(sql: str, params: Sequence[Any] = ()) -> list[Any]:
    """The rows of one statement, run on this thread's connection or else on a borrowed one."""
    database = connections[DEFAULT_DB_ALIAS]
    if database.connection is not None:
        return _run_on(database, sql, params)
    if pool := getattr(database, "pool", None):
        with database.wrap_database_errors:
            return _run_prepared(pool, sql, params)
    try:
        spare = _spare_sqlite.pop()
    except IndexError:
        spare = connections.create_connection(DEFAULT_DB_ALIAS)
        spare.inc_thread_sharing()
    rows = _run_on(spare, sql, params)
    _spare_sqlite.append(spare)
    return rows


def _run_on(database: BaseDatabaseWrapper, sql: str, params: Sequence[Any]) -> list[Any]:
    with database.cursor() as cursor:
        cursor.execute(sql, params)
        return list(cursor.fetchall()) if cursor.description else []


def _run_prepared(pool: Any, sql: str, params: Sequence[Any]) -> list[Any]:
    if pool.closed:
        pool.open()
    borrowed = pool.getconn()
    try:
        prepared = psycopg.RawCursor(borrowed).execute(_numbered(sql), params, prepare=True)
        return prepared.fetchall() if prepared.rownumber is not None else []
    finally:
        pool.putconn(borrowed)


@lru_cache(maxsize=128)
def _numbered(sql: str) -> bytes:
    """With PostgreSQL's own placeholders. psycopg would parse a long statement on every use."""
    return (sql % tuple(f"${n + 1}" for n in range(sql.count("%s")))).encode()


def release_connection() -> None:
    """Give this thread's connection back to the pool before a wait."""
    database = connections[DEFAULT_DB_ALIAS]
    if database.connection and database.vendor == "postgresql" and not database.in_atomic_block:
        database.close()


@dataclass
class _Batch(Generic[Item, Result]):
    items: list[Item] = field(default_factory=list)
    # Held by the first caller until the trip has ended. An `Event` costs ten times as much.
    under_way: threading.Lock = field(default_factory=threading.Lock)
    result: Result | None = None
    error: BaseException | None = None


class SharedTrip(Generic[Item, Result]):
    """Lets concurrent calls share one trip to the database.

    A caller only joins a trip that has not started, so it reads nothing older than its own
    arrival, and it returns only when that trip has ended.
    """

    def __init__(self, trip: Callable[[list[Item]], Result]) -> None:
        self._trip = trip
        self._boarding: _Batch[Item, Result] = _Batch()
        self._door = threading.Lock()
        self._road = threading.Lock()

    def __call__(self, item: Item) -> Result:
        if connections[DEFAULT_DB_ALIAS].in_atomic_block:
            return self._trip([item])
        release_connection()
        with self._door:
            batch = self._boarding
            batch.items.append(item)
            is_first = len(batch.items) == 1 and batch.under_way.acquire()
        if is_first:
            self._drive(batch)
        else:
            with batch.under_way:
                pass
        if batch.error:
            raise batch.error
        return cast(Result, batch.result)

    def _drive(self, batch: _Batch[Item, Result]) -> None:
        with self._road:
            with self._door:
                self._boarding = _Batch()
            try:
                batch.result = self._trip(batch.items)
            except BaseException as error:
                batch.error = error
        batch.under_way.release()
