"""gongdan, the support ticket system."""

import math
from operator import itemgetter
from typing import Any

from tools.standins.company import Company, Record, ago, js_time, new_ticket, stable_id
from tools.standins.server import Refusal, Reply, Request, Routes, StandIn

KEY_ACTOR = f"api-key:{stable_id('gateway key')}"
NEXT_STATUSES = {
    "PENDING": ["ACCEPTED"],
    "ACCEPTED": ["IN_PROGRESS"],
    "IN_PROGRESS": ["PENDING_CLOSE"],
    "PENDING_CLOSE": ["CLOSED", "IN_PROGRESS"],
    "CLOSED": [],
}
PRIORITY_RANK = {"NORMAL": 0, "PRIORITY": 1, "EXCLUSIVE": 2}
PHASES = ("PRESALES", "POSTSALES")
REQUIRED_TEXT = {
    "accountInfo": "账号信息",
    "modelUsed": "使用的模型",
    "description": "问题描述",
    "requestExample": "请求示例",
}
OPTIONAL_TEXT = ("contactInfo", "framework")
OPTIONAL_CHOICES = {
    "networkEnv": ("local", "cloud"),
    "requestedLevel": ("L1", "L2", "L3"),
    "assistancePhase": PHASES,
}
STORED_AS_SENT = (
    *REQUIRED_TEXT, *OPTIONAL_TEXT, "platform", "networkEnv", "assistancePhase", "attachmentUrls"
)  # fmt: skip
DAILY_QUOTA = 3
# Up to this many tickets are sorted for every page, so that even an edited date shows at once.
SORT_AFRESH = 1000


def refusal(status: int, message: str | list[str]) -> Refusal:
    error = {400: "Bad Request", 401: "Unauthorized", 403: "Forbidden", 404: "Not Found"}[status]
    return Refusal(status, {"message": message, "error": error, "statusCode": status})


def pick(record: Record | None, *names: str) -> Record | None:
    return record and {name: record[name] for name in names}


def bare(ticket: Record) -> Record:
    row = ticket.copy()
    row.pop("urges", None)
    return row


def problems_with(body: Record) -> list[str]:
    problems = []
    if body.get("platform") not in ("taiji", "xm", "original"):
        problems.append("平台类型必须是 taiji、xm 或 original")
    for name, label in REQUIRED_TEXT.items():
        if body.get(name) in (None, ""):
            problems.append(f"{label}不能为空")
        if not isinstance(body.get(name), str):
            problems.append(f"{name} must be a string")
    for name in OPTIONAL_TEXT:
        if not isinstance(body.get(name), str | None):
            problems.append(f"{name} must be a string")
    for name, choices in OPTIONAL_CHOICES.items():
        if body.get(name) not in (None, *choices):
            problems.append(f"{name} must be one of the following values: {', '.join(choices)}")
    if not isinstance(body.get("attachmentUrls"), list | None):
        problems.append("attachmentUrls must be an array")
    return problems


