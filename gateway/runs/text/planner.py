"""Turns a request into actions. What it does not understand whole, it does not plan at all."""

import re
from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django.utils import timezone
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from accounts.models import LinkedAccount
from config.errors import InvalidParams
from gateway.callers import Caller
from gateway.runs.models import MAX_STEPS
from gateway.runs.steps import REFERENCE
from gateway.runs.text.clauses import Clauses
from gateway.runs.text.intents import (
    READERS,
    THIS_CUSTOMER,
    THIS_TICKET,
    TICKET_ID,
    Intent,
    Slot,
    choice_of,
    examples_of,
    intents_in,
)
from gateway.runs.text.periods import period_of
from gateway.service import call_tool
from gateway.workspace.wording import field_label, value_label
from tools.adapters.gongdan import NEXT_STATUSES
from tools.registry import registry

Action = tuple[str, dict[str, Any]]

TICKET_LISTS = ("gongdan.search_tickets", "gongdan.get_own_tickets")
MAX_CLAUSE_LENGTH = 200
# "between one day and another" is one clause, although "and" cuts it.
MOST_PIECES_JOINED = 3


class NotUnderstood(InvalidParams):
    pass


def actions_for(caller: Caller, request: str, selected: dict[str, Any]) -> list[Action]:
    clauses = Clauses.of(request)
    if hedge := clauses.hedge:
        raise NotUnderstood(
            _(
                "Negations and conditions (“%s”) are not planned. Say only what should be done, "
                "and put text to search for or to send in quotes."
            )
            % hedge
        )
    plan = _Plan(caller, clauses, selected)
    for intent in list(_intents(caller, clauses)):
        plan.add(intent)
        if len(plan.actions) > MAX_STEPS:
            raise NotUnderstood(_("A plan has at most %d steps. Ask for less.") % MAX_STEPS)
    if not plan.actions:
        raise NotUnderstood(_("Say what should be done."))
    return plan.actions


def example_for(key: str) -> str:
    """In the reader's language."""
    examples = examples_of(key) or [""]
    return examples[-1] if (get_language() or "").startswith("zh") else examples[0]


def _intents(caller: Caller, clauses: Clauses) -> Iterator[Intent]:
    place, repeatable = 0, None
    while place < len(clauses.parts):
        text = clauses.joined(place, place)
        if repeatable and re.fullmatch(TICKET_ID, text, re.IGNORECASE):
            # "close A and B" closes both.
            slots = [slot for slot in repeatable.slots if slot.kind != "ticket"]
            ticket = Slot("ticket_id", "ticket", text)
            yield Intent(repeatable.tool, [*slots, ticket], repeatable.fixed)
        elif text:
            intent, place, text = _first_match(caller, clauses, place)
            repeatable = intent if re.search(f"({TICKET_ID})$", text, re.IGNORECASE) else None
            yield intent
        place += 2


def _first_match(caller: Caller, clauses: Clauses, first: int) -> tuple[Intent, int, str]:
    for last in range(first, len(clauses.parts), 2)[:MOST_PIECES_JOINED]:
        text = clauses.joined(first, last)
        found = list(intents_in(text)) if len(text) <= MAX_CLAUSE_LENGTH else []
        usable = [intent for intent in found if caller.policy.decide_tool(intent.tool).allowed]
        if found and not _goes_on(clauses, first, last):
            return (usable or found)[0], last, text
    told = clauses.unquoted(clauses.joined(first, first))[:80]
    raise NotUnderstood(_("“%s” was not understood, so nothing was planned.") % told)


def _goes_on(clauses: Clauses, first: int, last: int) -> bool:
    """Whether a comma is followed by more of the same clause, as in "…, by product"."""
    if clauses.parts[last + 1 : last + 2] != [","] or not clauses.joined(last + 2, last + 2):
        return False
    longer = clauses.joined(first, last + 2)
    return len(longer) <= MAX_CLAUSE_LENGTH and any(
        all("," not in slot.text for slot in intent.slots) for intent in intents_in(longer)
    )


