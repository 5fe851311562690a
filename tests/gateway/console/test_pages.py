import csv
import io
import re
from html import unescape
from urllib.parse import parse_qs, urljoin, urlsplit

import pytest
from django.contrib import admin
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import resolve
from django.utils import timezone

from accounts.models import LinkedAccount, Role, RoleAssignment, User
from accounts.tokens import issue_token
from audit.models import AuditLog
from gateway.console import model_admin
from policies.models import DataScope, IdentityMap, SyncState, System, ToolPermission
from tests.api import user
from tests.factories import UserFactory, entry, give_scope, grant, restrict
from tests.gateway.console.visitor import EDITABLE, Visitor, url

MARKUP = "<img src=x>"


@pytest.fixture
def pa(demo):
    return Visitor("pa")


def test_home_shows_who_waits_and_what_calls_have_turned_up(pa, api):
    newcomer = UserFactory()
    api.data("ops1", "gongdan.search_tickets")
    api.call("cust1", "xiaoshou.search_customers")
    home = pa.get("/admin/").context
    assert list(home["waiting"]) == [newcomer]
    assert (home["chart"]["calls"], home["chart"]["refusals"]) == (1, 1)
    assert any("apiKey" in name for name in dict(home["new_fields"])["gongdan/ticket"])
    assert {s.key: s.health for s in home["systems"]}["gongdan"] == "answering"
    ((kind, record),) = home["unmapped"]
    pa.submit(f"{url(IdentityMap, 'add')}?target={kind}&source_entity_id={record}")
    assert pa.get("/admin/").context["unmapped"] == []
    assert len(api.data("ops1", "gongdan.search_tickets")) == 11


def test_home_shows_a_failing_system_and_asks_for_a_sync(pa):
    failed = {"tool_key": "xiaoshou.get_customer", "meta": {"code": "upstream_timeout"}}
    AuditLog.objects.create(action="call", outcome="error", **failed)
    pa.act("sync_now", [System.objects.get(key="gongdan")])
    assert SyncState.objects.get(system="gongdan").requested_at
    home = pa.read("/admin/")
    assert "1 of 1 calls failed" in home
    assert "A sync is about to start" in home


def test_why_explains_a_refusal_from_its_request_id(pa, api):
    refused = api.call("sales1", "xiaoshou.get_customer", customer_id=3)
    page = pa.get("/admin/why/", {"request_id": refused.json()["error"]["request_id"]})
    failed = [step.name for step, _ in page.context["steps"] if not step.passed]
    assert failed == ["scope"]
    assert url(IdentityMap, "change", entry("xiaoshou/customer", 3).pk) in page.text


def test_who_can_see_a_record(pa):
    seen = pa.get("/admin/who/", {"record": "TK-2026-77E0E4"}).context["seen"]
    assert {one.username for one in seen.viewers} == {"sa", "ops1", "tech1", "cust1"}
    assert "no such record" in pa.read("/admin/who/", record="TK-0")


@pytest.mark.parametrize("bad", ["nonsense", "\0", "9" * 30])
def test_bad_addresses_get_an_answer_and_never_a_crash(pa, bad):
    asked = {
        "/admin/why/": ("person", "tool", "request_id"),
        "/admin/who/": ("entry", "record"),
        url(AuditLog): ("since", "before", "record", "user", "model"),
        url(AuditLog, "export", "csv"): ("until",),
        url(IdentityMap): ("owner", "kind", "q", "p"),
        url(User): ("role", "q"),
    }
    for path, names in asked.items():
        for name in names:
            assert pa.get(path, {name: bad}, follow=True).status_code in (200, 400), (path, name)
    for model in (User, Role, IdentityMap):
        assert pa.get(url(model, "change", bad), follow=True).status_code in (200, 400)
        chosen = {"action": "delete_selected", "_selected_action": bad}
        assert pa.post(url(model), chosen, follow=True).status_code == 200


def test_explorer_filters_pages_and_exports_the_same_rows(pa):
    AuditLog.objects.bulk_create(
        AuditLog(action="deny", outcome="denied", username=f"u{n % 2}") for n in range(120)
    )
    wanted = list(AuditLog.objects.filter(username="u1").values_list("pk", flat=True))
    first = pa.get(url(AuditLog), {"user": "u1", "outcome": "denied"}).context
    second = pa.get(url(AuditLog), {"user": "u1", "before": first["older"]}).context
    assert [row.pk for row, *_ in first["rows"] + second["rows"]] == wanted
    assert second["older"] is None
    exported = pa.get(url(AuditLog, "export", "csv"), {"user": "u1"})
    rows = csv.DictReader(io.StringIO(b"".join(exported.streaming_content).decode("utf-8-sig")))
    assert [int(row["id"]) for row in rows] == wanted


