"""The rules of docs/access.md, read as naively as possible. It imports nothing of the product.

Nothing is compiled, cached, indexed or paged: every question goes through every rule and every
record. Keep it that way, and change it only when the rules themselves change.
"""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase

TICKET, CUSTOMER, ACCOUNT = "gongdan/ticket", "xiaoshou/customer", "cloudcost/service_account"
STRICTEST_FIRST = ["drop", "mask", "hash", "scrub"]


@dataclass
class Facts:
    """Rules are dicts. Their `subject` is a role's key or a username, and `until` an hour."""

    company: object = None
    hour: int = 0
    # By username: id, is_active, customer_id, department_id, region, tenant_id.
    users: dict = field(default_factory=dict)
    assignments: list = field(default_factory=list)
    grants: list = field(default_factory=list)
    scopes: list = field(default_factory=list)
    field_policies: list = field(default_factory=list)
    # The username that each (system, the person's id there) belongs to.
    links: dict = field(default_factory=dict)
    # What an admin wrote, by (target, record id).
    pins: dict = field(default_factory=dict)
    unmapped: set = field(default_factory=set)
    # Keys of tools and of systems.
    disabled: set = field(default_factory=set)


def unexpired(facts, rules):
    return [rule for rule in rules if rule["until"] is None or rule["until"] > facts.hour]


def roles_of(facts, name):
    return {held["role"] for held in unexpired(facts, facts.assignments) if held["subject"] == name}


def in_force(facts, name, rules):
    subjects = {name, *roles_of(facts, name)}
    return [rule for rule in unexpired(facts, rules) if rule["subject"] in subjects]


def covers(rule, target):
    wanted, given = rule["target"].split("/"), target.split("/")
    return wanted[0] in ("*", given[0]) and wanted[1] in ("*", given[1])


def may_call(facts, name, tool):
    if not facts.users[name]["is_active"] or {tool, tool.split(".")[0]} & facts.disabled:
        return False
    grants = [grant for grant in in_force(facts, name, facts.grants) if grant["tool"] == tool]
    return bool(grants) and all(grant["allow"] for grant in grants)


def records(facts, target):
    company = facts.company
    tables = {
        TICKET: company.tickets,
        CUSTOMER: company.crm_customers,
        ACCOUNT: company.cloud_accounts,
    }
    return tables[target]


def attributes(facts, target, record_id):
    """A record's entry in the identity map, were the map perfectly fresh."""
    record = records(facts, target)[record_id]

    def linked(system, person):
        return facts.users.get(facts.links.get((system, str(person))), {}).get("id")

    if target == TICKET:
        entry = {
            "customer_id": facts.company.ticket_customers[record["customerId"]]["customerCode"],
            "operation_user_id": linked("gongdan", record["assignedEngineerId"]),
        }
    elif target == CUSTOMER:
        entry = {
            "customer_id": record["customer_code"],
            "region": record["region"],
            "sales_user_id": linked("xiaoshou", record["sales_user_id"]),
            "operation_user_id": linked("xiaoshou", record["operation_user_id"]),
        }
    else:
        codes = record["customer_codes"]
        entry = {"customer_id": codes[0] if len(codes) == 1 else None}
    pins = facts.pins.get((target, record_id), {})
    entry |= pins
    if target != CUSTOMER and entry["customer_id"]:
        mapped = [key for key in records(facts, CUSTOMER) if (CUSTOMER, key) not in facts.unmapped]
        for customer in (attributes(facts, CUSTOMER, key) for key in mapped):
            if customer["customer_id"] == entry["customer_id"]:
                entry["sales_user_id"] = customer["sales_user_id"]
    entry |= pins
    for user in facts.users.values():
        if user["id"] == entry.get("sales_user_id"):
            entry["department_id"] = user["department_id"]
    return entry | pins | {"source_entity_id": str(record_id)}


def matches(scope, user, entry):
    if scope == {"all": True}:
        return True
    for attribute, wanted in scope.items():
        allowed = []
        for value in wanted if isinstance(wanted, list) else [wanted]:
            if value == "$self":
                value = user["id"]
            elif value.startswith("$user."):
                value = user[value.removeprefix("$user.")]
            allowed.append(value)
        if not entry.get(attribute) or entry[attribute] not in allowed:
            return False
    return True


def scopes_of(facts, name, target):
    return [rule["scope"] for rule in in_force(facts, name, facts.scopes) if covers(rule, target)]


def may_see(facts, name, target, record_id):
    if record_id not in records(facts, target) or (target, record_id) in facts.unmapped:
        return False
    entry, user = attributes(facts, target, record_id), facts.users[name]
    return any(matches(scope, user, entry) for scope in scopes_of(facts, name, target))


def visible(facts, name, target):
    return {key for key in records(facts, target) if may_see(facts, name, target, key)}


def policy_on(facts, name, target, path):
    """The strictest policy on the field at `path` (a tuple of names) or on one that holds it."""
    found, names = set(), [part.lower() for part in path]
    for rule in facts.field_policies:
        if not covers(rule, target) or set(rule["roles"]) & roles_of(facts, name):
            continue
        parts = rule["path"].lower().split(".")
        if len(parts) == 1:
            hit = any(fnmatchcase(part, parts[0]) for part in names)
        else:
            hit = len(parts) <= len(names) and all(map(fnmatchcase, names, parts))
        if hit:
            found.add(rule["policy"])
    return next((policy for policy in STRICTEST_FIRST if policy in found), None)
