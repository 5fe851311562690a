"""What a sync remembers, so that one that is interrupted can go on."""

import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from config.errors import Conflict
from policies.models import SyncState
from tools.records import Position

HOLD = timedelta(seconds=60)
SAVE_SECONDS = 1.0
RESUMABLE_FOR = timedelta(hours=6)

Report = Callable[[int, int | None], None]


@dataclass
class Checkpoint:
    began: str
    is_full: bool
    finished_entities: list[str] = field(default_factory=list)
    position: Position | None = None
    # Entries made after the sync began are newer than its pass, and are never removed by it.
    last_entry: int = 0


class Progress:
    """One system's sync, held against others. Seen entries cost one bit each."""

    def __init__(self, system: str, *, full: bool, last_entry: int, report: Report | None) -> None:
        now = timezone.now()
        SyncState.objects.get_or_create(system=system)
        self._row = SyncState.objects.filter(system=system)
        self._held_until = now + HOLD
        if not self._row.filter(Q(held_until=None) | Q(held_until__lte=now)).update(
            held_until=self._held_until, started_at=now, finished_at=None, requested_at=None
        ):
            raise Conflict(f"A sync of {system} is running. Wait a minute and try again.")
        self.state = self._row.get()
        self.counts: Counter[str] = Counter()
        self.checkpoint = Checkpoint(now.isoformat(), full, last_entry=last_entry)
        self._seen, self._report, self._saved = bytearray(), report, time.monotonic()
        earlier = self.state.checkpoint and Checkpoint(**self.state.checkpoint)
        if (
            earlier
            and earlier.is_full >= full
            and now - datetime.fromisoformat(earlier.began) < RESUMABLE_FOR
        ):
            self.checkpoint, self._seen = earlier, bytearray(zlib.decompress(self.state.seen))
            self.counts["seen"] = self.state.records_seen

    def see(self, entry_ids: Iterable[int]) -> None:
        for pk in entry_ids:
            if pk <= self.checkpoint.last_entry:
                self._seen.extend(bytes(max(0, pk // 8 + 1 - len(self._seen))))
                self._seen[pk // 8] |= 1 << pk % 8

    def has_seen(self, pk: int) -> bool:
        return pk // 8 < len(self._seen) and bool(self._seen[pk // 8] & 1 << pk % 8)

    def advance(self, total: int | None = None) -> None:
        self.state.records_total = total or self.state.records_total
        if time.monotonic() - self._saved >= SAVE_SECONDS:
            self._save(timezone.now() + HOLD)
            if self._report:
                self._report(self.counts["seen"], self.state.records_total)

    def fail(self, message: str) -> None:
        # An upstream's own cursor may be what failed, so only an offset is gone on from.
        if isinstance(self.checkpoint.position, str):
            self.checkpoint.position = None
        self._save(None, error=message, finished_at=timezone.now())

    def finish(self) -> None:
        began = datetime.fromisoformat(self.checkpoint.began)
        whole = began if self.checkpoint.is_full else self.state.read_whole_at
        self._save(
            None,
            error="",
            finished_at=timezone.now(),
            covered_until=began,
            read_whole_at=whole,
            checkpoint=None,
            seen=b"",
        )

    def _save(self, held_until: datetime | None, **fields: object) -> None:
        current = {
            "checkpoint": asdict(self.checkpoint),
            "seen": zlib.compress(self._seen, 1),
            "records_seen": self.counts["seen"],
            "records_total": self.state.records_total,
        }
        if not self._row.filter(held_until=self._held_until).update(
            held_until=held_until, **current | fields
        ):
            raise Conflict("Another sync has taken over, since this one stalled.")
        self._held_until, self._saved = held_until or self._held_until, time.monotonic()
