"""Compiles `phrases.yaml`, and finds the intents that a clause matches."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from gateway.runs.text.clauses import PLACEHOLDER
from gateway.runs.text.periods import MONTH, OTHER_TIME, PERIOD
from tools.adapters.gongdan_records import TICKET_NUMBER, UUID

# The tool that reads each kind of record that a person can select.
READERS = {"ticket_id": "gongdan.get_ticket", "customer_id": "xiaoshou.get_customer"}

TICKET_ID = f"{TICKET_NUMBER}|{UUID}"
THIS_TICKET = "it|its|th(?:is|at)(?: ticket)?|它|(?:[这那][个张]?|该|此|当前)工单"
THIS_CUSTOMER = "th(?:is|at) customer|(?:[这那][个位家]?|该|此|当前)客户"
# Words that are not in quotes stop at a ticket's number, which belongs to another order.
_WORDS = rf"{PLACEHOLDER}|(?:(?!{TICKET_NUMBER})[^\0])+?"
# What holds a name together, as in "ME-south-1" and "engineer.li".
_JOINT = "[-_.@]"
_UNJOINED = f"(?!{_JOINT}[a-z0-9])"
# What sets a condition on the rows. A search for such words would answer "none", and be believed.
_CONDITION = (
    rf"{OTHER_TIME}|(?:me|my|mine){_UNJOINED}|(?:status|状态)\s*(?:is)?\s*<status>"
    r"|<status>\s+status|(?<=with )status(?!\s*(?:code|\d))|状态\s*[是为](?!\s*\d)"
    rf"|{THIS_CUSTOMER}|(?:customer|客户)\s*#?\d+|tickets|的工单|我们?的"
    r"|(?:that|which) (?:are|were)|assigned to|(?:created|opened|filed) by|\w+ priority"
    r"|(?:[已未待](?:关闭|受理|处理|解决|完成)|处理中|进行中)的"
)
# At the end of a longer word, as in 连接关闭, 关闭 is no status.
_STATE = (
    r"(?!(?<=\w)关闭)(?:<status>|resolved|unassigned|urgent|overdue|已解决|已完成|未分配|未处理)"
    + _UNJOINED
)


def _words_without(pattern: str) -> str:
    edge = "(?:(?<![a-z])|(?![a-z]))"
    return rf"{PLACEHOLDER}|(?:(?!{TICKET_NUMBER}|{edge}(?:{pattern}){edge})[^\0])+?"


_KINDS = {
    "ticket": f"{TICKET_ID}|{THIS_TICKET}",
    "customer": f"{THIS_CUSTOMER}|{_WORDS}",
    "quoted": PLACEHOLDER,
    "words": _WORDS,
    "terms": _words_without(_CONDITION),
    # A company may be named after a month, so only tickets are searched for with this.
    "undated": _words_without(f"{_CONDITION}|{PERIOD}"),
    # With no "about" before them, words that name a status may be meant as one.
    "bare": _words_without(f"{_CONDITION}|{PERIOD}|{_STATE}"),
    "month": MONTH,
    "period": PERIOD,
    "since": PERIOD,
    # A period that has to reach today.
    "recent": PERIOD,
}
# Chinese needs no space between words, and English must not be cut inside one.
_GAP = rf"\s*+(?!(?<=[a-z0-9]){_JOINT}?[a-z0-9]|(?<=[a-z0-9]{_JOINT})[a-z0-9])"


@dataclass(frozen=True, slots=True)
class Slot:
    argument: str
    kind: str
    text: str


@dataclass(frozen=True, slots=True)
class Intent:
    tool: str
    slots: list[Slot]
    fixed: dict[str, Any]


@cache
def _phrases() -> dict[str, Any]:
    phrases: dict[str, Any] = yaml.safe_load(Path(__file__).with_name("phrases.yaml").read_bytes())
    return phrases


def examples_of(key: str) -> list[str]:
    """One in English and one in Chinese, or none for a tool that has no phrases."""
    return list(_phrases()["tools"].get(key, {}).get("examples", ()))


def choice_of(slot: Slot) -> str | None:
    for value, words in _phrases()["choices"].get(slot.kind, {}).items():
        if re.fullmatch(_spaced(words), slot.text, re.IGNORECASE):
            return str(value)
    return None


def intents_in(clause: str) -> Iterator[Intent]:
    for tool, pattern, fixed in _patterns():
        if found := pattern.fullmatch(clause):
            filled = [(name.split("__"), text) for name, text in found.groupdict().items() if text]
            slots = [Slot(argument, kind, text.strip()) for (argument, kind, _), text in filled]
            # An argument given twice is a clause that was not understood.
            if len({slot.argument for slot in slots}) == len(slots):
                yield Intent(tool, slots, fixed)


@cache
def _patterns() -> list[tuple[str, re.Pattern[str], dict[str, Any]]]:
    return [
        (tool, _compiled(entry["pattern"]), entry.get("with", {}))
        for tool, phrases in _phrases()["tools"].items()
        for entry in (p if isinstance(p, dict) else {"pattern": p} for p in phrases["patterns"])
    ]


def _spaced(pattern: str) -> str:
    return re.sub(r"(?<!\[) ", lambda _: _GAP, pattern)


def _any_of(kind: str) -> str:
    return f"(?:{_spaced('|'.join(_phrases()['choices'][kind].values()))})"


def _compiled(pattern: str) -> re.Pattern[str]:
    def slot(found: re.Match[str]) -> str:
        argument, kind = found.groups()
        accepted = _KINDS.get(kind, "").replace("<status>", _any_of("status")) or _any_of(kind)
        return f"(?P<{argument}__{kind}__{found.start()}>{accepted})"

    worded = re.sub(r"<(\w+)>", lambda found: f"(?:{_phrases()['words'][found[1]]})", pattern)
    return re.compile(re.sub(r"\{(\w+):(\w+)\}", slot, _spaced(worded)), re.IGNORECASE)
