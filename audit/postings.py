"""An index from a record to the rows that mention it, written after the rows are sealed.

A database index over up to 500 ids a row would be paid for by every call. Here a mention costs
four bytes: 20 bits of the record's hash and the row's place in its chapter. Eight more bits choose
the bucket, so a search reads a 256th of the index. It may name too many rows, never too few.
"""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from zlib import crc32

from django.db.models import Max, Sum
from django.db.models.functions import Length

from audit.models import Posting

CHAPTER_SPAN = 4096
_PLACE = CHAPTER_SPAN - 1
_HASH = 0xFFFFFFFF ^ _PLACE
_RECORD_BUCKETS = 256
BUCKETS = range(_RECORD_BUCKETS + 2)

# Past this many rows, reading the log finds a page of them sooner than listing them all would.
MOST_CANDIDATES = 100_000


@dataclass(frozen=True, slots=True)
class Term:
    bucket: int
    hash: int = 0

    @classmethod
    def of_record(cls, record: str) -> "Term":
        code = crc32(record.encode())
        return cls(code % _RECORD_BUCKETS, code & _HASH)


FILTERED, MASKED = Term(_RECORD_BUCKETS), Term(_RECORD_BUCKETS + 1)


class ChapterIndex:
    def __init__(self, chapter: int) -> None:
        self._chapter = chapter
        self._buckets = [array("I") for _ in BUCKETS]

    def add_records(self, row: int, records: Iterable[object]) -> None:
        # `Term.of_record`, unrolled: this runs for every id that was ever disclosed.
        buckets, place = self._buckets, row & _PLACE
        for code in map(crc32, map(str.encode, map(str, records))):
            buckets[code % _RECORD_BUCKETS].append(code & _HASH | place)

    def add(self, row: int, term: Term) -> None:
        self._buckets[term.bucket].append(term.hash | row & _PLACE)

    def postings(self) -> list[Posting]:
        return [
            Posting(bucket=bucket, chapter=self._chapter, entries=entries.tobytes())
            for bucket, entries in enumerate(self._buckets)
            if entries
        ]


def candidates(term: Term) -> list[int] | range:
    """The rows in closed chapters that may have the term: a range of ids, if they are many."""
    postings = Posting.objects.filter(bucket=term.bucket)
    if term in (FILTERED, MASKED):
        whole = postings.aggregate(size=Sum(Length("entries"), default=0), last=Max("chapter"))
        if whole["size"] > 4 * MOST_CANDIDATES:
            return range((whole["last"] + 1) * CHAPTER_SPAN)
    found: list[int] = []
    low, high = term.hash, term.hash + _PLACE
    for chapter, entries in postings.order_by("-chapter").values_list("chapter", "entries"):
        start = chapter * CHAPTER_SPAN - low
        found += [start + entry for entry in array("I", bytes(entries)) if low <= entry <= high]
        if len(found) > MOST_CANDIDATES:
            return range(max(found) + 1)
    return found
