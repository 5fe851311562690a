"""Strategies for people, rules and upstream data. Values are few, so that they often meet."""

import random
from datetime import UTC, datetime, timedelta

from hypothesis import strategies as st

from tests.properties.reference import ACCOUNT, CUSTOMER, TICKET, Facts, records
from tools.standins import Company
from tools.standins.company import js_time, stable_id

one_of = st.sampled_from
# Bulk data comes from a seed, which is far quicker to draw than each of its values.
chances = st.integers(0, 2**32).map(random.Random)

# Ann is the caller.
USER_IDS = {name: stable_id(f"user {name}") for name in ("ann", "bob", "eve")}
ROLES = ["internal_sales", "internal_tech", "customer", "internal_ops"]
CODES = [f"CUST-000{n}" for n in range(1, 6)]
REGIONS, DEPARTMENTS, WORDS = ["华东", "north"], ["east", "west"], ["alpha", "beta", "超时"]
ENGINEERS, SELLERS = [stable_id(f"engineer {n}") for n in range(3)], [1, 2, 3]
STATUSES = ["PENDING", "IN_PROGRESS", "CLOSED"]
DAYS = ["2026-03-30", "2026-04-01", "2026-04-02"]
ACCOUNTS = [*(("gongdan", key) for key in ENGINEERS), *(("xiaoshou", str(n)) for n in SELLERS)]
START = datetime(2026, 4, 1, tzinfo=UTC)

TICKET_TOOLS = OWN, SEARCH, GET, MESSAGES, CREATE, WRITE, MOVE = [
    f"gongdan.{name}"
    for name in (
        *("get_own_tickets", "search_tickets", "get_ticket", "list_messages"),
        *("create_ticket", "add_message", "update_status"),
    )
]
CUSTOMERS, GET_CUSTOMER = "xiaoshou.search_customers", "xiaoshou.get_customer"
INSIGHT, ALLOCATIONS = "xiaoshou.get_customer_insight", "xiaoshou.get_allocations"
OVERVIEW, REPORT = "cloudcost.get_overview", "cloudcost.get_daily_report"
TOOLS = [*TICKET_TOOLS, CUSTOMERS, GET_CUSTOMER, INSIGHT, ALLOCATIONS, OVERVIEW, REPORT]

VALUES = {
    "customer_id": CODES,
    "region": REGIONS,
    "department_id": DEPARTMENTS,
    "tenant_id": ["t1", "t2"],
    "visibility_level": ["open"],
    **{name: [*USER_IDS.values()] for name in ("sales_user_id", "operation_user_id")},
    "owner_user_id": [*USER_IDS.values()],
}
PROFILE = ("customer_id", "region", "department_id", "tenant_id")
FIELD_PATHS = [
    *("description", "MODELUSED", "customer.name", "assignedEngineer", "*Info", "content"),
    *("customer_name", "industry", "unit_*", "account_name", "*cost*", "customer.*", "name"),
]


def terms(attribute):
    variable = "$self" if attribute.endswith("user_id") else f"$user.{attribute}"
    values = VALUES[attribute]
    value = one_of(values if attribute == "visibility_level" else [variable] * 2 + values)
    return st.tuples(st.just(attribute), value | st.lists(value, min_size=2, max_size=3))


STATED = ["customer_id", "sales_user_id", "operation_user_id", "department_id", "region"]
term = one_of([*STATED, *VALUES]).flatmap(terms)
scopes = one_of([2, 1, 1]).flatmap(lambda n: st.lists(term, min_size=n, max_size=n)).map(dict)
subjects = one_of(["ann", "ann", "ann", "bob", *ROLES])
hours = one_of([None, None, 1, 2])
targets = one_of(["*/*", TICKET, CUSTOMER, ACCOUNT, "gongdan/*", "*/customer"])


def rule(**fields):
    return st.fixed_dictionaries(fields)


assignments = rule(subject=one_of(["ann", "ann", "bob"]), role=one_of(ROLES), until=hours)
grants = rule(subject=subjects, tool=one_of(TOOLS), allow=st.booleans(), until=hours)
data_scopes = rule(subject=subjects, target=targets, scope=scopes, until=hours)
field_policies = rule(
    target=one_of(["*/*", "gongdan/*", "xiaoshou/*"]),
    path=one_of(FIELD_PATHS),
    policy=one_of(["drop", "mask", "hash", "scrub"]),
    roles=st.lists(one_of(ROLES), max_size=1),
)
pins = one_of([(name, value) for name, values in VALUES.items() for value in [*values, None]])


