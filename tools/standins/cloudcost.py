"""cloudcost, the cloud billing system, and the Casdoor route that issues its machine tokens."""

import base64
import secrets
import time
from datetime import date, timedelta
from decimal import Decimal
from operator import itemgetter
from urllib.parse import parse_qsl

from tools.standins.company import Company, Record
from tools.standins.parameters import integer, paging, required
from tools.standins.server import Refusal, Reply, Request, Routes, StandIn

DAY = r"^\d{4}-\d{2}-\d{2}$"
MONTH = r"^\d{4}-\d{2}$"


class Cloudcost(StandIn):
    """`modules` are the key's rights. `tokens` has every bearer issued, with its deadline."""

    key_prefix = "cck_"

    def __init__(self, company: Company) -> None:
        super().__init__(company)
        self.client_id = secrets.token_hex(10)
        self.client_secret = secrets.token_hex(20)

    def reset(self, company: Company) -> None:
        super().reset(company)
        self.modules = {"dashboard", "service_accounts"}
        self.token_lifetime = 3600
        self.tokens: dict[str, float] = {}

    def expire_tokens(self) -> None:
        self.tokens = dict.fromkeys(self.tokens, 0.0)

    def routes(self) -> Routes:
        return {
            "GET /api/health": lambda request: {"status": "ok"},
            "POST /api/login/oauth/access_token": self.issue_token,
            "GET /api/dashboard/overview": self.overview,
            "GET /api/service-accounts/": self.list_accounts,
            "GET /api/service-accounts/daily-report": self.daily_report,
            "GET /api/service-accounts/{}": self.get_account,
        }

    def issue_token(self, request: Request) -> Record:
        given = request.fields or request.query | dict(parse_qsl(request.body.decode()))
        if given.get("grant_type") != "client_credentials":
            raise Refusal(400, {"error": "unsupported_grant_type"})
        client = given.get("client_id"), given.get("client_secret")
        if "Authorization" in request.headers:
            basic = request.headers["Authorization"].removeprefix("Basic ")
            name, _, password = base64.b64decode(basic).decode().partition(":")
            client = name, password
        if client != (self.client_id, self.client_secret):
            raise Refusal(401, {"error": "invalid_client", "error_description": "unknown client"})
        token = secrets.token_urlsafe(32)
        self.tokens[token] = time.time() + self.token_lifetime
        return {
            "access_token": token,
            "id_token": token,
            "refresh_token": "",
            "token_type": "Bearer",
            "expires_in": self.token_lifetime,
            "scope": "",
        }

    def overview(self, request: Request) -> Record:
        self._authorise(request, "dashboard")
        first = date.fromisoformat(required(request, "month", MONTH) + "-01")
        total, previous = self._spend(first), self._spend(first - timedelta(days=1))
        accounts = list(self.company.cloud_accounts.values())
        return {
            "total_cost": float(total) or 0,
            "prev_month_cost": float(previous) or 0,
            "mom_change_pct": round(float((total / previous - 1) * 100), 2) if previous else 0.0,
            "active_projects": sum(account["status"] == "active" for account in accounts),
        }

    def daily_report(self, request: Request) -> list[Record]:
        self._authorise(request, "service_accounts")
        start, end = (
            str(date.fromisoformat(required(request, name, DAY)))
            for name in ("start_date", "end_date")
        )
        provider = request.query.get("provider")
        rows = [
            row
            for row in self.company.daily_costs
            if start <= row["date"] <= end and (not provider or row["provider"] == provider)
        ]
        return sorted(rows, key=itemgetter("date", "external_project_id", "product"))

    def list_accounts(self, request: Request) -> Reply:
        self._authorise(request, "service_accounts")
        page, size = paging(request, 100)
        order = itemgetter("provider", "supplier_name", "name")
        rows = sorted(self.company.cloud_accounts.values(), key=order)
        for name in ("provider", "status"):
            if wanted := request.query.get(name):
                rows = [row for row in rows if row[name] == wanted]
        if code := request.query.get("customer_code", "").strip().upper():
            rows = [row for row in rows if code in row["customer_codes"]]
        counts = {"X-Total-Count": str(len(rows)), "X-Page": str(page), "X-Page-Size": str(size)}
        return Reply(200, rows[(page - 1) * size : page * size], counts)

    def get_account(self, request: Request, account_id: str) -> Record:
        self._authorise(request, "service_accounts")
        account = self.company.cloud_accounts.get(integer(account_id, "account_id"))
        if account is None:
            raise Refusal(404, {"detail": "Service account not found"})
        history = [
            {
                "id": number,
                "action": "customer_bound",
                "from_status": "active",
                "to_status": "active",
                "operator": "demo.operator",
                "customer_code": code,
                "notes": None,
                "created_at": account["created_at"],
            }
            for number, code in enumerate(account["customer_codes"], 1)
        ]
        detail = {"supplier_id": 1, "notes": None, "secret_fields": [], "history": history[::-1]}
        return account | detail

    def _spend(self, day: date) -> Decimal:
        """The total of that day's month. Like the real one, it adds up different currencies."""
        month = day.isoformat()[:7]
        rows = self.company.daily_costs + self.company.unregistered_costs
        costs = (Decimal(str(row["cost"])) for row in rows if row["date"].startswith(month))
        return sum(costs, Decimal())

    def _authorise(self, request: Request, module: str) -> None:
        key = request.headers.get("X-API-Key")
        # A key, even a wrong one, means that no other credential is tried.
        by_token = key is None and self.tokens.get(request.bearer, 0) > time.time()
        if not by_token and key != self.key:
            raise Refusal(401, {"detail": "Unauthorized"})
        if key and module not in self.modules:
            raise Refusal(403, {"detail": f"API key not permitted for module '{module}'"})
