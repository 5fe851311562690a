"""A run as its owner is shown it."""

from dataclasses import replace
from typing import Any

from accounts.models import TokenScope
from audit.models import Outcome
from gateway.callers import Caller
from gateway.faults import as_gateway_error
from gateway.runs.access import operation
from gateway.runs.execution import arguments_of, needs_confirmation, require_held_call
from gateway.runs.models import Run, RunState, Step, StepState
from gateway.runs.results import stored_answer
from gateway.runs.states import note
from gateway.runs.store import fetch_run
from gateway.runs.text.intents import examples_of
from gateway.service import admit, reading_upstream
from gateway.trail import Trail
from tools.registry import registry

Json = dict[str, Any]


def read_run(caller: Caller, run_id: object) -> Json:
    with operation(caller, "read", TokenScope.COPILOT_READ):
        run = fetch_run(caller.author.user_id, run_id)
    return with_results(caller, run)


def read_held_call(caller: Caller, run_id: object) -> Json:
    """The run that this caller's direct call became, for a prompt that asks for approval."""
    with operation(caller, "read", TokenScope.TOOLS_CALL):
        run = fetch_run(caller.author.user_id, run_id)
        require_held_call(caller, run)
    return outline(caller, run)


def outline(caller: Caller, run: Run) -> Json:
    """Everything but the results."""
    is_waiting, is_blocked = run.state == RunState.PLAN_READY, run.state == RunState.BLOCKED
    return {
        "id": str(run.id),
        "state": run.state,
        "reason": run.reason or None,
        "origin": run.origin,
        "request": run.request or None,
        "requires_confirmation": needs_confirmation(caller, run),
        "approval_url": run.approval_url,
        "created_at": run.created_at,
        "expires_at": run.due_at if is_waiting else None,
        "finished_at": run.finished_at,
        "actions": [_action(step) for step in run.steps.all()],
        "possible": possible(caller) if is_blocked else [],
    }


def with_results(caller: Caller, run: Run, *, just_ran: bool = False) -> Json:
    """Upstreams are asked for the records' present owners, unless they have only just said."""
    shown = outline(caller, run)
    for action, step in zip(shown["actions"], run.steps.all(), strict=True):
        if step.state == StepState.COMPLETED:
            action.update(_decided_again(caller, run, step, just_ran))
    return shown


def possible(caller: Caller) -> list[Json]:
    return [
        {"tool": tool.key, "display_name": tool.display_name, "examples": examples_of(tool.key)}
        for tool in caller.policy.tools
    ]


def _action(step: Step) -> Json:
    tool = registry().tools.get(step.tool)
    order = (
        [name for name in tool.input_schema["properties"] if name in step.params] if tool else []
    )
    return {
        "tool": step.tool,
        "display_name": tool.display_name if tool else step.tool,
        "params": dict.fromkeys(order) | step.params,
        "record": step.record or None,
        "requires_confirmation": step.requires_confirmation,
        "state": step.state,
        "result": None,
        "withheld": None,
        "error": step.error,
    }


def _decided_again(caller: Caller, run: Run, step: Step, just_ran: bool) -> Json:
    trail = Trail(caller.author, step.tool)
    # A token that only reads runs still gets what its owner's grants allow.
    owner = replace(caller, scopes=caller.scopes | {TokenScope.TOOLS_CALL})
    try:
        call = admit(owner, step.tool, arguments_of(run, step), trail)
        with reading_upstream(call):
            answer = stored_answer(call, step, ask_upstream=not just_ran)
    except Exception as raised:
        error = as_gateway_error(raised)
        outcome = Outcome.DENIED if error.status < 500 else Outcome.ERROR
        note(caller.author, run, "run_read", outcome, step, code=error.code, reason=error.reason)
        return {"withheld": error.message}
    note(caller.author, run, "run_read", step=step, ids=trail.ids, masked=trail.masked_fields)
    return {"result": answer}
