"""Counts the records that many people's scopes reach, with a few grouped queries."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cache, reduce
from operator import or_
from typing import Any

from django.db.models import Case, Count, F, Q, TextField, Value, When

from policies.models import IdentityMap
from policies.models.identity import MATCH_COLUMNS
from policies.scopes import ATTRIBUTES, Alternative, Owners, Term
from policies.standing import Kind

MOST_GROUPS = 100_000
# A query has two such clauses, and SQLite takes 32,766 parameters.
MOST_VALUES_IN_A_CLAUSE = 16_000
SETS_SHARED = 8

Options = frozenset[Alternative]
Rows = frozenset[int]


class Index:
    """Finds which rows an alternative matches. A row that is None matches none."""

    def __init__(self, attributes: Sequence[str], rows: Sequence[Sequence[Any] | None]) -> None:
        self._attributes, self._rows = attributes, rows
        self.matching = cache(self._matching)
        self._by = cache(self._rows_by)

    def _rows_by(self, attribute: str) -> dict[str, list[int]]:
        column, found = self._attributes.index(attribute), defaultdict(list)
        for number, row in enumerate(self._rows):
            if row:
                found[row[column]].append(number)
        return found

    def _matching(self, option: Alternative) -> Rows:
        if not option.terms:
            return frozenset(number for number, row in enumerate(self._rows) if row)
        each = (self._with(term.attribute, term.tokens) for term in option.terms)
        return reduce(frozenset.intersection, each)

    def _with(self, attribute: str, tokens: Iterable[str]) -> Rows:
        rows = self._by(attribute)
        return frozenset([number for token in tokens for number in rows.get(token, ())])


class Tally:
    """Rows that each stand for some records, as they were and as they will be."""

    def __init__(self, weights: Sequence[int], before: Index, after: Index) -> None:
        self._weights, self._before, self._after = weights, before, after
        self._sizes: dict[tuple[Rows, ...], int] = {(): 0}

    def moved(self, before: Options, after: Options) -> tuple[int, int]:
        """How many records are gained, and how many lost."""
        had, has = list(map(self._before.matching, before)), list(map(self._after.matching, after))
        either = self._size(had + has)
        return either - self._size(had), either - self._size(has)

    def _size(self, sets: list[Rows]) -> int:
        # Largest first: those are the ones that people share, so their sum is worked out once.
        seen: tuple[Rows, ...] = ()
        ordered = sorted(sets, key=len, reverse=True)
        others = frozenset[int]().union(*ordered[SETS_SHARED:])
        for rows in filter(None, (*ordered[:SETS_SHARED], others)):
            if (with_these := (*seen, rows)) not in self._sizes:
                new = sum(map(self._weights.__getitem__, rows.difference(*seen)))
                self._sizes[with_these] = self._sizes[seen] + new
            seen = with_these
        return self._sizes[seen]


def attributes_in(pair: tuple[Options, Options]) -> frozenset[str]:
    return frozenset([term.attribute for side in pair for option in side for term in option.terms])


def tally_changed(entries: Sequence[tuple[Owners | None, Owners | None]]) -> Tally:
    before, after = (Index(ATTRIBUTES, [pair[side] for pair in entries]) for side in (0, 1))
    return Tally([1] * len(entries), before, after)


def tally_map(
    kind: Kind, pairs: Collection[tuple[Options, Options]], without: Sequence[Owners] = ()
) -> Tally | None:
    """The stored entries, good for `moved` on these pairs alone. None if they are too varied."""
    entries = IdentityMap.objects.of(*kind)
    attributes = sorted({name for pair in pairs for name in attributes_in(pair)})
    deciding: set[Alternative] = set()
    for before, after in pairs:
        has_all = any(not option.terms for option in before ^ after)
        deciding |= before | after if has_all else before ^ after
    groups: list[Any] = []
    if narrowing := [option for option in deciding if option.terms]:
        named = _values_named({t for pair in pairs for o in pair[0] | pair[1] for t in o.terms})
        wanted = _values_named(option.terms[0] for option in narrowing)
        if len(named) == 1 and wanted == named:
            named = {}  # The filter leaves no other value.
        columns = [_telling(MATCH_COLUMNS[name], named) for name in attributes]
        grouped = entries.filter(_any_of(wanted)).values_list(*columns).annotate(n=Count("*"))
        if len(groups := list(grouped[: MOST_GROUPS + 1])) > MOST_GROUPS:
            return None
    if len(narrowing) < len(deciding):
        rest = entries.count() - sum(group[-1] for group in groups)
        groups.append((*[""] * len(attributes), rest))
    groups += [(*(getattr(owners, name) for name in attributes), -1) for owners in without]
    index = Index(attributes, groups)
    return Tally([group[-1] for group in groups], index, index)


def _values_named(terms: Iterable[Term]) -> dict[str, set[str]]:
    """By column. Empty if they are too many for a query."""
    named = defaultdict[str, set[str]](set)
    for term in terms:
        named[MATCH_COLUMNS[term.attribute]] |= term.tokens
    return named if sum(map(len, named.values())) <= MOST_VALUES_IN_A_CLAUSE else {}


def _telling(column: str, named: dict[str, set[str]]) -> F | Case:
    """Values that no scope names are all alike, so they make one group."""
    if not named:
        return F(column)
    is_named = When(Q((f"{column}__in", named[column])), then=F(column))
    return Case(is_named, default=Value(""), output_field=TextField())


def _any_of(wanted: dict[str, set[str]]) -> Q:
    return reduce(or_, (Q((f"{column}__in", values)) for column, values in wanted.items()), Q())


def count_reached(kind: Kind, options: Options) -> tuple[int, bool]:
    """How many entries any of the alternatives matches, and whether counting was given up."""
    tally = tally_map(kind, [(frozenset(), options)])
    return (tally.moved(frozenset(), options)[0], False) if tally else (0, True)
