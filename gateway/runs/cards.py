"""Lays out a run for people to read."""

import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple

from django.urls import reverse
from django.utils.translation import gettext as _

from gateway.callers import Caller
from gateway.runs.models import OPEN_STATES, RunState, StepState
from gateway.runs.reading import Json
from gateway.runs.steps import references
from gateway.runs.text.planner import example_for
from gateway.workspace.answers import LONG_TEXT
from gateway.workspace.wording import field_label, prose, tool_name, value_label
from tools.registry import registry
from tools.shapes import Effect, OnRecord, Tool

LINKS_SHOWN = 20
_TONES = {
    "plan_ready": "warn",
    "executing": "info",
    "running": "running",
    "completed": "ok",
    "partial": "warn",
    "unknown": "warn",
    "blocked": "bad",
    "failed": "bad",
}


class Argument(NamedTuple):
    label: str
    text: str

    @property
    def is_long(self) -> bool:
        return len(self.text) > LONG_TEXT or "\n" in self.text


class Link(NamedTuple):
    text: str
    url: str


def card_of(caller: Caller, run: Json) -> Json:
    steps = [_step(caller, action) for action in run["actions"]]
    names = dict.fromkeys(f"{s['name']} {s['record'] or ''}".strip() for s in steps)
    return run | {
        "url": reverse("runs:run", args=[run["id"]]),
        "title": _legible(run["request"] or ", ".join(names)),
        "label": RunState(run["state"]).label,
        "tone": _TONES.get(run["state"], ""),
        "is_over": run["state"] not in OPEN_STATES,
        "reason": run["reason"] and prose(run["reason"]),
        "steps": steps,
        "examples": list(filter(None, (example_for(tool["tool"]) for tool in run["possible"]))),
    }


def _step(caller: Caller, action: Json) -> Json:
    tool = registry().tools.get(action["tool"])
    arguments = list(_arguments(tool, action["params"]))
    is_in_arguments = any(action["record"] == argument.text for argument in arguments)
    return action | {
        "definition": tool,
        "name": tool_name(action["tool"]),
        "label": StepState(action["state"]).label,
        "tone": _TONES.get(action["state"], ""),
        "heading": None if is_in_arguments else action["record"],
        "arguments": arguments,
        "links": _links(caller, action),
        "more_url": _more_url(action),
    }


def _arguments(tool: Tool | None, params: Json) -> Iterator[Argument]:
    referred = references(params)
    described = tool.input_schema["properties"] if tool else {}
    for name, value in params.items():
        if name in referred:
            text = _("The one that step %d creates") % referred[name]
        elif "enum" in described.get(name, {}):
            text = value_label(_text(value))
        else:
            text = _text(value)
        yield Argument(field_label(name), text)


def _more_url(action: Json) -> str:
    if not (action["result"] and action["result"]["meta"].get("next_cursor")):
        return ""
    return reverse("tool", args=[action["tool"]], query=action["params"])


def _text(value: Any) -> str:
    return _legible("\n".join(map(str, value)) if isinstance(value, list) else str(value))


def _legible(text: str) -> str:
    """Spell out characters that hide or reorder text, since a person approves what they see."""
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cf") and c not in "\r\n\t\u200d" else c
        for c in text
    )


def _links(caller: Caller, action: Json) -> list[Link]:
    """To the tool page of each record that a step names or returns."""
    tool = registry().tools.get(action["tool"])
    entity = tool and tool.shape.entity
    for reader in caller.policy.tools:
        shape = reader.shape
        if reader.effect is Effect.READ and isinstance(shape, OnRecord) and shape.returns is entity:
            break
    else:
        return []
    entity, found = shape.entity, {}
    if named := action["record"] or action["params"].get(shape.argument):
        found = {} if isinstance(named, dict) else {named: named}
    elif action["result"] and tool and tool.shape.returns is entity:
        data, hidden = action["result"]["data"], action["result"]["meta"]["masked_fields"]
        for row in (data if isinstance(data, list) else [data])[:LINKS_SHOWN]:
            shown = {name: value for name, value in row.items() if name not in hidden}
            if key := shown.get(entity.alias_field) or shown.get("id"):
                found[key] = shown.get(next(iter(entity.searched), None)) or key
    return [
        Link(str(text), reverse("tool", args=[reader.key], query={shape.argument: key}))
        for key, text in found.items()
    ]
