import sqlite3
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import psycopg
from django.apps import apps
from django.conf import settings
from django.core.management import BaseCommand, CommandError, call_command
from django.db import connection, transaction
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Model

from accounts.models import User
from audit.models import AuditLog
from config.database import run_statement
from gateway.models import Lease
from policies.installation import schema_is_current
from policies.models import JournalRow, Revision

# These describe one database or one running server, not the company.
LEFT_BEHIND = (Revision, JournalRow, Lease)
quoted = connection.ops.quote_name


class Command(BaseCommand):
    help = "Copy a SQLite installation into the new PostgreSQL database that DATABASE_URL names."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        default = settings.DATA_DIR / "gateway.sqlite3"
        parser.add_argument("file", nargs="?", type=Path, default=default, help=f"Or {default}.")

    def handle(self, *, file: Path, **options: Any) -> None:
        if connection.vendor != "postgresql":
            raise CommandError("Set DATABASE_URL to the PostgreSQL database to copy into.")
        if not schema_is_current():
            raise CommandError("Run `enterprise-gateway migrate` on PostgreSQL first.")
        if User.objects.exists() or AuditLog.objects.exists():
            raise CommandError(
                "This database is in use. Copy into a new one, straight after migrate."
            )
        if not file.is_file():
            raise CommandError(f"There is no file {file}. Give the path of gateway.sqlite3.")
        try:
            with closing(sqlite3.connect(file, isolation_level=None)) as source:
                # Holds writers off, so that the copy is of one moment.
                source.execute("BEGIN IMMEDIATE")
                self.copy_all(source)
        except sqlite3.Error as error:
            raise CommandError(f"Nothing was copied: cannot read {file} ({error}).") from None
        self.stdout.write("Copied. Checking the audit log.")
        call_command("audit", "verify", stdout=self.stdout, stderr=self.stderr)

    def copy_all(self, source: sqlite3.Connection) -> None:
        applied = set(source.execute("SELECT app, name FROM django_migrations"))
        if applied != set(MigrationRecorder(connection).applied_migrations()):
            raise CommandError("The file is of another version. Run `migrate` on it first.")
        models = [
            model
            for model in apps.get_models(include_auto_created=True)
            if model._meta.can_migrate(connection) and model not in LEFT_BEHIND
        ]
        with transaction.atomic(), past_row_security():
            for model in models:
                self.stdout.write(f"{model._meta.db_table}: {copy_table(source, model)} rows")


@contextmanager
def past_row_security() -> Iterator[None]:
    """COPY refuses a table whose policies bind its owner. Others never see them lifted."""
    tables = run_statement(
        "SELECT relname FROM pg_class WHERE relforcerowsecurity AND pg_table_is_visible(oid)"
    )
    for (table,) in tables:
        run_statement(f"ALTER TABLE {quoted(table)} NO FORCE ROW LEVEL SECURITY")
    yield
    connection.check_constraints()
    for (table,) in tables:
        run_statement(f"ALTER TABLE {quoted(table)} FORCE ROW LEVEL SECURITY")


def copy_table(source: sqlite3.Connection, model: type[Model]) -> int:
    name = model._meta.db_table
    table = quoted(name)
    fields = [field for field in model._meta.local_concrete_fields if not field.generated]
    columns = ", ".join(quoted(str(field.column)) for field in fields)
    # The built-in roles, tools and content types that `migrate` made give way to the file's.
    if run_statement(f"SELECT 1 FROM {table} LIMIT 1"):
        run_statement(f"DELETE FROM {table}")
    with connection.cursor() as cursor:
        try:
            # PostgreSQL reads SQLite's text for a time, a UUID, a truth value and JSON as it is.
            with cursor.copy(f"COPY {table} ({columns}) FROM STDIN") as copy:
                for row in source.execute(f"SELECT {columns} FROM {table}"):
                    copy.write_row(row)
        except (psycopg.DataError, psycopg.IntegrityError) as error:
            raise CommandError(f"Nothing was copied: {name} holds a bad row. {error}") from None
        count: int = cursor.rowcount
    # An id that was used and deleted stays used: audit rows name records by id.
    for (last_id,) in source.execute(
        "SELECT seq FROM sqlite_sequence WHERE name = ? AND seq > 0", [name]
    ):
        sequence = [name, model._meta.pk.column, last_id]
        run_statement("SELECT setval(pg_get_serial_sequence(%s, %s), %s)", sequence)
    return count
