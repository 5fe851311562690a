"""The demo company. It is made up; its ids are the same on every run and its dates follow today."""

import base64
import hashlib
from datetime import timedelta

from tools.standins.company import Company, ago, naive_time
from tools.standins.demo_tickets import CUSTOMERS, add_support_desk

# Code, industry, region, salesperson, spend this month.
CRM_CUSTOMERS = [
    ("CUST-0001", "AI", "华东", 1, 18240.75),
    ("CUST-0002", "物流", "华东", 1, 3115.2),
    ("CUST-0003", "金融", "华南", 2, 52980.0),
    ("CUST-0004", "教育", "华北", 2, 7460.4),
]
# Customer, quantity, unit cost, unit price, status. Ids count from 1, so each of the first four
# allocations has the id of another salesperson's customer.
ALLOCATIONS = [
    (3, 40, 310.0, 425.0, "PENDING"),
    (4, 12, 88.5, 129.0, "PENDING"),
    (1, 24, 310.0, 440.0, "PENDING"),
    (2, 6, 88.5, 135.0, "PENDING"),
    (1, 8, 42.25, 66.0, "PENDING"),
    (2, 2, 310.0, 450.0, "CANCELLED"),
]
INSIGHTS = {
    1: (
        "## Demo Robotics\nMakes picking robots and is opening a second warehouse."
        " Expect inference traffic to double; the contract renews next month.",
        {
            "basic": "About 320 staff, with headquarters in Suzhou.",
            "tech": "Robots take spoken instructions through a hosted language model.",
            "news": "Announced a second automated warehouse for the spring.",
        },
    ),
    2: (
        "## 示例物流\n区域快运企业，正在试用运单识别，对价格敏感，有意采购批量推理。",
        {"basic": "在华东有 45 个分拨中心。", "people": "采购由信息部负责人决定。"},
    ),
    3: (
        "## Demo Harbour Bank\nUses models for fraud review. Buys only after a compliance audit.",
        {"event": "Will tender for a private deployment in the third quarter."},
    ),
}
# Name, provider, customers, currency, and each product's usual daily cost.
CLOUD_ACCOUNTS = [
    ("demo-robotics-prod", "aws", ["CUST-0001"], "USD", {"Amazon EC2": 412.0, "Amazon S3": 57.0}),
    ("harbour-risk", "azure", ["CUST-0003"], "CNY", {"Azure OpenAI": 1630.0, "Storage": 140.0}),
    ("shared-training", "gcp", ["CUST-0002", "CUST-0004"], "USD", {"Vertex AI": 265.0}),
]
# File name, category, title, text.
ARTICLES = [
    ("streaming-timeout", "troubleshooting", "Streaming answers stop with a timeout",
     "A proxy usually closes the idle connection. Set its read timeout to 300 seconds, turn"
     " response buffering off, and retry only requests that returned nothing."),
    ("rate-limit", "troubleshooting", "429 errors and the rate limit",
     "Each account has a quota of requests a minute. Back off exponentially with jitter. To raise"
     " the limit, file a ticket with the model and the expected peak."),
    ("tls-certificate", "troubleshooting", "TLS handshake fails after a certificate renewal",
     "Add the current intermediate certificate to the client's trust store and restart it."),
    ("support-sla", "process", "Support tiers and SLA",
     "First response to a ticket is due within 24 hours for normal customers, 4 for key customers"
     " and 1 for exclusive customers."),
    ("billing", "process", "账单核对与发票 (billing and invoices)",
     "账单在每月 3 日生成。发现重复计费时请提交工单，差额在下期抵扣。发票在付款后开具。"),
    ("chaoshi", "troubleshooting", "请求超时与限流排查",
     "先确认代理的读取超时设置，再检查是否触发限流。大文件请分片上传，长回答请使用流式输出。"),
]  # fmt: skip


def demo_company() -> Company:
    company = Company()
    add_support_desk(company)
    _add_crm(company)
    _add_insights(company)
    _add_cloud(company)
    _add_articles(company)
    return company


