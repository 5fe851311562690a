"""Made-up CRM records, in the shapes that xiaoshou answers with."""

from typing import Any

# Once in every customer's name and nowhere else, so that counting it counts rows.
ROW_MARKER = "Quay "
SALES_USER_ID = 1
SALES_USER_SUB = "benchmark-salesperson"

INDUSTRIES = ("智能制造", "跨境电商", "Logistics", "在线教育", "Games")
REGIONS = ("华东", "华北", "华南", "西南")


def customer(number: int) -> dict[str, Any]:
    """About 0.5 KB as JSON."""
    day = f"{number % 28 + 1:02}"
    return {
        "id": number,
        "customer_code": f"CUST-{number * 2654435761 % 16**8:08X}",
        "customer_name": f"{ROW_MARKER}Trading {number} 码头贸易有限公司",
        "industry": INDUSTRIES[number % len(INDUSTRIES)],
        "region": REGIONS[number % len(REGIONS)],
        "customer_level": "KEY" if number % 5 == 0 else "NORMAL",
        "customer_status": "formal",
        "sales_user_id": SALES_USER_ID,
        "operation_user_id": None,
        "current_resource_count": number % 9,
        "current_month_consumption": round(number * 137.31, 2),
        "source_system": "gongdan",
        "source_id": f"7b1e0c52-3d4a-4f60-9a18-{number:012x}",
        "last_follow_time": f"2026-06-{day}T10:05:00",
        "created_at": f"2025-11-{day}T08:41:17.204518",
        "updated_at": f"2026-06-{day}T10:05:32.771093",
    }


def customer_page(rows: int, *, page_size: int) -> dict[str, Any]:
    items = [customer(number) for number in range(1, rows + 1)]
    return {"total": rows, "page": 1, "page_size": page_size, "items": items}


def sales_users() -> dict[str, Any]:
    salesperson = {
        "id": SALES_USER_ID,
        "name": "Benchmark salesperson",
        "email": "sales@example.com",
        "phone": None,
        "casdoor_user_id": SALES_USER_SUB,
        "regions": list(REGIONS),
        "industries": None,
        "is_active": True,
    }
    return {"items": [salesperson]}
