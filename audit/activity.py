"""What the dashboard shows of the log, from the chapters and the few rows after them."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from django.utils import timezone

from audit.chapters import first_open_id, summarise
from audit.models import AuditLog, Chapter
from audit.postings import CHAPTER_SPAN

CHAPTERS_OF_SIGHTINGS = 50


@dataclass(slots=True)
class Day:
    date: date
    calls: int = 0
    refusals: int = 0
    errors: int = 0


@dataclass(frozen=True, slots=True)
class Sighting:
    entity: str
    name: str
    tool_key: str
    last_seen: datetime


@dataclass(frozen=True, slots=True)
class Activity:
    days: list[Day]
    undeclared_fields: list[Sighting]
    missing_ids: list[Sighting]


def recent_activity(days: int = 14, limit: int = 20) -> Activity:
    """Days run oldest first, in the current time zone. Sightings run newest first."""
    zone = timezone.get_current_timezone()
    first = timezone.localdate() - timedelta(days=days - 1)
    since = datetime.combine(first, time.min, zone)
    open_id = first_open_id()
    closed = Chapter.objects.filter(latest__gte=since, number__lt=open_id // CHAPTER_SPAN)
    tail = summarise(AuditLog.objects.filter(id__gte=open_id)) or Chapter(tallies={})

    by_date = {day: Day(day) for day in (first + timedelta(days=n) for n in range(days))}
    for tallies in [*closed.values_list("tallies", flat=True), tail.tallies]:
        for quarter, (calls, refusals, errors) in tallies.items():
            if day := by_date.get(datetime.fromisoformat(quarter).astimezone(zone).date()):
                day.calls += calls
                day.refusals += refusals
                day.errors += errors

    def newest(kind: str) -> list[Sighting]:
        having = closed.filter(sightings__has_key=kind).order_by("-number")
        chapters = [
            tail.sightings,
            *having.values_list("sightings", flat=True)[:CHAPTERS_OF_SIGHTINGS],
        ]
        sightings = (one for chapter in chapters if chapter for one in chapter.get(kind, ()))
        found: dict[tuple[str, str], Sighting] = {}
        for at, entity, name, tool in sorted(sightings, reverse=True):
            if len(found) == limit or (seen := datetime.fromisoformat(at)) < since:
                break
            found.setdefault((entity, name), Sighting(entity, name, tool, seen))
        return list(found.values())

    return Activity(list(by_date.values()), newest("undeclared_fields"), newest("missing_ids"))
