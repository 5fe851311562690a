"""Chooses how to read a long list. A plan only saves requests: every row is still decided."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from gateway.call import Call
from gateway.lists.sources import Query
from policies.models import IdentityMap
from policies.models.identity import STATED_COLUMNS, EntryQuerySet
from policies.scopes import PERSON_ATTRIBUTES, Alternative, Reach
from tools.records import Entity

FEW_QUERIES = 3
MOST_QUERIES = 30
MOST_INDEXED = 2_000
MOST_UNPLACED = 20
# A scan is taken to be cheaper than single requests once a page holds this many wanted rows.
DENSE_ROWS_PER_PAGE = 4
# No upstream states these, so the map knows every record that has them.
MAP_ONLY_ATTRIBUTES = ("source_entity_id", "tenant_id", "owner_user_id", "visibility_level")


@dataclass(frozen=True, slots=True)
class Plan:
    is_long: bool
    # The values to narrow the upstream's list to, one query each. None is a plain scan.
    values: tuple[str, ...] | None = None
    by_index: bool = False


def plan_list(
    call: Call, entity: Entity, reach: Reach, narrows_by: str | None, *, can_index: bool = False
) -> Plan:
    system, view = call.caller.policy.rulebook.systems[call.tool.system], call.caller.map
    entries = partial(IdentityMap.objects.of, system.key, entity.name)
    if not view.remembered(entity, lambda: _has_more_than(entries(), entity.page_size)):
        return Plan(is_long=False)
    if reach.is_everything or not entity.order:
        return Plan(is_long=True)
    # Until its first sync, a map that fills itself knows only the records that calls have met.
    is_complete = system.last_sync is not None or not system.auto_map
    if narrows_by == "parent":
        return _plan_children(entity, entries(), reach) if is_complete else Plan(is_long=True)
    return view.remembered(
        (entity, reach, narrows_by, can_index, is_complete),
        lambda: _plan(system.key, entity, entries(), reach, narrows_by, can_index, is_complete),
    )


def plan_scan(call: Call, entity: Entity) -> dict[str, Query]:
    """The queries of an entity's own list that hold every record in the caller's reach."""
    values = plan_list(call, entity, call.reach(entity), entity.narrows_by).values
    return {str(v): Query(entity.scan, v) for v in ([None] if values is None else values)}


def _plan(
    system: str,
    entity: Entity,
    entries: EntryQuerySet,
    reach: Reach,
    narrows_by: str | None,
    can_index: bool,
    is_complete: bool,
) -> Plan:
    prefix = f"{system}:" if narrows_by in PERSON_ATTRIBUTES else ""
    named: set[str] = set()
    for alternative in reach.alternatives:
        tokens = _named_by(alternative, narrows_by)
        is_mapped = any(term.attribute in MAP_ONLY_ATTRIBUTES for term in alternative.terms)
        if tokens is None and not is_mapped and not is_complete:
            return Plan(is_long=True)
        named.update(token for token in tokens or () if token.startswith(prefix))

    # Pins and other scopes reach records that the named values would miss.
    visible = entries.in_reach(reach)
    others = {""}
    if narrows_by:
        column = STATED_COLUMNS[narrows_by]
        beyond = visible.exclude(**{f"{column}__in": named}).values_list(column, flat=True)
        others = set(beyond.distinct()[: MOST_QUERIES + 1])
    values = tuple(sorted(value.removeprefix(prefix) for value in named | others))
    if not others and len(values) <= FEW_QUERIES:
        return Plan(True, values)
    is_sparse = _is_sparse(entity, entries, visible[: MOST_INDEXED + 1].count())
    if is_sparse and can_index and not _has_more_than(visible.filter(sort_key=""), MOST_UNPLACED):
        return Plan(True, by_index=True)
    if "" not in values and len(values) <= (MOST_QUERIES if is_sparse else FEW_QUERIES):
        return Plan(True, values)
    return Plan(is_long=True)


def _plan_children(entity: Entity, entries: EntryQuerySet, reach: Reach) -> Plan:
    visible = entries.in_reach(reach).values_list("source_entity_id", flat=True)
    parents = tuple(sorted(visible[: MOST_QUERIES + 1]))
    is_cheaper = len(parents) <= FEW_QUERIES or (
        len(parents) <= MOST_QUERIES and _is_sparse(entity, entries, len(parents))
    )
    return Plan(True, parents if is_cheaper else None)


def _named_by(alternative: Alternative, attribute: str | None) -> Iterable[str] | None:
    # A department's tokens include its members' accounts, which is how it names salespeople.
    naming = (attribute, "department_id") if attribute == "sales_user_id" else (attribute,)
    sets = (term.tokens for term in alternative.terms if term.attribute in naming)
    return min(sets, key=len, default=None)


def _is_sparse(entity: Entity, entries: EntryQuerySet, count: int) -> bool:
    rows_at_that_density = count * entity.page_size // DENSE_ROWS_PER_PAGE
    return count <= MOST_INDEXED and _has_more_than(entries, rows_at_that_density)


def _has_more_than(entries: EntryQuerySet, count: int) -> bool:
    return entries[count:].exists()
