"""Database access for the few statements on the path of every call."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar, cast

import psycopg
from django.db import DEFAULT_DB_ALIAS, connections

Item = TypeVar("Item")
Result = TypeVar("Result")


def run_statement(sql: str, params: Sequence[Any] = ()) -> list[Any]:
    """Run one statement, prepared where PostgreSQL's pool allows, and return its rows."""
    database = connections[DEFAULT_DB_ALIAS]
    pool = getattr(database, "pool", None) if database.connection is None else None
    if pool is None:
        with database.cursor() as cursor:
            cursor.execute(sql, params)
            return list(cursor.fetchall()) if cursor.description else []
    with database.wrap_database_errors:
        if pool.closed:
            pool.open()
        borrowed = pool.getconn()
        try:
            prepared = psycopg.Cursor(borrowed).execute(sql.encode(), params, prepare=True)
            return prepared.fetchall() if prepared.rownumber is not None else []
        finally:
            pool.putconn(borrowed)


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
