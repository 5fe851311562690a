"""What a caller may send to gongdan's tools."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from tools.adapters.gongdan_records import TICKET_NUMBER, UUID
from tools.arguments import Arguments, DayOrMoment, Line, ListArguments, Search, Text

Status = Literal["PENDING", "ACCEPTED", "IN_PROGRESS", "PENDING_CLOSE", "CLOSED"]
NOT_PROVIDED = "not provided"
Link = Annotated[str, Field(pattern=r"^https?://\S+$", max_length=2000)]


class OwnTickets(ListArguments):
    status: Literal["open", Status] | None = Field(
        None, description="One status, or `open` for all but CLOSED."
    )


class TicketSearch(OwnTickets):
    q: Search | None = Field(
        None,
        description="Words that must all appear in the number, text, customer or engineer.",
        examples=["timeout"],
    )
    created_after: DayOrMoment | None = Field(
        None, description="Only tickets created on or after this day or moment."
    )


class TicketReference(Arguments):
    ticket_id: Annotated[
        str, AfterValidator(lambda text: text.upper() if text[:2].upper() == "TK" else text.lower())
    ] = Field(
        pattern=f"^({UUID}|{TICKET_NUMBER})$",
        description="The ticket's number, or its `id`.",
        examples=["TK-2027-4C2BA0"],
    )


class MessageList(ListArguments, TicketReference):
    pass


class NewMessage(TicketReference):
    content: Text = Field(description="The message. The ticket's customer can read it.")


class StatusChange(TicketReference):
    status: Status = Field(description="The status to move to.")
    engineer: Line | None = Field(
        None,
        description="When accepting a pending ticket: the engineer's name. By default, the caller.",
    )


class NewTicket(Arguments):
    description: Text = Field(description="What is wrong, in the user's words.")
    platform: Literal["taiji", "xm", "original"] = Field(description="The platform concerned.")
    customer: Line | None = Field(
        None, description="For staff: the customer's name or UUID. Customers leave it out."
    )
    account_info: Line = Field(NOT_PROVIDED, description="The account concerned. No passwords.")
    model_used: Line = Field(NOT_PROVIDED, description="The model that was called.")
    request_example: Text = Field(NOT_PROVIDED, description="A request that shows the fault.")
    contact_info: Line | None = Field(None, description="How to reach the person.")
    framework: Line | None = Field(None, description="The SDK or framework in use.")
    network_env: Literal["local", "cloud"] | None = Field(None, description="Where it runs.")
    attachment_urls: list[Link] | None = Field(None, max_length=5, description="Links to files.")
    requested_level: Literal["L1", "L2", "L3"] | None = Field(
        None, description="The level of engineer wanted. Not for customers of the normal tier."
    )
    assistance_phase: Literal["PRESALES", "POSTSALES"] | None = Field(
        None, description="POSTSALES unless given."
    )
