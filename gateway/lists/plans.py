"""Chooses how to read a long list. A plan only saves requests: every row is still decided."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from django.db.models import Q

from gateway.call import Call
from gateway.lists.sources import Query, Streams, within_budget
from policies.identity import stated_in
from policies.models import IdentityMap
from policies.models.identity import STATED_COLUMNS, EntryQuerySet
from policies.scopes import PERSON_ATTRIBUTES, Alternative, Reach
from tools.records import Entity, Row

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
    # Records that stay in reach whichever person the upstream hands them to.
    roaming: tuple[str, ...] = ()


def is_map_complete(call: Call) -> bool:
    """Until its first sync, a map that fills itself knows only the records that calls have met."""
    system = call.caller.policy.rulebook.systems[call.tool.system]
    return system.last_sync is not None or not system.auto_map


def plan_list(
    call: Call, entity: Entity, reach: Reach, narrows_by: str | None, *, can_index: bool = False
) -> Plan:
    system, view = call.tool.system, call.caller.map
    entries = partial(IdentityMap.objects.of, system, entity.name)
    if not view.remembered(entity, lambda: _has_more_than(entries(), entity.page_size)):
        return Plan(is_long=False)
    if reach.is_everything or not entity.order:
        return Plan(is_long=True)
    is_complete = is_map_complete(call)
    if narrows_by == "parent":
        return _plan_children(entity, entries(), reach) if is_complete else Plan(is_long=True)
    plan = view.remembered(
        (entity, reach, narrows_by, can_index, is_complete),
        lambda: _plan(system, entity, entries(), reach, narrows_by, can_index, is_complete),
    )
    return _with_present_people(call, entity, plan, str(narrows_by)) if plan.roaming else plan


def scan_reach(call: Call, entity: Entity) -> Iterator[list[Row]]:
    """Pages of an entity's own list that hold the caller's records, as far as the budget goes."""
    values = plan_list(call, entity, call.reach(entity), entity.narrows_by).values
    queries = {str(v): Query(entity.scan, v) for v in ([None] if values is None else values)}
    source = Streams(call.upstream, entity, queries, entity.page_size)
    for _ in within_budget(source):
        yield source.read(entity.page_size)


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
    unnamed = []
    for alternative in reach.alternatives:
        tokens = _named_by(alternative, narrows_by)
        if not is_complete and not any(
            t.attribute in MAP_ONLY_ATTRIBUTES for t in alternative.terms
        ):
            if tokens is None:
                return Plan(is_long=True)
            can_index = False
        if tokens is None:
            unnamed.append(alternative)
        named.update(token for token in tokens or () if token.startswith(prefix))

    # Pins and other scopes reach records that the named values would miss.
    visible = entries.in_reach(reach)
    others, roaming = {""}, dict[str, str]()
    if prefix:
        pinned = visible.filter(Q((f"{narrows_by}__isnull", False)) | ~Q(department_id=""))
        for part in (pinned, entries.in_reach(Reach(tuple(unnamed)))):
            stated = part.values_list("source_entity_id", STATED_COLUMNS[str(narrows_by)])
            roaming.update(stated[: MOST_QUERIES + 1])
        others = set(roaming.values()) - named
    elif narrows_by:
        column = STATED_COLUMNS[narrows_by]
        beyond = visible.exclude(**{f"{column}__in": named}).values_list(column, flat=True)
        others = set(beyond.distinct()[: MOST_QUERIES + 1])
    values = tuple(sorted(value.removeprefix(prefix) for value in named | others))
    can_narrow = "" not in values and len(roaming) <= MOST_QUERIES
    narrowed = Plan(True, values, roaming=tuple(roaming))
    if can_narrow and not others and len(values) <= FEW_QUERIES:
        return narrowed
    is_sparse = _is_sparse(entity, entries, visible[: MOST_INDEXED + 1].count())
    if is_sparse and can_index and not _has_more_than(visible.filter(sort_key=""), MOST_UNPLACED):
        return Plan(True, by_index=True)
    if can_narrow and len(values) <= (MOST_QUERIES if is_sparse else FEW_QUERIES):
        return narrowed
    return Plan(is_long=True)


def _with_present_people(call: Call, entity: Entity, plan: Plan, attribute: str) -> Plan:
    system, values = call.tool.system, set(plan.values or ())
    for record in call.upstream.each(partial(entity.get, call.upstream), plan.roaming):
        if record:
            person = stated_in(system, entity, record).get(STATED_COLUMNS[attribute], "")
            values.add(person.removeprefix(f"{system}:"))
    return Plan(True, None if "" in values else tuple(sorted(values)))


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
