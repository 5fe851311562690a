"""Triggers that notice every change to access, however it is made.

They draw a new revision, which empties each worker's caches at its next call. Inside a guarded
change they also journal each row, so that the guard and the audit log miss nothing.
"""

from collections.abc import Iterator

from django.db import connection, transaction
from django.db.models import Model

from accounts.models import LinkedAccount, Role, RoleAssignment, Token, User
from policies.models import DataScope, FieldPolicy, IdentityMap, System, Tool, ToolPermission

WATCHED: tuple[type[Model], ...] = (
    *(User, Role, RoleAssignment, LinkedAccount, Token),
    *(System, Tool, ToolPermission, DataScope, FieldPolicy, FieldPolicy.roles.through),
    IdentityMap,
)
_UNWATCHED_COLUMNS = {"last_login", "updated_at"}
_EVENTS = ("INSERT", "UPDATE", "DELETE")


def remove_triggers() -> None:
    """Triggers name columns, so they would stop a migration that alters one."""
    if connection.vendor == "postgresql":
        _run(["DROP FUNCTION IF EXISTS policies_revise, policies_journal CASCADE"])
    else:
        names = (f"watch_{m._meta.db_table}_{event}" for m in WATCHED for event in _EVENTS)
        _run([f"DROP TRIGGER IF EXISTS {name}" for name in names])


def install_triggers() -> None:
    with transaction.atomic():
        remove_triggers()
        _run(list(_postgresql() if connection.vendor == "postgresql" else _sqlite()))


def _run(statements: list[str]) -> None:
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)


def _tables() -> Iterator[tuple[str, str, list[str], str]]:
    for model in WATCHED:
        fields = [f for f in model._meta.concrete_fields if f.column not in _UNWATCHED_COLUMNS]
        written = ", ".join(f'"{field.column}"' for field in fields if not field.generated)
        revision = "map" if model is IdentityMap else "rules"
        yield model._meta.db_table, revision, [str(field.column) for field in fields], written


def _postgresql() -> Iterator[str]:
    # The revision is taken before any row is locked, so two writers cannot deadlock over it.
    yield """
        CREATE FUNCTION policies_revise() RETURNS trigger LANGUAGE plpgsql AS $$
        DECLARE drawn bigint := hashtextextended(gen_random_uuid()::text, 0);
        BEGIN
            UPDATE policies_revision SET
                rules = CASE WHEN TG_ARGV[0] = 'rules' THEN drawn ELSE rules END,
                map = CASE WHEN TG_ARGV[0] = 'map' THEN drawn ELSE map END;
            RETURN NULL;
        END $$ SET search_path FROM CURRENT"""
    yield """
        CREATE FUNCTION policies_journal() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            IF EXISTS (SELECT FROM policies_revision WHERE journaling) THEN
                INSERT INTO policies_journalrow (table_name, before, after)
                VALUES (TG_TABLE_NAME, to_jsonb(OLD), to_jsonb(NEW));
            END IF;
            RETURN NULL;
        END $$ SET search_path FROM CURRENT"""
    for table, revision, _, written in _tables():
        events = f"INSERT OR DELETE OR UPDATE OF {written}"
        yield f"""CREATE TRIGGER revise BEFORE {events} OR TRUNCATE ON {table}
            FOR EACH STATEMENT EXECUTE FUNCTION policies_revise('{revision}')"""
        yield f"""CREATE TRIGGER journal AFTER {events} ON {table}
            FOR EACH ROW EXECUTE FUNCTION policies_journal()"""


def _sqlite() -> Iterator[str]:
    for table, revision, columns, written in _tables():
        old, new = (
            "json_object({})".format(", ".join(f"'{name}', {row}.\"{name}\"" for name in columns))
            for row in ("OLD", "NEW")
        )
        for event in _EVENTS:
            yield f"""
                CREATE TRIGGER watch_{table}_{event}
                AFTER {f"UPDATE OF {written}" if event == "UPDATE" else event} ON {table} BEGIN
                    UPDATE policies_revision SET {revision} = random();
                    INSERT INTO policies_journalrow (table_name, "before", "after")
                    SELECT '{table}',
                        {"NULL" if event == "INSERT" else old},
                        {"NULL" if event == "DELETE" else new}
                    FROM policies_revision WHERE journaling;
                END"""
