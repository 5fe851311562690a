"""How each system is doing, from its latest calls and its sync. No upstream is asked."""

from collections import Counter
from datetime import timedelta
from typing import NamedTuple

from django.db.models import Count, Max, Q
from django.utils import timezone
from django.utils.timesince import timesince
from django.utils.translation import gettext as _

from audit.models import AuditLog, Outcome
from config.errors import OutcomeUnknown, Unavailable, UpstreamError, UpstreamTimeout
from policies.models import SyncState, System
from policies.sync import syncable_systems
from tools.registry import registry

LATEST_ROWS = 2_000
RECENT = timedelta(hours=1)
_FAULTS = [error.code for error in (UpstreamError, UpstreamTimeout, Unavailable, OutcomeUnknown)]


class Health(NamedTuple):
    key: str
    name: str
    health: str
    tone: str
    sync: str
    can_sync: bool


def system_health() -> list[Health]:
    rows, states, syncable = (
        System.objects.in_bulk(),
        SyncState.objects.in_bulk(),
        syncable_systems(),
    )
    calls, failures = _recent_calls()
    found = []
    for key, declared in registry().systems.items():
        row, state = rows.get(key) or System(key), states.get(key) or SyncState(key)
        health, tone = _verdict(row, state, calls[key], failures[key])
        sync = _sync_progress(row, state) if key in syncable else ""
        can_sync = key in syncable and row.is_enabled
        found.append(Health(key, _(declared.display_name), health, tone, sync, can_sync))
    return found


def _recent_calls() -> tuple[Counter[str], Counter[str]]:
    newest = AuditLog.objects.aggregate(id=Max("id", default=0))["id"]
    latest = AuditLog.objects.filter(id__gt=newest - LATEST_ROWS, action="call").order_by()
    is_recent = Q(at__gte=timezone.now() - RECENT)
    tallies = latest.values_list("tool_key").annotate(
        good=Count("id", filter=is_recent & Q(outcome=Outcome.OK)),
        bad=Count("id", filter=is_recent & Q(meta__code__in=_FAULTS)),
    )
    calls: Counter[str] = Counter()
    failures: Counter[str] = Counter()
    for tool, good, bad in tallies:
        system = tool.partition(".")[0]
        calls[system] += good + bad
        failures[system] += bad
    return calls, failures


def _verdict(system: System, state: SyncState, calls: int, failures: int) -> tuple[str, str]:
    if not system.is_configured:
        return _("not configured"), ""
    if not system.is_enabled:
        return _("off"), "warn"
    if failures:
        text = _("%(failures)d of %(calls)d calls failed") % {"failures": failures, "calls": calls}
        return text, "bad" if failures * 2 >= calls else "warn"
    if state.error:
        return _("sync failed"), "bad"
    return (_("answering"), "ok") if calls else (_("no recent calls"), "")


def _sync_progress(system: System, state: SyncState) -> str:
    if state.finished_at is None and state.held_until and state.held_until > timezone.now():
        return _("Syncing: %d records so far") % state.records_seen
    if state.requested_at:
        return _("A sync is about to start")
    last = _("Synced %s ago") % timesince(system.last_sync) if system.last_sync else ""
    return " · ".join(filter(None, (last or _("Never synced"), state.error)))
