"""Values are planted where they must stay, every part is used, and then all output is searched."""

import html
import io
import logging
import re
import zipfile
from collections import Counter
from unittest import mock
from urllib.parse import urljoin, urlsplit

import pytest
from django.test import Client
from django.urls import resolve
from django.utils import timezone
from prometheus_client import generate_latest

from audit.models import AuditLog
from config.logs import OWN_PACKAGES, JsonFormatter
from gateway import edge, trail, worker
from gateway.metrics import recording
from policies.models import System
from policies.sync import request_sync, sync_due
from tests.api import user
from tests.factories import give_scope, grant
from tests.gateway.mcp.wire import ask
from tests.properties import worlds as w
from tests.properties.examples import THOROUGH
from tools.registry import registry
from tools.standins import Reply

IN_HIDDEN_ROW, IN_RESTRICTED_FIELD = "canaryhiddenrow", "canaryrestrictedfield"
IN_UPSTREAM_ERROR, IN_ARGUMENT, IN_VISIBLE_ROW = "canaryerror", "canaryargument", "canaryvisible"
HIDDEN_CODE, RESTRICTED_AMOUNT = "CUST-CA9A91E5", 86753.09
# What a caller with a narrow scope must never be told. A super admin is.
WITHHELD = [IN_HIDDEN_ROW, IN_RESTRICTED_FIELD, HIDDEN_CODE, "CUST-0001", str(RESTRICTED_AMOUNT)]
EXPORTS = [
    *(f"/admin/audit/auditlog/export.{kind}" for kind in ("csv", "jsonl")),
    *(f"/admin/accounts/user/export.{kind}" for kind in ("csv", "xlsx")),
    *(f"/admin/policies/identitymap/export.{kind}" for kind in ("csv", "xlsx")),
]
PAGES_PER_ROUTE = 50 if THOROUGH else 1


@pytest.fixture
def calls(api, company):
    """Plants the canaries, and gives a call of each tool on a visible and on a hidden record."""
    today = str(timezone.localdate())
    company.add_ticket_customer(HIDDEN_CODE, f"Demo {IN_HIDDEN_ROW}")
    hidden = company.add_ticket(HIDDEN_CODE, description=IN_HIDDEN_ROW)
    company.add_message(hidden["id"], IN_HIDDEN_ROW)
    rival = company.add_crm_customer(customer_code=HIDDEN_CODE, customer_name=IN_HIDDEN_ROW)
    company.add_allocation(rival["id"], allocation_code=IN_HIDDEN_ROW)
    account = company.add_cloud_account(IN_HIDDEN_ROW, [HIDDEN_CODE])
    company.add_daily_cost(account["id"], today, 1)

    pasted = f"{IN_VISIBLE_ROW} Authorization: Bearer {IN_RESTRICTED_FIELD} of CUST-0001"
    restricted = dict.fromkeys(("contactInfo", "apiKey", "new_column"), IN_RESTRICTED_FIELD)
    own = company.add_ticket("CUST-0001", description=pasted, accountInfo=pasted, **restricted)
    own["urges"] = [{"urgedAt": today, "note": IN_RESTRICTED_FIELD}]
    company.add_message(own["id"], pasted)
    company.crm_customers[1].update(current_month_consumption=RESTRICTED_AMOUNT)
    company.add_allocation(1, unit_cost=RESTRICTED_AMOUNT, secret_note=IN_RESTRICTED_FIELD)
    company.add_daily_cost(1, today, RESTRICTED_AMOUNT, product="Planted")

    System.objects.update(auto_map=True)
    sync_due()
    for tool in registry().tools:
        grant(user("cust1"), tool)
    give_scope(user("cust1"), "*/*", {"customer_id": "$user.customer_id"})
    period = {"start_date": today, "end_date": today}
    listed = [
        *((tool, {}) for tool in (w.OWN, w.SEARCH, w.CUSTOMERS, w.ALLOCATIONS, w.OVERVIEW)),
        *((tool, {"q": IN_ARGUMENT}) for tool in (w.SEARCH, w.CUSTOMERS)),
        (w.SEARCH, {"status": IN_ARGUMENT, IN_ARGUMENT: 1}),
        (w.REPORT, period),
        (w.REPORT, period | {"group_by": "product"}),
        (w.CREATE, {"description": IN_ARGUMENT, "platform": "xm", "customer": "demo"}),
        ("kb.search", {"query": IN_ARGUMENT}),
        ("ai_search.web", {"query": IN_ARGUMENT}),
        ("sandbox.run", {"code": IN_ARGUMENT}),
        ("doc.generate", {"prompt": IN_ARGUMENT, "title": IN_ARGUMENT}),
    ]
    for ticket, customer_id in [(own, 1), (hidden, rival["id"])]:
        named = {"ticket_id": ticket["ticketNumber"]}
        listed += [(w.GET, named), (w.MESSAGES, named), (w.WRITE, named | {"content": IN_ARGUMENT})]
        listed += [(w.MOVE, named | {"status": "IN_PROGRESS"})]
        listed += [(tool, {"customer_id": customer_id}) for tool in (w.GET_CUSTOMER, w.INSIGHT)]
    return listed


