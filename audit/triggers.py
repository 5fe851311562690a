"""Triggers that make audit rows and seals append-only.

The one way through is retention's: what the newest seal declares archived may be deleted. That
seal itself can never be, so a declaration that was forged stays for verification to find.
"""

from collections.abc import Iterator

from django.db import connection, transaction

# Each table's key, and the column of a seal that says how far it is archived.
PROTECTED = {"audit_auditlog": ("id", "archived_row"), "audit_seal": ("number", "archived_seal")}
REFUSAL = "The audit log is append-only"


def install_triggers() -> None:
    _run(_postgresql() if connection.vendor == "postgresql" else _sqlite())


def remove_triggers() -> None:
    if connection.vendor == "postgresql":
        _run(f"DROP FUNCTION IF EXISTS keep_{table} CASCADE" for table in PROTECTED)
    else:
        events = ("update", "delete", "insert")
        _run(f"DROP TRIGGER IF EXISTS keep_{t}_{event}" for t in PROTECTED for event in events)


def _run(statements: Iterator[str]) -> None:
    with transaction.atomic(), connection.cursor() as cursor:
        for statement in list(statements):
            cursor.execute(statement)


def _is_archived(key: str, bound: str, seals: str = "audit_seal") -> str:
    newest = f"SELECT {bound} FROM {seals} ORDER BY number DESC LIMIT 1"
    return f"OLD.{key} BETWEEN 1 AND coalesce(({newest}), 0)"


def _postgresql() -> Iterator[str]:
    with connection.cursor() as cursor:
        # Named in full, or a temporary table could stand in for the seals.
        cursor.execute("SELECT quote_ident(current_schema()) || '.audit_seal'")
        [seals] = cursor.fetchone()
    for table, (key, bound) in PROTECTED.items():
        yield f"""
            CREATE OR REPLACE FUNCTION keep_{table}() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN
                IF TG_OP = 'DELETE' AND {_is_archived(key, bound, seals)} THEN
                    RETURN OLD;
                END IF;
                RAISE integrity_constraint_violation USING MESSAGE = '{REFUSAL}';
            END $$"""
        yield f"""CREATE OR REPLACE TRIGGER keep_rows BEFORE UPDATE OR DELETE ON {table}
            FOR EACH ROW EXECUTE FUNCTION keep_{table}()"""
        yield f"""CREATE OR REPLACE TRIGGER keep_table BEFORE TRUNCATE ON {table}
            FOR EACH STATEMENT EXECUTE FUNCTION keep_{table}()"""


def _sqlite() -> Iterator[str]:
    for table, (key, bound) in PROTECTED.items():
        refused = {
            "update": "TRUE",
            "delete": f"NOT {_is_archived(key, bound)}",
            # INSERT OR REPLACE fires no delete trigger. An id that is yet to be drawn reads as -1.
            "insert": f"NEW.{key} > 0 AND EXISTS (SELECT 1 FROM {table} WHERE {key} = NEW.{key})",
        }
        for event, condition in refused.items():
            yield f"DROP TRIGGER IF EXISTS keep_{table}_{event}"
            yield f"""CREATE TRIGGER keep_{table}_{event} BEFORE {event} ON {table}
                WHEN {condition} BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END"""
