"""A scratch PostgreSQL cluster with the default, durable settings.

`python -m benchmarks.postgres NAME COMMAND...` runs a command with the cluster's URL in `$NAME`.
"""

import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg
from psycopg import sql

from benchmarks.processes import Server, environment, free_port, program, run

USER = "bench"
# PostgreSQL refuses to run as root.
ACCOUNT = "postgres" if os.geteuid() == 0 else None


class Postgres:
    server: Server

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.port = free_port()
        self.password = secrets.token_hex(16)
        self._options: dict[str, Any] = {"cwd": folder, "env": environment(), "user": ACCOUNT}
        if ACCOUNT:
            shutil.chown(folder, ACCOUNT)
        (folder / "password").write_text(self.password)
        initdb = [_program("initdb"), "--pgdata=data", "--encoding=UTF8", "--no-sync"]
        sign_in = [f"--username={USER}", "--pwfile=password", "--auth=scram-sha-256"]
        run([*initdb, *sign_in], **self._options)

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://{USER}:{self.password}@127.0.0.1:{self.port}/{database}"

    def start(self) -> None:
        """Starts the cluster, again on the same port and data after `stop`."""
        address = ["-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        command = [_program("postgres"), "-D", "data", *address]
        self.server = Server(command, log=self.folder / "postgres.log", **self._options)
        self.server.wait_until(self._accepts_connections)

    def stop(self, *, crash: bool = False) -> None:
        """With `crash` there is no checkpoint, so the next start recovers from the log."""
        self.server.stop(signal.SIGQUIT if crash else signal.SIGINT)

    def restart(self, *, crash: bool = False) -> None:
        self.stop(crash=crash)
        self.start()

    def connect(self, database: str = "postgres") -> psycopg.Connection[tuple[Any, ...]]:
        return psycopg.connect(self.url(database), autocommit=True, connect_timeout=5)

    def create_database(self, name: str) -> str:
        with self.connect() as connection:
            connection.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
        return self.url(name)

    def settle(self, database: str) -> None:
        """Does now the upkeep that a bulk load would otherwise set off during a measurement."""
        with self.connect(database) as connection:
            connection.execute("VACUUM ANALYZE")
            connection.execute("CHECKPOINT")

    def connections(self, database: str) -> int:
        """Read from process titles, since a query would add to the CPU time being measured."""
        prefix = f"postgres: {USER} {database} "
        return sum(title.startswith(prefix) for title in self.server.titles())

    def _accepts_connections(self) -> bool:
        try:
            self.connect().close()
        except psycopg.OperationalError:
            return False
        return True


@contextmanager
def scratch_postgres() -> Iterator[Postgres]:
    with tempfile.TemporaryDirectory(prefix="gateway-postgres-") as folder:
        postgres = Postgres(Path(folder))
        try:
            postgres.start()
            yield postgres
        finally:
            if hasattr(postgres, "server"):
                postgres.stop(crash=True)


def _program(name: str) -> str:
    return program(name, *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))


if __name__ == "__main__":
    with scratch_postgres() as cluster:
        sys.exit(subprocess.call(sys.argv[2:], env=os.environ | {sys.argv[1]: cluster.url()}))