def _add_crm(company: Company) -> None:
    company.add_sales_user(
        "Demo Sales One",
        email="sales1@example.com",
        phone="+86 000 0000 0011",
        casdoor_user_id="demo-sales1",
        regions=["华东"],
        industries=["AI", "物流"],
    )
    company.add_sales_user("Demo Sales Two", email="sales2@example.com")
    for index, (code, industry, region, salesperson, spend) in enumerate(CRM_CUSTOMERS):
        name, tier = CUSTOMERS[code]
        company.add_crm_customer(
            customer_code=code,
            customer_name=name,
            industry=industry,
            region=region,
            customer_level=tier,
            sales_user_id=salesperson,
            current_month_consumption=spend,
            source_system="gongdan",
            source_id=company.ticket_customer(code)["id"],
            last_follow_time=naive_time(ago(days=4 + index).replace(microsecond=0)),
            created_at=naive_time(ago(days=300 - 30 * index)),
            updated_at=naive_time(ago(days=4 + index)),
        )
    met = naive_time(ago(days=12))
    company.add_crm_customer(
        customer_name="示例医疗（展会线索）",
        customer_status="potential",
        created_at=met,
        updated_at=met,
    )
    for index, (customer_id, quantity, cost, price, status) in enumerate(ALLOCATIONS):
        made = ago(days=60 - 9 * index)
        company.add_allocation(
            customer_id,
            allocation_code=f"ALLOC-{made:%Y%m%d}09300{index}",
            allocated_quantity=quantity,
            unit_cost=cost,
            unit_price=price,
            allocation_status=status,
            created_at=naive_time(made),
            updated_at=naive_time(made),
        )
        company.crm_customers[customer_id]["current_resource_count"] += status != "CANCELLED"


def _add_insights(company: Company) -> None:
    started = ago(days=10)
    for customer_id, (summary, facts) in INSIGHTS.items():
        run = {
            "id": customer_id,
            "status": "completed",
            "steps_total": 12,
            "steps_done": 12,
            "started_at": naive_time(started),
            "completed_at": naive_time(started + timedelta(minutes=2)),
            "summary": summary,
        }
        company.insight_runs[customer_id] = [run]
        company.insight_facts[customer_id] = [
            {
                "id": 10 * customer_id + index,
                "category": category,
                "content": content,
                "source_url": f"https://news.example.com/{customer_id}/{category}",
                "fingerprint": hashlib.sha256(content.encode()).hexdigest()[:40],
                "run_id": run["id"],
                "discovered_at": run["completed_at"],
            }
            for index, (category, content) in enumerate(facts.items())
        ]
    # The newest run is not always the one with a summary.
    runs, failed_at = company.insight_runs[1], naive_time(ago(days=2))
    failure = {"id": len(INSIGHTS) + 1, "status": "failed", "steps_done": 3, "summary": None}
    runs.append(runs[0] | failure | {"started_at": failed_at, "completed_at": failed_at})


def _add_cloud(company: Company) -> None:
    # East of Greenwich "today" begins before it does in UTC.
    today = max(ago().date(), ago().astimezone().date())
    first = ago().date().replace(day=1)
    for _ in range(2):
        first = (first - timedelta(days=1)).replace(day=1)
    days = [first + timedelta(days=offset) for offset in range((today - first).days + 1)]
    for name, provider, codes, currency, products in CLOUD_ACCOUNTS:
        account = company.add_cloud_account(name, list(codes), provider=provider)
        for product, usual in products.items():
            for day in days:
                swing = (day.toordinal() * 37 + account["id"] * 11) % 23 / 100
                cost = round(usual * ((0.7 if day.weekday() > 4 else 0.9) + swing), 2)
                row = company.add_daily_cost(
                    account["id"], day, cost, product=product, currency=currency
                )
                if provider == "gcp":
                    row.update(cost_at_list=round(cost + 15, 2), credits_total=15.0)
    company.unregistered_costs += [{"date": str(day), "cost": 12.5} for day in days if day.day == 1]


def _add_articles(company: Company) -> None:
    for name, category, title, content in ARTICLES:
        url = f"https://kb.example.com/articles/{name}.md"
        article = {
            "id": base64.urlsafe_b64encode(url.encode()).decode().rstrip("="),
            "title": title,
            "content": content,
            "url": url,
            "category": category,
            "project": "demo-platform",
            "source": "taiji",
        }
        company.articles.append(article)
