from typing import Any
from uuid import uuid4

from django import template

from gateway.runs.cards import card_of
from gateway.runs.models import RunState
from gateway.runs.pages import SelectionForm
from gateway.runs.planning import MAX_REQUEST_LENGTH
from gateway.runs.reading import outline
from gateway.runs.store import runs_of
from gateway.runs.text.planner import example_for

SHOWN = 5

register = template.Library()


@register.inclusion_tag("runs/panel.html", takes_context=True)
def runs_panel(context: template.Context) -> dict[str, Any]:
    request = context["request"]
    caller, route = request.caller, request.resolver_match
    with runs_of(caller.author.user_id) as runs:
        others = runs.exclude(pk=route.kwargs.get("run_id"))
        waiting = others.filter(state=RunState.PLAN_READY)
        panel: dict[str, Any] = {
            "waiting_count": runs.filter(state=RunState.PLAN_READY).count(),
            "waiting": [card_of(caller, outline(caller, run)) for run in waiting[:SHOWN]],
            "recent": [
                card_of(caller, outline(caller, run))
                for run in others.exclude(state=RunState.PLAN_READY)[:SHOWN]
            ],
        }
    # The record on a tool's page is what "this ticket" means.
    typed = (request.POST or request.GET) if route.url_name == "tool" else {}
    return panel | {
        "has_tools": bool(caller.policy.tools),
        "selected": SelectionForm(typed).selected,
        "examples": list(filter(None, (example_for(tool.key) for tool in caller.policy.tools))),
        "key": uuid4().hex,
        "max_length": MAX_REQUEST_LENGTH,
    }
