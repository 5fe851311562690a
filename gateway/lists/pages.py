"""Walks a list until the caller's page is full, the list ends or the call's budget runs out."""

import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from config.errors import UpstreamTimeout
from gateway.call import Call, Result
from gateway.lists.cursors import Bookmark, bookmark_of, seal
from gateway.lists.plans import Plan, plan_list
from gateway.lists.sieve import Sieve
from gateway.lists.sources import Index, Query, Source, Streams, within_budget
from policies.models import IdentityMap
from policies.scopes import Owners, Reach
from tools.records import Page, RecordType, Row
from tools.shapes import Grouping, Listing

INCOMPLETE = (
    "The list is long and has not been read to its end, so there may be more matches. "
    "Call again with `cursor` set to `next_cursor` to go on."
)

Take = Callable[[list[Row], int], tuple[list[Row], int | None]]


def visible_page(call: Call, listing: Listing, parent: Owners | None) -> Result:
    bookmark = bookmark_of(call)
    if listing.grouping and (by := listing.grouping.by(call.arguments)):
        return _page_of_groups(call, listing.grouping, by, every_visible_row(call, listing, parent))
    sieve = Sieve(call, listing, parent)
    source = _source(call, listing, sieve, parent, bookmark, call.arguments.limit)
    rows, paging = _walk(call, source, sieve.take, bookmark)
    _note_ids(call, listing, rows)
    if listing.children and (key := listing.returns.key):
        call.trail.child_ids = list(map(key, rows))
    return Result(rows, paging)


def every_visible_row(call: Call, listing: Listing, parent: Owners | None = None) -> list[Row]:
    """For a sum, which must never come from part of a list."""
    sieve, rows = Sieve(call, listing, parent), []
    source = _source(call, listing, sieve, parent, Bookmark(), sys.maxsize)
    for _ in within_budget(source):
        rows += sieve.take(source.read(sys.maxsize), sys.maxsize)[0]
    if not source.is_finished:
        message = "There are too many rows to add up in one call. Ask for a shorter period."
        raise UpstreamTimeout(message, reason="budget")
    _note_ids(call, listing, rows)
    return rows


def page_of(call: Call, kind: RecordType, rows: list[Row]) -> Result:
    """A page of rows that are all at hand and all visible."""
    bookmark = bookmark_of(call)
    source = Streams(call.upstream, kind, {"": Query(lambda *_: Page(rows))}, len(rows), bookmark)
    return Result(
        *_walk(
            call,
            source,
            lambda part, room: (part[:room], room if len(part) > room else None),
            bookmark,
        )
    )


def _walk(
    call: Call, source: Source, take: Take, bookmark: Bookmark
) -> tuple[list[Row], dict[str, object]]:
    rows: list[Row] = []
    stop = None
    # It looks for one match beyond the page, so that hidden rows never decide `next_cursor`.
    for _ in within_budget(source):
        room = call.arguments.limit - len(rows)
        taken, stop = take(source.read(room + 1), room)
        rows += taken
        if stop is not None:
            break
    matches = bookmark.matches + len(rows)
    if stop is None and source.is_finished:
        return rows, {"next_cursor": None, "total": matches, "incomplete": None}
    cursor = seal(call, Bookmark(*source.place(stop), matches))
    return rows, {
        "next_cursor": cursor,
        "total": None,
        "incomplete": INCOMPLETE if stop is None else None,
    }


def _source(
    call: Call,
    listing: Listing,
    sieve: Sieve,
    parent: Owners | None,
    bookmark: Bookmark,
    limit: int,
) -> Source:
    entity, wanted, kind = listing.entity, sieve.wanted, listing.returns
    plan = Plan(is_long=False)
    if parent is None and kind.order and (listing.narrows_by or listing.row_from_record):
        can_index = listing.row_from_record is not None
        plan = plan_list(call, entity, wanted, listing.narrows_by, can_index=can_index)
    if plan.by_index and listing.row_from_record:
        places = _places(call, listing, wanted)
        return Index(call.upstream, entity, listing.row_from_record, places, bookmark)

    def query(arguments: object, value: str | None = None) -> Query:
        return Query(lambda upstream, request: listing.fetch(upstream, arguments, request), value)

    if plan.values is not None:
        queries = {f"={value}": query(call.arguments, value) for value in plan.values}
    elif plan.is_long and listing.split and len(parts := listing.split(call.arguments)) > 1:
        queries = {str(n): query(part) for n, part in enumerate(parts)}
    else:
        queries = {"": query(call.arguments)}
    size = listing.page_size or entity.page_size
    # When nearly every row will pass, a page just larger than the caller's is enough.
    is_dense = (wanted.is_everything or plan.values or parent) and not sieve.words
    is_short = is_dense and kind.order and not bookmark.mark.ties
    return Streams(
        call.upstream, kind, queries, size, bookmark, min(limit + 1, size) if is_short else None
    )


def _places(call: Call, listing: Listing, wanted: Reach) -> list[tuple[str, str]]:
    entity = listing.entity
    visible = IdentityMap.objects.of(call.tool.system, entity.name).in_reach(wanted)
    places = visible.values_list("sort_key", "source_entity_id")
    # An entry that an admin made has no place in the order until its record is first read.
    if unplaced := [key for order, key in places if not order]:
        records = call.upstream.each(lambda key: entity.get(call.upstream, key), unplaced)
        call.owners_of_rows(entity, list(filter(None, records)))
        places = places.all()
    return [place for place in places if place[0]]


def _note_ids(call: Call, listing: Listing, rows: list[Row]) -> None:
    if listing.children:
        call.trail.ids = list(dict.fromkeys(map(str, map(listing.children.parent_key, rows))))
    else:
        call.trail.ids = [str(key) for key in map(listing.entity.key, rows)]


def _page_of_groups(call: Call, grouping: Grouping, by: tuple[str, ...], rows: list[Row]) -> Result:
    def place(row: Row) -> str:
        return "\0".join(str(row.get(name)) for name in by)

    groups = defaultdict(list)
    for row in rows:
        groups[place(row)].append(row)
    totals = [
        {name: members[0].get(name) for name in by} | grouping.total(members)
        for _, members in sorted(groups.items())
    ]
    return page_of(call, replace(call.tool.shape.returns, key=place, order=place), totals)
