"""Where a walk through a list has got to, and the encrypted cursor that carries that."""

import base64
import os
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from itertools import takewhile
from typing import NamedTuple

import orjson
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from django.utils.crypto import salted_hmac

from config.errors import InvalidParams
from gateway.call import Call
from tools.arguments import PAGING_ARGUMENTS
from tools.records import Position, RecordType, Row

# As many as a cursor has room for: imported records often share one time of creation.
TIES_KEPT = 150
# Every cursor of a list with no known order carries these, so they are few.
ANCHORS_KEPT = 24
NONCE_BYTES = 12
PADDED_TO = 48


class Mark(NamedTuple):
    """The last row passed. Offsets shift when rows are added; a place in the order does not."""

    order: str = ""
    # Fingerprints of the last rows passed that share that place. In a list with no known
    # order, every row does.
    ties: tuple[int, ...] = ()

    def moved_past(self, rows: list[Row], kind: RecordType) -> "Mark":
        if not rows:
            return self
        order, kept = kind.order or _no_order, _ties_kept(kind)
        last = order(rows[-1])
        tied = takewhile(lambda row: order(row) == last, reversed(rows[-kept:]))
        earlier = self.ties if last == self.order else ()
        return Mark(last, (*earlier, *reversed([_print(row, kind) for row in tied]))[-kept:])

    def rest_of(self, rows: list[Row], kind: RecordType) -> list[Row]:
        """Those of a page's rows that lie beyond the mark."""
        if not self.ties:
            return rows
        order = kind.order or _no_order
        start, end = (find(rows, self.order, key=order) for find in (bisect_left, bisect_right))
        passed = [n for n in range(start, end) if self.has_passed(rows[n], kind)]
        if passed and len(self.ties) == _ties_kept(kind):
            return rows[passed[-1] + 1 :]
        return [rows[n] for n in range(start, end) if n not in passed] + rows[end:]

    def has_passed(self, row: Row, kind: RecordType) -> bool:
        return _print(row, kind) in self.ties

    def may_lie_before(self, rows: list[Row], kind: RecordType) -> bool:
        """Whether the page before this one, in an ordered list, may hold rows not yet passed."""
        assert kind.order
        if not rows or (first := kind.order(rows[0])) > self.order:
            return True
        knows_every_tie = len(self.ties) < TIES_KEPT
        return first == self.order and knows_every_tie and not self.has_passed(rows[0], kind)


def _ties_kept(kind: RecordType) -> int:
    return TIES_KEPT if kind.order else ANCHORS_KEPT


def _no_order(row: Row) -> str:
    return ""


def _print(row: Row, kind: RecordType) -> int:
    return zlib.crc32(str(kind.key(row) if kind.key else row).encode())


class Bookmark(NamedTuple):
    mark: Mark = Mark()
    # The upstream page to read first, for each of the walk's queries.
    positions: Mapping[str, Position] = {}
    matches: int = 0


def seal(call: Call, bookmark: Bookmark) -> str:
    plain = orjson.dumps([*bookmark.mark, bookmark.positions, bookmark.matches])
    plain += b" " * (-len(plain) % PADDED_TO)
    nonce = os.urandom(NONCE_BYTES)
    return _text(nonce + _cipher().encrypt(nonce, plain, _binding(call)))


def bookmark_of(call: Call) -> Bookmark:
    if not (cursor := call.arguments.cursor):
        return Bookmark()
    try:
        sealed = base64.urlsafe_b64decode(cursor + "===")
        if _text(sealed) != cursor:
            raise ValueError
        plain = _cipher().decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], _binding(call))
    except (InvalidTag, ValueError):
        raise InvalidParams(
            "This cursor is not for this call. Send it unchanged, with the same arguments as "
            "before, or start again without it.",
            reason="cursor",
        ) from None
    order, ties, positions, matches = orjson.loads(plain)
    return Bookmark(Mark(order, tuple(ties)), positions, matches)


def _text(sealed: bytes) -> str:
    return base64.urlsafe_b64encode(sealed).rstrip(b"=").decode()


def _cipher() -> AESGCM:
    return AESGCM(salted_hmac("gateway.cursors", "", algorithm="sha256").digest())


def _binding(call: Call) -> bytes:
    arguments = call.arguments.model_dump_json(exclude=PAGING_ARGUMENTS)
    return f"{call.caller.policy.user.id} {call.tool.key} {arguments}".encode()