class _Plan:
    def __init__(self, caller: Caller, clauses: Clauses, selected: dict[str, Any]) -> None:
        self.actions: list[Action] = []
        self._caller, self._clauses = caller, clauses
        # The ticket and the customer that "it" means: the last named, or else the selected.
        self._meant = dict(selected)
        # The status that each ticket will have when the steps so far have run.
        self._statuses: dict[str, str] = {}

    def add(self, intent: Intent) -> None:
        if not self._may_use(intent.tool):
            # Planning refuses it, with the audit row that a direct call would leave.
            self.actions.append((intent.tool, {}))
            return
        params = dict(intent.fixed)
        for slot in intent.slots:
            params.update(self._arguments(slot))
        schema = registry().tools[intent.tool].input_schema
        if missing := [name for name in schema.get("required", ()) if name not in params]:
            names = ", ".join(map(field_label, missing))
            raise NotUnderstood(
                _("Something is missing (%(names)s). For example: %(example)s")
                % {"names": names, "example": example_for(intent.tool)}
            )
        self._meant.update({name: params[name] for name in READERS if name in params})
        if intent.tool in TICKET_LISTS:
            # "It" may now be a ticket that the list will find.
            self._meant.pop("ticket_id", None)
        steps = self._status_changes(params) if intent.tool == "gongdan.update_status" else [params]
        self.actions += [(intent.tool, step) for step in steps]
        if intent.tool == "gongdan.create_ticket":
            self._meant["ticket_id"] = created = {REFERENCE: len(self.actions)}
            self._statuses[str(created)] = "PENDING"

    def _may_use(self, key: str) -> bool:
        return self._caller.policy.decide_tool(key).allowed

    def _is_engineer(self) -> bool:
        user_id = UUID(self._caller.policy.user.id)
        return LinkedAccount.objects.filter(system="gongdan", user=user_id).exists()

    def _arguments(self, slot: Slot) -> dict[str, Any]:
        text = self._clauses.unquoted(slot.text)
        value: object
        match slot.kind:
            case "month" | "period" | "since" | "recent":
                return _dates(slot)
            case "ticket" | "customer" if re.fullmatch(f"(?i){THIS_TICKET}|{THIS_CUSTOMER}", text):
                if (value := self._meant.get(slot.argument)) is None:
                    raise NotUnderstood(_("Say which one “%s” is, by its number.") % text)
            case "ticket":
                value = text.upper() if text[:2].upper() == "TK" else text.lower()
            case "customer":
                number = re.fullmatch("#?([0-9]{1,18})", text)
                value = int(number[1]) if number else self._customer(text)
            case _:
                value = choice_of(slot) or text
        return {slot.argument: value}

    def _customer(self, name: str) -> object:
        found: Any = call_tool(self._caller, "xiaoshou.search_customers", {"q": name})
        rows = found["data"]
        exact = [row for row in rows if str(row.get("customer_name")).casefold() == name.casefold()]
        if len(exact or rows) != 1 or (found["meta"]["next_cursor"] and not exact):
            message = _("“%s” does not name exactly one of your customers. Give its number.")
            raise NotUnderstood(message % name[:80])
        return (exact or rows)[0].get("id")

    def _status_changes(self, params: dict[str, Any]) -> list[dict[str, Any]]:
        """A ticket moves one status at a time, so the plan shows each move on the way."""
        ticket, wanted = params["ticket_id"], params["status"]
        present = self._statuses.get(str(ticket))
        if present is None and self._may_use(READERS["ticket_id"]):
            found: Any = call_tool(self._caller, READERS["ticket_id"], {"ticket_id": ticket})
            if "status" not in found["meta"]["masked_fields"]:
                present = found["data"].get("status")
        self._statuses[str(ticket)] = wanted
        if present is None:
            return [params]
        if present == wanted:
            raise NotUnderstood(_("The ticket is %s already.") % value_label(wanted))
        way = _way(present, wanted)
        if not way or ("engineer" in params and "ACCEPTED" not in way):
            raise NotUnderstood(
                _("A ticket that is %(present)s cannot become %(wanted)s.")
                % {
                    "present": value_label(present),
                    "wanted": value_label("ACCEPTED" if way else wanted),
                }
            )
        if "ACCEPTED" in way and "engineer" not in params and not self._is_engineer():
            raise NotUnderstood(
                _("A pending ticket needs an engineer. Begin with: assign %s to (their name)")
                % (ticket if isinstance(ticket, str) else "it")
            )
        plain = {"ticket_id": ticket}
        return [(params if status == "ACCEPTED" else plain) | {"status": status} for status in way]


def _way(present: str, wanted: str) -> list[str]:
    ways: dict[str, list[str]] = {present: []}
    for _round in NEXT_STATUSES:
        for status, way in list(ways.items()):
            for following in NEXT_STATUSES.get(status, ()):
                ways.setdefault(following, [*way, following])
    return ways.get(wanted, [])


def _dates(slot: Slot) -> dict[str, str]:
    try:
        start, end = (day.isoformat() for day in period_of(slot.text))
    except ValueError:
        raise NotUnderstood(_("“%s” is not a date.") % slot.text) from None
    if slot.kind == "recent" and end < timezone.localdate().isoformat():
        raise NotUnderstood(_("A search has no end date. Say: since %s") % slot.text)
    if slot.kind == "period":
        return {"start_date": start, "end_date": end}
    return {slot.argument: start[:7] if slot.kind == "month" else start}
