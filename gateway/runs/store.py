"""The only ways to a run. Each takes the owner, and settles what is overdue before it answers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from uuid import UUID

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import Prefetch, QuerySet
from django.utils import timezone, translation

from audit.log import Author
from audit.models import Outcome
from config.errors import Conflict, NotFound
from gateway.runs.isolation import owned_by
from gateway.runs.keys import Claim
from gateway.runs.models import PLAN_LIFETIME, Origin, Run, RunState, Step
from gateway.runs.states import note, settle
from gateway.workspace.wording import tool_name

MAX_SEARCH_TEXT = 10_000


def _runs(owner_id: object, *, with_results: bool = False) -> QuerySet[Run]:
    steps = Step.objects.all() if with_results else Step.objects.defer("result")
    return Run.objects.filter(owner_id=str(owner_id)).prefetch_related(Prefetch("steps", steps))


@contextmanager
def locked_run(owner_id: object, run_id: object, *, with_results: bool = False) -> Iterator[Run]:
    """Someone else's run and one that does not exist look alike."""
    missing = NotFound("You have no run with this id.", reason="no_such_run")
    try:
        key = UUID(str(run_id))
    except ValueError:
        raise missing from None
    with owned_by(owner_id):
        run = _runs(owner_id, with_results=with_results).select_for_update().filter(pk=key).first()
        if run is None:
            raise missing
        settle(run)
        yield run


def fetch_run(owner_id: object, run_id: object) -> Run:
    with locked_run(owner_id, run_id, with_results=True) as run:
        return run


@contextmanager
def runs_of(owner_id: object) -> Iterator[QuerySet[Run]]:
    """Newest first, without their results. Evaluate the query inside the block."""
    with owned_by(owner_id):
        for run in _runs(owner_id).filter(due_at__lte=timezone.now()).select_for_update():
            settle(run)
        yield _runs(owner_id)


def matching(runs: QuerySet[Run], words: str) -> QuerySet[Run]:
    for word in words.casefold().split():
        runs = runs.filter(search_text__contains=word)
    return runs


def claimed_run(owner_id: object, claim: Claim) -> Run | None:
    """The run that this key has already made."""
    if not claim.key:
        return None
    with owned_by(owner_id):
        found = Run.objects.filter(owner_id=str(owner_id), key_digest=claim.key).first()
    if found and found.request_digest != claim.request:
        raise Conflict(
            "This `Idempotency-Key` was used for another request. Make a new key for each one.",
            reason="key_reused",
        )
    return found and fetch_run(owner_id, found.pk)


def store_run(
    author: Author,
    claim: Claim,
    origin: Origin,
    steps: Sequence[Step],
    *,
    request: str = "",
    blocked_by: str = "",
) -> tuple[Run, bool]:
    """Returns the run, and whether it is new: a request under the same key may have won."""
    now = timezone.now()
    run = Run(
        owner_id=UUID(author.user_id),
        origin=origin,
        route=author.route,
        credential=author.credential,
        request=request,
        search_text=_search_text(request, steps),
        key_digest=claim.key,
        request_digest=claim.request,
        due_at=now + PLAN_LIFETIME,
    )
    if blocked_by:
        run.state, run.reason, run.due_at, run.finished_at = RunState.BLOCKED, blocked_by, None, now
    for number, step in enumerate(steps, 1):
        step.run, step.number = run, number
    with owned_by(run.owner_id):
        try:
            with transaction.atomic():
                run.save(force_insert=True)
        except IntegrityError:
            if earlier := claimed_run(run.owner_id, claim):
                return earlier, False
            raise
        Step.objects.bulk_create(steps)
        ids = list(dict.fromkeys(step.pins["record"] for step in steps if "record" in step.pins))
        outcome = Outcome.DENIED if blocked_by else Outcome.OK
        tools = [step.tool for step in steps]
        note(author, run, "run_plan", outcome, ids=ids, origin=origin, tools=tools)
        return fetch_run(run.owner_id, run.pk), True


def _search_text(request: str, steps: Sequence[Step]) -> str:
    parts = [request]
    for step in steps:
        parts += [step.tool, step.record]
    # A run with no request is listed under its tools' names, in the reader's language.
    for language, _name in settings.LANGUAGES:
        with translation.override(language):
            parts += [tool_name(step.tool) for step in steps]
    parts += [str(value) for step in steps for value in step.params.values()]
    return "\n".join(parts).casefold()[:MAX_SEARCH_TEXT]
