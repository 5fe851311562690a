import json

import pytest

from audit.models import AuditLog
from tests.api import audit_row, refusal

SEARCH = "gongdan.search_tickets"
INVALID = (400, "invalid_params")


def body(params):
    return json.dumps({"tool": SEARCH, "params": params}).encode()


@pytest.mark.parametrize(
    "sent",
    [
        *(b"", b"{", b"\xff\xfe", b"[]", b"null", b'{"tool": 3}', b'{"params": {}}'),
        b'{"tool": "gongdan.search_tickets", "user": "sa"}',
        b'{"tool": "gongdan.search_tickets", "params": {"limit": NaN}}',
        b"[" * 100_000,
        *map(body, ([], "q", {"q": "a\0b"}, {"q\0": "a"}, {"q": "\ud800"}, {"q": 3}, {"q": ["a"]})),
        *(body({"limit": value}) for value in (0, 501, "20", 1.5, True, 10**30)),
        *map(body, ({"fields": "apiKey"}, {"expand": None}, {"status": "done"}, {"q": "x" * 501})),
        *map(body, ({"created_after": "2026-02-30"}, {"cursor": "x"}, {"cursor": "é"})),
        body({"q": json.loads("[" * 40 + "]" * 40)}),
    ],
    ids=lambda sent: ascii(sent[-40:]),
)
def test_bad_request_is_a_400_that_is_audited_and_reaches_no_upstream(api, standins, sent):
    response = api.send("ops1", "POST", "/api/tools/call", sent)
    assert refusal(response) == INVALID
    assert audit_row(response).meta["code"] == "invalid_params"
    assert not standins.gongdan.requests


def test_body_over_a_megabyte_is_too_large(api):
    response = api.call("ops1", SEARCH, q="x" * 1024 * 1024)
    assert refusal(response) == (413, "too_large")


def test_nesting_is_refused_only_past_the_limit(api):
    def message(depth):
        nested = json.loads("[" * (depth - 2) + "]" * (depth - 2))
        return api.call("ops1", SEARCH, q=nested, pad=[]).json()["error"]["message"]

    assert ("nested" in message(32), "nested" in message(33)) == (False, True)


@pytest.mark.parametrize("reference", ["../customers", "a?status=x", "own", "", "TK-2026-77E0E4\n"])
def test_id_with_path_or_query_characters_is_refused(api, standins, reference):
    assert refusal(api.call("ops1", "gongdan.get_ticket", ticket_id=reference)) == INVALID
    assert not standins.gongdan.requests


def test_text_stays_text_in_a_query(api, standins):
    assert api.data("sales1", "xiaoshou.search_customers", region="华东&sales_user_id=2#") == []
    assert standins.xiaoshou.requests[-1].query["region"] == "华东&sales_user_id=2#"


def test_null_means_left_out_and_a_backslash_is_no_nul(api):
    assert len(api.data("ops1", SEARCH, q=None, limit=None, status=None)) == 10
    assert api.data("ops1", SEARCH, q="\\u0000") == []


@pytest.mark.parametrize(
    "since", ["0001-01-01", "9999-12-31T23:59:59", "2020-01-01T08:00:00+08:00"]
)
def test_any_real_date_can_be_searched_from(api, since):
    assert len(api.data("ops1", SEARCH, created_after=since)) == (0 if since[0] == "9" else 10)


def test_audit_rows_keep_no_free_text(api):
    api.call("ops1", SEARCH, q="canary")
    api.call("ops1", SEARCH, canary="canary")
    api.call("ops1", "my canary CUST-0001")
    assert "canary" not in str(list(AuditLog.objects.values()))


def test_unknown_route_and_method_answer_in_json(api):
    assert refusal(api.send("sa", "GET", "/api/me/")) == (404, "not_found")
    assert api.send("sa", "GET", "/api/tools/call").status_code == 405
    assert api.client.get("/health").json() == {"status": "ok", "db": "ok"}


def test_digits_are_never_read_as_seconds_since_1970(api):
    assert api.data("ops1", SEARCH, created_after="29991230") == []
    assert refusal(api.call("ops1", SEARCH, created_after="2999")) == (400, "invalid_params")
    report = api.call("ops1", "cloudcost.get_daily_report", start_date="0", end_date="2026-01-01")
    assert refusal(report) == (400, "invalid_params")


def test_a_whole_number_may_be_written_with_a_point(api):
    assert len(api.data("ops1", SEARCH, limit=3.0)) == 3
    assert api.data("sa", "xiaoshou.get_customer", customer_id=1.0)["id"] == 1
    assert refusal(api.call("sa", "xiaoshou.get_customer", customer_id=2.0**53)) == INVALID


@pytest.mark.parametrize(
    ("tool", "params", "advice"),
    [
        ("doc.generate", {"prompt": "A report", "title": ""}, "leave it out"),
        ("sandbox.run", {"code": "print(1)", "language": ""}, "leave it out"),
        ("cloudcost.get_overview", {"month": " "}, "leave it out"),
        ("kb.search", {"query": "timeout", "top": "3"}, "without quotes"),
        ("kb.search", {"query": ""}, "at least 1 character"),
    ],
)
def test_a_models_usual_slip_is_answered_with_what_to_do(api, tool, params, advice):
    response = api.call("sa", tool, **params)
    assert refusal(response) == INVALID
    assert advice in response.json()["error"]["message"]
