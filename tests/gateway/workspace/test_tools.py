import json
import re
import shlex

import pytest
from django.db import OperationalError
from django.template.loader import render_to_string

from audit.models import AuditLog
from gateway.workspace import pages
from gateway.workspace.inputs import arguments_of
from tests.api import audit_row
from tools.registry import registry

SEARCH = "/tools/gongdan.search_tickets"
HTML = '"><script>alert(1)</script>'


def shown(data, **meta):
    return render_to_string("workspace/answer.html", {"answer": {"data": data, "meta": meta}})


@pytest.mark.parametrize("username", ["sa", "pa", "sales1", "cust1"])
def test_my_tools_are_the_callers_capabilities_and_only_admins_see_the_console(
    visit, api, username
):
    text = visit(username).get("/").text
    capabilities = api.send(username, "GET", "/api/capabilities").json()["tools"]
    linked = re.findall(r'class="card tool" href="/tools/([^"]+)"', text)
    assert linked == [tool["key"] for tool in capabilities]
    assert ('href="/admin/"' in text) is (username in ("sa", "pa"))


def test_every_tools_form_has_a_box_for_each_argument(visit):
    client = visit("sa")
    for key, tool in registry().tools.items():
        names = set(re.findall(r'id="in-\w+" name="(\w+)"', client.get(f"/tools/{key}").text))
        assert names == tool.input_schema["properties"].keys() - {"cursor"}


def test_a_link_fills_the_form_in_and_runs_nothing(visit):
    response = visit("ops1").get(SEARCH, {"q": HTML, "status": "CLOSED"})
    assert 'value="CLOSED" selected' in response.text
    assert "&lt;script&gt;alert" in response.text
    assert HTML not in response.text
    assert not AuditLog.objects.filter(action="call").exists()


def test_a_result_shows_the_rows_the_counts_and_what_is_masked(visit, api):
    expected = api.answer("tech1", "gongdan.search_tickets")
    response = visit("tech1").post(SEARCH, {"q": "", "status": "", "limit": ""})
    assert response.context["answer"]["data"] == expected["data"] != []
    table = response.text.partition("Raw JSON")[0]
    assert all(row["ticketNumber"] in table for row in expected["data"])
    assert f"{expected['meta']['filtered_count']} outside your access" in table
    assert re.search(r'data-label="Contact info">\s*<span class="badge masked"', table)


def test_next_page_walks_the_whole_list(visit, api):
    client, form, seen = visit("ops1"), {"limit": "3", "status": "open"}, []
    while form:
        response = client.post(SEARCH, form)
        seen += response.context["answer"]["data"]
        onward = response.text.partition("The same call with curl")[2].partition("</main>")[0]
        form = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', onward))
    assert seen == api.walk("ops1", "gongdan.search_tickets", status="open")
    assert len(seen) > 3


def test_the_curl_line_keeps_typed_text_as_one_argument(visit):
    typed = "it's $(text) `and` 中文"
    curl = visit("ops1").post(SEARCH, {"q": typed, "limit": "5"}).context["curl"]
    body = json.loads(shlex.split(curl)[-1])
    assert body == {"tool": "gongdan.search_tickets", "params": {"q": typed, "limit": 5}}


@pytest.mark.parametrize(
    "form", [{"limit": "many"}, {"limit": "9" * 40}, {"expand": "all"}, {"q": "a\0"}]
)
def test_bad_arguments_are_explained_beside_the_form(visit, form):
    response = visit("ops1").post(SEARCH, form)
    assert (response.status_code, response.context["error"].code) == (400, "invalid_params")
    assert 'id="in-q"' in response.text


@pytest.mark.parametrize("key", ["gongdan.search_tickets", "no.such_tool"])
def test_a_tool_that_is_not_mine_shows_nothing_of_itself(visit, key):
    client = visit("cust1")
    assert client.get(f"/tools/{key}").status_code == 403
    response = client.post(f"/tools/{key}")
    assert (response.status_code, audit_row(response).action) == (403, "deny")
    assert "Search tickets" not in response.text


