"""The transitions of a run. Each needs the run's row locked, and commits with its audit row."""

from datetime import timedelta
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext_noop

from accounts.models import User
from audit.log import Author, Event, append
from audit.models import Outcome
from config.errors import GatewayError, OutcomeUnknown, Unavailable
from gateway.edge import request_id
from gateway.runs.models import Run, RunState, Step, StepState
from gateway.trail import outcome_of
from tools.http import READ_SECONDS
from tools.registry import registry

# A step's upstream requests share one deadline, so its lease needs no renewal, only this margin.
LEASE_MARGIN = timedelta(seconds=30)

CANCELLED = gettext_noop("The plan was cancelled. Nothing was done.")
EXPIRED = gettext_noop("The plan expired before it was approved. Nothing was done.")
STEP_FAILED = gettext_noop("A step failed, so the run stopped there.")
STEP_UNKNOWN = gettext_noop("A step may or may not have taken effect. Check before you try again.")
INTERRUPTED = gettext_noop("The server stopped in the middle of the run.")


def note(
    author: Author,
    run: Run,
    action: str,
    outcome: str = Outcome.OK,
    step: Step | None = None,
    ids: list[str] | None = None,
    **meta: Any,
) -> None:
    meta["run_id"] = str(run.id)
    if step:
        meta["step"] = step.number
    else:
        meta["state"] = run.state
    summary = {"ids": ids} if ids else {}
    append(Event(author, action, outcome, step.tool if step else "", {}, summary, meta))


def start(author: Author, run: Run, *, confirmed_by: str) -> None:
    run.state, run.is_confirmed = RunState.EXECUTING, bool(confirmed_by)
    run.save(update_fields=["state", "is_confirmed"])
    note(author, run, "run_start", confirmed_by=confirmed_by or None)
    advance(author, run)


def advance(author: Author, run: Run) -> None:
    """Mark the next step as running and take a lease for it, or end the run if none is left."""
    step = next((step for step in run.steps.all() if step.state == StepState.PENDING), None)
    if step is None:
        end(author, run, RunState.COMPLETED)
        return
    tool = registry().tools.get(step.tool)
    seconds = tool.seconds if tool else READ_SECONDS
    run.due_at = timezone.now() + timedelta(seconds=seconds) + LEASE_MARGIN
    run.save(update_fields=["due_at"])
    step.state = StepState.RUNNING
    step.save(update_fields=["state"])
    note(author, run, "action_start", step=step)


def running_step(run: Run) -> Step | None:
    return next((step for step in run.steps.all() if step.state == StepState.RUNNING), None)


def complete_step(author: Author, run: Run, result: str, basis: dict[str, Any]) -> None:
    """Does nothing if the lease has been ended meanwhile: a run that is over stays as it is."""
    if step := running_step(run):
        step.state, step.result, step.basis = StepState.COMPLETED, result, basis
        step.save(update_fields=["state", "result", "basis"])
        note(author, run, "action_complete", step=step)
        advance(author, run)


def fail_step(author: Author, run: Run, error: GatewayError, reason: str = "") -> None:
    if step := running_step(run):
        is_unknown = isinstance(error, OutcomeUnknown)
        step.state = StepState.UNKNOWN if is_unknown else StepState.FAILED
        step.error = error.body(author.request_id)["error"]
        step.save(update_fields=["state", "error"])
        outcome = outcome_of(error)
        note(author, run, "action_fail", outcome, step, code=error.code, reason=error.reason)
        state = RunState.PARTIAL if step.number > 1 else RunState.FAILED
        end(author, run, state, reason or (STEP_UNKNOWN if is_unknown else STEP_FAILED))


def end(author: Author, run: Run, state: RunState, reason: str = "") -> None:
    run.state, run.reason, run.due_at, run.finished_at = state, reason, None, timezone.now()
    run.save(update_fields=["state", "reason", "due_at", "finished_at"])
    for step in run.steps.all():
        if step.state == StepState.PENDING:
            step.state = StepState.SKIPPED
            step.save(update_fields=["state"])
    if state == RunState.COMPLETED:
        note(author, run, "run_complete")
    elif state == RunState.CANCELLED:
        note(author, run, "run_cancel", expired=reason == EXPIRED)
    else:
        note(author, run, "run_fail", Outcome.ERROR)


def settle(run: Run) -> None:
    """End a plan that has expired, or a run whose worker has let its lease end."""
    if run.due_at is None or run.due_at > timezone.now():
        return
    name = User.objects.filter(pk=run.owner_id).values_list("username", flat=True).first()
    author = Author("sweep", request_id.get(), str(run.owner_id), name or "")
    if step := running_step(run):
        error = Unavailable(INTERRUPTED) if step.is_read else OutcomeUnknown()
        error.reason = "lease_ended"
        fail_step(author, run, error, INTERRUPTED)
    else:
        end(author, run, RunState.CANCELLED, EXPIRED)
