"""Finding audit rows, in a log of any size."""

from datetime import datetime

import orjson
from django.db import connection
from django.db.models import BooleanField, Max, Min, Q, QuerySet
from django.db.models.expressions import RawSQL

from audit.chapters import first_open_id
from audit.models import AuditLog, Chapter, Outcome
from audit.postings import CHAPTER_SPAN, FILTERED, MASKED, Term, candidates

ACTIONS = (
    *("call", "filter", "mask", "deny", "write", "missing_identity_map"),
    *("change", "change_refused", "sign_in", "sign_out", "sync", "export", "archive", "accept"),
    *("run_plan", "run_start", "run_complete", "run_fail", "run_cancel", "run_read"),
    *("action_start", "action_complete", "action_fail"),
)

_KINDS_OF_CALL = {
    "filter": (FILTERED, Q(action="call", response_summary__filtered_count__gt=0)),
    "mask": (MASKED, Q(action="call", response_summary__masked_fields__0__isnull=False)),
}
_MENTIONS = {
    "postgresql": "(response_summary -> 'ids' @> to_jsonb(%s::text) OR meta ->> 'record' = %s)",
    "sqlite": """(%s IN (SELECT value FROM json_each(response_summary, '$.ids'))
        OR json_extract(meta, '$.record') = %s)""",
}
# As a subquery the list is hidden from the planner, which then always goes by the primary key.
_AMONG = {
    "postgresql": "audit_auditlog.id = ANY((SELECT translate(%s, '[]', '{}')::int8[])::int8[])",
    "sqlite": "audit_auditlog.id IN (SELECT value FROM json_each(%s))",
}


def search(
    *,
    user: str = "",
    tool: str = "",
    outcome: str = "",
    action: str = "",
    record: str = "",
    request_id: str = "",
    since: datetime | None = None,
    until: datetime | None = None,
) -> QuerySet[AuditLog]:
    """Newest first. The actions `filter` and `mask` select the calls that filtered or masked.

    It looks up where to read at once, so the result may leave out rows that are appended later.
    """
    if "\0" in user + tool + outcome + action + record + request_id:
        return AuditLog.objects.none()
    wanted = {"username": user, "tool_key": tool, "outcome": outcome, "request_id": request_id}
    rows = AuditLog.objects.filter(**{name: value for name, value in wanted.items() if value})
    # The exclusions repeat the conditions of the partial indexes, or SQLite would not use them.
    if outcome and outcome != Outcome.OK:
        rows = rows.exclude(outcome=Outcome.OK)
    term = None
    if action in _KINDS_OF_CALL:
        term, condition = _KINDS_OF_CALL[action]
        rows = rows.filter(condition)
    elif action:
        rows = rows.filter(action=action)
        rows = rows if action == "call" else rows.exclude(action="call")
    if record:
        term, condition = Term.of_record(record), _where(_MENTIONS, record, record)
        rows = rows.filter(condition)
    if term:
        rows = rows.filter(_ids_with(term, condition))
    if since:
        rows = rows.filter(at__gte=since, id__gte=_first_id_since(since))
    if until:
        rows = rows.filter(_ids_until(until), at__lte=until)
    return rows


def _where(dialects: dict[str, str], *params: str) -> Q:
    return Q(RawSQL(dialects[connection.vendor], params, output_field=BooleanField()))


def _ids_with(term: Term, condition: Q) -> Q:
    if not (open_id := first_open_id()):
        return Q()
    recent = list(AuditLog.objects.filter(condition, id__gte=open_id).values_list("id", flat=True))
    older = candidates(term)
    if isinstance(older, range):
        return Q(id__lte=max(recent, default=older[-1]))
    return _where(_AMONG, orjson.dumps(sorted(older + recent)).decode())


# Rows come in the order of their ids, so a bound on time alone would have the database walk
# through every row on the wrong side of it.
def _first_id_since(since: datetime) -> int:
    open_id = first_open_id()
    # A chapter's times are rounded down to the millisecond.
    chapters = Chapter.objects.filter(latest__gte=since.replace(microsecond=0))
    first = chapters.aggregate(first=Min("number"))["first"]
    return open_id if first is None else int(first) * CHAPTER_SPAN


def _ids_until(until: datetime) -> Q:
    open_id = first_open_id()
    # `exists` would tempt PostgreSQL to look for the first such row from the start of the table.
    if not open_id or AuditLog.objects.filter(id__gte=open_id, at__lte=until).count():
        return Q()
    last = Chapter.objects.filter(earliest__lte=until).aggregate(last=Max("number", default=-1))
    return Q(id__lt=(last["last"] + 1) * CHAPTER_SPAN)
