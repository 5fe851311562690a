"""A call that has passed its grant and argument checks, and what its steps share."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.utils import timezone

from gateway.callers import Caller
from gateway.trail import Trail
from policies.scopes import Owners, Reach
from tools.http import Upstream
from tools.records import Entity, Row
from tools.shapes import Tool


@dataclass(slots=True)
class Call:
    caller: Caller
    tool: Tool
    arguments: Any
    upstream: Upstream
    trail: Trail
    started_at: datetime = field(default_factory=timezone.now)

    @property
    def maps_on_sight(self) -> bool:
        return self.caller.policy.rulebook.systems[self.tool.system].auto_map

    def reach(self, entity: Entity) -> Reach:
        return self.caller.policy.reach(self.tool.system, entity.name)

    def owners_of_rows(self, entity: Entity, rows: list[Row]) -> list[Owners | None]:
        return self.caller.map.owners_of_rows(
            self.tool.system, entity, rows, fetched_at=self.started_at, create=self.maps_on_sight
        )

    def owners_of_ids(self, entity: Entity, ids: Iterable[Any]) -> list[Owners | None]:
        return self.caller.map.owners_of_ids(
            self.tool.system, entity, ids, fetched_at=self.started_at, create=self.maps_on_sight
        )


@dataclass(slots=True)
class Result:
    """What a shape has found, before field policies."""

    data: Row | list[Row]
    # `next_cursor`, `total` and `incomplete`, for a list.
    paging: dict[str, Any] = field(default_factory=dict)
