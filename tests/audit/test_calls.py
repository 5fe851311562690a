"""What real calls leave in the log."""

from audit.activity import recent_activity
from audit.sealing import seal
from audit.search import search
from audit.verification import verify
from tests.api import audit_row


def test_denied_invalid_and_rate_limited_calls_each_leave_a_row_that_is_sealed(api, settings):
    denied = api.call("cust1", "sandbox.run", code="1")
    invalid = api.call("ops1", "gongdan.search_tickets", limit="many")
    settings.RATE_LIMIT = "1/hour"
    answers = (api.call("tech1", "gongdan.get_own_tickets") for _ in range(5))
    limited = next(answer for answer in answers if answer.status_code == 429)
    rows = [audit_row(response) for response in (denied, invalid, limited)]
    assert [(row.username, row.outcome, row.meta["code"]) for row in rows] == [
        ("cust1", "denied", "tool_denied"),
        ("ops1", "error", "invalid_params"),
        ("tech1", "denied", "rate_limited"),
    ]
    assert seal()[-1].last_row == rows[-1].id
    assert verify().unsealed == 0


def test_record_search_finds_who_saw_a_ticket_and_who_was_refused_it(api):
    own = {ticket["id"] for ticket in api.walk("cust1", "gongdan.get_own_tickets")}
    other = next(t["id"] for t in api.walk("ops1", "gongdan.search_tickets") if t["id"] not in own)
    assert api.call("cust1", "gongdan.get_ticket", ticket_id=other).status_code == 404
    found = [(row.username, row.action) for row in search(record=other) if row.tool_key]
    assert found == [("cust1", "deny"), ("ops1", "call")]
    activity = recent_activity()
    assert sum(day.refusals for day in activity.days) == 1
    assert [one.entity for one in activity.missing_ids] == ["gongdan/ticket"]