def add_ticket(company, chance, *, moments=10**9, **fields):
    """With few `moments`, many tickets share one place in the order, as imported ones do."""
    key = stable_id(f"ticket {chance.random()}")
    code = fields.pop("code", None) or chance.choice(CODES)
    created = js_time(START + timedelta(milliseconds=chance.randrange(moments)))
    made = {
        "id": key,
        "ticketNumber": f"TK-2026-{key[:6].upper()}",
        "assignedEngineerId": chance.choice([*ENGINEERS, None]),
        "status": chance.choice(STATUSES),
        "description": f"{chance.choice(WORDS)} password={chance.choice(WORDS)}",
        "modelUsed": chance.choice(WORDS),
        "contactInfo": chance.choice([*WORDS, None]),
        **dict.fromkeys(("createdAt", "updatedAt", "slaDeadline"), created),
    }
    ticket = company.add_ticket(code, **made | fields)
    for n in range(chance.randrange(3)):
        times = dict.fromkeys(("createdAt", "updatedAt"), js_time(START + timedelta(days=n)))
        company.add_message(key, chance.choice(WORDS), id=stable_id(f"{key} {n}"), **times)
    return ticket


def free_id(table, chance):
    """Ids are scattered, so that a new row can fall anywhere in a list."""
    return next(n for n in iter(lambda: chance.randrange(1, 10**9), None) if n not in table)


def add_customer(company, chance, **fields):
    taken = [customer["customer_code"] for customer in company.crm_customers.values()]
    made = {
        "id": free_id(company.crm_customers, chance),
        "customer_code": chance.choice([code for code in CODES if code not in taken] + [None]),
        "customer_name": f"{chance.choice(WORDS)} Ltd",
        "industry": chance.choice(WORDS),
        "region": chance.choice([*REGIONS, None]),
        "sales_user_id": chance.choice([*SELLERS, None]),
        "operation_user_id": chance.choice([*SELLERS, None]),
        "current_month_consumption": chance.randrange(100),
    }
    customer = company.add_crm_customer(**made | fields)
    for _ in range(chance.randrange(3)):
        add_allocation(company, chance, customer["id"])
    return customer


def add_allocation(company, chance, customer_id):
    key = free_id(company.allocations, chance)
    company.add_allocation(customer_id, id=key, unit_cost=chance.randrange(100))


def add_account(company, chance):
    key = free_id(company.cloud_accounts, chance)
    codes = chance.sample(CODES, chance.choice([1, 1, 1, 0, 2]))
    provider = chance.choice(["aws", "gcp"])
    fields = {"id": key, "provider": provider, "external_project_id": f"project-{key}"}
    account = company.add_cloud_account(chance.choice(WORDS), codes, **fields)
    for day in chance.sample(DAYS, 2):
        money = {"product": chance.choice(WORDS), "currency": chance.choice(["USD", "USD", "CNY"])}
        company.add_daily_cost(key, day, chance.randrange(10_000) / 100, **money)
    return account


ADD = {TICKET: add_ticket, CUSTOMER: add_customer, ACCOUNT: add_account}


def empty_company():
    company = Company()
    for n, code in enumerate(CODES):
        company.add_ticket_customer(code, f"{WORDS[n % 3]} {n}", "KEY" if n % 2 else "NORMAL")
    for n, key in enumerate(ENGINEERS):
        company.add_engineer(f"engineer{n}", id=key)
    for n in SELLERS:
        company.add_sales_user(f"Seller {n}")
    return company


@st.composite
def worlds(draw, *, size=12):
    """Facts to add to the baseline. Ann has every tool, and usually only some of the records."""
    # A test's own chance may have the same seed, and must not repeat this one's ids.
    chance, facts = random.Random(f"world {draw(chances).random()}"), Facts(empty_company())
    for name, key in USER_IDS.items():
        profile = {field: chance.choice([*VALUES[field], ""]) for field in PROFILE}
        facts.users[name] = {"id": key, "is_active": True, **profile}
    facts.links = {
        account: chance.choice(["ann", "ann", "bob", "eve", None]) for account in ACCOUNTS
    }
    held = chance.sample(ROLES[:3], chance.choice([1, 1, 2])) + ROLES[3:] * (chance.random() < 0.1)
    facts.assignments = [{"subject": "ann", "role": role, "until": None} for role in held]
    facts.grants = [{"subject": "ann", "tool": t, "allow": True, "until": None} for t in TOOLS]
    wide = rule(subject=st.just("ann"), target=st.just("*/*"), scope=scopes, until=st.none())
    facts.scopes = [draw(wide), *draw(st.lists(data_scopes, max_size=3))]
    facts.field_policies = draw(
        st.lists(field_policies, max_size=3, unique_by=lambda policy: policy["path"])
    )
    for target, add in ADD.items():
        for _ in range(chance.randint(size // 3, size // 2 if target == ACCOUNT else size)):
            add(facts.company, chance)
    everything = [(target, key) for target in ADD for key in records(facts, target)]
    for attribute, value in draw(st.lists(pins, max_size=6)):
        record = chance.choice(everything)
        if is_pinnable(record, attribute):
            facts.pins.setdefault(record, {})[attribute] = value
    return facts


def is_pinnable(record, attribute):
    """Each code keeps to one CRM record, so that a customer has one salesperson."""
    return (record[0], attribute) != (CUSTOMER, "customer_id")
