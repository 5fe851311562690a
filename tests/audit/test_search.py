import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.core.management.color import no_style
from django.db import connection
from django.utils import timezone

from audit.activity import recent_activity
from audit.models import AuditLog, Chapter, Posting
from audit.retention import apply_retention
from audit.sealing import seal
from audit.search import search
from tests.audit.entries import days_ago

RECORDS = ["7", "77", "t-1", "T-1", '工"单%', "t_1"]


@pytest.fixture
def rows(db):
    """Five days of rows, newest first, with ids so far apart that they fill several chapters."""
    draw = random.Random(3)
    start = datetime.now(UTC) - timedelta(days=5)
    made = []
    for n in range(200):
        action, outcome = draw.choice(
            [("call", "ok")] * 3
            + [("call", "error"), ("deny", "denied"), ("missing_identity_map", "denied")]
        )
        summary = {
            "ids": draw.sample(RECORDS, draw.randrange(3)),
            "filtered_count": draw.choice([0, 0, 4]),
            "masked_fields": draw.choice([[], ["contactInfo"]]),
            "undeclared_fields": {3: ["early"], 100: ["twice"], 199: ["twice"]}.get(n, []),
        }
        made.append(
            AuditLog(
                id=1 + n * 91,
                # Clocks differ between replicas, so times are not quite in the order of ids.
                at=start + timedelta(minutes=n * 35 + draw.uniform(-90, 90)),
                username=draw.choice(["ann", "bo"]),
                tool_key="gongdan.get_ticket",
                action="call" if summary["undeclared_fields"] else action,
                outcome="ok" if summary["undeclared_fields"] else outcome,
                response_summary=summary,
                meta={"entity": "gongdan/ticket"} | ({"record": "t-9"} if action == "deny" else {}),
            )
        )
    AuditLog.objects.bulk_create(made)
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), [AuditLog]):
            cursor.execute(statement)
    return made[::-1]


@pytest.mark.parametrize("state", ["unsealed", "sealed", "crowded"])
def test_every_filter_finds_exactly_its_rows(rows, state, monkeypatch):
    def finds(is_wanted, **filters):
        expected = [row.id for row in rows if is_wanted(row)]
        assert [row.id for row in search(**filters)] == expected, filters
        return expected

    def mentions(row, record):
        return record in [*row.response_summary["ids"], row.meta.get("record")]

    if state != "unsealed":
        seal()
        assert Chapter.objects.count() == 4
    if state == "crowded":
        monkeypatch.setattr("audit.postings.MOST_CANDIDATES", 3)
    for record in [*RECORDS, "t-9"]:
        assert finds(lambda r, x=record: mentions(r, x), record=record)
    for record in ["t", "never", "a\0b"]:
        finds(lambda r: False, record=record)
    assert finds(lambda r: r.outcome == "error", outcome="error")
    assert finds(lambda r: r.action == "deny", action="deny")
    for action, key in [("filter", "filtered_count"), ("mask", "masked_fields")]:
        assert finds(lambda r, k=key: r.action == "call" and r.response_summary[k], action=action)
    assert finds(
        lambda r: (
            (r.username, r.action) == ("bo", "call")
            and r.response_summary["masked_fields"]
            and mentions(r, "7")
        ),
        user="bo",
        action="mask",
        record="7",
    )
    for edge in [rows[0].at, rows[-1].at, *(row.at for row in rows[15:25] + rows[150:158])]:
        assert finds(lambda r, t=edge: r.at >= t, since=edge)
        assert finds(lambda r, t=edge: r.at <= t, until=edge)
    finds(lambda r: False, until=rows[-1].at - timedelta(days=1))


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kathmandu"])
def test_activity_is_the_same_from_chapters_as_from_rows(rows, zone):
    with timezone.override(ZoneInfo(zone)):
        unsealed = recent_activity(days=4)
        seal()
        activity = recent_activity(days=4)
        assert activity == unsealed
        assert [len(activity.days), activity.days[-1].date] == [4, timezone.localdate()]
        for day in activity.days:
            kinds = [(r.action, r.outcome) for r in rows if timezone.localdate(r.at) == day.date]
            wanted = [("call", "ok"), ("deny", "denied"), ("call", "error")]
            assert [day.calls, day.refusals, day.errors] == [kinds.count(k) for k in wanted]
    [field] = activity.undeclared_fields
    assert (field.entity, field.name) == ("gongdan/ticket", "twice")
    assert abs(field.last_seen - rows[0].at) < timedelta(milliseconds=1)
    assert {one.name for one in activity.missing_ids} <= set(RECORDS)
    assert len(recent_activity(limit=2).missing_ids) == 2


def test_retention_takes_the_index_with_the_rows(rows, settings, tmp_path):
    settings.AUDIT_RETENTION_DAYS, settings.AUDIT_ARCHIVE_DIR = 1, str(tmp_path)
    with days_ago(2):
        seal()
    assert Posting.objects.exists()
    apply_retention()
    assert (Posting.objects.count(), Chapter.objects.count(), list(search(record="7"))) == (
        0,
        0,
        [],
    )
