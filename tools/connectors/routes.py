"""Makes a declared request, and finds the record or the rows in its answer."""

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl

import orjson

from config.errors import UpstreamRejected
from tools.connectors.spec import PLACEHOLDER, ROOT, Paging, Request, ToolSpec
from tools.http import Reply, Upstream
from tools.records import UNSTATED, Page, PageRequest, Row, at, one_row, row_list

Values = Mapping[str, Any]
# What servers say of an id that is malformed, unknown or deleted.
NO_RECORD = (400, 404, 410, 422)
# What `paging.next` finds on the last page. False stands for 0 as well.
NO_MORE = (UNSTATED, None, False, "")


def part(answer: Any, place: str) -> Any:
    if (value := answer if place == ROOT else at(place)(answer)) is UNSTATED:
        raise KeyError(place)
    return value


@dataclass(frozen=True)
class Route:
    spec: Request

    @property
    def page_size(self) -> int:
        return self.spec.paging.size if self.spec.paging else 100

    def send(
        self,
        upstream: Upstream,
        values: Values,
        paging: Values | None = None,
        expect: tuple[int, ...] = (),
    ) -> Reply:
        spec = self.spec
        tool = spec if isinstance(spec, ToolSpec) else None
        query: dict[str, Any] = {}
        body: dict[str, Any] = {}
        for name, value in values.items():
            if value is not None and name not in spec.placeholders:
                in_body = spec.has_body and not (tool and name in tool.in_query)
                (body if in_body else query)[tool.send_as.get(name, name) if tool else name] = value
        (body if spec.has_body else query).update(paging or {})
        rejects = tool.rejects if tool else {}
        reply = upstream.send(
            spec.method,
            PLACEHOLDER.sub("{}", spec.path or ""),
            *(_as_text(values[name]) for name in spec.placeholders),
            query={name: _as_text(value) for name, value in (query | spec.query).items()},
            json=body | spec.body if spec.has_body else None,
            only_reads=tool is None or tool.stated_effect == "read",
            expect=(*expect, *rejects),
        )
        if reply.status in rejects:
            raise UpstreamRejected(rejects[reply.status], reason=f"HTTP {reply.status}")
        return reply

    def record_in(self, reply: Reply) -> Row:
        return one_row(part(reply.json(), self.spec.record))

    def page(self, upstream: Upstream, values: Values, request: PageRequest) -> Page:
        paging = self.spec.paging
        if paging is None:
            return Page(self._rows_in(self.send(upstream, values).json()))
        size = {paging.size_parameter: request.size} if paging.size_parameter else {}
        if paging.style != "cursor":
            return self._counted_page(upstream, values, request, paging, size)
        # Kept as JSON: a number must go back as a number, but a position that is one is an offset.
        position = request.position
        cursor = {} if position is None else {paging.parameter: orjson.loads(str(position))}
        answer = self.send(upstream, values, cursor | size).json()
        rows = self._rows_in(answer)
        found = _next_cursor(answer, rows, paging)
        following = None if found is None else orjson.dumps(found).decode()
        if following is not None and following == position:
            if rows:
                raise ValueError("the cursor does not move")
            following = None
        return Page(rows, position, following)

    def _counted_page(
        self, upstream: Upstream, values: Values, request: PageRequest, paging: Paging, size: Values
    ) -> Page:
        # Pages and rows passed, and a fingerprint of the last page, to tell one that repeats.
        pages, passed, last = map(int, str(request.position or "0:0:0").split(":"))
        place = pages + paging.first_page if paging.style == "page" else passed
        # Some servers answer 404 past the last page. That is the end only if no other is stated.
        may_overrun = pages and not (paging.total or paging.next)
        expect = (404,) if may_overrun else ()
        reply = self.send(upstream, values, {paging.parameter: place, **size}, expect)
        if reply.status == 404:
            return Page([], request.position)
        answer = reply.json()
        rows = self._rows_in(answer)
        fingerprint = zlib.crc32(repr(rows).encode())
        if rows and fingerprint == last:
            if may_overrun and len(rows) < request.size:
                return Page([], request.position)
            # A whole page of new rows, added since the last was read, looks the same.
            earlier = place - (1 if paging.style == "page" else len(rows))
            again = self.send(upstream, values, {paging.parameter: earlier, **size})
            if self._rows_in(again.json()) == rows:
                raise ValueError("the upstream ignores the paging parameter")
        passed += len(rows)
        count = int(part(answer, paging.total)) if paging.total else None
        # A short page is not the end: the server may cap the size below what was asked.
        has_more = bool(rows) and (count is None or passed < count)
        if paging.next:
            has_more = at(paging.next)(answer) not in NO_MORE
        following = f"{pages + 1}:{passed}:{fingerprint}" if has_more else None
        return Page(rows, request.position, following, count)

    def every_row(self, upstream: Upstream, values: Values) -> Iterator[Row]:
        page = self.page(upstream, values, PageRequest(self.page_size))
        yield from page.rows
        while page.next is not None:
            page = self.page(upstream, values, PageRequest(self.page_size, page.next))
            yield from page.rows

    def _rows_in(self, answer: Any) -> list[Row]:
        rows, paging = part(answer, self.spec.rows or ROOT), self.spec.paging
        # Null may also be a failure sent with a 200, and the sync would then forget every record.
        if rows is None and paging and paging.total and part(answer, paging.total) == 0:
            return []
        return row_list(rows)


def _next_cursor(answer: Any, rows: list[Row], paging: Paging) -> int | str | None:
    value = at(str(paging.next))(answer)
    if value in (*NO_MORE, "0"):
        return None
    if paging.from_row:
        value = part(rows[-1], paging.from_row)
    if type(value) is int:
        return value
    if not isinstance(value, str):
        raise TypeError("the cursor is neither text nor a whole number")
    # A link to the next page is never followed, since the key would go with it.
    address, mark, query = value.partition("?")
    linked = dict(parse_qsl(query.partition("#")[0]))
    if paging.parameter in linked or (mark and address.startswith(("http://", "https://", "/"))):
        return linked[paging.parameter]
    return value


def _as_text(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_as_text, value))
    return str(value).lower() if isinstance(value, bool) else value
