import pytest

from gateway.lists import sources
from policies.models import System
from tests.api import refusal, user
from tests.factories import UserFactory, give_scope

TICKETS, OWN = "gongdan.search_tickets", "gongdan.get_own_tickets"


@pytest.fixture(autouse=True)
def maps_on_sight(demo):
    System.objects.update(auto_map=True)


def add_tickets(company, count, code="CUST-0003", **fields):
    start = len(company.tickets)
    return [
        company.add_ticket(
            code, **{"createdAt": f"2026-01-01T00:{n // 60:02}:{n % 60:02}.000Z"} | fields
        )
        for n in range(start, start + count)
    ]


def ids(rows):
    return [row["id"] for row in rows]


@pytest.mark.parametrize("limit", [7, 100, 500])
@pytest.mark.parametrize("same_moment", [{}, {"createdAt": "2026-01-01T00:00:00.000Z"}])
def test_cursors_give_each_row_once(api, company, limit, same_moment):
    add_tickets(company, 230, **same_moment)
    rows = api.walk("ops1", TICKETS, limit=limit)
    assert sorted(ids(rows)) == sorted(company.tickets)


def test_only_ticket_far_down_the_list_is_found(api, company):
    add_tickets(company, 200)
    mine = company.add_ticket("CUST-0002", createdAt="2020-01-01T00:00:00.000Z")
    for ticket in company.tickets_of("CUST-0002")[:-1]:
        del company.tickets[ticket["id"]]
    name = UserFactory(roles=["customer"], customer_id="CUST-0002").username
    answer = api.answer(name, OWN)
    assert ids(answer["data"]) == [mine["id"]]
    assert (answer["meta"]["total"], answer["meta"]["next_cursor"]) == (1, None)


@pytest.mark.parametrize("shift", ["added", "removed"])
@pytest.mark.parametrize("count", [1, 120])
def test_rows_added_or_removed_between_pages_make_none_repeat_or_go_missing(
    api, company, shift, count
):
    add_tickets(company, 300)
    everything = ids(api.walk("ops1", TICKETS, limit=500))
    first = api.answer("ops1", TICKETS, limit=200)
    for n in range(count):
        if shift == "added":
            company.add_ticket("CUST-0003")
        else:
            del company.tickets[everything[n]]
    rest = api.data("ops1", TICKETS, limit=500, cursor=first["meta"]["next_cursor"])
    assert ids(first["data"] + rest) == everything


def test_hidden_rows_after_a_full_page_do_not_make_a_next_page(api):
    meta = api.answer("sales1", "xiaoshou.search_customers", limit=2)["meta"]
    assert (meta["next_cursor"], meta["total"], meta["incomplete"]) == (None, 2, None)


def test_total_is_told_only_once_every_match_was_seen(api):
    first = api.answer("ops1", TICKETS, limit=6)["meta"]
    assert first["total"] is None
    assert api.answer("ops1", TICKETS, cursor=first["next_cursor"])["meta"]["total"] == 11


def test_spent_budget_says_so_and_the_cursor_goes_on(api, company, monkeypatch):
    monkeypatch.setattr(sources, "READS_PER_CALL", 2)
    add_tickets(company, 1, description="needle")
    add_tickets(company, 450)
    answer = api.answer("ops1", TICKETS, q="needle")
    assert (answer["data"], answer["meta"]["total"]) == ([], None)
    assert "cursor" in answer["meta"]["incomplete"]
    assert [row["description"] for row in api.walk("ops1", TICKETS, q="needle")] == ["needle"]


def test_cursor_is_bound_to_its_user_tool_and_arguments(api):
    give_scope(user("tech1"), "gongdan/ticket", {"all": True})
    cursor = api.answer("ops1", TICKETS, limit=1, status="open")["meta"]["next_cursor"]
    altered = cursor[:20] + ("B" if cursor[20] == "A" else "A") + cursor[21:]
    for name, tool, status, sent in [
        ("tech1", TICKETS, "open", cursor),
        ("ops1", OWN, "open", cursor),
        ("ops1", TICKETS, "CLOSED", cursor),
        *(("ops1", TICKETS, "open", each) for each in (altered, cursor[:-4], cursor + "!")),
    ]:
        assert refusal(api.call(name, tool, status=status, cursor=sent)) == (400, "invalid_params")
    assert api.data("ops1", TICKETS, status="open", cursor=cursor)


def test_messages_are_paged_oldest_first(api, company):
    ticket = company.add_ticket("CUST-0001")
    sent = [company.add_message(ticket["id"], f"Message {n}") for n in range(45)]
    assert ids(api.walk("cust1", "gongdan.list_messages", ticket_id=ticket["id"])) == ids(sent)
