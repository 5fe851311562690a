"""Direct calls that become a one-step run: to wait for approval, or to happen only once."""

from collections.abc import Callable

from config.errors import ConfirmationRequired, Conflict, GatewayError, OutcomeUnknown, Unavailable
from gateway.call import Call
from gateway.faults import as_gateway_error
from gateway.runs import states
from gateway.runs.isolation import owned_by
from gateway.runs.keys import Claim, claim_of
from gateway.runs.models import Origin, Run, RunState, Step
from gateway.runs.results import Answer, stored_answer, stored_error, stored_form
from gateway.runs.steps import check_possible, draft, needs_approval
from gateway.runs.store import claimed_run, locked_run, runs_of, store_run
from gateway.targets import Target, check_target
from tools.shapes import Effect

Perform = Callable[[Call, Target], Answer]


def becomes_run(call: Call, idempotency_key: str | None) -> bool:
    is_keyed_write = idempotency_key is not None and call.tool.effect is not Effect.READ
    return is_keyed_write or needs_approval(call.caller.policy, call.tool.key)


def call_as_run(call: Call, params: object, key: str | None, perform: Perform) -> Answer:
    author, policy = call.caller.author, call.caller.policy
    given = call.arguments.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    claim = claim_of(key, [call.tool.key, given])
    if earlier := claimed_run(author.user_id, claim):
        return answer_of(call, earlier)
    target = check_target(call)
    step = draft(call, target, params)
    if needs_approval(policy, call.tool.key):
        check_possible(call, target)
        run = _waiting(call, claim, step) or store_run(author, claim, Origin.CALL, [step])[0]
        return answer_of(call, run)
    with owned_by(author.user_id):
        run, is_new = store_run(author, claim, Origin.CALL, [step])
        if is_new:
            states.start(author, run, confirmed_by="")
    return _perform_once(call, target, run, perform) if is_new else answer_of(call, run)


def answer_of(call: Call, run: Run) -> Answer:
    """What a direct call gets, given the state of the run that it made."""
    call.trail.meta["run_id"] = str(run.id)
    [step] = run.steps.all()
    details = {"run_id": str(run.id), "state": run.state}
    match run.state:
        case RunState.COMPLETED:
            call.trail.meta["replayed"] = True
            return stored_answer(call, step)
        case RunState.PLAN_READY:
            raise ConfirmationRequired(
                "Nothing has been done yet: a person has to approve this. Ask the user to open "
                f"{run.approval_url} and approve it there. Do not call again.",
                details={"run_id": str(run.id), "approval_url": run.approval_url},
            )
        case RunState.EXECUTING:
            message = "This call is still running. Send it again, with the same key, in a moment."
            raise Conflict(message, details=details | {"retry_after": 1}, reason="in_flight")
        case RunState.CANCELLED:
            raise Conflict(run.reason, details=details, reason="cancelled")
    raise stored_error(step)


def _waiting(call: Call, claim: Claim, step: Step) -> Run | None:
    """Models repeat themselves. Two approvals of one wish would do it twice."""
    if claim.key:
        return None
    author = call.caller.author
    with runs_of(author.user_id) as runs:
        run = runs.filter(
            state=RunState.PLAN_READY,
            request_digest=claim.request,
            route=author.route,
            credential=author.credential,
        ).first()
    plans = [(planned.params, planned.pins) for planned in run.steps.all()] if run else []
    return run if plans == [(step.params, step.pins)] else None


def _perform_once(call: Call, target: Target, run: Run, perform: Perform) -> Answer:
    author = call.caller.author
    call.trail.meta["run_id"] = str(run.id)
    try:
        answer = perform(call, target)
    except Exception as raised:
        error = as_gateway_error(raised)
        was_sent = call.upstream.has_written and error.reason != "HTTP 429"
        if was_sent and error.code in (GatewayError.code, Unavailable.code):
            error = OutcomeUnknown(reason=error.reason)
        with locked_run(author.user_id, run.id) as run:
            states.fail_step(author, run, error)
            if not was_sent:
                Run.objects.filter(pk=run.pk).update(key_digest="")
        raise
    stored = stored_form(call, answer)
    with locked_run(author.user_id, run.id) as run:
        states.complete_step(author, run, *stored)
    return answer
