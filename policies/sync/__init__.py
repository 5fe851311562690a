"""Fills and refreshes the identity map from the upstreams."""

from policies.sync.schedule import request_sync, sync_due, syncable_systems
from policies.sync.systems import sync_system

__all__ = ["request_sync", "sync_due", "sync_system", "syncable_systems"]
