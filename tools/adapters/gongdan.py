"""gongdan, the support ticket system."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, time
from operator import itemgetter

from django.utils import timezone

from config.errors import GatewayError, InvalidParams, NotFound, UpstreamError, UpstreamRejected
from tools.adapters.gongdan_arguments import (
    MessageList,
    NewMessage,
    NewTicket,
    OwnTickets,
    StatusChange,
    TicketReference,
    TicketSearch,
)
from tools.adapters.gongdan_records import MESSAGE, TICKET, list_row, ticket_page
from tools.http import Reply, Upstream, keyed_endpoint
from tools.records import Page, PageRequest, Person, Row, one_row, row_list
from tools.shapes import (
    Actor,
    Create,
    Effect,
    FutureOwner,
    Listing,
    OnRecord,
    PersonArgument,
    Precondition,
    System,
    Tool,
)

NEXT_STATUSES = {
    "PENDING": ("ACCEPTED",),
    "ACCEPTED": ("IN_PROGRESS",),
    "IN_PROGRESS": ("PENDING_CLOSE",),
    "PENDING_CLOSE": ("CLOSED", "IN_PROGRESS"),
}
_MOVES = "; ".join(f"{old} to {' or '.join(new)}" for old, new in NEXT_STATUSES.items())
WRONG_MOVE = f"That status change is not allowed. A ticket moves one step at a time: {_MOVES}."


def fetch_tickets(upstream: Upstream, arguments: OwnTickets, request: PageRequest) -> Page:
    status = None if arguments.status == "open" else arguments.status
    return ticket_page(upstream, request, status=status)


def has_status(ticket: Row, arguments: OwnTickets) -> bool:
    if arguments.status == "open":
        return bool(ticket["status"] != "CLOSED")
    return arguments.status in (None, ticket["status"])


def meets_search(ticket: Row, arguments: TicketSearch) -> bool:
    since = arguments.created_after
    if since is None:
        return has_status(ticket, arguments)
    moment = since if isinstance(since, datetime) else datetime.combine(since, time())
    moment = moment.replace(tzinfo=moment.tzinfo or timezone.get_default_timezone())
    created = datetime.fromisoformat(ticket["createdAt"]).astimezone(UTC)
    return has_status(ticket, arguments) and created >= moment


def by_status(arguments: OwnTickets) -> Sequence[OwnTickets]:
    if arguments.status != "open":
        return [arguments]
    return [arguments.model_copy(update={"status": status}) for status in NEXT_STATUSES]


def fetch_messages(upstream: Upstream, _: MessageList, ticket: Row, actor: Actor) -> list[Row]:
    messages = row_list(upstream.get("/tickets/{}/messages", ticket["id"]))
    return sorted(messages, key=itemgetter("createdAt"))


def send_message(upstream: Upstream, arguments: NewMessage, ticket: Row, actor: Actor) -> Row:
    headers = {}
    if actor.is_customer:
        # gongdan reads a blank code as its administrator, and would show an engineer as author.
        code = ticket["customer"]["customerCode"].strip()
        if not code:
            raise UpstreamError(reason="the ticket has no customer code")
        headers["X-Customer-Code"] = code
    reply = upstream.send(
        "POST",
        "/tickets/{}/messages",
        ticket["id"],
        json={"content": arguments.content},
        headers=headers,
        expect=(400,),
    )
    return _written(reply, "The message was refused: a customer cannot write on a closed ticket.")


def is_acceptance(arguments: StatusChange, ticket: Row) -> bool:
    """A ticket whose status is withheld may be pending."""
    return bool(arguments.status == "ACCEPTED" and ticket.get("status", "PENDING") == "PENDING")


def is_next_status(arguments: StatusChange, present: str) -> bool:
    return arguments.status in NEXT_STATUSES.get(present, ())


def change_status(upstream: Upstream, arguments: StatusChange, ticket: Row, actor: Actor) -> Row:
    if is_acceptance(arguments, ticket):
        # A bare change to ACCEPTED would leave the ticket impossible to assign.
        path, body = "/tickets/{}/assign", {"engineerId": actor.person_id}
        refusal = (
            "The ticket was not accepted: the engineer is unavailable or of too low a level for "
            "this customer, or somebody took it first. Check it, or name another engineer."
        )
    else:
        path, body = "/tickets/{}/status", {"status": arguments.status}
        refusal = WRONG_MOVE
    return _written(upstream.send("PUT", path, ticket["id"], json=body, expect=(400,)), refusal)


def find_customers(upstream: Upstream, arguments: NewTicket, actor: Actor) -> Iterator[FutureOwner]:
    if arguments.customer is None and not actor.is_customer:
        raise InvalidParams("Say which customer the ticket is for, by name, in `customer`.")
    wanted = (arguments.customer or "").casefold()
    for customer in row_list(upstream.get("/customers")):
        if wanted == customer["id"] or _is_named(customer["name"].casefold(), wanted):
            yield FutureOwner(customer["id"], customer["name"], customer["customerCode"])


def _is_named(name: str, wanted: str) -> bool:
    """By whole words, or a ticket meant for "Ace" would be shown to "Spacely"."""
    if len(wanted) < 2:
        return wanted in ("", name)
    return wanted in name and bool(re.search(f"(?<![a-z0-9]){re.escape(wanted)}(?![a-z0-9])", name))


def create_ticket(upstream: Upstream, arguments: NewTicket, owner: FutureOwner) -> Row:
    body = {
        re.sub(r"_(.)", lambda letter: letter[1].upper(), name): value
        for name, value in arguments.model_dump(exclude={"customer"}, exclude_none=True).items()
    }
    reply = upstream.send(
        "POST", "/tickets/for-customer/{}", owner.id, json=body, expect=(400, 404)
    )
    if "每日最多".encode() in reply.body:
        refusal = "This customer has used today's ticket quota. Try again tomorrow."
    elif arguments.requested_level:
        refusal = "This customer's tier cannot ask for a level. Leave out `requested_level`."
    else:
        refusal = "The ticket system refused the ticket. Check its fields."
    return _written(reply, refusal)


def _written(reply: Reply, refusal: str) -> Row:
    error: GatewayError
    if reply.status >= 400:
        error = NotFound() if reply.status == 404 else UpstreamRejected(refusal)
        error.reason = f"HTTP {reply.status}"
        raise error
    row = one_row(reply.json())
    if "id" not in row:
        raise KeyError("id")
    return row


def list_engineers(upstream: Upstream) -> Iterator[Person]:
    # A safer key lacks this module. Engineers are then learnt from their tickets.
    reply = upstream.send("GET", "/engineers", expect=(403,))
    for engineer in [] if reply.status == 403 else row_list(reply.json()):
        yield Person(engineer["id"], engineer["username"], engineer.get("email") or "")


def check(upstream: Upstream) -> Iterator[str]:
    ticket_page(upstream, PageRequest(size=1))
    if upstream.send("GET", "/customers", expect=(403,)).status == 403:
        raise UpstreamError("The key lacks the `customer` module, which new tickets need. Add it.")
    if any(list_engineers(upstream)):
        yield "The key has the `engineer` module, which can reset staff passwords. It is optional."


def tickets(**differences: object) -> Listing:
    return Listing(
        entity=TICKET,
        fetch=fetch_tickets,
        narrows_by="customer_id",
        row_from_record=list_row,
        split=by_status,
        **differences,  # type: ignore[arg-type]
    )


TOOLS = (
    Tool(
        key="gongdan.get_own_tickets",
        display_name="My tickets",
        description=(
            "List the caller's own support tickets: their company's, and those that they created "
            "or are assigned. Most urgent first, then newest. Use it for 'my tickets'."
        ),
        arguments=OwnTickets,
        effect=Effect.READ,
        shape=tickets(
            keep=has_status,
            own=(
                {"customer_id": "$user.customer_id"},
                {"owner_user_id": "$self"},
                {"operation_user_id": "$self"},
            ),
        ),
        filters={"status": "status"},
    ),
    Tool(
        key="gongdan.search_tickets",
        display_name="Search tickets",
        description=(
            "Search all support tickets that the caller may see, by words, status or date. Most "
            "urgent first, then newest. If you have a ticket's number, get that ticket instead."
        ),
        arguments=TicketSearch,
        effect=Effect.READ,
        shape=tickets(keep=meets_search),
        filters={"status": "status", "created_after": "createdAt"},
    ),
    Tool(
        key="gongdan.get_ticket",
        display_name="Get a ticket",
        description="Read one support ticket in full, by its number or id. Messages are separate.",
        arguments=TicketReference,
        effect=Effect.READ,
        shape=OnRecord(
            entity=TICKET,
            argument="ticket_id",
            returns=TICKET,
            run=lambda upstream, arguments, ticket, actor: ticket,
        ),
    ),
    Tool(
        key="gongdan.list_messages",
        display_name="Read a ticket's messages",
        description="Read the conversation on one support ticket, oldest message first.",
        arguments=MessageList,
        effect=Effect.READ,
        shape=OnRecord(entity=TICKET, argument="ticket_id", returns=MESSAGE, run=fetch_messages),
    ),
    Tool(
        key="gongdan.create_ticket",
        display_name="Create a ticket",
        description=(
            "File a new support ticket. Each call makes one, so look for an existing ticket about "
            "the same problem first, and add a message to that instead."
        ),
        arguments=NewTicket,
        effect=Effect.WRITE,
        shape=Create(
            entity=TICKET,
            argument="customer",
            candidates=find_customers,
            run=create_ticket,
            owner_id_field="customerId",
        ),
        filters={"customer": "customer.name"},
    ),
    Tool(
        key="gongdan.add_message",
        display_name="Add a message",
        description="Post a message on an existing support ticket. It cannot be taken back.",
        arguments=NewMessage,
        effect=Effect.WRITE,
        shape=OnRecord(entity=TICKET, argument="ticket_id", returns=MESSAGE, run=send_message),
    ),
    Tool(
        key="gongdan.update_status",
        display_name="Change a ticket's status",
        description=(
            "Move a support ticket one step: PENDING, ACCEPTED, IN_PROGRESS, PENDING_CLOSE, CLOSED "
            "(or from PENDING_CLOSE back to IN_PROGRESS). Accepting assigns it to an engineer."
        ),
        arguments=StatusChange,
        effect=Effect.WRITE,
        shape=OnRecord(
            entity=TICKET,
            argument="ticket_id",
            returns=TICKET,
            run=change_status,
            person=PersonArgument(name="engineer", is_needed=is_acceptance),
            precondition=Precondition(field="status", holds=is_next_status, refusal=WRONG_MOVE),
        ),
        filters={"engineer": "assignedEngineer.username"},
        requires_confirmation=True,
    ),
)

SETTINGS = ("GONGDAN_API_URL", "GONGDAN_API_KEY")
SYSTEM = System(
    key="gongdan",
    display_name="Tickets",
    category="tickets",
    tools=TOOLS,
    connect=keyed_endpoint(*SETTINGS, base_path="/api", header="X-Api-Key"),
    settings=SETTINGS,
    entities=(TICKET,),
    people=list_engineers,
    check=check,
)
