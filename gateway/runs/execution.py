"""Executes and cancels runs."""

from typing import Any

from django.core.exceptions import ObjectDoesNotExist
from django.db.models import Q
from django.utils import timezone

from accounts.models import Token, TokenScope
from config.errors import (
    ConfirmationRequired,
    Conflict,
    Forbidden,
    GatewayError,
    OutcomeUnknown,
    Unauthenticated,
)
from gateway.callers import Caller, caller_for
from gateway.faults import as_gateway_error
from gateway.runs import states
from gateway.runs.access import operation
from gateway.runs.models import Origin, Run, RunState, Step
from gateway.runs.results import Answer, stored_form
from gateway.runs.steps import Approval, needs_approval, references
from gateway.runs.store import fetch_run, locked_run
from gateway.service import call_tool
from tools.registry import registry

EXECUTE_SCOPES = (TokenScope.TOOLS_CALL, TokenScope.COPILOT_EXECUTE)


def needs_confirmation(caller: Caller, run: Run) -> bool:
    steps = run.steps.all()
    return any(s.requires_confirmation or needs_approval(caller.policy, s.tool) for s in steps)


def execute_run(caller: Caller, run_id: object, *, confirmed: bool) -> Run:
    """Run the stored plan to its end, in this request. A step's failure is part of the run."""
    author = caller.author
    with operation(caller, "execute", *EXECUTE_SCOPES), locked_run(author.user_id, run_id) as run:
        _require_waiting(run)
        if not confirmed and needs_confirmation(caller, run):
            raise ConfirmationRequired(
                "This plan changes something or reaches outside the company. A person has to "
                f'approve it: at {run.approval_url}, or by sending `"confirmed": true`.',
                details={"run_id": str(run.id), "approval_url": run.approval_url},
            )
        states.start(author, run, confirmed_by=author.route if confirmed else "")
    while run.state == RunState.EXECUTING:
        run, _ = _run_step(caller, run, EXECUTE_SCOPES)
    return fetch_run(author.user_id, run.id)


def execute_held_call(caller: Caller, run_id: object) -> Answer:
    """Run a direct call that the person has just approved in their chat client's own prompt.

    It answers or raises as the call would have.
    """
    author, scopes = caller.author, (TokenScope.TOOLS_CALL,)
    with operation(caller, "execute", *scopes), locked_run(author.user_id, run_id) as run:
        require_held_call(caller, run)
        _require_waiting(run)
        states.start(author, run, confirmed_by="elicitation")
    _, outcome = _run_step(caller, run, scopes)
    if isinstance(outcome, GatewayError):
        raise outcome
    return outcome


def require_held_call(caller: Caller, run: Run) -> None:
    made_by = (Origin.CALL, caller.author.route, caller.author.credential)
    if (run.origin, run.route, run.credential) != made_by:
        raise Forbidden("This run can be approved only in the workspace.", reason="not_this_call")


def cancel_run(caller: Caller, run_id: object) -> Run:
    author = caller.author
    with (
        operation(caller, "cancel", TokenScope.TOOLS_CALL),
        locked_run(author.user_id, run_id) as run,
    ):
        if run.state != RunState.CANCELLED:
            _require_waiting(run)
            states.end(author, run, RunState.CANCELLED, states.CANCELLED)
    return run


def renewed(caller: Caller) -> Caller:
    """The same person and credential, with their rights as they stand now."""
    author, scopes = caller.author, caller.scopes
    kind, _, token_id = author.credential.partition(":")
    if kind == "token":
        unexpired = Q(expires_at=None) | Q(expires_at__gt=timezone.now())
        token = Token.objects.filter(unexpired, pk=token_id).first()
        if token is None:
            raise Unauthenticated("The token was revoked or has expired.", reason="token_ended")
        scopes = frozenset(token.scopes)
    try:
        return caller_for(caller.policy.user.id, author.route, author.credential, scopes)
    except ObjectDoesNotExist:
        raise Unauthenticated from None


def _require_waiting(run: Run) -> None:
    if run.state != RunState.PLAN_READY:
        raise Conflict(
            f"This run is {run.state}, so it can no longer be executed or cancelled. "
            f"{run.reason}".strip(),
            details={"run_id": str(run.id), "state": run.state},
            reason=f"run_{run.state}",
        )


def _run_step(
    starter: Caller, run: Run, scopes: tuple[str, ...]
) -> tuple[Run, Answer | GatewayError]:
    author, step = starter.author, states.running_step(run)
    assert step is not None
    approval = Approval(step, run.is_confirmed)
    outcome: Answer | GatewayError
    try:
        caller = renewed(starter)
        for scope in scopes:
            caller.require_scope(scope)
        outcome = call_tool(caller, step.tool, arguments_of(run, step), approval=approval)
    except Exception as raised:
        outcome = as_gateway_error(raised)
    try:
        with locked_run(author.user_id, run.id) as run:
            if isinstance(outcome, GatewayError):
                states.fail_step(author, run, outcome)
            else:
                assert approval.call is not None
                states.complete_step(author, run, *stored_form(approval.call, outcome))
    except Exception as raised:
        if approval.call and approval.call.upstream.has_written:
            raise OutcomeUnknown(reason=as_gateway_error(raised).reason) from raised
        raise
    return run, outcome


def arguments_of(run: Run, step: Step) -> dict[str, Any]:
    """The step's arguments, with the id of a record that an earlier step created filled in."""
    arguments: dict[str, Any] = dict(step.given)
    tool = registry().tools.get(step.tool)
    for name, number in references(step.given).items():
        [created] = list(run.steps.all())[number - 1].basis["ids"]
        is_number = tool and tool.input_schema["properties"][name].get("type") == "integer"
        arguments[name] = int(created) if is_number else created
    return arguments
