"""xiaoshou, the sales CRM."""

from datetime import UTC, datetime
from operator import itemgetter

from tools.standins.company import Record, naive_time
from tools.standins.parameters import flag, integer, number, paging
from tools.standins.server import Refusal, Request, Routes, StandIn

LIST_ONLY = ("operation_user_id", "current_resource_count")


def by_id(table: dict[int, Record]) -> list[Record]:
    snapshot = table.copy()
    return [snapshot[key] for key in sorted(snapshot)]


def page_of(request: Request, rows: list[Record]) -> Record:
    page, size = paging(request, 50)
    if text := request.query.get("updated_since"):
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise Refusal(400, {"detail": "invalid updated_since"}) from None
        since = naive_time(moment.replace(tzinfo=moment.tzinfo or UTC))
        rows = [row for row in rows if (row["updated_at"] or "") >= since]
    items = rows[(page - 1) * size : page * size]
    return {"total": len(rows), "page": page, "page_size": size, "items": items}


class Xiaoshou(StandIn):
    def routes(self) -> Routes:
        return {
            "GET /api/external/meta/ping": self.ping,
            "GET /api/external/customers": self.list_customers,
            "GET /api/external/customers/{}": self.get_customer,
            "GET /api/external/customers/{}/insight/facts": self.list_facts,
            "GET /api/external/customers/{}/insight/runs": self.list_runs,
            "GET /api/external/allocations": self.list_allocations,
            "GET /api/external/sales/users": self.list_sales_users,
        }

    def ping(self, request: Request) -> Record:
        return {"ok": True, "service": "xiaoshou-external", "ts": naive_time()}

    def list_customers(self, request: Request) -> Record:
        self._check_key(request)
        rows = by_id(self.company.crm_customers)
        for name in ("industry", "region", "customer_status"):
            if wanted := request.query.get(name):
                rows = [row for row in rows if row[name] == wanted]
        # Zero switches this filter off, as it does on the real server.
        if owner := number(request, "sales_user_id"):
            rows = [row for row in rows if row["sales_user_id"] == owner]
        if flag(request, "only_unassigned"):
            rows = [row for row in rows if row["sales_user_id"] is None]
        return page_of(request, rows)

    def get_customer(self, request: Request, customer_id: str) -> Record:
        self._check_key(request)
        customer = self.company.crm_customers.get(integer(customer_id, "customer_id"))
        if customer is None:
            raise Refusal(404, {"detail": "客户不存在"})
        return {name: value for name, value in customer.items() if name not in LIST_ONLY}

    def list_facts(self, request: Request, customer_id: str) -> Record:
        self._check_key(request)
        parent = integer(customer_id, "customer_id")
        facts = sorted(self.company.insight_facts.get(parent, []), key=itemgetter("id"))
        if category := request.query.get("category"):
            facts = [fact for fact in facts if fact["category"] == category]
        return {"customer_id": parent, "items": facts}

    def list_runs(self, request: Request, customer_id: str) -> Record:
        self._check_key(request)
        parent = integer(customer_id, "customer_id")
        runs = sorted(self.company.insight_runs.get(parent, []), key=itemgetter("id"), reverse=True)
        return {"customer_id": parent, "items": runs}

    def list_allocations(self, request: Request) -> Record:
        self._check_key(request)
        rows = by_id(self.company.allocations)
        if customer_id := number(request, "customer_id"):
            rows = [row for row in rows if row["customer_id"] == customer_id]
        if not flag(request, "include_cancelled"):
            rows = [row for row in rows if row["allocation_status"] != "CANCELLED"]
        return page_of(request, rows)

    def list_sales_users(self, request: Request) -> Record:
        self._check_key(request)
        users = by_id(self.company.sales_users)
        if flag(request, "active_only", default=True):
            users = [user for user in users if user["is_active"]]
        return {"items": users}

    def _check_key(self, request: Request) -> None:
        if request.headers.get("X-Api-Key") != self.key:
            raise Refusal(401, {"detail": "invalid X-Api-Key"})
