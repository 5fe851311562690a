"""The hashes and signatures of seals."""

import hmac
import struct
from collections.abc import Iterable
from datetime import UTC
from hashlib import sha256

from django.conf import settings
from django.utils import timezone

from audit.models import Seal
from audit.rows import Line

# A row's id, and the first 24 bytes of its line's SHA-256.
MARK = struct.Struct(">q24s")


def marks_of(lines: Iterable[Line]) -> bytes:
    return b"".join([MARK.pack(pk, sha256(line).digest()) for pk, line in lines])


def next_seal(
    head: Seal | None,
    marks: bytes = b"",
    *,
    archived: Seal | None = None,
    accept: Iterable[str] = (),
) -> Seal:
    """The signed, unsaved seal after `head`. `archived` is the last seal that may now go."""
    seal = Seal(number=1, last_row=0, vouches=True, archived_seal=0, archived_row=0)
    if head:
        seal.number, seal.previous, seal.last_row = head.number + 1, head.digest, head.last_row
        seal.archived_seal, seal.archived_row = head.archived_seal, head.archived_row
        # Without this check, the next honest seal would lend its signature to a rewritten chain.
        seal.vouches = is_intact(head) and is_signed(head)
        seal.accepted = " ".join(sorted({*accepted_by(head), *accept}))
    if marks:
        seal.last_row = MARK.unpack(marks[-MARK.size :])[0]
    if archived:
        seal.archived_seal, seal.archived_row = archived.number, archived.last_row
    seal.at, seal.marks = timezone.now(), marks
    seal.signature = _signature(_statement(seal), settings.SECRET_KEY)
    seal.digest = _digest(seal)
    return seal


def is_intact(seal: Seal) -> bool:
    """Whether the digest fits the rest. This needs no key, so it outlives every key."""
    return seal.digest == _digest(seal)


def is_signed(seal: Seal, *, fallbacks: bool = True) -> bool:
    keys = [settings.SECRET_KEY, *(settings.SECRET_KEY_FALLBACKS if fallbacks else ())]
    statement, given = _statement(seal), seal.signature.encode()
    return any(hmac.compare_digest(given, _signature(statement, key).encode()) for key in keys)


def accepted_by(head: Seal | None) -> list[str]:
    return head.accepted.split() if head and head.accepted and is_signed(head) else []


def _statement(seal: Seal) -> str:
    at = seal.at.astimezone(UTC).isoformat(timespec="milliseconds")
    return (
        f"{seal.number} {at} {seal.last_row} {sha256(seal.marks).hexdigest()} {seal.previous} "
        f"{seal.vouches:d} {seal.archived_seal} {seal.archived_row} {seal.accepted}"
    ).rstrip()


def _signature(statement: str, secret: str) -> str:
    key = hmac.digest(secret.encode(), b"enterprise-gateway audit seal", "sha256")
    return hmac.digest(key, statement.encode(), "sha256").hex()


def _digest(seal: Seal) -> str:
    return sha256(f"{_statement(seal)} {seal.signature}".encode()).hexdigest()
