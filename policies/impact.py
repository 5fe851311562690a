"""Who gains or loses which tools, how many records and which fields, if a change is saved."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from accounts.models import LinkedAccount, Role, RoleAssignment, Token, User
from audit.log import Author
from policies.access import possible_viewers
from policies.census import Options, attributes_in, tally_changed, tally_map
from policies.changes import Change, guarded_change
from policies.directory import Directory
from policies.journal import Diff, owners_in
from policies.models import DataScope, IdentityMap, ToolPermission
from policies.outcomes import FieldChange, Group, Impact, RecordChange, Span
from policies.rulebook import Rulebook
from policies.scopes import PERSON_ATTRIBUTES, SELF, Owners
from policies.standing import EMPTY_KIT, Bound, Kind, Kit, ScopeCompiler, Standings, canonical

MOST_GROUPS = 100
MOST_NAMES = 20
MOST_USERS_IN_A_QUERY = 2_000
# For more changed entries than this, everybody's access is compared.
MOST_ENTRIES_TRACED = 200

# Records gained and lost. None if they were not counted.
Moved = tuple[int, int] | None


@dataclass
class Preview:
    change: Change
    # Filled in when the block has ended.
    impact: Impact = field(default_factory=Impact)


@contextmanager
def previewing(author: Author) -> Iterator[Preview]:
    """A guarded change that is rolled back. Records are counted after its lock is released."""
    after: list[_State] = []
    with guarded_change(author, preview=True) as change:
        preview = Preview(change)
        change.when_applied.append(lambda _: after.append(_State(_affected(change.diffs))))
        yield preview
    has_same_rules = all(diff.model is IdentityMap for diff in change.diffs)
    before = after[0] if has_same_rules else _State(after[0].users)
    preview.impact = _compare(before, after[0], change.diffs)


class _Person(NamedTuple):
    username: str
    kit: Kit
    # Only on the entities for which they have a tool.
    scopes: dict[Kind, frozenset[Bound]]


_NOBODY = _Person("", EMPTY_KIT, {})


class _State:
    """Some people's access, read in full so that it outlives the transaction."""

    def __init__(self, users: QuerySet[User]) -> None:
        rulebook, standings = Rulebook(), Standings()
        # The directory reads its tables when it is first asked.
        rulebook.directory.names_of(str(uuid.UUID(int=0)))
        rulebook.directory.members_of("")
        self.users, self.compiler = users, ScopeCompiler(rulebook.directory)
        self.people: dict[str, _Person] = {}
        for policy in rulebook.policies(users):
            kit, user = standings.kit(policy), policy.user
            scopes = {
                kind: frozenset([self.compiler.bind(r, user) for r in policy.scopes_for(*kind)])
                for kind in kit.tools_on
            }
            self.people[user.id] = _Person(user.username, kit, scopes)


def _moves_people(diff: Diff) -> bool:
    """Whether a row changes which records go by a person's name, or by a department's."""
    return (diff.model is LinkedAccount and bool(diff.values("user_id"))) or (
        diff.model is User and "department_id" in diff.changed
    )


def _affected(diffs: Sequence[Diff]) -> QuerySet[User]:
    users, roles = set(), set()
    for diff in diffs:
        if diff.model is User:
            users.add(diff.pk)
        elif diff.model in (RoleAssignment, LinkedAccount):
            users |= diff.values("user_id")
        elif diff.model in (ToolPermission, DataScope):
            users |= diff.values("user_id")
            roles |= diff.values("role_id")
        elif diff.model not in (Role, Token, IdentityMap):
            return User.objects.order_by()
    if any(map(_moves_people, diffs)):
        for role, user, scope in DataScope.objects.values_list("role", "user", "scope"):
            if "department_id" in scope or any(
                name in scope and scope[name] not in SELF for name in PERSON_ATTRIBUTES
            ):
                (roles if role else users).add(role or user)
    entries = _changed_entries(diffs)
    if len(users) > MOST_USERS_IN_A_QUERY or sum(map(len, entries.values())) > MOST_ENTRIES_TRACED:
        return User.objects.order_by()
    holders = RoleAssignment.objects.filter(role__in=roles).values("user")
    wanted, directory = Q(pk__in=users) | Q(pk__in=holders), Directory()
    for kind, pairs in entries.items():
        wanted |= possible_viewers(
            kind, [side for pair in pairs for side in pair if side], directory
        )
    return User.objects.filter(wanted).order_by()


def _compare(before: _State, after: _State, diffs: Sequence[Diff]) -> Impact:
    records = _records_moved(before, after, diffs)
    kit_change = cache(_kit_change)
    members = defaultdict(list)
    for key in before.people.keys() | after.people.keys():
        was, now = before.people.get(key, _NOBODY), after.people.get(key, _NOBODY)
        changed, moved = kit_change(was.kit, now.kit), records.get(key, {})
        if moved or any(changed):
            # People who gain different numbers of records are still one group.
            ways = tuple((kind, n and (n[0] > 0, n[1] > 0)) for kind, n in sorted(moved.items()))
            members[changed, ways].append((now.username or was.username, moved))
    ordered = sorted(members.items(), key=lambda item: (-len(item[1]), min(n for n, _ in item[1])))
    groups = [_group(changed, people) for (changed, _ways), people in ordered[:MOST_GROUPS]]
    caveats = []
    if left_out := sum(len(people) for _key, people in ordered[MOST_GROUPS:]):
        caveats.append(_("%d more people are affected, in ways that are not listed.") % left_out)
    if any(None in moved.values() for moved in records.values()):
        caveats.append(_("Some records were not counted, because their owners are too varied."))
    if _moves_an_end(diffs):
        caveats.append(_("This shows today's access. The change also sets or moves an expiry."))
    rows = Counter(diff.operation for diff in diffs)
    return Impact(dict(rows), sum(map(len, members.values())), groups, caveats)


