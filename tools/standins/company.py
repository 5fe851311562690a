"""The records that the stand-ins serve, in each system's own shape."""

import hashlib
import uuid
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from typing import Any, NamedTuple

Record = dict[str, Any]


class Tier(NamedTuple):
    priority: str
    first_response_hours: int
    resolution_hours: int
    queue: str


TIERS = {
    "NORMAL": Tier("NORMAL", 24, 72, "PUBLIC"),
    "KEY": Tier("PRIORITY", 4, 24, "PRIORITY"),
    "EXCLUSIVE": Tier("EXCLUSIVE", 1, 12, "DEDICATED"),
}


def stable_id(name: str) -> str:
    """A UUID that is the same on every run."""
    return str(uuid.UUID(bytes=hashlib.sha256(name.encode()).digest()[:16], version=4))


def ago(days: float = 0, hours: float = 0) -> datetime:
    return datetime.now(UTC) - timedelta(days=days, hours=hours)


def js_time(moment: datetime | None = None) -> str:
    """UTC with milliseconds, as gongdan and Daytona write it."""
    return (moment or ago()).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def naive_time(moment: datetime | None = None) -> str:
    """UTC with no offset, as xiaoshou and cloudcost write it."""
    return (moment or ago()).astimezone(UTC).replace(tzinfo=None).isoformat()


OPERATOR_ID = stable_id("operator")


def new_ticket(customer: Record, created: datetime, fields: Record) -> Record:
    """A ticket as gongdan stores it: without its customer and engineer, which answers embed."""
    tier = TIERS[customer["tier"]]
    ticket_id = fields.get("id") or str(uuid.uuid4())
    created_at = js_time(created)
    return {
        "id": ticket_id,
        "ticketNumber": f"TK-{created.year}-{ticket_id[:6].upper()}",
        "customerId": customer["id"],
        "createdBy": customer["id"],
        "createdByRole": "CUSTOMER",
        "assignedEngineerId": None,
        "engineerLevel": None,
        "status": "PENDING",
        "priority": tier.priority,
        "assistancePhase": "POSTSALES",
        "platform": "taiji",
        "accountInfo": "main account",
        "modelUsed": "chat-large",
        "description": "Calls to the chat endpoint fail now and then.",
        "requestExample": "POST /v1/chat/completions",
        "contactInfo": None,
        "framework": None,
        "networkEnv": None,
        "attachmentUrls": [],
        "slaDeadline": js_time(created + timedelta(hours=tier.resolution_hours)),
        "acceptedAt": None,
        "firstResponseAt": None,
        "resolvedAt": None,
        "closedAt": None,
        "closeRequestedAt": None,
        "closeRequestedBy": None,
        "closeApprovedAt": None,
        "closeApprovedBy": None,
        "createdAt": created_at,
        "updatedAt": created_at,
        **fields,
    }


def _next_id(table: dict[int, Record]) -> int:
    candidate = next(reversed(table), 0) + 1
    return max(table) + 1 if candidate in table else candidate


def _store(table: dict[Any, Record], record: Record) -> Record:
    table[record["id"]] = record
    return record