def test_a_call_that_needs_approval_links_to_its_page(visit, api):
    ticket = api.data("ops1", "gongdan.search_tickets", status="ACCEPTED")[0]
    client = visit("ops1")
    form = {"ticket_id": ticket["id"], "status": "IN_PROGRESS"}
    response = client.post("/tools/gongdan.update_status", form)
    link = re.search(r'href="([^"]+)">Review and approve', response.text)[1]
    assert link == response.context["error"].details["approval_url"]
    assert client.get(link).status_code == 200
    assert api.data("ops1", "gongdan.get_ticket", ticket_id=ticket["id"])["status"] == "ACCEPTED"


def test_a_form_that_is_sent_twice_writes_once(visit, api):
    ticket_id = api.data("cust1", "gongdan.get_own_tickets", status="open")[0]["id"]
    client, path = visit("cust1"), "/tools/gongdan.add_message"
    form_id = re.search(r'name="form-id" value="(\w+)"', client.get(path).text)[1]
    form = {"form-id": form_id, "ticket_id": ticket_id, "content": "Once,\r\nplease"}
    assert [client.post(path, form).status_code for _ in range(2)] == [200, 200]
    messages = api.walk("cust1", "gongdan.list_messages", ticket_id=ticket_id)
    assert [message["content"] for message in messages].count("Once,\nplease") == 1


def test_typed_text_becomes_the_types_of_the_schema():
    kinds = {"code": "string", "n": "integer", "on": "boolean", "where": "object", "gap": "string"}
    described = {name: {"type": kind} for name, kind in kinds.items()}
    described["urls"] = {"type": "array", "items": {"type": "string"}}
    typed = {"code": "12", "n": "12", "on": "false", "where": '{"a": 1}', "gap": ""}
    arguments = arguments_of({"properties": described}, typed | {"urls": "a\r\n\r\n b\r\n"})
    assert arguments == {"code": "12", "n": 12, "on": False, "where": {"a": 1}, "urls": ["a", "b"]}


@pytest.mark.parametrize(
    ("schema", "value"),
    [({"enum": [1, 2]}, 2), ({"enum": ["1", "2"]}, "2"), ({"type": ["string", "null"]}, "2")],
)
def test_typed_text_follows_a_schema_that_has_no_single_type(schema, value):
    assert arguments_of({"properties": {"level": schema}}, {"level": "2"}) == {"level": value}


@pytest.mark.parametrize("wrap", [lambda row: row, lambda row: [row], lambda row: {"in": [row]}])
def test_an_upstreams_text_stays_text(wrap):
    row = {HTML: HTML, "url": "javascript:alert(1)", "link": f"https://example.com/{HTML}"}
    text = shown(wrap(row), masked_fields=[HTML])
    assert "<script>" not in text
    assert 'href="javascript' not in text
    assert "javascript:alert(1)" in text.partition("Raw JSON")[0]


def test_no_value_of_a_wide_row_is_lost():
    row = {f"field_{n}": f"value-{n}" for n in range(20)}
    row |= {"zero": 0, "off": False, "odd": "2027-13-45T99:00", "mixed": [1, "two"]}
    table = shown([row, {"late": {"deep": "value-deep"}}]).partition("Raw JSON")[0]
    for value in [
        *(f">value-{n}<" for n in range(20)),
        ">0<",
        ">No<",
        "2027-13-45",
        "two",
        "-deep",
    ]:
        assert value in table


def test_pages_have_a_strict_content_policy_and_are_not_cached(visit):
    client = visit("ops1")
    for path in ("/", SEARCH, "/connect", "/sign-in", "/tools/no.such_tool"):
        response = client.get(path)
        assert response["Content-Security-Policy"].startswith("default-src 'none'")
        assert "unsafe" not in response["Content-Security-Policy"]
        assert "no-store" in response["Cache-Control"]


def test_a_database_failure_gives_a_plain_503_page(visit, monkeypatch):
    def fail(*arguments):
        raise OperationalError("password=planted")

    monkeypatch.setattr(pages, "caller_for", fail)
    response = visit("ops1").get("/")
    assert (response.status_code, "planted" in response.text) == (503, False)


def test_a_call_that_waits_for_approval_is_not_logged_as_a_failure(visit):
    typed = {"ticket_id": "TK-2026-77E0E4", "status": "PENDING_CLOSE"}
    visit("ops1").post("/tools/gongdan.update_status", typed)
    assert AuditLog.objects.get(meta__code="confirmation_required").outcome == "denied"
    assert "held for approval" in visit("pa").get("/admin/audit/auditlog/").text
