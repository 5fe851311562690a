"""Moving old rows out of the database: verify, archive, and only then remove."""

from collections.abc import Iterator
from copy import copy
from datetime import datetime, timedelta
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from audit.archives import write_archive
from audit.chain import next_seal
from audit.chapters import forget_chapters
from audit.log import Author, Event, append
from audit.models import AuditLog, Seal
from audit.sealing import announce, latest_seal, lock_latest_seal
from audit.verification import Batch, BrokenLog, Walk, stored_batches, stored_seals

# What one transaction removes, during which SQLite's writers wait.
ROWS_PER_ARCHIVE = 20_000


def apply_retention() -> int:
    """Archive what was sealed before the retention period, and return how many rows that was.

    It raises `BrokenLog` rather than remove the evidence of tampering.
    """
    if not settings.AUDIT_RETENTION_DAYS:
        return 0
    cutoff = timezone.now() - timedelta(days=settings.AUDIT_RETENTION_DAYS)
    removed = 0
    while (head := latest_seal()) and _is_due(cutoff):
        walk = Walk(head)
        folder = Path(settings.AUDIT_ARCHIVE_DIR).expanduser()
        path = write_archive(folder, _expired(head, cutoff, walk))
        assert walk.last
        if not _remove(walk.last, walk.rows, path, archived_before=head.archived_seal):
            break
        removed += walk.rows
    return removed


def _is_due(cutoff: datetime) -> bool:
    oldest = Seal.objects.order_by("number").values_list("at", flat=True).first()
    return oldest is not None and oldest < cutoff


def _expired(head: Seal, cutoff: datetime, walk: Walk) -> Iterator[Batch]:
    for seal, lines in stored_batches(head):
        if walk.last and (seal.at >= cutoff or walk.rows >= ROWS_PER_ARCHIVE):
            break
        walk.check(seal, lines)
        yield seal, lines
    # Seals whose key has been dropped are proven by the first later one that has a known key.
    onward = copy(walk)
    for seal in stored_seals(head, after=walk.last.number if walk.last else 0):
        if not onward.unproven:
            break
        onward.check_link(seal)
    onward.require_proof()


def _remove(last: Seal, rows: int, path: Path, *, archived_before: int) -> bool:
    with transaction.atomic():
        head = lock_latest_seal()
        if not head or head.archived_seal != archived_before:
            return False
        permit = next_seal(head, archived=last)
        permit.save(force_insert=True)
        deleted, _ = AuditLog.objects.filter(id__lte=last.last_row).delete()
        if deleted != rows:
            raise BrokenLog(f"Rows up to {last.last_row} changed while they were being archived.")
        Seal.objects.filter(number__lte=last.number).delete()
        forget_chapters(last.last_row)
        meta = {"file": path.name, "last_row": last.last_row, "checkpoint": last.checkpoint}
        append(
            Event(Author("retention"), "archive", response_summary={"row_count": rows}, meta=meta)
        )
    announce(permit)
    return True
