"""Syncs one system: its people, then each entity, page by page."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from django.db import connection
from django.db.models import Max, QuerySet
from django.utils import timezone

from audit.log import Author, Event, append
from audit.models import Outcome
from config.errors import GatewayError, UpstreamError
from policies.batches import in_batches
from policies.identity import observe, record_id, stated_in
from policies.models import IdentityMap, System
from policies.models.identity import STATED_COLUMNS
from policies.salespeople import copy_salespeople, entries_that
from policies.sync.people import note_people
from policies.sync.progress import Progress, Report
from tools.http import SHAPE_ERRORS, Upstream
from tools.records import Entity, PageRequest, Person, Row
from tools.registry import registry

SYNC = Author(route="sync")
READ_WHOLE_EVERY = timedelta(hours=24)
# An upstream's times may lack their zone, and no zone is further than this from another.
OVERLAP = timedelta(hours=26)
# For one page, not for the whole sync. It must stay well under the hold on the sync.
SECONDS_PER_STEP = 50
ENTRIES_PER_BATCH = 2_000
RECORDS_PER_CHECK = 32
FIRST_ANALYSIS_AT = 1_000
# What only an admin or a creator writes. An entry that has any is never deleted by the sync.
_UNWRITTEN: dict[str, Any] = {
    **dict.fromkeys(("pinned", "tenant_id", "customer_id", "department_id", "region"), ""),
    **dict.fromkeys(("owner_user", "sales_user", "operation_user")),
    "visibility_level": "",
    "metadata": {},
}


def sync_system(key: str, *, full: bool = False, progress: Report | None = None) -> Counter[str]:
    """Returns how many records were seen, created, updated and removed."""
    last_entry = IdentityMap.objects.aggregate(last=Max("pk"))["last"] or 0
    run = _Sync(key, Progress(key, full=full, last_entry=last_entry, report=progress))
    try:
        try:
            run.everything()
        except SHAPE_ERRORS as error:
            reason = f"unexpected answer: {type(error).__name__}"
            raise UpstreamError(
                f"{key} answered in a shape that is not its own.", reason=reason
            ) from None
    except BaseException as error:
        known = error if isinstance(error, GatewayError) else GatewayError("The sync was cut off.")
        run.progress.fail(known.message)
        meta = {"system": key, "code": known.code, "reason": known.reason}
        append(Event(SYNC, "sync", Outcome.ERROR, response_summary=run.progress.counts, meta=meta))
        raise
    run.progress.finish()
    System.objects.filter(key=key).update(last_sync=timezone.now())
    append(Event(SYNC, "sync", response_summary=run.progress.counts, meta={"system": key}))
    return run.progress.counts


class _Sync:
    def __init__(self, key: str, progress: Progress) -> None:
        self.key, self.progress = key, progress
        self._noted: set[Person] = set()
        self._analyse_at = FIRST_ANALYSIS_AT

    def upstream(self) -> Upstream:
        return Upstream(registry().clients[self.key], seconds=SECONDS_PER_STEP)

    def everything(self) -> None:
        system, checkpoint = registry().systems[self.key], self.progress.checkpoint
        note_people(SYNC, self.key, system.people(self.upstream()) if system.people else ())
        whole_at = self.progress.state.read_whole_at
        if not checkpoint.is_full and not (
            whole_at and timezone.now() - whole_at < READ_WHOLE_EVERY
        ):
            checkpoint.is_full, checkpoint.position = True, None
        for entity in system.entities:
            if entity.name not in checkpoint.finished_entities:
                self._entity(entity)
                checkpoint.finished_entities.append(entity.name)
        parts = {entity.salesperson for entity in system.entities}
        for takers in entries_that("takes") if any(parts) else ():
            for batch in self._batches(
                takers if "gives" in parts else takers.filter(source_system=self.key)
            ):
                copy_salespeople(IdentityMap.objects.filter(pk__in=[pk for pk, _ in batch]))

    def _entity(self, entity: Entity) -> None:
        checkpoint, covered = self.progress.checkpoint, self.progress.state.covered_until
        if entity.incremental and covered and not checkpoint.is_full:
            self._scan(entity, covered - OVERLAP)
            # A deleted record shows only as an absence, which a count gives away.
            if self._counts_agree(entity):
                return
            checkpoint.is_full = True
        self._scan(entity, None)
        if entity.retired:
            self._observe(
                entity,
                {record_id(key): {} for key in entity.retired(self.upstream())},
                timezone.now(),
            )
        else:
            self._remove_missing(entity)

    def _scan(self, entity: Entity, since: datetime | None) -> None:
        checkpoint, earlier = self.progress.checkpoint, None
        while True:
            fetched_at = timezone.now()
            request = PageRequest(entity.page_size, checkpoint.position, changed_since=since)
            page = entity.scan(self.upstream(), request)
            if page.next is not None and (page.next == request.position or page.rows == earlier):
                raise UpstreamError(
                    f"{self.key} gives the same page again and again.", reason="loop"
                )
            self._note(entity, page.rows, fetched_at)
            self.progress.counts["seen"] += len(page.rows)
            checkpoint.position, earlier = page.next, page.rows or None
            self.progress.advance(page.total)
            if page.next is None:
                return

    def _note(self, entity: Entity, rows: list[Row], fetched_at: datetime) -> None:
        stated = {record_id(entity.key(row)): stated_in(self.key, entity, row) for row in rows}
        self._observe(entity, stated, fetched_at)
        if (named := entity.people) and (
            people := {p for row in rows for p in named(row)} - self._noted
        ):
            note_people(SYNC, self.key, people)
            self._noted |= people

    def _observe(
        self, entity: Entity, stated: dict[str, dict[str, str]], fetched_at: datetime
    ) -> None:
        found = observe(self.key, entity, stated, fetched_at=fetched_at, create=True)
        self.progress.see(entry.pk for entry in found.entries.values())
        self.progress.counts.update(created=len(found.created), updated=len(found.updated))
        created = self.progress.counts["created"]
        if created >= self._analyse_at and connection.vendor == "postgresql":
            # Until autovacuum comes by, the planner takes an entity that is being filled for a
            # few rows, and reads all of its entries for every page.
            self._analyse_at = 2 * created
            with connection.cursor() as cursor:
                cursor.execute("ANALYZE (SKIP_LOCKED) policies_identitymap")

    def _counts_agree(self, entity: Entity) -> bool:
        total = entity.scan(self.upstream(), PageRequest(size=1)).total
        listed = IdentityMap.objects.of(self.key, entity.name)
        return total in (None, (listed.exclude(sort_key="") if entity.order else listed).count())

    def _remove_missing(self, entity: Entity) -> None:
        """Pages shift while they are read, so each record that the pass missed is asked for."""
        entries = IdentityMap.objects.of(self.key, entity.name)
        for batch in self._batches(entries.filter(pk__lte=self.progress.checkpoint.last_entry)):
            unseen = [key for pk, key in batch if not self.progress.has_seen(pk)]
            for ids in in_batches(unseen, RECORDS_PER_CHECK):
                fetched_at = timezone.now()
                upstream = self.upstream()
                records = upstream.each(partial(entity.get, upstream), ids)
                self._note(entity, list(filter(None, records)), fetched_at)
                if gone := [key for key, record in zip(ids, records, strict=True) if not record]:
                    self._forget(entries.filter(source_entity_id__in=gone))
                self.progress.advance()

    def _forget(self, gone: QuerySet[IdentityMap]) -> None:
        if (plain := gone.filter(**_UNWRITTEN)).exists():
            self.progress.counts["removed"] += plain.delete()[0]
        blank = dict.fromkeys((*STATED_COLUMNS.values(), "sort_key"), "")
        if (kept := gone.exclude(sort_key="", stated_customer="", stated_operation="")).exists():
            kept.update(**blank)

    def _batches(self, entries: QuerySet[IdentityMap]) -> Iterator[list[tuple[int, str]]]:
        """Each entry's key and record id, in the order of the index that holds both."""
        rows = entries.order_by("source_entity_id").values_list("pk", "source_entity_id")
        batch = list(rows[:ENTRIES_PER_BATCH])
        while batch:
            yield batch
            self.progress.advance()
            batch = list(rows.filter(source_entity_id__gt=batch[-1][1])[:ENTRIES_PER_BATCH])