def test_history_shows_a_changes_before_and_after(pa):
    pa.edit(user("sales1"), region="CN-NORTH")
    history = pa.get(url(User, "history", user("sales1").pk), follow=True).context["rows"]
    page = pa.read(url(AuditLog, "change", history[0][0].pk))
    assert "<del>CN-EAST</del>" in page
    assert "<ins>CN-NORTH</ins>" in page


def populate(numbers):
    soon = timezone.now() + timezone.timedelta(days=1)
    for n in numbers:
        person = UserFactory(display_name=f"{MARKUP}{n}", email=f"p{n}@example.com", region=MARKUP)
        role = Role.objects.create(key=f"role_{n}", name=MARKUP, description=MARKUP)
        RoleAssignment.objects.create(
            user=person, role=role, granted_by=user("sa"), expires_at=soon
        )
        UserFactory(display_name=MARKUP)
        issue_token(person, name=MARKUP)
        grant(person, "xiaoshou.get_customer", expires_at=soon)
        give_scope(
            person, "*/*", {"sales_user_id": str(person.pk), "region": MARKUP}, expires_at=soon
        )
        give_scope(person, "xiaoshou/customer", {"all": True})
        restrict("*/*", f"field_{n}", "drop", role)
        LinkedAccount.objects.create(
            system="xiaoshou", account_id=f"a{n}", user=person, name=MARKUP
        )
        LinkedAccount.objects.create(
            system="gongdan", account_id=n, email=person.email, name=MARKUP
        )
        IdentityMap.objects.create(
            source_system="xiaoshou",
            entity_type="customer",
            source_entity_id=f"{MARKUP}{n}",
            sales_user=person,
            stated_sales="xiaoshou:2",
            stated_region=MARKUP,
        )
        AuditLog.objects.create(action="deny", outcome="denied", meta={"reason": MARKUP})
    return person


def lists():
    others = ["/admin/", "/admin/matrix/", "/admin/who/?record=3"]
    return [*map(url, admin.site._registry), *others, url(User, "access", user("sales1").pk)]


def queries(visitor, path):
    with CaptureQueriesContext(connection) as made:
        assert visitor.get(path).status_code == 200
    return [query["sql"] for query in made]


def test_no_page_runs_a_query_per_row_or_counts_a_large_table(pa):
    populate(range(1))
    few = {path: len(queries(pa, path)) for path in lists()}
    populate(range(1, 9))
    many = {path: queries(pa, path) for path in lists()}
    assert {path: len(made) for path, made in many.items()} == few
    unbounded = re.compile(
        r'COUNT\(\*\)[^(]* FROM "(audit_auditlog|policies_identitymap|accounts_user)"'
    )
    statements = [sql for made in many.values() for sql in made]
    assert not [sql for sql in statements if unbounded.search(sql) or "SELECT DISTINCT" in sql]


def test_markup_in_a_name_stays_text_on_every_page(pa):
    person = populate(range(1))
    rows = [row for model in EDITABLE for row in model.objects.order_by("-pk")[:1]] + [person]
    pages = [pa.read(url(type(row), "change", row.pk)) for row in rows]
    pages += [pa.get(path).text for path in (*lists(), url(User, "access", person.pk))]
    pages += [
        pa.read(url(User, "delete", person.pk)),
        pa.act("offboard", [person], _preview=1).text,
    ]
    assert sum("&lt;img src=x&gt;" in page for page in pages) > 12
    assert not [page for page in pages if MARKUP in page]


def test_list_stops_counting_and_an_action_refuses_more_than_it_counted(pa, monkeypatch):
    monkeypatch.setattr(model_admin, "MOST_ROWS", 5)
    assert pa.get(url(IdentityMap)).context["cl"].result_count == 6
    everything = {"action": "delete_selected", "select_across": 1, "_selected_action": 1, "post": 1}
    assert "Narrow the list" in pa.post(url(IdentityMap), everything, follow=True).text
    assert IdentityMap.objects.count() > 6


