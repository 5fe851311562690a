"""Checking the rows against their seals, and the seals against each other and the keys."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, zip_longest

from django.db import DataError, connection, transaction

from audit.chain import MARK, accepted_by, is_intact, is_signed, marks_of, next_seal
from audit.log import Author, Event, append
from audit.models import AuditLog, Seal
from audit.rows import Line, read_lines
from audit.sealing import ROWS_PER_SEAL, announce, latest_seal, lock_latest_seal
from config.database import run_statement
from config.errors import GatewayError, InvalidParams

# A seal, and the rows that are now found in its span of ids.
Batch = tuple[Seal, list[Line]]

SEALS_PER_PAGE = 200
_CHECKPOINT = re.compile(r"([1-9][0-9]{0,17}):([0-9a-f]{64})")
_MALFORMED = {
    "postgresql": "at NOT BETWEEN '1970-01-01' AND '9999-01-01'",
    "sqlite": """datetime(at, '+0 days') IS NOT substr(at, 1, 19) OR typeof(marks) != 'blob'
        OR typeof(last_row) != 'integer' OR vouches NOT IN (0, 1)
        OR typeof(archived_seal) != 'integer' OR typeof(archived_row) != 'integer'
        OR 'blob' IN (typeof(previous), typeof(accepted), typeof(signature), typeof(digest))""",
}


class BrokenLog(GatewayError):
    """The first thing in the log that is not as it was sealed."""


class Unsigned(BrokenLog):
    """Seals that no known key has signed."""


@dataclass(frozen=True, slots=True)
class Report:
    rows: int
    seals: int
    unsealed: int
    head: Seal | None


@dataclass
class Walk:
    """Checks batches in order, raising `BrokenLog` at the first fault."""

    head: Seal | None
    checkpoints: Sequence[tuple[int, str]] = ()
    first: Seal | None = None
    last: Seal | None = None
    rows: int = 0
    # The start of a run of seals for which no key or checkpoint has spoken yet.
    unproven: Seal | None = None

    def __post_init__(self) -> None:
        self._accepted = accepted_by(self.head)

    def check(self, seal: Seal, lines: list[Line]) -> None:
        self.check_link(seal)
        if (found := marks_of(lines)) != (sealed := bytes(seal.marks)):
            raise BrokenLog(f"{_first_difference(sealed, found)} (seal {seal.number}).")
        self.rows += len(lines)

    def check_link(self, seal: Seal) -> None:
        if self.head and not self.last and seal.number > self.head.archived_seal + 1:
            raise _missing_seal(self.head.archived_seal + 1, self.head.archived_row)
        if self.last and seal.number != self.last.number + 1:
            raise _missing_seal(self.last.number + 1, self.last.last_row)
        if not is_intact(seal):
            raise BrokenLog(f"Seal {seal.number} was changed.")
        if self.last and seal.previous != self.last.digest:
            raise BrokenLog(f"Seal {self.last.number} was replaced: the next does not follow it.")
        kept = {digest for number, digest in self.checkpoints if number == seal.number}
        if kept - {seal.digest}:
            raise BrokenLog(
                f"Seal {seal.number} differs from its checkpoint: the log was rewritten at or "
                f"before row {seal.last_row}, or the checkpoint is of another log."
            )
        if not seal.vouches:
            self.require_proof()
        is_proven = kept or seal.checkpoint in self._accepted or is_signed(seal)
        self.unproven = None if is_proven else self.unproven or seal
        self.first, self.last = self.first or seal, seal

    def require_proof(self) -> None:
        if self.unproven and self.last:
            raise Unsigned(
                f"Seals {self.unproven.number} to {self.last.number} (up to row "
                f"{self.last.last_row}) are not signed with SECRET_KEY or a fallback. They are "
                "forged, or their key was dropped too soon: put it in SECRET_KEY_FALLBACKS, or "
                f"give the checkpoint of seal {self.last.number} that you kept to `audit accept`."
            )


def verify(
    checkpoints: Iterable[str] = (),
    *,
    archives: Iterable[Batch] = (),
    progress: Callable[[int], None] = lambda rows: None,
) -> Report:
    """Raises `BrokenLog`. `archives` are checked too, as the start of the same chain."""
    kept = [_parse_checkpoint(text) for text in checkpoints]
    with _naming_malformed_seals():
        while True:
            head = latest_seal()
            try:
                return _verify(Walk(head, kept), archives, progress)
            except BrokenLog:
                # Retention may have taken the oldest rows from under the walk.
                now = latest_seal()
                if not (head and now and now.archived_seal > head.archived_seal):
                    raise


@contextmanager
def _naming_malformed_seals() -> Iterator[None]:
    """A seal that was edited by hand may hold what cannot even be read or hashed."""
    try:
        yield
    except (AttributeError, TypeError, ValueError, DataError):
        query = f"SELECT min(number) FROM audit_seal WHERE {_MALFORMED[connection.vendor]}"
        [(number,)] = run_statement(query)
        if number is None:
            raise
        raise BrokenLog(f"Seal {number} was changed.") from None


def accept(checkpoints: Iterable[str]) -> Seal:
    """If the log verifies against these, let them stand from now on for the key that made them."""
    given = [text.strip() for text in checkpoints]
    verify(given)
    with transaction.atomic():
        new = next_seal(lock_latest_seal(), accept=given)
        new.save(force_insert=True)
        append(Event(Author("command"), "accept", meta={"checkpoints": given}))
    announce(new)
    return new


def stored_batches(head: Seal) -> Iterator[Batch]:
    """What the database holds up to `head`. Rows are read across seals, which may be tiny."""
    lines = read_lines(AuditLog.objects.filter(id__lte=head.last_row))
    ahead = next(lines, None)
    for seal in stored_seals(head):
        batch: list[Line] = []
        # One row more than a seal can hold is enough to show what is wrong.
        while ahead and ahead[0] <= seal.last_row and len(batch) <= ROWS_PER_SEAL:
            batch.append(ahead)
            ahead = next(lines, None)
        yield seal, batch


def stored_seals(head: Seal, after: int = 0) -> Iterator[Seal]:
    seals = Seal.objects.filter(number__lte=head.number).order_by("number")
    while page := list(seals.filter(number__gt=after)[:SEALS_PER_PAGE]):
        yield from page
        after = page[-1].number


def _verify(walk: Walk, archives: Iterable[Batch], progress: Callable[[int], None]) -> Report:
    head = walk.head
    archived = head.archived_seal if head else 0
    # An archive whose rows are still in the database is left over from an interrupted run.
    old = (batch for batch in archives if batch[0].number <= archived)
    for seal, lines in chain(old, stored_batches(head) if head else ()):
        walk.check(seal, lines)
        progress(walk.rows)
    if walk.last != head:
        raise BrokenLog("The newest seal was removed, or has an impossible number.")
    walk.require_proof()
    sealed = head.last_row if head else 0
    for number, digest in walk.checkpoints:
        if not walk.first or not walk.last or number > walk.last.number:
            raise BrokenLog(
                f"The log was cut off: seal {number} is gone, and what was sealed after row "
                f"{sealed} has been removed or unsealed."
            )
        if number < walk.first.number - 1:
            raise InvalidParams(
                f"Seal {number} has been archived. Give a newer checkpoint, or add --archives."
            )
        if number == walk.first.number - 1 and digest != walk.first.previous:
            raise BrokenLog(f"Seal {walk.first.number} does not follow the checkpoint.")
    seals = walk.last.number - walk.first.number + 1 if walk.first and walk.last else 0
    return Report(walk.rows, seals, AuditLog.objects.filter(id__gt=sealed).count(), head)


def _parse_checkpoint(text: str) -> tuple[int, str]:
    if not (match := _CHECKPOINT.fullmatch(text.strip())):
        raise InvalidParams("A checkpoint is a seal's number, a colon and 64 hex digits.")
    return int(match[1]), match[2]


def _missing_seal(number: int, after_row: int) -> BrokenLog:
    return BrokenLog(f"Seal {number} was removed: it covered the rows after row {after_row}.")


def _first_difference(sealed: bytes, found: bytes) -> str:
    pairs = zip_longest(MARK.iter_unpack(sealed), MARK.iter_unpack(found))
    was, now = next((was, now) for was, now in pairs if was != now)
    if was and now and was[0] == now[0]:
        return f"Row {was[0]} was changed"
    if was and (not now or was[0] < now[0]):
        return f"Row {was[0]} was removed"
    return f"Row {now[0]} was inserted"
