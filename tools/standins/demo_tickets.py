"""The demo company's support desk. Every name, address and credential here is made up."""

from datetime import datetime, timedelta
from typing import Any

from tools.standins.company import OPERATOR_ID, Company, Record, ago, js_time, new_ticket, stable_id

CUSTOMERS = {
    "CUST-0001": ("Demo Robotics", "KEY"),
    "CUST-0002": ("示例物流", "NORMAL"),
    "CUST-0003": ("Demo Harbour Bank", "EXCLUSIVE"),
    "CUST-0004": ("示例教育科技", "KEY"),
}
# Columns that no adapter declares, to show that they reach the super admin alone.
PLANTED = {"apiKey": "planted-key-not-real", "secret_token": "planted-secret-not-real"}
PASTED_CURL = (
    "curl https://api.example.com/v1/chat/completions"
    ' -H "Authorization: Bearer sk-demo0000FAKE0000FAKE0000FAKE0000"'
    ' -d \'{"model": "chat-large", "stream": true}\''
)

# Customer, age in days, status, engineer, and the ticket's own fields.
TICKETS: list[tuple[str, int, str, str | None, Record]] = [
    ("CUST-0001", 3, "IN_PROGRESS", "tech1", {
        "description": "Streaming answers hit a timeout after 60 seconds, so our picking robots"
        " lose their instructions halfway through a shift.",
        "accountInfo": "robotics-prod", "requestExample": PASTED_CURL,
        "contactInfo": "oncall@robotics.example.com", "framework": "LangChain",
        "networkEnv": "cloud", **PLANTED,
    }),
    ("CUST-0001", 2, "PENDING", None, {
        "description": "Please raise our rate limit to 2,000 requests a minute before the new"
        " warehouse opens.",
        "accountInfo": "robotics-prod", "contactInfo": "+86 000 0000 0101",
    }),
    ("CUST-0001", 19, "CLOSED", "demo.frontline", {
        "description": "上月账单里向量模型的用量被重复计算，请核对。", "modelUsed": "embed-small",
        "accountInfo": "robotics-billing", "requestExample": "POST /v1/embeddings",
        "contactInfo": "finance@robotics.example.com",
    }),
    ("CUST-0002", 4, "ACCEPTED", "tech1", {
        "description": "运单识别接口在晚高峰频繁返回 429，重试三次后仍然失败。", "platform": "xm",
        "modelUsed": "vision-pro", "accountInfo": "user=dispatch password=FAKE-demo-pass-1",
        "contactInfo": "+86 000 0000 0202", "networkEnv": "local",
    }),
    ("CUST-0002", 5, "PENDING", None, {
        "description": "想了解批量推理的价格，以及是否可以开具增值税专用发票。",
        "assistancePhase": "PRESALES", "accountInfo": "logistics-trial", "requestExample": "无",
        **PLANTED,
    }),
    ("CUST-0003", 6, "PENDING_CLOSE", "tech1", {
        "description": "The TLS handshake fails from our private network since the certificate"
        " was renewed.",
        "platform": "original", "accountInfo": "harbour-risk", "networkEnv": "local",
        "contactInfo": "netops@bank.example.com",
        "attachmentUrls": ["https://files.example.com/tickets/handshake.log"],
    }),
    ("CUST-0003", 8, "IN_PROGRESS", "demo.specialist", {
        "description": "Latency of the fraud-review assistant doubled after the model upgrade.",
        "accountInfo": "harbour-risk", "requestExample": PASTED_CURL,
        "contactInfo": "risk-desk@bank.example.com", "framework": "Spring AI", **PLANTED,
    }),
    ("CUST-0003", 27, "CLOSED", "demo.specialist", {
        "description": "Our auditors need written confirmation of how long prompts are kept.",
        "accountInfo": "harbour-compliance", "requestExample": "not applicable",
    }),
    ("CUST-0004", 7, "ACCEPTED", "demo.frontline", {
        "description": "作文批改返回的 JSON 偶尔被截断，前端解析失败。", "platform": "xm",
        "accountInfo": "edu-grading", "contactInfo": "dev@edu.example.com", "framework": "Dify",
    }),
    ("CUST-0004", 14, "CLOSED", "demo.frontline", {
        "description": "语音转写上传超过 25 MB 的课堂录音时超时。", "modelUsed": "speech-base",
        "accountInfo": "edu-classroom", "requestExample": "POST /v1/audio/transcriptions",
    }),
    ("CUST-0004", 9, "PENDING", None, {
        "description": "We would like a test environment for the spring term pilot.",
        "assistancePhase": "PRESALES", "accountInfo": "edu-pilot",
        "contactInfo": "pilot@edu.example.com",
    }),
]  # fmt: skip

