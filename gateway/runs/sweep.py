"""The periodic job: ends what is overdue, and forgets what is old."""

from contextlib import suppress
from datetime import timedelta

from django.utils import timezone

from config.errors import NotFound
from gateway.runs.isolation import EVERYONE, owned_by
from gateway.runs.models import Run, Step
from gateway.runs.store import locked_run

RESULTS_KEPT = timedelta(days=7)
RUNS_KEPT = timedelta(days=90)
# Of each kind in one sweep, so that no transaction is long.
BATCH = 500


def sweep_runs() -> None:
    now = timezone.now()
    with owned_by(EVERYONE):
        overdue = list(Run.objects.filter(due_at__lte=now).values_list("owner_id", "pk")[:BATCH])
    for owner_id, run_id in overdue:
        with suppress(NotFound), locked_run(owner_id, run_id):
            pass
    with owned_by(EVERYONE):
        stale = Run.objects.filter(finished_at__lt=now - RESULTS_KEPT, is_pruned=False)
        ids = list(stale.values_list("pk", flat=True)[:BATCH])
        Step.objects.filter(run__in=ids).update(result="")
        Run.objects.filter(pk__in=ids).update(key_digest="", is_pruned=True)
    with owned_by(EVERYONE):
        unwanted = Run.objects.filter(finished_at__lt=now - RUNS_KEPT, is_pruned=True)
        Run.objects.filter(pk__in=list(unwanted.values_list("pk", flat=True)[:BATCH])).delete()
