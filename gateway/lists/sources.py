"""Where a walk gets its rows: in the list's order, each once, whoever may see them."""

import time
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from operator import itemgetter
from typing import NamedTuple, Protocol

from gateway.lists.cursors import Bookmark, Mark
from tools.http import Upstream
from tools.records import Entity, Page, PageRequest, Position, RecordType, Row

READS_PER_CALL = 50
SECONDS_PER_CALL = 10.0
RECORDS_PER_READ = 32
# In a bookmark, the name of the position before that of a list with no known order.
BEFORE = "<"

Place = tuple[Mark, dict[str, Position]]


class Source(Protocol):
    @property
    def is_finished(self) -> bool: ...

    def read(self, wanted: int) -> list[Row]:
        """The next rows. `wanted` is how many the walk still needs."""

    def place(self, rows_used: int | None = None) -> Place:
        """Where to go on from, after that many rows of the last read, or all of them."""


def within_budget(source: Source) -> Iterator[None]:
    """Yields once for each read that one call may make, until the source is finished."""
    ends = time.monotonic() + SECONDS_PER_CALL
    for _ in range(READS_PER_CALL):
        if source.is_finished or time.monotonic() > ends:
            return
        yield


class Query(NamedTuple):
    fetch: Callable[[Upstream, PageRequest], Page]
    narrowed_to: str | None = None


@dataclass
class _Stream:
    query: Query
    # The page to fetch next, and the one that `waiting` came from.
    next: Position | None
    start: Position | None
    is_resuming: bool
    has_more: bool = True
    waiting: list[Row] = field(default_factory=list)


class Streams:
    """Upstream pages of one query, or of several merged into the list's order."""

    def __init__(
        self,
        upstream: Upstream,
        kind: RecordType,
        queries: Mapping[str, Query],
        page_size: int,
        bookmark: Bookmark = Bookmark(),  # noqa: B008
        first_size: int | None = None,
    ) -> None:
        self._upstream, self._kind, self._page_size = upstream, kind, page_size
        self._size = first_size or page_size
        self._mark = bookmark.mark
        self._rows: list[Row] = []
        self._before = bookmark.positions.get(BEFORE)
        self._streams = {}
        for name, query in queries.items():
            position = bookmark.positions.get(name)
            self._streams[name] = _Stream(query, position, position, position is not None)

    @property
    def is_finished(self) -> bool:
        return not any(stream.has_more or stream.waiting for stream in self._streams.values())

    def read(self, wanted: int) -> list[Row]:
        self._mark = self._mark.moved_past(self._rows, self._kind)
        streams = list(self._streams.values())
        self._upstream.each(self._fill, [s for s in streams if s.has_more and not s.waiting])
        self._size = self._page_size
        order = self._kind.order
        if len(streams) == 1 or order is None:
            self._rows, streams[0].waiting = streams[0].waiting, []
            return self._rows
        # A row is safe to hand on when no unread page can hold one that comes before it.
        ends = (order(s.waiting[-1]) if s.waiting else "" for s in streams if s.has_more)
        horizon = min(ends, default=None)
        self._rows = []
        for stream in streams:
            safe = None if horizon is None else bisect_right(stream.waiting, horizon, key=order)
            self._rows += stream.waiting[:safe]
            del stream.waiting[:safe]
        if key := self._kind.key:
            # Queries overlap when the upstream ignores a filter, or a row moves between them.
            self._rows = list({key(row): row for row in self._rows}.values())
        self._rows.sort(key=order)
        return self._rows

    def _fill(self, stream: _Stream) -> None:
        page = self._fetch(stream, stream.next)
        if not self._kind.order:
            if stream.is_resuming:
                page = self._page_with_mark(stream, page)
            else:
                self._before = stream.start
        start = stream.start = page.start
        offset = start if stream.is_resuming and isinstance(start, int) else 0
        # Rows that have left the list since pull the rest forward, onto earlier pages.
        if offset and self._kind.order and self._mark.may_lie_before(page.rows, self._kind):
            stream.next = max(0, offset - self._size)
            return
        stream.is_resuming = False
        stream.waiting = self._mark.rest_of(page.rows, self._kind)
        stream.next, stream.has_more = page.next, page.next is not None

    def _fetch(self, stream: _Stream, position: Position | None) -> Page:
        request = PageRequest(self._size, position, stream.query.narrowed_to)
        return stream.query.fetch(self._upstream, request)

    def _page_with_mark(self, stream: _Stream, page: Page) -> Page:
        """With no order to go by, the last rows passed are looked for, nearest first."""
        for before, found in self._pages_around(stream, page):
            if any(self._mark.has_passed(row, self._kind) for row in found.rows):
                self._before = before
                return found
        return page

    def _pages_around(self, stream: _Stream, page: Page) -> Iterator[tuple[Position | None, Page]]:
        """Pages, each with the position before it where that is known."""
        yield self._before, page
        if self._before:
            yield None, self._fetch(stream, self._before)
        if page.next is not None:
            yield page.start, self._fetch(stream, page.next)
        before, position = None, None
        for _ in within_budget(self):
            yield before, (earlier := self._fetch(stream, position))
            if earlier.next in (None, page.start):
                return
            before, position = position, earlier.next

    def place(self, rows_used: int | None = None) -> Place:
        positions = {name: s.start for name, s in self._streams.items() if s.start}
        if self._before:
            positions[BEFORE] = self._before
        return self._mark.moved_past(self._rows[:rows_used], self._kind), positions


_INDEX_ENTRY = RecordType(name="entry", fields=(), key=itemgetter("id"), order=itemgetter("order"))


class Index:
    """Records fetched one by one, in the order that the identity map has noted for them."""

    def __init__(
        self,
        upstream: Upstream,
        entity: Entity,
        as_row: Callable[[Row], Row],
        places: list[tuple[str, str]],
        bookmark: Bookmark,
    ) -> None:
        self._upstream, self._entity, self._as_row = upstream, entity, as_row
        self._mark = bookmark.mark
        entries = [{"order": order, "id": key} for order, key in sorted(places)]
        self._waiting = self._mark.rest_of(entries, _INDEX_ENTRY)
        self._found: list[Row] = []
        self._tried: list[Row] = []

    @property
    def is_finished(self) -> bool:
        return not self._waiting

    def read(self, wanted: int) -> list[Row]:
        count = RECORDS_PER_READ if self._tried else min(wanted, RECORDS_PER_READ)
        self._mark, _ = self.place()
        self._tried, self._waiting = self._waiting[:count], self._waiting[count:]
        records = self._upstream.each(
            lambda entry: self._entity.get(self._upstream, entry["id"]), self._tried
        )
        self._found = [entry for entry, record in zip(self._tried, records, strict=True) if record]
        return [self._as_row(record) for record in records if record]

    def place(self, rows_used: int | None = None) -> Place:
        passed = self._tried if rows_used is None else self._found[:rows_used]
        return self._mark.moved_past(passed, _INDEX_ENTRY), {}
