"""The demo company grown to a real company's size, for tests and benchmarks."""

import random
import uuid
from datetime import timedelta

from tools.standins.company import Company, Record, ago, naive_time, new_ticket
from tools.standins.demo import demo_company
from tools.standins.demo_tickets import progress

TECH1_TICKETS = 30
CUSTOMERS_PER_SALESPERSON = 200
INDUSTRIES = ["AI", "物流", "金融", "教育", "Retail", "Gaming"]
REGIONS = ["华东", "华北", "华南", "西南"]
STATUSES = ["CLOSED", "IN_PROGRESS", "ACCEPTED", "PENDING_CLOSE", "PENDING"]
STATUS_WEIGHTS = [88, 4, 3, 2, 3]
COMPLAINTS = [
    "Requests to the chat endpoint end in a timeout under load.",
    "The invoice does not match the usage page.",
    "Please raise the rate limit for our launch week.",
    "Answers come back cut short when tools are used.",
    "调用接口时偶尔返回 502，请协助排查。",
    "希望开通新模型的试用权限。",
]


def large_company(tickets: int = 50_000, customers: int = 20_000, seed: int = 0) -> Company:
    """The counts are totals of tickets and CRM customers, never fewer than the demo's own.

    The engineer tech1 gets 30 tickets, scattered through the list, if there are enough.
    """
    company, chance = demo_company(), random.Random(seed)
    _add_customers(company, customers - len(company.crm_customers), chance)
    _add_tickets(company, tickets - len(company.tickets), chance)
    return company


def _add_customers(company: Company, count: int, chance: random.Random) -> None:
    for index in range(count // CUSTOMERS_PER_SALESPERSON):
        company.add_sales_user(f"Sample Seller {index}", email=f"seller{index}@example.com")
    salespeople, start = list(company.sales_users), ago(days=400)
    for index in range(count):
        code, name = f"CUST-{0xA0000000 + index:08X}", f"Sample Company {index:05}"
        tier = chance.choices(["NORMAL", "KEY", "EXCLUSIVE"], [80, 17, 3])[0]
        since = naive_time(start + timedelta(days=360 * index / count))
        customer = company.add_crm_customer(
            customer_code=code,
            customer_name=name,
            industry=chance.choice(INDUSTRIES),
            region=chance.choice(REGIONS),
            customer_level=tier,
            sales_user_id=chance.choice(salespeople),
            current_resource_count=chance.randint(1, 3),
            current_month_consumption=round(chance.uniform(0, 20_000), 2),
            created_at=since,
            updated_at=since,
        )
        for _ in range(customer["current_resource_count"]):
            quantity = chance.randint(1, 50)
            company.add_allocation(
                customer["id"], allocated_quantity=quantity, created_at=since, updated_at=since
            )
        # Only some customers ever ask for support, and fewer buy cloud accounts.
        if index % 10 == 0:
            source = company.add_ticket_customer(code, name, tier)
            customer.update(source_system="gongdan", source_id=source["id"])
        if index % 200 == 0:
            account = company.add_cloud_account(f"sample-{index:05}", [code])
            for days in range(60):
                cost = round(chance.uniform(5, 300), 2)
                company.add_daily_cost(account["id"], ago(days).date(), cost, product="Amazon EC2")


def _add_tickets(company: Company, count: int, chance: random.Random) -> None:
    if count <= 0:
        return
    tech1 = company.engineer("tech1")
    held = sum(ticket["assignedEngineerId"] == tech1["id"] for ticket in company.tickets.values())
    scattered = chance.sample(range(count), min(count, TECH1_TICKETS - held))
    tech1_statuses = {index: STATUSES[turn % 4] for turn, index in enumerate(scattered)}
    engineers = [company.add_engineer(f"sample.engineer{n}") for n in range(1 + count // 1000)]
    customers, start = list(company.ticket_customers.values()), ago(days=400)
    statuses = chance.choices(STATUSES, STATUS_WEIGHTS, k=count)
    for index, status in enumerate(statuses):
        engineer: Record | None = None if status == "PENDING" else chance.choice(engineers)
        if index in tech1_statuses:
            status, engineer = tech1_statuses[index], tech1
        created = start + timedelta(days=398 * index / count)
        fields = progress(status, engineer, created)
        fields.update(
            id=str(uuid.UUID(int=chance.getrandbits(128), version=4)),
            ticketNumber=f"TK-2025-{index:06X}",
            description=chance.choice(COMPLAINTS),
            contactInfo=f"contact{index}@example.com",
        )
        company.tickets[fields["id"]] = new_ticket(chance.choice(customers), created, fields)