@pytest.fixture
def operators_view(caplog, monkeypatch):
    """A function that gives the log, at its most talkative, and the metrics."""
    for package in OWN_PACKAGES:
        caplog.set_level(logging.DEBUG, package)
    with mock.patch.object(worker, "BatchedLog") as requests:
        observers = [worker.request_logger(), recording.count_response]
    monkeypatch.setattr(edge, "request_observers", observers)
    monkeypatch.setattr(trail, "call_observers", [recording.count_call])
    return lambda: {
        "log": "\n".join(map(JsonFormatter().format, caplog.records)),
        "request log": str(requests.return_value.add.call_args_list),
        "metrics": generate_latest().decode(),
    }


def text_of(response):
    body = response.getvalue()
    if body.startswith(b"PK"):
        workbook = zipfile.ZipFile(io.BytesIO(body))
        body = b"".join(map(workbook.read, workbook.namelist()))
    return f"{response.headers} {body.decode(errors='replace')}"


def browser_of(username):
    browser = Client()
    browser.force_login(user(username))
    return browser


def answers(api, username, calls):
    told = {}
    for number, (tool, params) in enumerate(calls):
        told[f"REST {number} {tool}"] = text_of(api.call(username, tool, **params))
    return told


def answers_by_other_routes(api, username, calls):
    told, browser = {}, browser_of(username)
    for number, (tool, params) in enumerate(calls):
        call = {"name": tool.replace(".", "_"), "arguments": params}
        told[f"MCP {number} {tool}"] = text_of(ask(api, username, "tools/call", call))
        told[f"page {number} {tool}"] = text_of(browser.post(f"/tools/{tool}", params))
    return told


def crawl(browser, *starts):
    """Every kind of page that links lead to."""
    waiting, pages, visits = list(starts), {}, Counter()
    while waiting:
        path = urlsplit(url := waiting.pop(0)).path
        kind = resolve(path).route
        if url not in pages and (url in starts or visits[kind] < PAGES_PER_ROUTE):
            visits[kind] += 1
            pages[url] = text_of(response := browser.get(url))
            assert response.status_code < 500, url
            links = (
                html.unescape(link) for link in re.findall('<a [^>]*href="([^"#]+)', pages[url])
            )
            found = (urljoin(path, link) for link in links if ":" not in link.partition("?")[0])
            waiting += [link for link in found if not link.startswith("/static/")]
    return pages


def leaks(texts, canaries):
    return [
        (place, canary)
        for place, text in texts.items()
        for canary in canaries
        if canary.lower() in text.lower()
    ]


def test_no_canary_leaves_the_place_where_it_was_planted(api, standins, calls, operators_view):
    secrets = [IN_UPSTREAM_ERROR, *(standin.key for standin in standins.all)]
    secrets += [api.token("cust1"), api.token("sa"), api.token("pa", "admin")]
    to_super_admin = answers(api, "sa", calls)
    assert {canary for _, canary in leaks(to_super_admin, WITHHELD)} == set(WITHHELD)
    to_customer = answers(api, "cust1", calls) | answers_by_other_routes(api, "cust1", calls)
    routes = {place.split()[0] for place, _ in leaks(to_customer, [IN_VISIBLE_ROW])}
    assert routes == {"REST", "MCP", "page"}
    to_customer |= crawl(browser_of("cust1"), "/", "/runs/")

    for status in (400, 401, 200, 500) if THOROUGH else (400, 200):
        for standin in standins.all:
            told = {"message": IN_UPSTREAM_ERROR, "detail": f"{standin.key} {IN_HIDDEN_ROW}"}
            reply = Reply(status, told, {"X-Debug": IN_UPSTREAM_ERROR})
            standin.fault = lambda request, reply=reply: reply
        failures = answers(api, "cust1", dict(calls).items())
        to_customer |= {f"{place} after {status}": text for place, text in failures.items()}
        request_sync("gongdan")
        sync_due()

    records = operators_view() | {"audit rows": str(list(AuditLog.objects.values()))}
    assert {place for place, _ in leaks(records, [w.SEARCH])} >= {"metrics", "audit rows"}
    assert "/mcp" in records["request log"]
    assert "sync of gongdan failed" in records["log"]
    customer_page = f"/admin/accounts/user/{user('cust1').pk}/change/"
    why_page = f"/admin/why/?user={user('cust1').pk}&tool={w.GET_CUSTOMER}&record=1"
    console = crawl(browser_of("pa"), "/admin/", customer_page, why_page, *EXPORTS)
    assert all("attachment" in console[url] for url in EXPORTS)
    for name in api.admin("pa", "GET", "").json():
        console[name] = text_of(api.admin("pa", "GET", name))

    assert not leaks(to_super_admin, secrets)
    assert not leaks(to_customer, [*secrets, *WITHHELD])
    assert not leaks(records | console, [*secrets, *WITHHELD, IN_ARGUMENT, IN_VISIBLE_ROW])
