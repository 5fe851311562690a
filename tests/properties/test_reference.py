"""After any changes, the calls, the map's queries and "why?" all agree with the naive reference."""

import re
from decimal import Decimal

from hypothesis import given
from hypothesis import strategies as st

from accounts.models import LinkedAccount, User
from policies.explain import why
from policies.models import FieldPolicy, IdentityMap, System, Tool
from policies.snapshot import current_snapshot
from tests.api import refusal
from tests.factories import entry
from tests.properties import worlds as w
from tests.properties.examples import examples
from tests.properties.reference import (
    ACCOUNT,
    CUSTOMER,
    TICKET,
    attributes,
    matches,
    may_call,
    may_see,
    policy_on,
    records,
    scopes_of,
    visible,
)
from tests.properties.stage import MODELS, sql_delete, sql_update

ANN = w.USER_IDS["ann"]
UNIQUE = {
    "assignments": ("subject", "role"),
    "grants": ("subject", "tool"),
    "scopes": ("subject", "target", "scope"),
    "field_policies": ("target", "path", "policy"),
}
OWN_SCOPES = [
    {"customer_id": "$user.customer_id"},
    {"owner_user_id": "$self"},
    {"operation_user_id": "$self"},
]


class Changes:
    """Each method changes the facts and the gateway alike, with one write where it can."""

    def __init__(self, stage, facts, chance):
        self.stage, self.facts, self.chance = stage, facts, chance

    def _pick(self, kind):
        rules = getattr(self.facts, kind)
        hers = [rule for rule in rules if rule.get("subject") == "ann"]
        return self.chance.choice(hers if hers and self.chance.random() < 0.7 else rules or [None])

    def _record(self):
        everything = [(target, key) for target in w.ADD for key in records(self.facts, target)]
        return self.chance.choice([each for each in everything if each not in self.facts.unmapped])

    def add(self, kind, rule):
        rules = getattr(self.facts, kind)
        if not any(all(rule[name] == other[name] for name in UNIQUE[kind]) for other in rules):
            rules.append(dict(rule))
            self.stage.insert(kind, rules[-1:])

    def delete(self, kind):
        if rule := self._pick(kind):
            getattr(self.facts, kind).remove(rule)
            if kind == "field_policies":
                sql_delete(FieldPolicy.roles.through._meta.db_table, "fieldpolicy_id", rule["pk"])
            sql_delete(MODELS[kind]._meta.db_table, "id", rule["pk"])

    def set_expiry(self, kind, hour):
        if rule := self._pick(kind):
            rule["until"] = hour
            sql_update(MODELS[kind], rule["pk"], "expires_at", self.stage.moment(hour))

    def let_time_pass(self):
        """Nothing is written: only the clock says that a rule has ended."""
        self.facts.hour += 1

    def let_one_expire(self, kind):
        self.set_expiry(kind, self.facts.hour + 1)
        current_snapshot().rules.policy(ANN)
        self.let_time_pass()

    def flip_grant(self):
        rule = self._pick("grants")
        rule["allow"] = not rule["allow"]
        sql_update(MODELS["grants"], rule["pk"], "allow", rule["allow"])

    def rewrite_scope(self, scope):
        rule = self._pick("scopes")
        rule["scope"] = scope
        MODELS["scopes"].objects.filter(pk=rule["pk"]).update(scope=scope)

    def unexempt(self):
        rule = self._pick("field_policies")
        rule["roles"] = []
        sql_delete(FieldPolicy.roles.through._meta.db_table, "fieldpolicy_id", rule["pk"])

    def edit_user(self, name, field):
        values = [*w.VALUES[field], ""] if field in w.VALUES else [True, False]
        value = self.facts.users[name][field] = self.chance.choice(values)
        sql_update(User, w.USER_IDS[name], field, value)

    def link(self, account, name):
        self.facts.links[account] = name
        row = LinkedAccount.objects.get_by_natural_key(*account)
        sql_update(LinkedAccount, row.pk, "user_id", w.USER_IDS.get(name))

    def switch(self, key):
        self.facts.disabled ^= {key}
        sql_update(
            Tool if "." in key else System, key, "is_enabled", key not in self.facts.disabled
        )

    def pin(self, pin):
        record, (attribute, value) = self._record(), pin
        if w.is_pinnable(record, attribute):
            self.facts.pins.setdefault(record, {})[attribute] = value
            if value:
                sql_update(IdentityMap, entry(*record).pk, attribute, value)
            else:
                self.stage.pin(record, {attribute: value})
            self.stage.pass_on_salespeople()

    def unmap(self):
        record = self._record()
        self.facts.unmapped.add(record)
        self.facts.pins.pop(record, None)
        System.objects.update(auto_map=False)
        sql_delete(IdentityMap._meta.db_table, "id", entry(*record).pk)
        self.stage.pass_on_salespeople()

    def reassign_upstream(self):
        company, choose = self.facts.company, self.chance.choice
        for _ in range(3):
            choose([*company.tickets.values()])["assignedEngineerId"] = choose([*w.ENGINEERS, None])
            company.reassign(choose([*company.crm_customers]), choose([*w.SELLERS, None]))
        self.stage.sync("xiaoshou", "gongdan")
        self.facts.unmapped = {record for record in self.facts.unmapped if record[0] == ACCOUNT}


def change(name, *arguments):
    return st.tuples(st.just(name), *arguments)