# By position in TICKETS, from 1. The engineer and the customer write in turn.
CONVERSATIONS = {
    1: [
        "We can reproduce it. Is there a proxy between the robots and our endpoint?",
        "Yes, nginx with default settings. Our test login is password=FAKE-demo-pass-2 if needed.",
        "That fits: raise proxy_read_timeout to 300s and turn buffering off, then tell us.",
    ],
    3: ["已确认重复计费，差额会在下期账单中抵扣。", "收到，谢谢，可以关闭了。"],
    4: ["请提供出现 429 的时间段和请求 ID。", "每天 18:00 到 20:00，请求 ID 稍后补充。"],
    6: ["Your trust store lacked the new intermediate certificate.", "Added it. All is well now."],
    7: ["We are comparing traces from before and after the upgrade."],
}
URGES = {
    1: "The account manager called twice. Renewal is due next month.",
    4: "客户催促，请今天回复。",
}


def demo_ticket_id(position: int) -> str:
    return stable_id(f"ticket {position}")


UNMAPPED_TICKET_ID = demo_ticket_id(len(TICKETS))


def progress(status: str, engineer: Record | None, created: datetime) -> Record:
    """The fields of a ticket that an engineer has taken as far as `status`."""
    if engineer is None:
        return {"status": status}
    accepted = js_time(created + timedelta(minutes=40))
    closed = js_time(created + timedelta(hours=11)) if status == "CLOSED" else None
    return {
        "status": status,
        "assignedEngineerId": engineer["id"],
        "engineerLevel": engineer["level"],
        "acceptedAt": accepted,
        "firstResponseAt": accepted,
        "closedAt": closed,
        "updatedAt": closed or accepted,
    }


def add_support_desk(company: Company) -> None:
    for index, (code, (name, tier)) in enumerate(CUSTOMERS.items()):
        since = js_time(ago(days=300 - 30 * index))
        company.add_ticket_customer(code, name, tier, createdAt=since, updatedAt=since)
    company.add_engineer("tech1")
    company.add_engineer("demo.frontline", level="L1")
    company.add_engineer("demo.specialist", level="L3", isAvailable=False)

    for position, (code, days, status, username, own) in enumerate(TICKETS, 1):
        ticket_id, created = demo_ticket_id(position), ago(days=days, hours=position)
        engineer = company.engineer(username) if username else None
        fields = own | progress(status, engineer, created)
        fields.update(
            id=ticket_id,
            ticketNumber=f"TK-2026-{ticket_id[:6].upper()}",
            attachmentUrls=list(own.get("attachmentUrls", [])),
        )
        ticket = new_ticket(company.ticket_customer(code), created, fields)
        company.tickets[ticket_id] = ticket
        _add_conversation(company, ticket, created, CONVERSATIONS.get(position, []))
        if position in URGES:
            urge = {
                "id": stable_id(f"urge {position}"),
                "ticketId": ticket_id,
                "urgedBy": OPERATOR_ID,
                "urgedAt": js_time(created + timedelta(hours=6)),
                "note": URGES[position],
            }
            ticket["urges"] = [urge]


def _add_conversation(company: Company, ticket: Record, start: datetime, lines: list[str]) -> None:
    for turn, content in enumerate(lines, 1):
        sent = js_time(start + timedelta(hours=turn))
        fields: dict[str, Any] = {"id": stable_id(content), "createdAt": sent, "updatedAt": sent}
        if turn % 2:
            fields.update(authorId=ticket["assignedEngineerId"], authorRole="ENGINEER")
        company.add_message(ticket["id"], content, **fields)