def test_every_link_in_the_console_opens(pa, api):
    populate(range(1))
    api.data("ops1", "gongdan.search_tickets")
    waiting, opened = ["/admin/"], set()
    while waiting:
        address = urlsplit(link := waiting.pop())
        # One page of each kind, for each set of parameters.
        names = tuple(sorted(parse_qs(address.query)))
        kind = (resolve(address.path).view_name, names)
        if kind in opened or (len(names) > 1 and "o" in names):
            continue
        opened.add(kind)
        response = pa.get(link, follow=True)
        assert response.status_code == 200, link
        assert not any(to.endswith("?e=1") for to, _ in response.redirect_chain), link
        if "html" in response["Content-Type"]:
            found = (
                urljoin(link, unescape(to)) for to in re.findall('href="(.+?)"', response.text)
            )
            waiting += [to for to in found if to.startswith("/admin/")]
    assert ("admin:policies_datascope_changelist", ("role__key__exact",)) in opened


@pytest.mark.parametrize("model", [RoleAssignment, ToolPermission, DataScope])
def test_list_filters_by_role_but_not_through_it(pa, model):
    rows = pa.get(url(model), {"role__key__exact": "customer"}).context["cl"].result_list
    assert {row.role_id for row in rows} == {"customer"}
    through = {"role__assignments__user__customer_id__startswith": "C"}
    assert pa.get(url(model), through).status_code == 400


@pytest.mark.parametrize("column", ["alias", "source_entity_id"])
@pytest.mark.parametrize("spell", [str.lower, str.upper])
def test_a_record_is_found_by_whatever_a_call_takes(pa, api, column, spell):
    ticket = IdentityMap.objects.get(alias="TK-2026-77E0E4")
    named = spell(getattr(ticket, column))
    called = api.call("tech1", "gongdan.get_ticket", ticket_id=named)
    assert called.status_code == 200

    def asked(query):
        return api.admin("pa", "GET", f"{query}&record={named}").json()

    assert asked("why?user=tech1&tool=gongdan.get_ticket")["allowed"]
    assert asked("who-can-see?source_system=gongdan&entity_type=ticket")["total"] == 4
    assert [row["id"] for row in asked("identity-map?limit=5")["results"]] == [ticket.pk]
    assert asked("audit?action=call")["results"][0]["request_id"] == called["X-Request-ID"]
    assert pa.get("/admin/who/", {"record": named}).context["entry"] == ticket
    assert list(pa.get(url(IdentityMap), {"q": named}).context["cl"].result_list) == [ticket]
    assert pa.get(url(AuditLog), {"record": named}).context["rows"][0][0].username == "tech1"


def test_explorer_asks_which_record_a_repeated_number_means(pa, api):
    IdentityMap.objects.filter(entity_type="ticket").update(alias="TK-2026-77E0E4")
    assert "Several records" in pa.read(url(AuditLog), record="TK-2026-77E0E4")
    assert api.admin("pa", "GET", "audit?record=TK-2026-77E0E4").status_code == 400


def test_the_last_day_or_second_asked_for_is_included(pa, api):
    at = timezone.make_aware(timezone.datetime(2020, 3, 1, 9, 30, 5, 250_000))
    row = AuditLog.objects.create(action="deny", outcome="denied", at=at)
    for day, count in (("2020-03-01", 1), ("2020-02-29", 0)):
        assert len(api.admin("pa", "GET", f"audit?to={day}").json()["results"]) == count
    shown = pa.get(url(AuditLog), {"until": "2020-03-01T09:30:05"}).context["rows"]
    assert [found for found, *_ in shown] == [row]


def test_why_gives_no_verdict_where_there_is_no_call_to_decide(pa, api):
    person = UserFactory(roles=["internal_sales"])
    called = api.call(person.username, "kb.search", query="x")
    deleted = api.admin("pa", "DELETE", f"users/{person.pk}")
    AuditLog.objects.create(action="sign_in", outcome="denied", request_id="of-nobody")
    for request_id in (called["X-Request-ID"], deleted["X-Request-ID"], "of-nobody"):
        page = pa.read("/admin/why/", request_id=request_id)
        assert "Audit row" in page
        assert "Refused now" not in page


def test_explorer_gives_a_reason_in_the_words_that_why_uses(pa, api):
    api.call("sales1", "xiaoshou.get_customer", customer_id="x")
    [(*_, details)] = pa.get(url(AuditLog), {"outcome": "error"}).context["rows"]
    assert details == "The arguments were not valid."


def test_an_entrys_history_leaves_out_another_entitys_record_with_its_id(pa):
    customer, account = entry("xiaoshou/customer", 3), entry("cloudcost/service_account", 3)
    for edited in (customer, account):
        pa.edit(edited, region="西南")
    history = pa.get(url(IdentityMap, "history", customer.pk), follow=True).context["rows"]
    assert {row.request["id"] for row, *_ in history} == {str(customer.pk)}