class Gongdan(StandIn):
    """`modules` are the key's rights. Older servers lack `honours_customer_code`."""

    key_prefix = "gd_live_"
    crash = Reply(500, {"statusCode": 500, "message": "Internal server error"})

    def reset(self, company: Company) -> None:
        super().reset(company)
        self.modules = {"ticket", "customer", "engineer"}
        self.honours_customer_code = True
        self._order: list[Record] = []
        self._last_added: Record | None = None

    def routes(self) -> Routes:
        return {
            "GET /api/health": lambda request: {"status": "ok", "timestamp": js_time()},
            "GET /api/tickets": self.list_tickets,
            "POST /api/tickets": self.create_own_ticket,
            "POST /api/tickets/for-customer/{}": self.create_ticket,
            "GET /api/tickets/{}": self.get_ticket,
            "GET /api/tickets/{}/messages": self.list_messages,
            "POST /api/tickets/{}/messages": self.add_message,
            "PUT /api/tickets/{}/status": self.update_status,
            "PUT /api/tickets/{}/assign": self.assign,
            "GET /api/customers": self.list_customers,
            "GET /api/customers/{}": self.get_customer,
            "GET /api/engineers": self.list_engineers,
        }

    def no_route(self, request: Request) -> Reply:
        return refusal(404, f"Cannot {request.method} {request.path}").reply

    def list_tickets(self, request: Request) -> Record:
        customer = self._caller(request)
        page = int(request.query.get("page", 1))
        size = min(int(request.query.get("pageSize", 20)), 100)
        status, phase = request.query.get("status"), request.query.get("assistancePhase")
        if page < 1 or (status and status not in NEXT_STATUSES):
            raise ValueError("gongdan passes these to its database unchecked")
        rows = self._ordered()
        for name, wanted in (
            ("customerId", customer and customer["id"]),
            ("status", status),
            ("assistancePhase", phase in PHASES and phase),
        ):
            if wanted:
                rows = [row for row in rows if row[name] == wanted]
        return {
            "tickets": [self._embed(row) for row in rows[(page - 1) * size : page * size]],
            "total": len(rows),
            "page": page,
            "pageSize": size,
            "totalPages": math.ceil(len(rows) / size) if size else None,
        }

    def get_ticket(self, request: Request, ticket_id: str) -> Record:
        ticket = self._ticket(ticket_id, self._caller(request))
        urges = sorted(ticket.get("urges", []), key=itemgetter("urgedAt"), reverse=True)
        return self._embed(ticket, ("createdBy",), ("email",)) | {"urges": urges}

    def create_own_ticket(self, request: Request) -> Reply:
        self._caller(request)
        raise refusal(404, "客户不存在")

    def create_ticket(self, request: Request, customer_id: str) -> Reply:
        self._require_admin(request)
        body = request.fields
        if problems := problems_with(body):
            raise refusal(400, problems)
        customer = self.company.ticket_customers.get(customer_id)
        if customer is None:
            raise refusal(404, "客户不存在")
        if customer["tier"] == "NORMAL":
            if body.get("requestedLevel"):
                raise refusal(400, "普通客户不能指定工程师等级")
            self._check_quota(customer_id)
        fields = {name: body[name] for name in STORED_AS_SENT if body.get(name) is not None}
        fields.update(
            createdBy=KEY_ACTOR, createdByRole="OPERATOR", engineerLevel=body.get("requestedLevel")
        )
        ticket = new_ticket(customer, ago(), fields)
        self.company.tickets[ticket["id"]] = ticket
        return Reply(201, bare(ticket))

    def list_messages(self, request: Request, ticket_id: str) -> list[Record]:
        self._ticket(ticket_id, self._caller(request))
        return self.company.messages.get(ticket_id, [])

    def add_message(self, request: Request, ticket_id: str) -> Reply:
        customer = self._caller(request)
        ticket = self._ticket(ticket_id, customer)
        content = str.strip(request.fields.get("content") or "")
        if not content:
            raise refusal(400, "留言内容不能为空")
        if customer and ticket["status"] == "CLOSED":
            raise refusal(400, "工单已关闭，无法留言")
        links = request.fields.get("attachmentUrls") or []
        message = self.company.add_message(
            ticket_id,
            content,
            authorId=f"customer:{customer['id']}" if customer else KEY_ACTOR,
            authorRole="CUSTOMER" if customer else "ENGINEER",
            attachmentUrls=[u for u in links if str(u).startswith(("http://", "https://"))][:5],
        )
        return Reply(201, message)

    def update_status(self, request: Request, ticket_id: str) -> Record:
        self._require_admin(request)
        ticket = self._ticket(ticket_id)
        self._move(ticket, request.fields.get("status"))
        return bare(ticket)

    def assign(self, request: Request, ticket_id: str) -> Record:
        self._require_admin(request)
        ticket = self._ticket(ticket_id)
        if "engineerId" not in request.fields:
            raise ValueError("gongdan passes this to its database unchecked")
        engineer = self.company.engineers.get(request.fields["engineerId"])
        if engineer is None:
            raise refusal(404, "工程师不存在")
        if not engineer["isAvailable"]:
            raise refusal(400, "该工程师当前不可用")
        tier = self.company.ticket_customers[ticket["customerId"]]["tier"]
        if tier == "EXCLUSIVE" and engineer["level"] == "L1":
            raise refusal(400, "专属客户的工单不能分配给 L1 工程师")
        self._move(ticket, "ACCEPTED")
        ticket.update(assignedEngineerId=engineer["id"], engineerLevel=engineer["level"])
        return bare(ticket) | {"assignedEngineer": pick(engineer, "username", "level")}

    def list_customers(self, request: Request) -> list[Record]:
        self._require_admin(request, "customer")
        customers = [c for c in list(self.company.ticket_customers.values()) if not c["deletedAt"]]
        return sorted(customers, key=itemgetter("createdAt"), reverse=True)

    def get_customer(self, request: Request, customer_id: str) -> Record:
        self._require_admin(request, "customer")
        customer = self.company.ticket_customers.get(customer_id)
        if customer is None or customer["deletedAt"]:
            raise refusal(404, "客户不存在")
        return customer

    def list_engineers(self, request: Request) -> list[Record]:
        self._require_admin(request, "engineer")
        return sorted(self.company.engineers.values(), key=itemgetter("level"))

    def _caller(self, request: Request, module: str = "ticket") -> Record | None:
        """The customer that the request acts as, or None for the administrator."""
        if request.headers.get("X-Api-Key") != self.key:
            raise refusal(401, "无效的认证令牌")
        if module not in self.modules:
            raise refusal(403, f"该 API 密钥无权访问模块: {module}")
        code = request.headers.get("X-Customer-Code", "").strip()
        if not code or not self.honours_customer_code:
            return None
        try:
            return self.company.ticket_customer(code)
        except KeyError:
            raise refusal(401, "unknown customer code") from None

    def _require_admin(self, request: Request, module: str = "ticket") -> None:
        if self._caller(request, module):
            raise refusal(403, "权限不足")

    def _ticket(self, ticket_id: str, customer: Record | None = None) -> Record:
        ticket = self.company.tickets.get(ticket_id)
        if ticket is None:
            raise refusal(404, "工单不存在")
        if customer and ticket["customerId"] != customer["id"]:
            raise refusal(403, "无权查看此工单")
        return ticket

    def _embed(
        self, ticket: Record, of_customer: tuple[str, ...] = (), of_engineer: tuple[str, ...] = ()
    ) -> Record:
        customer = self.company.ticket_customers.get(ticket["customerId"])
        engineer = self.company.engineers.get(ticket.get("assignedEngineerId", ""))
        row = bare(ticket)
        row["customer"] = pick(customer, "name", "tier", "customerCode", *of_customer)
        row["assignedEngineer"] = pick(engineer, "username", "level", *of_engineer)
        return row

    def _ordered(self) -> list[Record]:
        """Highest priority first, then newest. A long order is kept until tickets come or go."""
        tickets = self.company.tickets
        last_added = next(reversed(tickets.values()), None)
        unchanged = len(tickets) == len(self._order) and last_added is self._last_added
        if len(tickets) <= SORT_AFRESH or not unchanged:
            self._last_added = last_added
            self._order = sorted(
                tickets.values(),
                key=lambda ticket: (PRIORITY_RANK[ticket["priority"]], ticket["createdAt"]),
            )
            # Reversed afterwards, so that the later of two tickets in one millisecond leads.
            self._order.reverse()
        return self._order

    def _check_quota(self, customer_id: str) -> None:
        midnight = js_time(ago().replace(hour=0, minute=0, second=0, microsecond=0))
        used = sum(
            ticket["customerId"] == customer_id and ticket["createdAt"] >= midnight
            for ticket in list(self.company.tickets.values())
        )
        if used >= DAILY_QUOTA:
            raise refusal(400, f"普通客户每日最多创建 {DAILY_QUOTA} 个工单，今日已提交 {used} 个")

    def _move(self, ticket: Record, status: Any) -> None:
        if status not in NEXT_STATUSES[ticket["status"]]:
            raise refusal(400, f"非法状态流转: {ticket['status']} → {status}")
        now = js_time()
        ticket.update(status=status, updatedAt=now)
        if status == "ACCEPTED":
            ticket.update(acceptedAt=now, firstResponseAt=now)
        if status == "CLOSED":
            ticket["closedAt"] = now
