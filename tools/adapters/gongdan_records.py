"""gongdan's tickets and messages."""

import re
from collections.abc import Iterator
from datetime import datetime
from operator import itemgetter

from config.errors import UpstreamError
from tools.http import Upstream
from tools.records import Entity, Page, PageRequest, Person, RecordType, Row, at, one_row

UUID = "[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
TICKET_NUMBER = "[Tt][Kk]-[0-9]{4}-[0-9a-fA-F]{6}"
PRIORITY_RANKS = {"EXCLUSIVE": 1, "PRIORITY": 2, "NORMAL": 3}
LAST_MILLISECOND = 10**14 - 1

TICKET_FIELDS = """
    id ticketNumber customerId createdBy createdByRole assignedEngineerId engineerLevel status
    priority assistancePhase platform accountInfo modelUsed description requestExample contactInfo
    framework networkEnv attachmentUrls slaDeadline acceptedAt firstResponseAt resolvedAt closedAt
    closeRequestedAt closeRequestedBy closeApprovedAt closeApprovedBy createdAt updatedAt
    customer.name customer.tier customer.customerCode customer.createdBy
    assignedEngineer.username assignedEngineer.level assignedEngineer.email
    urges.id urges.ticketId urges.urgedBy urges.urgedAt urges.note
"""
SEARCHED_FIELDS = """
    ticketNumber description platform modelUsed framework accountInfo requestExample contactInfo
    customer.name customer.customerCode assignedEngineer.username
"""
MESSAGE_FIELDS = "id ticketId authorId authorRole content attachmentUrls createdAt updatedAt"


def ticket_page(upstream: Upstream, request: PageRequest, *, status: str | None = None) -> Page:
    code = request.narrowed_to
    # gongdan reads a blank code as its administrator.
    if code is not None and not re.fullmatch("[!-~]+", code):
        return Page([])
    reply = upstream.send(
        "GET",
        "/tickets",
        query={"page": request.number, "pageSize": request.size, "status": status},
        headers={"X-Customer-Code": code} if code else None,
        expect=(401,) if code else (),
    )
    if reply.status == 401:
        if b"unknown customer code" in reply.body:
            return Page([])
        message = "gongdan refused the gateway's key. Tell an administrator."
        raise UpstreamError(message, reason="HTTP 401")
    answer = reply.json()
    return request.numbered(answer["tickets"], total=answer["total"])


def fetch_ticket(upstream: Upstream, ticket_id: str) -> Row | None:
    found = upstream.find("/tickets/{}", ticket_id) if re.fullmatch(UUID, ticket_id) else None
    return None if found is None else one_row(found)


def ticket_order(ticket: Row) -> str:
    created = round(datetime.fromisoformat(ticket["createdAt"]).timestamp() * 1000)
    return f"{PRIORITY_RANKS.get(ticket['priority'], 9)}{LAST_MILLISECOND - created:014}"


def list_row(ticket: Row) -> Row:
    """A ticket without the parts that only its detail has."""
    ticket.pop("urges", None)
    (ticket.get("customer") or {}).pop("createdBy", None)
    (ticket.get("assignedEngineer") or {}).pop("email", None)
    return ticket


def assigned_engineer(ticket: Row) -> Iterator[Person]:
    if (engineer := ticket.get("assignedEngineer")) and ticket.get("assignedEngineerId"):
        yield Person(
            ticket["assignedEngineerId"], engineer["username"], engineer.get("email") or ""
        )


TICKET = Entity(
    name="ticket",
    fields=tuple(TICKET_FIELDS.split()),
    searched=tuple(SEARCHED_FIELDS.split()),
    key=itemgetter("id"),
    order=ticket_order,
    owner={
        "customer_id": at("customer.customerCode"),
        "operation_user_id": at("assignedEngineerId"),
    },
    get=fetch_ticket,
    scan=ticket_page,
    page_size=100,
    narrows_by="customer_id",
    alias_field="ticketNumber",
    is_alias=lambda reference: reference.upper().startswith("TK-"),
    people=assigned_engineer,
    salesperson="takes",
)

MESSAGE = RecordType(
    name="message",
    fields=tuple(MESSAGE_FIELDS.split()),
    key=itemgetter("id"),
    order=itemgetter("createdAt"),
)