def _moves_an_end(diffs: Sequence[Diff]) -> bool:
    """A file moves an expiry by replacing the row, so rows are matched by what they give."""
    names = ("role_id", "user_id", "tool_id", "source_system", "entity_type", "scope")
    before, after = defaultdict[bytes, set[object]](set), defaultdict[bytes, set[object]](set)
    for diff in diffs:
        if diff.model in (RoleAssignment, ToolPermission, DataScope):
            if diff.operation == "update" and "expires_at" in diff.changed:
                return True
            for ends, row in ((before, diff.before), (after, diff.after)):
                if row:
                    ends[canonical([row.get(name) for name in names])].add(row["expires_at"])
    return any(before[given] != after[given] for given in before.keys() & after.keys())


def _records_moved(
    before: _State, after: _State, diffs: Sequence[Diff]
) -> dict[str, dict[Kind, Moved]]:
    entries = _changed_entries(diffs)
    people_moved = any(map(_moves_people, diffs))
    old_compiler = before.compiler if people_moved else after.compiler
    pairs: dict[Kind, dict[tuple[Options, Options], list[str]]] = defaultdict(dict)
    for key in before.people.keys() | after.people.keys():
        was, now = (state.people.get(key, _NOBODY).scopes for state in (before, after))
        for kind in was.keys() | now.keys():
            if people_moved or kind in entries or was.get(kind) != now.get(kind):
                had = old_compiler.options(was.get(kind, ()))
                has = after.compiler.options(now.get(kind, ()))
                pairs[kind].setdefault((had, has), []).append(key)

    records: dict[str, dict[Kind, Moved]] = defaultdict(dict)
    for kind, holders in pairs.items():
        changed = tally_changed(entries.get(kind, []))
        replaced = [old for old, _new in entries.get(kind, []) if old]
        # Grouping by everybody's attributes at once would give a group for nearly every entry.
        alike = defaultdict(list)
        for pair in holders:
            if pair[0] != pair[1]:
                alike[attributes_in(pair)].append(pair)
        tallies = {names: tally_map(kind, some, replaced) for names, some in alike.items()}
        for (had, has), keys in holders.items():
            moved: Moved = changed.moved(had, has)
            if had != has:
                stored = tallies[attributes_in((had, has))]
                rest = stored and stored.moved(had, has)
                moved = (moved[0] + rest[0], moved[1] + rest[1]) if moved and rest else None
            for key in keys if moved != (0, 0) else ():
                records[key][kind] = moved
    return records


def _changed_entries(
    diffs: Sequence[Diff],
) -> dict[Kind, list[tuple[Owners | None, Owners | None]]]:
    entries = defaultdict(list)
    for diff in diffs:
        if diff.model is IdentityMap:
            old, new = (owners_in(side) if side else None for side in (diff.before, diff.after))
            kinds = [(side["source_system"], side["entity_type"]) for side in diff.sides]
            if kinds[0] == kinds[-1]:
                entries[kinds[0]].append((old, new))
            else:
                entries[kinds[0]].append((old, None))
                entries[kinds[1]].append((None, new))
    return dict(entries)


class _KitChange(NamedTuple):
    roles_gained: tuple[str, ...]
    roles_lost: tuple[str, ...]
    tools_gained: tuple[str, ...]
    tools_lost: tuple[str, ...]
    tools_constrained: tuple[str, ...]
    fields: tuple[FieldChange, ...]


def _kit_change(was: Kit, now: Kit) -> _KitChange:
    fields = (
        FieldChange(rows, path, was.fields[rows].get(path, ""), now.fields[rows].get(path, ""))
        for rows in sorted(was.fields.keys() & now.fields.keys())
        for path in sorted(was.fields[rows].keys() | now.fields[rows].keys())
    )
    return _KitChange(
        tuple(sorted(now.roles - was.roles)),
        tuple(sorted(was.roles - now.roles)),
        tuple(key for key in now.tools if key not in was.tools),
        tuple(key for key in was.tools if key not in now.tools),
        tuple(key for key, limits in now.tools.items() if was.tools.get(key, limits) != limits),
        tuple(change for change in fields if change.before != change.after),
    )


def _group(changed: _KitChange, people: list[tuple[str, dict[Kind, Moved]]]) -> Group:
    records = []
    for kind in sorted(people[0][1]):
        counts = [counted for _name, moved in people if (counted := moved[kind])]
        spans = [Span(min(side), max(side)) for side in zip(*counts, strict=True)]
        records.append(RecordChange("/".join(kind), *spans))
    names = sorted(name for name, _moved in people)[:MOST_NAMES]
    lists = {name: list(values) for name, values in changed._asdict().items()}
    return Group(len(people), names, records=records, **lists)
