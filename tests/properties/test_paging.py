"""Following the cursors gives each visible row exactly once, however the list is read."""

import random
from collections import Counter
from unittest import mock

import pytest
from hypothesis import event, example, given
from hypothesis import strategies as st

from examples.asset_register import CUSTOMERS, AssetRegister
from gateway.lists import pages
from policies.installation import register_tools
from tests.api import user
from tests.factories import give_scope, grant
from tests.properties import worlds as w
from tests.properties.examples import examples
from tests.properties.reference import CUSTOMER, TICKET, visible
from tests.tools.connectors.conftest import write_example
from tools.registry import registry
from tools.standins import Company

limits = w.one_of([1, 2, 3, 5, 8, 500])


def walk(api, name, tool, params, chance, limit, between):
    rows, cursor = [], None
    for _ in range(300):
        # A caller may ask for another number of rows on each page.
        size = min(500, chance.choice([limit, limit, limit + 3]))
        answer = api.answer(name, tool, **params, limit=size, cursor=cursor)
        rows, meta = rows + answer["data"], answer["meta"]
        if not (cursor := meta["next_cursor"]):
            assert (meta["total"], meta["incomplete"]) == (len(rows), None)
            return rows
        assert meta["total"] is None
        assert len(answer["data"]) == size or meta["incomplete"]
        between()
    raise AssertionError("the list never ended")


def check_walk(rows, throughout, at_some_time):
    counts = Counter(row["id"] for row in rows)
    assert not [key for key, count in counts.items() if count > 1], "repeated"
    assert not throughout - counts.keys(), "missing"
    assert not counts.keys() - at_some_time, "not the caller's"


def open_tickets(facts):
    tickets = facts.company.tickets
    return {key for key in visible(facts, "ann", TICKET) if tickets[key]["status"] != "CLOSED"}


def allocations(facts):
    parents = visible(facts, "ann", CUSTOMER)
    return {key for key, row in facts.company.allocations.items() if row["customer_id"] in parents}


LISTS = {
    "tickets": (w.SEARCH, {}, lambda facts: visible(facts, "ann", TICKET)),
    "open tickets": (w.SEARCH, {"status": "open"}, open_tickets),
    "customers": (w.CUSTOMERS, {}, lambda facts: visible(facts, "ann", CUSTOMER)),
    "allocations": (w.ALLOCATIONS, {}, allocations),
}


def noting_plans():
    """`--hypothesis-show-statistics` then says how often each plan was tried."""
    plan_list = pages.plan_list

    def noted(*arguments, **options):
        plan = plan_list(*arguments, **options)
        count = "plain" if plan.values is None else f"{min(len(plan.values), 2)} queries"
        event("plan", "indexed" if plan.by_index else count)
        return plan

    return mock.patch.object(pages, "plan_list", noted)


@examples(14)
@given(
    facts=w.worlds(size=18),
    chance=w.chances,
    limit=limits,
    page_size=w.one_of([2, 3, 7, 500]),
    reads=w.one_of([3, 50]),
    imported=w.one_of([0, 0, 40]),
    unsynced=w.one_of([None, None, "gongdan", "xiaoshou"]),
    is_old_server=w.one_of([False, False, True]),
    sees_all=w.one_of([False, False, False, True]),
)
def test_each_visible_row_comes_once_while_others_come_and_go(
    stage, facts, chance, limit, page_size, reads, imported, unsynced, is_old_server, sees_all
):
    company = stage.with_baseline(facts).company
    for _ in range(imported):
        w.add_ticket(company, chance, moments=1)
    if sees_all:
        facts.assignments = [{"subject": "ann", "role": "super_admin", "until": None}]
    lists = chance.sample([*LISTS.values()], 2)
    if unsynced:
        lists, reads = [each for each in LISTS.values() if each[0].startswith(unsynced)][::-1], 50
    with (
        stage.showing(facts, page_size=page_size, reads=reads, unsynced=unsynced) as api,
        noting_plans(),
    ):
        stage.standins.gongdan.honours_customer_code = not is_old_server
        for tool, params, expected in lists:
            states = [expected(facts)]

            def between(tool=tool, expected=expected, states=states):
                if len(states) < 5:
                    come_and_go(company, chance, tool)
                    states.append(expected(facts))

            rows = walk(api, "ann", tool, params, chance, limit + imported // 10, between)
            check_walk(rows, set.intersection(*states), set.union(*states))
            stage.sync("xiaoshou" if tool != w.SEARCH else "gongdan")


def come_and_go(company, chance, tool):
    table = {w.SEARCH: company.tickets, w.CUSTOMERS: company.crm_customers}.get(
        tool, company.allocations
    )
    gone = chance.sample(sorted(table), min(len(table), chance.choice([0, 0, 1, 4])))
    for _ in range(chance.choice([0, 1, 4])):
        if tool == w.SEARCH:
            w.add_ticket(company, chance)
        elif tool == w.CUSTOMERS:
            w.add_customer(company, chance, customer_code=None)
        else:
            w.add_allocation(company, chance, chance.choice([*company.crm_customers, 0]))
    for key in gone:
        # A CRM record with a code says who may see that customer's other records.
        if not table[key].get("customer_code"):
            del table[key]
    parents = company.crm_customers
    company.allocations = {
        n: a for n, a in company.allocations.items() if a["customer_id"] in parents
    }


@pytest.fixture
def register(api, settings, tmp_path):
    """A connector's list, whose order the gateway does not know."""
    server = AssetRegister(Company())
    server.start()
    sizes = {"tools.list_devices.paging.size": 10, "entities.device.scan.paging.size": 10}
    settings.CONNECTORS_DIR = str(write_example(tmp_path / "assets.yaml", sizes).parent)
    settings.UPSTREAM_SETTINGS |= {"ASSETS_API_URL": server.url, "ASSETS_API_KEY": server.key}
    registry.cache_clear()
    register_tools()
    grant(user("cust1"), "assets.list_devices")
    give_scope(user("cust1"), "assets/device", {"customer_id": ["CUST-0001", "CUST-0002"]})
    yield server
    server.stop()


@examples(12)
@example(random.Random(0), 10, [0, -10, -10])
@given(w.chances, w.one_of([3, 7, 10, 30]), st.lists(st.integers(-10, 10), max_size=6))
def test_list_of_unknown_order_survives_a_shift_of_up_to_a_page(
    api, register, chance, limit, shifts
):
    # A number's customer never changes, since the map outlives each example.
    def device(number):
        return number, {"id": number, "status": "active", "customer": {"code": codes[number % 3]}}

    def hers():
        return {number for number in register.devices if number % 3 < 2}

    codes = list(CUSTOMERS)
    unused = chance.sample(range(1, 200), 130)
    register.devices = dict(device(unused.pop()) for _ in range(60))
    states, shifts = [hers()], iter(shifts)

    def between():
        rows, shift = list(register.devices.items()), next(shifts, 0)
        for _ in range(shift):
            rows.insert(
                chance.choice([0, 0, chance.randrange(len(rows) + 1)]), device(unused.pop())
            )
        for _ in range(min(-shift, len(rows) - 1)):
            del rows[chance.choice([0, chance.randrange(len(rows))])]
        register.devices = dict(rows)
        states.append(hers())

    rows = walk(api, "cust1", "assets.list_devices", {}, chance, limit, between)
    check_walk(rows, set.intersection(*states), set.union(*states))
