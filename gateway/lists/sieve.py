"""Decides the rows of a listing."""

from itertools import compress

from gateway.call import Call
from gateway.lists.parents import Parents
from gateway.lists.search import rows_matching
from policies.scopes import Owners, Reach
from tools.records import Row
from tools.shapes import Listing


class Sieve:
    def __init__(self, call: Call, listing: Listing, parent: Owners | None = None) -> None:
        self._call, self._listing = call, listing
        self._reach = call.reach(listing.entity)
        self._own = call.caller.policy.own(listing) if listing.own else None
        self._parents = Parents(call, listing.entity, parent) if listing.children else None
        self._record_key = listing.children.parent_key if listing.children else listing.entity.key
        self.words = (getattr(call.arguments, "q", None) or "").casefold().split()

    @property
    def wanted(self) -> Reach:
        """The records whose rows can pass."""
        return self._reach.within(self._own) if self._own else self._reach

    def take(self, rows: list[Row], room: int) -> tuple[list[Row], int | None]:
        """Up to `room` rows that pass, and the index of the next one that would, if any."""
        owners = self._owners(rows)
        visible = self._visible(owners)
        passing = self._passing(rows, owners, visible)
        while self._parents and self._parents.confirm(
            filter(None, (owners[n] for n in passing[: room + 1]))
        ):
            owners = self._owners(rows)
            visible = self._visible(owners)
            passing = self._passing(rows, owners, visible)
        stop = passing[room] if len(passing) > room else None

        trail, seen = self._call.trail, owners[:stop]
        missing = [] if all(seen) else [n for n, entry in enumerate(seen) if entry is None]
        trail.missing_ids += [str(self._record_key(rows[n]))[:255] for n in missing]
        trail.filtered_count += len(seen) - len(missing) - sum(visible[:stop])
        return [rows[n] for n in passing[:room]], stop

    def _owners(self, rows: list[Row]) -> list[Owners | None]:
        if self._parents:
            return self._parents.owners(map(self._record_key, rows))
        return self._call.owners_of_rows(self._listing.entity, rows)

    def _visible(self, owners: list[Owners | None]) -> list[bool]:
        verdicts, rules = _admitted(self._reach, owners)
        self._call.trail.rules.update(rules)
        return verdicts

    def _passing(
        self, rows: list[Row], owners: list[Owners | None], visible: list[bool]
    ) -> list[int]:
        call, listing = self._call, self._listing
        passing = list(compress(range(len(rows)), visible))
        if self._own:
            passing = list(compress(passing, _admitted(self._own, [owners[n] for n in passing])[0]))
        if keep := listing.keep:
            passing = [n for n in passing if keep(rows[n], call.arguments)]
        if self.words:
            fields = call.caller.policy.projection(call.tool)
            found = rows_matching(self.words, [rows[n] for n in passing], listing.returns, fields)
            passing = list(compress(passing, found))
        return passing


def _admitted(reach: Reach, owners: list[Owners | None]) -> tuple[list[bool], list[str]]:
    by_rule = reach.select(list(filter(None, owners)))
    if len(owners) in map(len, by_rule.values()):
        return [True] * len(owners), list(by_rule)
    admitted = set().union(*(map(id, entries) for entries in by_rule.values()))
    return list(map(admitted.__contains__, map(id, owners))), list(by_rule)
