"""Decides when each system is synced."""

import logging
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from config.errors import GatewayError
from policies.models import SyncState, System
from policies.sync.systems import sync_system
from tools.registry import registry

logger = logging.getLogger(__name__)


def syncable_systems() -> list[str]:
    """Those that name salespeople come first, so that other records are written only once."""
    systems = [s for s in registry().systems.values() if s.entities and s.key in registry().clients]
    systems.sort(key=lambda system: all(e.salesperson != "gives" for e in system.entities))
    return [system.key for system in systems]


def request_sync(key: str) -> None:
    SyncState.objects.update_or_create(system=key, defaults={"requested_at": timezone.now()})


def sync_due() -> None:
    """The periodic job. A system that fails does not hold up the others."""
    systems, states = System.objects.filter(is_enabled=True).in_bulk(), SyncState.objects.in_bulk()
    for key in syncable_systems():
        state = states.get(key) or SyncState(key)
        if key in systems and _is_due(systems[key], state):
            try:
                sync_system(key, full=state.requested_at is not None)
            except GatewayError as error:
                logger.warning("The sync of %s failed: %s", key, error.reason or error.code)


def _is_due(system: System, state: SyncState) -> bool:
    now = timezone.now()
    if state.held_until and state.held_until > now:
        return False
    if state.requested_at:
        return True
    if not system.auto_map or not settings.SYNC_INTERVAL:
        return False
    interval = timedelta(seconds=settings.SYNC_INTERVAL)
    return state.finished_at is None or state.finished_at + interval <= now
