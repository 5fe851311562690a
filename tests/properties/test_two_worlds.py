"""What a caller may not see has no effect on what they are told."""

import copy
import re
from uuid import uuid4

from hypothesis import given

from tests.gateway.mcp.wire import ask
from tests.properties import worlds as w
from tests.properties.examples import examples
from tests.properties.reference import (
    ACCOUNT,
    CUSTOMER,
    TICKET,
    may_see,
    policy_on,
    records,
    scopes_of,
    visible,
)

# Fields that neither decide a row, nor give it its place in a list, nor feed a sum of another name.
FREE_FIELDS = {
    TICKET: ["description", "modelUsed", "contactInfo", "accountInfo", "content"],
    CUSTOMER: ["customer_name", "industry", "current_month_consumption", "unit_cost"],
    ACCOUNT: ["account_name", "cost"],
}
# Fields that a call consults before it writes. Drawn policies would meet them too seldom.
CONSULTED = ["status", "assignedEngineer.username"]
NEW_TICKET = {"description": "x", "platform": "xm"}
EXCEPTIONS = ("filtered_count", "dropped_count")


def rows_under(company, target, key):
    if target == TICKET:
        return company.messages.get(key, [])
    if target == CUSTOMER:
        return [row for row in company.allocations.values() if row["customer_id"] == key]
    return [row for row in company.daily_costs if row["account_id"] == key]


def remove(facts, target, key):
    company, children = facts.company, rows_under(facts.company, target, key)
    company.allocations = {n: row for n, row in company.allocations.items() if row not in children}
    company.daily_costs = [row for row in company.daily_costs if row not in children]
    del records(facts, target)[key]
    facts.pins.pop((target, key), None)


def restrict_consulted_fields(facts, chance):
    for path in CONSULTED:
        if chance.random() < 0.6:
            policy = chance.choice(["drop", "mask"])
            facts.field_policies.append(
                {"target": TICKET, "path": path, "policy": policy, "roles": []}
            )


def is_hidden(facts, path):
    return policy_on(facts, "ann", TICKET, tuple(path.split("."))) in ("drop", "mask")


def twin_of(facts, chance):
    """The same world, with other hidden records and other values in hidden fields."""
    twin = copy.deepcopy(facts)
    seen = {target: visible(facts, "ann", target) for target in w.ADD}
    for target, add in w.ADD.items():
        for key in sorted(records(twin, target).keys() - seen[target]):
            # A CRM record with a code says who may see that customer's other records.
            if not records(twin, target)[key].get("customer_code") and chance.random() < 0.7:
                remove(twin, target, key)
        for _ in range(chance.randrange(16)):
            fields = {"customer_code": None} if target == CUSTOMER else {}
            if target == TICKET and seen[TICKET] and chance.random() < 0.3:
                twins = facts.company.tickets[chance.choice(sorted(seen[TICKET]))]
                fields = {"ticketNumber": twins["ticketNumber"]}
            key = add(twin.company, chance, **fields)["id"]
            if may_see(twin, "ann", target, key):
                remove(twin, target, key)
        for key in sorted(seen[target]):
            for row in [records(twin, target)[key], *rows_under(twin.company, target, key)]:
                change_hidden_fields(twin, target, row, chance)
    change_hidden_names(twin, chance)
    return twin


def change_hidden_names(facts, chance):
    company = facts.company
    if {"all": True} not in scopes_of(facts, "ann", TICKET):
        # No other scope reaches these codes. Their names equal or overlap those of the others.
        names = [customer["name"] for customer in company.ticket_customers.values()]
        for n, name in enumerate([*w.WORDS, *names]):
            company.add_ticket_customer(f"CUST-9{n:03}", name)
    if is_hidden(facts, "assignedEngineer.username"):
        for key, engineer in company.engineers.items():
            if facts.links["gongdan", key] != "ann":
                engineer["username"] += chance.choice(w.WORDS)


def change_hidden_fields(facts, target, row, chance):
    row[f"new_column_{chance.randrange(2)}"] = chance.choice(w.WORDS)
    if target == TICKET and "status" in row and is_hidden(facts, "status"):
        row["status"] = chance.choice([other for other in w.STATUSES if other != row["status"]])
    for name in FREE_FIELDS[target]:
        policy = policy_on(facts, "ann", target, (name,))
        if name in row and policy in ("drop", "mask"):
            row[name] = chance.choice(w.WORDS) if name != "cost" else chance.randrange(100)
        elif name in row and policy == "scrub" and isinstance(row[name], str):
            row[name] = re.sub("password=.*", f"password={chance.choice(w.WORDS)}", row[name])


