"""Requests that a call makes of a large upstream. TEST_FULL_SIZE=1 uses a real company's size."""

import os

import pytest
from django.core.management import call_command
from django.db import transaction
from django.test import override_settings

from accounts.models import LinkedAccount
from gateway.lists import pages, sources
from gateway.lists.plans import Plan
from policies.models import IdentityMap, System
from policies.sync import sync_system
from tests.api import Api, user
from tests.factories import UserFactory, entry, give_scope, grant
from tools.registry import registry
from tools.standins import StandIns, large_company

SIZE = (50_000, 20_000) if os.environ.get("TEST_FULL_SIZE") else (2_500, 2_000)
OWN, SEARCH = "gongdan.get_own_tickets", "gongdan.search_tickets"
CUSTOMERS, ALLOCATIONS = "xiaoshou.search_customers", "xiaoshou.get_allocations"


@pytest.fixture(scope="module")
def synced(django_db_setup, django_db_blocker):
    with (
        StandIns(large_company(*SIZE)) as large,
        override_settings(UPSTREAM_SETTINGS=large.settings),
        django_db_blocker.unblock(),
        transaction.atomic(),
    ):
        registry.cache_clear()
        call_command("loaddata", "baseline", "demo", verbosity=0)
        System.objects.update(auto_map=True)
        sync_system("xiaoshou")
        sync_system("gongdan")
        yield large
        transaction.set_rollback(True)
    registry.cache_clear()


@pytest.fixture
def large(synced, db):
    synced.gongdan.requests.clear()
    synced.xiaoshou.requests.clear()
    return synced


@pytest.fixture
def api(large):
    return Api()


@pytest.fixture
def by_full_scan(api, monkeypatch):
    def walk(*arguments, **params):
        with monkeypatch.context() as patch:
            patch.setattr(pages, "plan_list", lambda *_, **__: Plan(is_long=False))
            return api.walk(*arguments, **params, limit=500)

    return walk


def tickets_of_tech1(company):
    engineer = company.engineer("tech1")["id"]
    return [t for t in company.tickets.values() if t["assignedEngineerId"] == engineer]


def test_mapped_ticket_by_its_number_takes_one_request(api, large):
    ticket = next(reversed(large.company.tickets.values()))
    assert (
        api.data("ops1", "gongdan.get_ticket", ticket_id=ticket["ticketNumber"])["id"]
        == ticket["id"]
    )
    assert len(large.gongdan.requests) == 1


def test_number_that_the_map_lacks_gets_a_bounded_scan(api, large, monkeypatch):
    monkeypatch.setattr(sources, "READS_PER_CALL", 5)
    first = api.data("ops1", SEARCH)[0]
    entry("gongdan/ticket", first["id"]).delete()
    assert (
        api.data("ops1", "gongdan.get_ticket", ticket_id=first["ticketNumber"])["id"] == first["id"]
    )
    large.gongdan.requests.clear()
    assert api.call("ops1", "gongdan.get_ticket", ticket_id="TK-1999-000000").status_code == 404
    assert len(large.gongdan.requests) == 5


@pytest.mark.parametrize(
    ("username", "tool", "params", "most"),
    [
        ("cust1", OWN, {}, 1),
        ("cust1", OWN, {"status": "open"}, 2),
        ("sales1", CUSTOMERS, {}, 1),
        ("sales1", CUSTOMERS, {"q": "sample"}, 1),
        ("tech1", OWN, {}, 21),
        ("tech1", OWN, {"status": "open"}, 30),
        ("tech1", SEARCH, {"q": "rate limit"}, 30),
        ("ops1", SEARCH, {"status": "open"}, 8),
        ("sales1", ALLOCATIONS, {}, 8),
    ],
)
def test_first_page_takes_few_requests_and_the_walk_equals_a_full_scan(
    api, large, by_full_scan, username, tool, params, most
):
    assert api.data(username, tool, **params)
    assert len(large.gongdan.requests) + len(large.xiaoshou.requests) <= most
    assert api.walk(username, tool, **params, limit=19) == by_full_scan(username, tool, **params)


def test_indexed_tickets_are_fetched_concurrently(api, large, monkeypatch):
    monkeypatch.setattr(large.gongdan, "delay", 0.1)
    api.data("tech1", OWN)
    assert large.gongdan.peak > 1


def test_lost_ticket_goes_at_once_and_a_gained_one_comes_with_the_sync(api, large, monkeypatch):
    mine = tickets_of_tech1(large.company)
    gained = next(t for t in large.company.tickets.values() if t not in mine)
    monkeypatch.setitem(gained, "assignedEngineerId", mine[0]["assignedEngineerId"])
    monkeypatch.setitem(mine[0], "assignedEngineerId", None)
    kept = {ticket["id"] for ticket in mine[1:]}
    assert {row["id"] for row in api.walk("tech1", OWN)} == kept
    sync_system("gongdan")
    assert {row["id"] for row in api.walk("tech1", OWN)} == kept | {gained["id"]}


def test_pinned_records_are_not_lost_by_narrowing(api, large, by_full_scan):
    foreign = large.company.tickets_of("CUST-0002")[0]["id"]
    IdentityMap.objects.filter(source_entity_id=foreign).update(
        customer_id="CUST-0001", sort_key=""
    )
    IdentityMap.objects.of("xiaoshou", "customer").filter(source_entity_id__in=["3", "900"]).update(
        sales_user=user("sales1")
    )
    for username, tool, pinned in [("cust1", OWN, foreign), ("sales1", CUSTOMERS, 900)]:
        rows = api.walk(username, tool)
        assert pinned in [row["id"] for row in rows]
        assert rows == by_full_scan(username, tool)


def test_department_merges_its_salespeoples_lists(api, large, by_full_scan):
    colleague, manager = UserFactory(department_id="sales"), UserFactory(department_id="sales")
    LinkedAccount.objects.filter(system="xiaoshou", account_id="3").update(user=colleague)
    grant(manager, CUSTOMERS)
    give_scope(manager, "xiaoshou/customer", {"department_id": "$user.department_id"})
    api.data(manager.username, CUSTOMERS)
    assert sorted(request.query["sales_user_id"] for request in large.xiaoshou.requests) == [
        "1",
        "3",
    ]
    assert api.walk(manager.username, CUSTOMERS, limit=33) == by_full_scan(
        manager.username, CUSTOMERS
    )


def test_reassigned_customers_allocations_go_at_once_from_a_long_list(api, large, monkeypatch):
    lost = api.data("sales1", ALLOCATIONS)[0]["customer_id"]
    monkeypatch.setitem(large.company.crm_customers[lost], "sales_user_id", 2)
    assert lost not in [row["customer_id"] for row in api.data("sales1", ALLOCATIONS)]


def test_salesperson_with_no_account_asks_the_upstream_nothing(api, large):
    assert api.data(UserFactory(roles=["internal_sales"]).username, CUSTOMERS) == []
    assert not large.xiaoshou.requests
