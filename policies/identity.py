"""Looks records up in the identity map, and keeps their entries true to what upstreams state."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

from django.db.models import Q

from policies.directory import account_token
from policies.models import IdentityMap
from policies.models.identity import MATCH_COLUMNS, STATED_COLUMNS
from policies.salespeople import pass_on_salespeople
from policies.scopes import PERSON_ATTRIBUTES, Owners
from policies.turns import writing_access
from tools.records import UNSTATED, Entity, Row

Value = TypeVar("Value")

STATEMENTS_KEPT = 30_000
ANSWERS_KEPT = 2_000
IDS_PER_QUERY = 5_000
MAX_LENGTH = 255
_OBSERVED_COLUMNS = (*STATED_COLUMNS.values(), "alias", "sort_key")


class Entry(NamedTuple):
    pk: int
    owners: Owners
    observed: dict[str, str]


class Observation(NamedTuple):
    """What became of the records that `observe` was told about."""

    entries: dict[str, Entry]
    created: set[str]
    updated: set[str]


def record_id(value: object) -> str:
    if not (text := _text(value)):
        raise ValueError("a record has no usable id")
    return text


def _text(value: object) -> str:
    text = str(value) if type(value) in (str, int) else ""
    return text if len(text) <= MAX_LENGTH and "\0" not in text and text.strip() else ""


def stated_in(system: str, entity: Entity, row: Row) -> dict[str, str]:
    """The columns of its entry that a row speaks of. A key that it lacks changes nothing."""
    columns = {}
    for attribute, read in entity.owner.items():
        if (value := read(row)) is not UNSTATED:
            text = _text(value)
            is_person = text and attribute in PERSON_ATTRIBUTES
            columns[STATED_COLUMNS[attribute]] = account_token(system, text) if is_person else text
    if entity.alias_field and entity.alias_field in row:
        columns["alias"] = _text(row[entity.alias_field])
    if entity.order:
        columns["sort_key"] = entity.order(row)
    return columns


def load_entries(system: str, entity: Entity, ids: Iterable[str]) -> dict[str, Entry]:
    listed, count, entries = list(ids), len(MATCH_COLUMNS), {}
    for start in range(0, len(listed), IDS_PER_QUERY):
        found = IdentityMap.objects.of(system, entity.name).filter(
            source_entity_id__in=listed[start : start + IDS_PER_QUERY]
        )
        for row in found.values_list(*MATCH_COLUMNS.values(), *_OBSERVED_COLUMNS, "pk"):
            observed = dict(zip(_OBSERVED_COLUMNS, row[count:], strict=False))
            entries[row[0]] = Entry(row[-1], Owners._make(row[:count]), observed)
    return entries


def observe(
    system: str,
    entity: Entity,
    stated: dict[str, dict[str, Any]],
    *,
    fetched_at: datetime,
    create: bool,
) -> Observation:
    """Bring entries in line with what was stated of each id, writing only what differs.

    `fetched_at` is when the request began, so that older data never overwrites newer.
    """
    entries = load_entries(system, entity, stated)
    created = stated.keys() - entries.keys() if create else set()
    differences = defaultdict(list)
    for key, entry in entries.items():
        if changed := stated[key].items() - entry.observed.items():
            differences[frozenset(changed)].append(key)
    updated = {key for keys in differences.values() for key in keys}
    if not created and not updated:
        return Observation(entries, created, updated)

    of_entity = IdentityMap.objects.of(system, entity.name)
    not_newer = Q(observed_at=None) | Q(observed_at__lte=fetched_at)
    with writing_access():
        common = {"source_system": system, "entity_type": entity.name, "observed_at": fetched_at}
        new = [
            IdentityMap(source_entity_id=key, **common, **stated[key]) for key in sorted(created)
        ]
        IdentityMap.objects.bulk_create(new, ignore_conflicts=True)
        for columns, keys in differences.items():
            of_entity.filter(not_newer, source_entity_id__in=keys).update(
                observed_at=fetched_at, **dict(columns)
            )
        if entity.salesperson:
            former_codes = {entries[key].owners.customer_id for key in updated}
            written = of_entity.filter(source_entity_id__in=created | updated)
            pass_on_salespeople(entity, written, former_codes)
    entries.update(load_entries(system, entity, created | updated))
    return Observation(entries, created, updated)


class MapView:
    """The identity map at one revision. It remembers what it has looked up."""

    def __init__(self) -> None:
        self._reconciled: dict[Entity, dict[tuple[Any, ...], Owners]] = defaultdict(dict)
        self._answers: dict[Hashable, Any] = {}

    def owners_of_rows(
        self, system: str, entity: Entity, rows: list[Row], *, fetched_at: datetime, create: bool
    ) -> list[Owners | None]:
        """Each fetched record's owners, on its fresh values. None for one with no entry."""
        getters = (entity.key, *entity.owner.values())
        statements = list(zip(*(map(read, rows) for read in getters), strict=True))
        return self._reconcile(
            system,
            entity,
            statements,
            lambda n: stated_in(system, entity, rows[n]),
            fetched_at,
            create,
        )

    def owners_of_ids(
        self, system: str, entity: Entity, ids: Iterable[Any], *, fetched_at: datetime, create: bool
    ) -> list[Owners | None]:
        """The owners of records that were named but not fetched."""
        return self._reconcile(system, entity, list(zip(ids)), lambda n: {}, fetched_at, create)

    def _reconcile(
        self,
        system: str,
        entity: Entity,
        statements: Sequence[tuple[Any, ...]],
        stated_at: Callable[[int], dict[str, str]],
        fetched_at: datetime,
        create: bool,
    ) -> list[Owners | None]:
        known = self._reconciled[entity]
        found = list(map(known.get, statements))
        if all(found):
            return found
        new = {
            n: (key, stated_at(n))
            for n, owners in enumerate(found)
            if owners is None and (key := _text(statements[n][0]))
        }
        stated = dict(new.values())
        entries = observe(system, entity, stated, fetched_at=fetched_at, create=create).entries
        if len(known) > STATEMENTS_KEPT:
            known.clear()
        for n, (key, columns) in new.items():
            if entry := entries.get(key):
                if columns.items() <= entry.observed.items():
                    found[n] = known[statements[n]] = entry.owners
                else:
                    # A later fetch saw another owner, so this copy of the row is nobody's.
                    found[n] = Owners(source_entity_id=key)
        return found

    def remembered(self, question: Hashable, answer: Callable[[], Value]) -> Value:
        """The answer to a question that depends on the map alone."""
        value: Value | None = self._answers.get(question)
        if value is None:
            if len(self._answers) > ANSWERS_KEPT:
                self._answers.clear()
            value = self._answers[question] = answer()
        return value