def calls_about(worlds, chance):
    """Calls that name records of either world, whether hidden, visible or missing."""

    def some(target, field):
        rows = [row for facts in worlds for row in records(facts, target).values()]
        return chance.choice(rows)[field]

    period = {"start_date": w.DAYS[0], "end_date": w.DAYS[-1]}
    calls = [
        (w.OWN, {}),
        (w.SEARCH, {"status": chance.choice(["open", *w.STATUSES])}),
        (w.SEARCH, {"q": chance.choice([*w.WORDS, *w.CODES[:2]])}),
        (w.CUSTOMERS, {"q": chance.choice(w.WORDS)}),
        (w.CUSTOMERS, chance.choice([{}, {"industry": w.WORDS[0]}, {"region": w.REGIONS[0]}])),
        (w.ALLOCATIONS, {}),
        (w.ALLOCATIONS, {"customer_id": some(CUSTOMER, "id")}),
        (w.MESSAGES, {"ticket_id": some(TICKET, "id")}),
        (w.REPORT, period | chance.choice([{}, {"q": chance.choice(w.WORDS)}])),
        (w.REPORT, period | {"group_by": chance.choice(["account", "product", "date"])}),
    ]
    calls = [(tool, params | {"limit": chance.choice([2, 3, 20])}) for tool, params in calls]
    calls += [
        (w.GET, {"ticket_id": some(TICKET, "id")}),
        (w.GET, {"ticket_id": some(TICKET, "ticketNumber")}),
        (chance.choice([w.GET_CUSTOMER, w.INSIGHT]), {"customer_id": some(CUSTOMER, "id")}),
        (w.CREATE, NEW_TICKET | {"customer": "no such company"}),
    ]
    # With every record in scope the overview is the upstream's own, and counts its accounts.
    if {"all": True} not in scopes_of(worlds[0], "ann", ACCOUNT):
        calls.append((w.OVERVIEW, {"month": "2026-04"}))
    key = some(TICKET, "id")
    if not may_see(worlds[0], "ann", TICKET, key):
        calls.append((w.WRITE, {"ticket_id": key, "content": "hello"}))
        calls.append((w.MOVE, {"ticket_id": key, "status": "ACCEPTED"}))
    return [(chance.choice([by_rest, by_mcp]), tool, params) for tool, params in calls]


def writes_to_plan(facts, chance):
    """Writes that may well be allowed. None is approved, so none is sent."""
    company = facts.company
    customer = chance.choice(list(company.ticket_customers.values()))
    names = [*w.WORDS, customer["name"], customer["id"], None]
    calls = [(by_plan, w.CREATE, NEW_TICKET | {"customer": name}) for name in names]
    tickets = sorted(visible(facts, "ann", TICKET) or company.tickets)
    # Pending ones first, since only they can be accepted.
    tickets.sort(key=lambda key: company.tickets[key]["status"] != "PENDING")
    engineer = chance.choice(list(company.engineers.values()))["username"]
    moves = [
        {"status": "ACCEPTED"},
        {"status": "ACCEPTED", "engineer": engineer},
        {"status": "PENDING_CLOSE"},
    ]
    return calls + [
        (chance.choice([by_rest, by_plan]), w.MOVE, move | {"ticket_id": key})
        for key in (tickets[0], tickets[-1])
        for move in moves
    ]


def by_plan(api, tool, params):
    body, key = {"actions": [{"tool": tool, "params": params}]}, {"Idempotency-Key": str(uuid4())}
    response = api.send("ann", "POST", "/api/copilot/runs", body, headers=key)
    return response, response.json()


def by_rest(api, tool, params):
    response = api.call("ann", tool, **params)
    return response, response.json()


def by_mcp(api, tool, params):
    response = ask(api, "ann", "tools/call", {"name": tool.replace(".", "_"), "arguments": params})
    return response, response.json()["result"]["structuredContent"]


def told(api, route, tool, params):
    """Every byte of every page, but for cursors, withheld counts and a call's own ids and times."""
    pages, cursor = [], {}
    while True:
        response, answer = route(api, tool, params | cursor)
        assert response.status_code < 500, response.content
        text = response.content.decode().replace(response["X-Request-ID"], "(id)")
        if run := answer.get("id") or answer.get("error", {}).get("details", {}).get("run_id"):
            text = re.sub(r'"(created|expires)_at":"[^"]+"', "", text.replace(run, "(run)"))
        meta = answer.get("meta", {})
        if following := meta.get("next_cursor"):
            text = text.replace(following, "(cursor)")
        text = re.sub(rf'({"|".join(EXCEPTIONS)})\\?":\d+', r"\1", text)
        pages.append((response.status_code, sorted(response.headers), text))
        if not following:
            return pages
        cursor = {"cursor": following}


@examples(8)
@given(w.worlds(), w.chances, w.one_of([3, 5, 500]))
def test_worlds_that_differ_only_in_what_is_hidden_give_the_same_answers(
    stage, facts, chance, page_size
):
    restrict_consulted_fields(stage.with_baseline(facts), chance)
    twin = twin_of(facts, chance)
    calls, answers = calls_about([facts, twin], chance) + writes_to_plan(facts, chance), []
    for world in (facts, twin):
        with stage.showing(world, page_size=page_size) as api:
            answers.append([told(api, *call) for call in calls])
            assert not stage.standins.gongdan.writes
    for call, first, second in zip(calls, *answers, strict=True):
        assert first == second, call
