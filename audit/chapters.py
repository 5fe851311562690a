"""Summaries of the sealed log, one for each span of ids, which search and the dashboard read.

They do not follow seals, of which a quiet log has nearly as many as it has rows.
"""

from collections import defaultdict
from contextlib import suppress
from datetime import datetime
from typing import Any

import orjson
from django.db import IntegrityError, transaction
from django.db.models import Max, QuerySet

from audit.models import AuditLog, Chapter, Outcome, Posting
from audit.postings import BUCKETS, CHAPTER_SPAN, FILTERED, MASKED, ChapterIndex
from audit.rows import as_text, read_values, time_as_text

SIGHTINGS_PER_KIND = 100
_COLUMN_OF_OUTCOME = {Outcome.OK.value: 0, Outcome.DENIED.value: 1}


def first_open_id() -> int:
    """Rows from this id on are in no chapter yet."""
    last = Chapter.objects.aggregate(last=Max("number"))["last"]
    return 0 if last is None else int(last + 1) * CHAPTER_SPAN


def close_chapters(sealed: int) -> None:
    ids = AuditLog.objects.values_list("id", flat=True)
    end = (sealed + 1) // CHAPTER_SPAN * CHAPTER_SPAN
    start = first_open_id()
    while start < end and (first := ids.filter(id__gte=start, id__lt=end).last()) is not None:
        number = first // CHAPTER_SPAN
        start = (number + 1) * CHAPTER_SPAN
        index = ChapterIndex(number)
        if chapter := summarise(AuditLog.objects.filter(id__gte=first, id__lt=start), index):
            chapter.number = number
            # Another sealer may have written the same.
            with suppress(IntegrityError), transaction.atomic():
                chapter.save(force_insert=True)
                Posting.objects.bulk_create(index.postings())


def forget_chapters(archived_row: int) -> None:
    kept = (archived_row + 1) // CHAPTER_SPAN
    Posting.objects.filter(bucket__in=BUCKETS, chapter__lt=kept).delete()
    Chapter.objects.filter(number__lt=kept).delete()


def summarise(rows: QuerySet[AuditLog], index: ChapterIndex | None = None) -> Chapter | None:
    """An unsaved chapter.

    Its tallies are the answered, refused and failed calls of each quarter of an hour, from which
    days can be added up in any time zone. A sighting is a time, an entity, a name and a tool.
    """
    times = []
    minutes: dict[str, list[int]] = defaultdict(lambda: [0, 0, 0])
    seen: dict[str, dict[tuple[str, str], list[str]]] = defaultdict(dict)
    columns = time_as_text(), "action", "outcome", "tool_key", as_text("response_summary")
    for pk, at, action, outcome, tool, *texts in read_values(rows, *columns, as_text("meta")):
        summary, meta = map(_mapping, texts)
        ids = _list(summary.get("ids"))
        times.append(at)
        if action in ("call", "deny"):
            minutes[at[:16]][_COLUMN_OF_OUTCOME.get(outcome, 2)] += 1
        is_missing = action == "missing_identity_map"
        if names := ids if is_missing else _list(summary.get("undeclared_fields")):
            entity = str(meta.get("entity", ""))
            sightings = seen["missing_ids" if is_missing else "undeclared_fields"]
            for name in map(str, names[:SIGHTINGS_PER_KIND]):
                sightings[entity, name] = [at, entity, name, tool]
        if index:
            index.add_records(pk, [*ids, meta["record"]] if "record" in meta else ids)
            if summary.get("filtered_count"):
                index.add(pk, FILTERED)
            if summary.get("masked_fields"):
                index.add(pk, MASKED)
    if not times:
        return None
    tallies: dict[str, list[int]] = {}
    for minute, counts in minutes.items():
        quarter = f"{minute[:14]}{int(minute[14:]) // 15 * 15:02}Z"
        before = tallies.get(quarter, [0, 0, 0])
        tallies[quarter] = [old + new for old, new in zip(before, counts, strict=True)]
    newest = {kind: sorted(all.values())[-SIGHTINGS_PER_KIND:] for kind, all in seen.items()}
    return Chapter(
        earliest=datetime.fromisoformat(min(times)),
        latest=datetime.fromisoformat(max(times)),
        tallies=tallies,
        sightings=newest or None,
    )


def _mapping(text: str) -> dict[str, Any]:
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:
        return {}
    return value if isinstance(value, dict) else {}


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
