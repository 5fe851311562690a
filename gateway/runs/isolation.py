"""Tells PostgreSQL's row-level security whose runs a transaction is about."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, transaction

EVERYONE = "*"


@contextmanager
def owned_by(owner_id: object) -> Iterator[None]:
    """A transaction. The setting ends with it, so a pooled connection carries nothing on."""
    with transaction.atomic():
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute("SELECT set_config('gateway.run_owner', %s, true)", [str(owner_id)])
        yield
