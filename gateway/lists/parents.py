"""The present owners of the records that child rows belong to."""

from collections.abc import Iterable
from typing import Any

from gateway.call import Call
from gateway.lists.plans import FEW_QUERIES, is_map_complete, plan_list, scan_reach
from policies.scopes import Owners
from tools.records import Entity, PageRequest, Row


class Parents:
    """A child row does not say who owns its parent now, so the parent is read from the upstream."""

    def __init__(self, call: Call, entity: Entity, named: Owners | None) -> None:
        self._call, self._entity = call, entity
        self._needs_owners = not call.reach(entity).is_everything
        self._confirmed: dict[str, Owners | None] = {named.source_entity_id: named} if named else {}
        if self._needs_owners and named is None:
            self._read_likely_parents()

    def owners(self, ids: Iterable[Any]) -> list[Owners | None]:
        listed = list(ids)
        mapped = self._call.owners_of_ids(self._entity, listed)
        if not self._confirmed:
            return mapped
        return list(map(self._confirmed.get, map(str, listed), mapped))

    def confirm(self, parents: Iterable[Owners]) -> bool:
        """Fetch those not yet read in this call. Returns whether there were any."""
        ids = {parent.source_entity_id for parent in parents} - self._confirmed.keys()
        if not ids or not self._needs_owners:
            return False
        call, entity = self._call, self._entity
        self._note(call.upstream.each(lambda key: entity.get(call.upstream, key), ids))
        gone = list(ids - self._confirmed.keys())
        # A deleted record has no owner, unless its system goes on listing rows under it.
        kept = call.owners_of_ids(entity, gone) if entity.retired else map(Owners, gone)
        self._confirmed.update(zip(gone, kept, strict=True))
        return True

    def _read_likely_parents(self) -> None:
        """One page of the parents' list usually confirms them all, and shows new ones too."""
        call, entity = self._call, self._entity
        if not is_map_complete(call):
            for rows in scan_reach(call, entity):
                self._note(rows)
            return
        plan = plan_list(call, entity, call.reach(entity), entity.narrows_by)
        values = (plan.values or ()) if plan.is_long else [None]
        if len(values) <= FEW_QUERIES:
            requests = [PageRequest(entity.page_size, narrowed_to=value) for value in values]
            for page in call.upstream.each(lambda r: entity.scan(call.upstream, r), requests):
                self._note(page.rows)

    def _note(self, records: Iterable[Row | None]) -> None:
        rows = [record for record in records if record]
        ids = map(str, map(self._entity.key, rows))
        self._confirmed.update(zip(ids, self._call.owners_of_rows(self._entity, rows), strict=True))
