"""A long list is read in part only where that gives the same rows."""

import pytest

from policies.models import IdentityMap, System
from policies.sync import sync_system
from tests.api import refusal, user
from tests.factories import UserFactory, entry, give_scope, grant

OWN, SEARCH = "gongdan.get_own_tickets", "gongdan.search_tickets"
CUSTOMERS, ALLOCATIONS = "xiaoshou.search_customers", "xiaoshou.get_allocations"


@pytest.fixture(autouse=True)
def maps_on_sight(demo):
    System.objects.update(auto_map=True)


def ids(api, username, tool, **params):
    return [row["id"] for row in api.walk(username, tool, **params)]


def add_tickets(company, count, code, **fields):
    return [company.add_ticket(code, **fields)["id"] for _ in range(count)]


@pytest.mark.parametrize("held_by", ["pin", "region"])
def test_customer_who_changes_hands_but_stays_in_reach_stays_listed(api, company, held_by):
    for _ in range(510):
        company.add_crm_customer(sales_user_id=2)
    kept = company.add_crm_customer(sales_user_id=1, region="islands")["id"]
    sync_system("xiaoshou")
    if held_by == "pin":
        IdentityMap.objects.filter(pk=entry("xiaoshou/customer", kept).pk).update(
            sales_user=user("sales1")
        )
    else:
        give_scope(user("sales1"), "xiaoshou/customer", {"region": "islands"})
    for salesperson in (2, None):
        company.reassign(kept, salesperson)
        assert ids(api, "sales1", CUSTOMERS) == [1, 2, kept]


def test_map_that_was_never_synced_is_not_taken_for_an_index(api, company):
    add_tickets(company, 160, "CUST-0003")
    filed = api.data("sa", SEARCH, limit=500)[0]["id"]
    IdentityMap.objects.filter(source_entity_id=filed).update(owner_user=user("cust1"))
    [unseen] = add_tickets(company, 1, "CUST-0001")
    assert {filed, unseen} <= set(ids(api, "cust1", OWN))


def test_allocations_beyond_the_first_page_of_customers_show_before_the_first_sync(api, company):
    for _ in range(510):
        company.add_crm_customer(sales_user_id=2)
    allocation = company.add_allocation(company.add_crm_customer(sales_user_id=1)["id"])
    assert allocation["id"] in ids(api, "sales1", ALLOCATIONS)


@pytest.mark.parametrize("honours_customer_code", [True, False])
def test_merged_lists_repeat_nothing_though_rows_share_a_moment_or_the_filter_is_ignored(
    api, standins, company, honours_customer_code
):
    codes, partner = ["CUST-0001", "CUST-0002"], UserFactory()
    for code in [*codes, "CUST-0003"]:
        add_tickets(company, 40, code, createdAt="2026-01-01T00:00:00.000Z", priority="NORMAL")
    sync_system("gongdan")
    grant(partner, SEARCH)
    give_scope(partner, "gongdan/ticket", {"customer_id": codes})
    standins.gongdan.honours_customer_code = honours_customer_code
    theirs = [ticket["id"] for code in codes for ticket in company.tickets_of(code)]
    assert sorted(ids(api, partner.username, SEARCH, limit=15)) == sorted(theirs)


def test_hidden_ticket_with_the_same_number_does_not_hide_a_new_one(api, company):
    number = company.tickets_of("CUST-0002")[0]["ticketNumber"]
    [new] = add_tickets(company, 1, "CUST-0001", ticketNumber=number)
    assert api.data("cust1", "gongdan.get_ticket", ticket_id=number)["id"] == new


def test_mistyped_number_in_the_map_never_leads_a_write_to_another_ticket(api, standins, company):
    ticket = company.tickets_of("CUST-0001")[0]
    IdentityMap.objects.filter(source_entity_id=ticket["id"]).update(alias="TK-2020-000000")
    response = api.call("cust1", "gongdan.add_message", ticket_id="TK-2020-000000", content="Hi")
    assert refusal(response) == (404, "not_found")
    assert not standins.gongdan.writes


def test_hundreds_of_separate_scopes_still_give_a_list(api, company):
    add_tickets(company, 110, "CUST-0003")
    sync_system("gongdan")
    for number in range(200):
        give_scope(
            user("cust1"), "gongdan/ticket", {"tenant_id": f"tenant {number}", "region": "x"}
        )
    assert len(ids(api, "cust1", OWN)) == len(company.tickets_of("CUST-0001"))
