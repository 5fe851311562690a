import pytest
from django.core.management import call_command
from django.db import IntegrityError, connection, transaction

from audit.models import AuditLog
from audit.sealing import seal
from audit.verification import verify
from tests.audit.entries import write, write_sealed


def refuses(statement):
    with (
        pytest.raises(IntegrityError, match="append-only"),
        transaction.atomic(),
        connection.cursor() as cursor,
    ):
        cursor.execute(statement)


@pytest.mark.parametrize(
    ("table", "key", "column"),
    [("audit_auditlog", "id", "username"), ("audit_seal", "number", "digest")],
)
def test_database_refuses_every_way_to_alter_rows_and_seals(db, table, key, column):
    write_sealed(2, 2)
    write()
    refuses(f"UPDATE {table} SET {column} = 'x'")
    refuses(f"DELETE FROM {table}")
    refuses(f"DELETE FROM {table} WHERE {key} = (SELECT max({key}) FROM {table})")
    if connection.vendor == "sqlite":
        refuses(f"INSERT OR REPLACE INTO {table} SELECT * FROM {table}")
    else:
        refuses(f"TRUNCATE {table}")
        refuses(
            f"INSERT INTO {table} SELECT * FROM {table} "
            f"ON CONFLICT ({key}) DO UPDATE SET {column} = 'x'"
        )
    report = verify()
    assert (report.rows, report.unsealed) == (4, 1)


def test_rows_are_protected_before_the_first_seal(db):
    write()
    refuses("DELETE FROM audit_auditlog")
    assert AuditLog.objects.count() == 1


def test_protection_is_back_after_migrations_that_rebuild_the_tables(transactional_db):
    write()
    call_command("migrate", "audit", "0001", verbosity=0)
    call_command("migrate", verbosity=0)
    seal()
    refuses("DELETE FROM audit_auditlog")
    refuses("DELETE FROM audit_seal")
