import time
from typing import Any, ClassVar, Self

import psycopg
from django.conf import settings
from django.db.backends.base.base import NO_DB_ALIAS
from django.db.backends.postgresql import base
from psycopg.errors import _WaitTimeout
from psycopg_pool import ConnectionPool, PoolTimeout

# For the short statements of a call, which borrow straight from the pool.
CALL_STATEMENT_SECONDS = 5.0
TURN_SECONDS = 0.5


class Connection(psycopg.Connection[Any]):
    """Gives up on a silent server. `statement_timeout` cannot: the server has to enforce it."""

    patience: float | None = CALL_STATEMENT_SECONDS
    # Why the last attempt to connect failed, which the pool would keep to itself.
    refusal: ClassVar[str] = ""

    @classmethod
    def connect(cls, *args: Any, **kwargs: Any) -> Self:
        try:
            connection = super().connect(*args, **kwargs)
        except psycopg.Error as error:
            cls.refusal = str(error)
            raise
        cls.refusal = ""
        return connection

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        try:
            return super().wait(gen, interval, self.patience if timeout is None else timeout)
        except _WaitTimeout:
            if timeout is not None:
                raise
            self.pgconn.finish()
            if pool := getattr(self, "_pool", None):
                pool.drain()
            raise psycopg.OperationalError("the database did not answer in time") from None

    def was_hung_up(self) -> bool:
        """Needs no round trip. The first read takes the server's farewell, the second its EOF."""
        try:
            self.pgconn.consume_input()
            self.pgconn.consume_input()
        except psycopg.OperationalError:
            return True
        return False


class Pool(ConnectionPool[Connection]):
    def getconn(self, timeout: float | None = None) -> Connection:
        """Waits in short turns, so as to give up early if the server refuses connections."""
        ends = time.monotonic() + (timeout or self.timeout)
        while True:
            try:
                lent = super().getconn(TURN_SECONDS)
            except PoolTimeout:
                if Connection.refusal or time.monotonic() >= ends:
                    raise PoolTimeout(Connection.refusal or "no connection came in time") from None
                continue
            if not lent.was_hung_up():
                lent.patience = CALL_STATEMENT_SECONDS
                return lent
            self.putconn(lent)


class DatabaseWrapper(base.DatabaseWrapper):
    _connection_pools: ClassVar[dict[str, Pool]] = {}

    @property
    def pool(self) -> Pool | None:
        options = self.settings_dict["OPTIONS"].get("pool")
        if self.alias == NO_DB_ALIAS or not options:
            return None
        if self.alias not in self._connection_pools:
            made = Pool(
                connection_class=Connection,
                kwargs=self.get_connection_params() | {"autocommit": True},
                open=False,
                configure=self._configure_connection,  # type: ignore[attr-defined]
                # The pool's own retries back off for minutes. This way, each caller asks anew.
                reconnect_timeout=0.2,
                **options,
            )
            self._connection_pools.setdefault(self.alias, made)
        return self._connection_pools[self.alias]

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        connection = super().get_new_connection(conn_params)
        # A command, such as a migration, may take as long as it needs.
        connection.patience = (settings.SERVING and settings.DATABASE_TIMEOUT) or None
        return connection
