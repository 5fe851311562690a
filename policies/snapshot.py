"""What a worker remembers between calls, for as long as the database says that it still holds."""

from typing import NamedTuple

from config.database import SharedTrip, run_statement
from config.errors import Unavailable
from policies.identity import MapView
from policies.rulebook import Rulebook


class Snapshot(NamedTuple):
    rules: Rulebook
    map: MapView


class _Keeper:
    def __init__(self) -> None:
        self._kept: tuple[object, object, Snapshot] = (None, None, Snapshot(Rulebook(), MapView()))

    def refresh(self, callers: list[None]) -> Snapshot:
        rows = run_statement("SELECT rules, map FROM policies_revision")
        if not rows:
            raise Unavailable(reason="no revision: run migrate")
        rules, entries = rows[0]
        kept_rules, kept_entries, snapshot = self._kept
        if (rules, entries) != (kept_rules, kept_entries):
            snapshot = Snapshot(
                snapshot.rules if rules == kept_rules else Rulebook(),
                snapshot.map if entries == kept_entries else MapView(),
            )
            self._kept = (rules, entries, snapshot)
        return snapshot


_refresh = SharedTrip(_Keeper().refresh)


def current_snapshot() -> Snapshot:
    """One query, made after this call began: so every change holds from the next call."""
    return _refresh(None)
