"""Tries a declared system's entities on the real one, which is where a misspelt path shows."""

from collections.abc import Iterator, Mapping

from config.errors import UpstreamError
from tools.connectors.routes import Route, part
from tools.connectors.spec import EntitySpec
from tools.http import Upstream
from tools.records import UNSTATED, PageRequest, at


def try_entities(entities: Mapping[str, EntitySpec], upstream: Upstream) -> Iterator[str]:
    owned = {name: spec for name, spec in entities.items() if spec.owner is not None}
    if not owned:
        upstream.send("GET", "", expect=range(300, 500))
        yield "It answers, but it has no entity with an owner, so its key was not tried."
    for name, spec in owned.items():
        try:
            yield from (f"entities.{name}.{advice}" for advice in _try_entity(spec, upstream))
        except KeyError as error:
            raise UpstreamError(f"entities.{name}: the answer has no {error}.") from None


def _try_entity(spec: EntitySpec, upstream: Upstream) -> Iterator[str]:
    assert spec.scan
    assert spec.get
    every, one = Route(spec.scan), Route(spec.get)
    page = every.page(upstream, {}, PageRequest(every.page_size))
    if not page.rows:
        yield "scan: the list is empty, so its fields were not tried."
        return
    if page.next is not None:
        every.page(upstream, {}, PageRequest(every.page_size, page.next))
    elif len(page.rows) == every.page_size:
        yield "scan.paging: a full page was also the last. Check that none follows."
    record = one.record_in(one.send(upstream, {"id": part(page.rows[0], str(spec.id))}))
    for attribute, path in (spec.owner or {}).items():
        if all(at(path)(row) is UNSTATED for row in [*page.rows, record]):
            raise UpstreamError(f"owner.{attribute}: no row has `{path}`. Correct the path.")
