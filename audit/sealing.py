"""Sealing rows after the fact, so that writers never wait for the chain or for each other."""

import logging
from contextlib import suppress
from itertools import islice

from django.db import IntegrityError, connection, transaction
from django.utils import timezone

from audit.chain import is_signed, marks_of, next_seal
from audit.chapters import close_chapters
from audit.horizon import settled_id
from audit.models import AuditLog, Seal
from audit.rows import read_lines

ROWS_PER_SEAL = 5000

logger = logging.getLogger(__name__)


def latest_seal() -> Seal | None:
    return Seal.objects.order_by("number").last()


def lock_latest_seal() -> Seal | None:
    """It stays the latest until the transaction ends. Sealers wait for that; calls do not."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("LOCK audit_seal IN EXCLUSIVE MODE")
    return latest_seal()


def seal_lag() -> float:
    """How many seconds the oldest unsealed row has waited."""
    sealed = Seal.objects.order_by("number").values_list("last_row", flat=True).last() or 0
    oldest = AuditLog.objects.filter(id__gt=sealed).values_list("at", flat=True).last()
    return max(0.0, (timezone.now() - oldest).total_seconds()) if oldest else 0.0


def seal() -> list[Seal]:
    """Seal every row that is final. Any number of processes may do so at once."""
    made = []
    head = latest_seal()
    horizon = settled_id(after=head.last_row if head else 0)
    while new := _due_after(head, horizon):
        # A seal's number is its key, so of two sealers one fails here, and goes on from the other.
        with suppress(IntegrityError):
            with transaction.atomic():
                new.save(force_insert=True)
            announce(new)
            made.append(new)
        head, before = latest_seal(), head
        if head == before:
            raise IntegrityError(f"The database refused audit {new}.")
    if head:
        close_chapters(head.last_row)
    return made


def announce(new: Seal) -> None:
    """Put the checkpoint in the log output, which is kept out of the database's reach."""
    logger.info("Audit checkpoint %s", new.checkpoint, extra={"checkpoint": new.checkpoint})
    if not new.vouches and not new.accepted:
        logger.error(
            "Audit seal %d is not signed with SECRET_KEY or a fallback. Run `audit verify`.",
            new.number - 1,
        )


def _due_after(head: Seal | None, horizon: int) -> Seal | None:
    sealed = head.last_row if head else 0
    if sealed < horizon:
        rows = AuditLog.objects.filter(id__gt=sealed, id__lte=horizon)
        if marks := marks_of(islice(read_lines(rows), ROWS_PER_SEAL)):
            return next_seal(head, marks)
    # Even in an idle log the new key must vouch for the old one's seals before that is dropped.
    if head and is_signed(head) and not is_signed(head, fallbacks=False):
        return next_seal(head)
    return None