expiring = w.one_of(["assignments", "grants", "scopes"])
changes = st.one_of(
    change("add", st.just("assignments"), w.assignments),
    change("add", st.just("grants"), w.grants),
    change("add", st.just("scopes"), w.data_scopes),
    change("add", st.just("field_policies"), w.field_policies),
    change("delete", w.one_of(list(MODELS))),
    change("set_expiry", expiring, w.hours),
    change("let_time_pass"),
    change("let_one_expire", expiring),
    change("flip_grant"),
    change("rewrite_scope", w.scopes | st.just({"all": True})),
    change("unexempt"),
    change("edit_user", w.one_of(["ann", "ann", "bob"]), w.one_of([*w.PROFILE, "is_active"])),
    change("link", w.one_of(w.ACCOUNTS), w.one_of(["ann", "bob", None])),
    change("switch", w.one_of([w.SEARCH, w.ALLOCATIONS, "gongdan", "cloudcost"])),
    change("pin", w.pins),
    change("unmap"),
    change("reassign_upstream"),
)


def check_fields(facts, target, given, stored, path=()):
    for name, value in stored.items():
        policy = policy_on(facts, "ann", target, (*path, name))
        if policy == "drop":
            assert name not in given
        elif policy == "mask":
            assert given[name] == "***"
        elif policy == "hash":
            assert re.fullmatch("[0-9a-f]{12}", given[name])
        elif isinstance(value, dict):
            check_fields(facts, target, given[name], value, (*path, name))
        elif policy == "scrub" and isinstance(value, str):
            assert given[name] == re.sub(r"(?<=password=)\S+|CUST-\d+", "***", value)
        else:
            assert given[name] == value


def expected_lists(facts):
    """For each listing: its arguments, its target, and the stored rows that it must give."""
    company, ann = facts.company, facts.users["ann"]
    tickets, customers, accounts = (visible(facts, "ann", target) for target in w.ADD)
    own = [
        key
        for key in tickets
        if any(matches(scope, ann, attributes(facts, TICKET, key)) for scope in OWN_SCOPES)
    ]

    def with_customer(key):
        customer = company.ticket_customers[company.tickets[key]["customerId"]]
        embedded = {name: customer[name] for name in ("name", "tier", "customerCode")}
        return company.tickets[key] | {"customer": embedded}

    allocations = [row for row in company.allocations.values() if row["customer_id"] in customers]
    costs = [row for row in company.daily_costs if row["account_id"] in accounts]
    return {
        w.SEARCH: ({}, TICKET, [*map(with_customer, tickets)]),
        w.OWN: ({}, TICKET, [*map(with_customer, own)]),
        w.CUSTOMERS: ({}, CUSTOMER, [company.crm_customers[key] for key in customers]),
        w.ALLOCATIONS: ({}, CUSTOMER, allocations),
        w.REPORT: ({"start_date": w.DAYS[0], "end_date": w.DAYS[-1]}, ACCOUNT, costs),
    }


def identity(row):
    return row.get("id") or (row["account_id"], row["date"])


def check_calls(api, facts, chance):
    if not facts.users["ann"]["is_active"]:
        assert refusal(api.call("ann", w.OWN)) == (401, "unauthenticated")
        return
    listed = {tool["key"] for tool in api.send("ann", "GET", "/api/capabilities").json()["tools"]}
    assert listed & {*w.TOOLS} == {tool for tool in w.TOOLS if may_call(facts, "ann", tool)}
    lists = expected_lists(facts)
    for tool, (params, target, stored) in lists.items():
        if tool not in listed:
            assert refusal(api.call("ann", tool, **params)) == (403, "tool_denied")
            continue
        rows = {identity(row): row for row in api.data("ann", tool, **params, limit=500)}
        assert rows.keys() == {*map(identity, stored)}, tool
        for row in stored[:2]:
            check_fields(facts, target, rows[identity(row)], row)
    key = chance.choice([*facts.company.tickets])
    found = 200 if may_see(facts, "ann", TICKET, key) else 404
    assert api.call("ann", w.GET, ticket_id=key).status_code == (found if w.GET in listed else 403)
    if w.OVERVIEW in listed and {"all": True} not in scopes_of(facts, "ann", ACCOUNT):
        check_overview(api.call("ann", w.OVERVIEW, month="2026-04"), facts, lists[w.REPORT][2])


def check_overview(response, facts, costs):
    if response.status_code == 403:
        assert not visible(facts, "ann", ACCOUNT)
    elif not policy_on(facts, "ann", ACCOUNT, ("total_cost",)):
        sums = dict.fromkeys((row["currency"] for row in costs), Decimal())
        for row in costs:
            sums[row["currency"]] += Decimal(str(row["cost"])) * (row["date"] >= "2026-04")
        told = response.json()["data"]["by_currency"]
        assert {part["currency"]: Decimal(str(part["total_cost"])) for part in told} == sums


def check_map_and_why(facts, chance):
    policy = current_snapshot().rules.policy(ANN)
    for target, tool in {TICKET: w.GET, CUSTOMER: w.GET_CUSTOMER, ACCOUNT: w.REPORT}.items():
        kind, seen = target.split("/"), visible(facts, "ann", target)
        reached = IdentityMap.objects.of(*kind).in_reach(policy.reach(*kind))
        assert sorted(reached.values_list("source_entity_id", flat=True)) == sorted(map(str, seen))
        if chance.random() < 0.4:
            key = chance.choice([*records(facts, target)])
            assert why(ANN, tool, str(key)).allowed == (
                may_call(facts, "ann", tool) and key in seen
            )


@examples(8)
@given(w.worlds(), st.lists(changes, min_size=6, max_size=8), w.chances, w.one_of([3, 500]))
def test_gateway_agrees_with_the_reference_after_every_change(
    stage, facts, steps, chance, page_size
):
    with stage.showing(stage.with_baseline(facts), page_size=page_size) as api:
        api.token("ann")
        check_calls(api, facts, chance)
        for name, *arguments in steps:
            getattr(Changes(stage, facts, chance), name)(*arguments)
            check_calls(api, facts, chance)
            check_map_and_why(facts, chance)