@dataclass(eq=False, repr=False)
class Company:
    """Plain data: edit a record, or delete it from its table, and the next answer shows it.

    Tables are keyed by record id; `messages` by ticket id, and insights by CRM customer id.
    Every `add_` method returns the stored record, and its keywords override any field.
    """

    tickets: dict[str, Record] = field(default_factory=dict)
    messages: dict[str, list[Record]] = field(default_factory=dict)
    ticket_customers: dict[str, Record] = field(default_factory=dict)
    engineers: dict[str, Record] = field(default_factory=dict)
    crm_customers: dict[int, Record] = field(default_factory=dict)
    sales_users: dict[int, Record] = field(default_factory=dict)
    allocations: dict[int, Record] = field(default_factory=dict)
    insight_runs: dict[int, list[Record]] = field(default_factory=dict)
    insight_facts: dict[int, list[Record]] = field(default_factory=dict)
    cloud_accounts: dict[int, Record] = field(default_factory=dict)
    daily_costs: list[Record] = field(default_factory=list)
    # Spend on projects that have no account: in the overview, never in the daily report.
    unregistered_costs: list[Record] = field(default_factory=list)
    articles: list[Record] = field(default_factory=list)

    def ticket_customer(self, code: str) -> Record:
        for customer in list(self.ticket_customers.values()):
            if customer["customerCode"] == code:
                return customer
        raise KeyError(code)

    def engineer(self, username: str) -> Record:
        return {each["username"]: each for each in self.engineers.values()}[username]

    def tickets_of(self, customer_code: str) -> list[Record]:
        customer_id = self.ticket_customer(customer_code)["id"]
        return [each for each in self.tickets.values() if each["customerId"] == customer_id]

    def add_ticket_customer(self, code: str, name: str, tier: str = "KEY", **fields: Any) -> Record:
        now = js_time()
        customer = {
            "id": stable_id(code),
            "customerCode": code,
            "name": name,
            "tier": tier,
            "boundEngineerId": None,
            "firstResponseHours": TIERS[tier].first_response_hours,
            "resolutionHours": TIERS[tier].resolution_hours,
            "queueType": TIERS[tier].queue,
            "createdBy": OPERATOR_ID,
            "createdAt": now,
            "updatedAt": now,
            "deletedAt": None,
        }
        return _store(self.ticket_customers, customer | fields)

    def add_engineer(self, username: str, **fields: Any) -> Record:
        engineer = {
            "id": stable_id(f"engineer {username}"),
            "username": username,
            "email": f"{username}@example.com",
            "level": "L2",
            "role": "ENGINEER",
            "isAvailable": True,
        }
        return _store(self.engineers, engineer | fields)

    def add_ticket(self, customer_code: str, **fields: Any) -> Record:
        return _store(self.tickets, new_ticket(self.ticket_customer(customer_code), ago(), fields))

    def add_message(self, ticket_id: str, content: str, **fields: Any) -> Record:
        now = js_time()
        message = {
            "id": str(uuid.uuid4()),
            "ticketId": ticket_id,
            "authorId": self.tickets[ticket_id]["customerId"],
            "authorRole": "CUSTOMER",
            "content": content,
            "attachmentUrls": [],
            "createdAt": now,
            "updatedAt": now,
            **fields,
        }
        self.messages.setdefault(ticket_id, []).append(message)
        return message

    def add_sales_user(self, name: str, **fields: Any) -> Record:
        user = {
            "id": _next_id(self.sales_users),
            "name": name,
            "email": None,
            "phone": None,
            "casdoor_user_id": None,
            "regions": None,
            "industries": None,
            "is_active": True,
        }
        return _store(self.sales_users, user | fields)

    def add_crm_customer(self, **fields: Any) -> Record:
        number, now = _next_id(self.crm_customers), naive_time()
        customer = {
            "id": number,
            "customer_code": None,
            "customer_name": f"Sample Customer {number}",
            "industry": None,
            "region": None,
            "customer_level": None,
            "customer_status": "formal",
            "sales_user_id": None,
            "operation_user_id": None,
            "current_resource_count": 0,
            "current_month_consumption": 0.0,
            "source_system": None,
            "source_id": None,
            "last_follow_time": None,
            "created_at": now,
            "updated_at": now,
        }
        return _store(self.crm_customers, customer | fields)

    def reassign(self, crm_id: int, sales_user_id: int | None) -> None:
        self.crm_customers[crm_id].update(sales_user_id=sales_user_id, updated_at=naive_time())

    def add_allocation(self, customer_id: int, **fields: Any) -> Record:
        number, now = _next_id(self.allocations), naive_time()
        quantity = fields.get("allocated_quantity", 4)
        cost, price = fields.get("unit_cost", 75.5), fields.get("unit_price", 110.0)
        priced = isinstance(cost, int | float) and isinstance(price, int | float)
        allocation = {
            "id": number,
            "allocation_code": f"ALLOC-{number:014}",
            "customer_id": customer_id,
            "resource_id": 1,
            "allocated_quantity": quantity,
            "unit_cost": cost,
            "unit_price": price,
            "total_cost": round(cost * quantity, 2) if priced else None,
            "total_price": round(price * quantity, 2) if priced else None,
            "profit_amount": round((price - cost) * quantity, 2) if priced else None,
            "allocation_status": "PENDING",
            "created_at": now,
            "updated_at": now,
        }
        return _store(self.allocations, allocation | fields)

    def add_cloud_account(self, name: str, customer_codes: list[str], **fields: Any) -> Record:
        account = {
            "id": _next_id(self.cloud_accounts),
            "name": name,
            "supply_source_id": 1,
            "supplier_name": "Demo Cloud Wholesale",
            "provider": "aws",
            "external_project_id": f"project-{name}",
            "status": "active",
            "order_method": None,
            "customer_codes": customer_codes,
            "created_at": naive_time(ago(days=200)),
        }
        return _store(self.cloud_accounts, account | fields)

    def add_daily_cost(
        self, account_id: int, day: date | str, cost: float, **fields: Any
    ) -> Record:
        account = self.cloud_accounts[account_id]
        row = {
            "account_id": account_id,
            "account_name": account["name"],
            "provider": account["provider"],
            "external_project_id": account["external_project_id"],
            "date": str(day),
            "product": "Unknown",
            "service_id": None,
            "cost": cost,
            "cost_at_list": None,
            "credits_total": None,
            "currency": "USD",
            **fields,
        }
        self.daily_costs.append(row)
        return row
