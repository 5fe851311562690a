"""What a person can see, and who can see a record, with the rules behind each."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from django.db.models import Q
from django.utils.translation import gettext as _

from accounts.models import RoleAssignment, User, unexpired
from config.errors import NotFound
from policies.census import count_reached
from policies.directory import Directory
from policies.models import DataScope, IdentityMap
from policies.models.rules import ANY, UUID_PATTERN
from policies.policy import Policy, Profile, ScopeRule
from policies.rulebook import Rulebook
from policies.scopes import PERSON_ATTRIBUTES, Owners, Reach
from policies.sentences import VERDICTS, RuleRef, field_ref, grant_ref, scope_ref, scope_sentence
from policies.standing import NOBODY, Kind, ScopeCompiler, Standings, rows_name
from tools.registry import registry
from tools.shapes import Create, Listing, Tool

MOST_COUNTED = 10_000
MOST_WITH_ONE_NUMBER = 10


class Count(NamedTuple):
    records: int
    # Whether there are more than were counted.
    is_capped: bool


@dataclass(frozen=True, slots=True)
class ToolAccess:
    key: str
    allowed: bool
    verdict: str
    text: str
    rules: list[RuleRef]


@dataclass(frozen=True, slots=True)
class ScopeAccess:
    entity: str
    sentence: str
    records: int
    is_capped: bool
    rule: RuleRef


@dataclass(frozen=True, slots=True)
class FieldAccess:
    rows: str
    field: str
    policy: str
    rule: RuleRef


@dataclass(frozen=True, slots=True)
class Access:
    user_id: str
    username: str
    roles: list[str]
    tools: list[ToolAccess]
    scopes: list[ScopeAccess]
    fields: list[FieldAccess]


@dataclass(frozen=True, slots=True)
class Viewer:
    user_id: str
    username: str
    display_name: str
    tools: list[str]
    rules: list[RuleRef]


@dataclass(frozen=True, slots=True)
class Viewers:
    total: int
    viewers: list[Viewer]


def policy_of(user_id: object) -> Policy:
    try:
        return Rulebook().policy(str(user_id))
    except (User.DoesNotExist, ValidationError):
        raise NotFound(_("There is no such user.")) from None


def with_id(reference: str) -> Q:
    """A call takes a UUID in either case, so an admin's question does too."""
    is_uuid = UUID_PATTERN.fullmatch(reference)
    return Q(source_entity_id__in={reference, reference.lower() if is_uuid else reference})


def with_number(reference: str) -> Q:
    return Q(alias__in={reference, reference.upper()})


def entries_named(system: str, entity_type: str, reference: str) -> list[IdentityMap]:
    """The entry with this id, or else those with this number, newest first."""
    entries = IdentityMap.objects.of(system, entity_type)
    found = list(entries.filter(with_id(reference)))
    numbered = entries.filter(with_number(reference))[:MOST_WITH_ONE_NUMBER]
    return found or sorted(numbered, key=lambda entry: -entry.pk)


def lists_record(policy: Policy, tool: Tool, owners: Owners) -> bool:
    """Whether a tool can give a record that is in reach. One that lists "my own" may not."""
    shape = tool.shape
    if isinstance(shape, Listing) and shape.own:
        return bool(policy.own(shape).admitting(owners))
    return not isinstance(shape, Create)


def access_of(user_id: object, *, roles: Collection[str] = ()) -> Access:
    policy = policy_of(user_id)
    tools = []
    for key in sorted({grant.tool_id for grant in policy.grants}):
        decision = policy.decide_tool(key)
        text, rules = str(VERDICTS[decision.verdict]), list(map(grant_ref, decision.grants))
        tools.append(ToolAccess(key, decision.allowed, decision.verdict, text, rules))
    scopes = []
    for system, entity in registry().entities():
        options = policy.reach(system, entity.name).alternatives
        for rule in policy.scopes_for(system, entity.name):
            reach = Reach(tuple(option for option in options if option.rule == rule.name))
            count = _count(system, entity.name, reach)
            name, sentence = f"{system}/{entity.name}", scope_sentence(rule.scope, roles)
            scopes.append(ScopeAccess(name, sentence, *count, scope_ref(rule, roles)))
    fields = {
        FieldAccess(rows_name(tool), path, rule.policy, field_ref(rule)): None
        for tool in policy.tools
        for path, rule in policy.projection(tool).restrictions.items()
    }
    user = policy.user
    return Access(user.id, user.username, sorted(policy.roles), tools, scopes, list(fields))


def _count(system: str, entity_type: str, reach: Reach) -> Count:
    reached = IdentityMap.objects.of(system, entity_type).in_reach(reach)
    found = reached.values("pk")[: MOST_COUNTED + 1].count()
    return Count(min(found, MOST_COUNTED), found > MOST_COUNTED)


def records_in_scope(rule: DataScope) -> Count:
    """How many records a scope reaches, saved or not. For a role: all its holders together."""
    compiler = ScopeCompiler(Rulebook().directory)
    scope = ScopeRule(0, None, None, rule.source_system, rule.entity_type, rule.scope)
    theirs = Q(unexpired("role_assignments__"), role_assignments__role=rule.role_id)
    people = User.objects.filter(theirs if rule.role_id else Q(pk=rule.user_id), is_active=True)
    profiles = [Profile(str(pk), *rest) for pk, *rest in people.values_list(*Profile._fields)]
    # A scope that says nothing of its holder reaches the same records whoever holds it.
    profiles = profiles if compiler.variables(scope) else [NOBODY]
    options = compiler.options([compiler.bind(scope, profile) for profile in profiles])
    counts = [
        _count(system, entity.name, Reach(tuple(options)))
        if len(options) < 2
        else Count(*count_reached((system, entity.name), options))
        for system, entity in registry().entities()
        if rule.source_system in (ANY, system) and rule.entity_type in (ANY, entity.name)
    ]
    return Count(sum(count.records for count in counts), any(c.is_capped for c in counts))


def possible_viewers(kind: Kind, entries: Sequence[Owners], directory: Directory) -> Q:
    """Users who have a scope that matches whoever holds it, or whom an entry describes."""
    compiler = ScopeCompiler(directory)
    roles, users, used = set[Any](), set[Any](), set[str]()
    stored = DataScope.objects.filter(
        source_system__in=(ANY, kind[0]), entity_type__in=(ANY, kind[1])
    )
    for user, *fields in stored.values_list("user", *ScopeRule._fields):
        rule = ScopeRule(*fields)
        used.update(compiler.variables(rule))
        if _matches(compiler, rule, NOBODY, *entries):
            (users if user else roles).add(user or rule.role_id)
    described = list(map(directory.attributes, entries))
    users.update(filter(None, (each[name] for each in described for name in PERSON_ATTRIBUTES)))
    values = {value for each in described for value in each.values() if value}
    holders = RoleAssignment.objects.filter(role__in=roles).values("user")
    wanted = Q(pk__in=users) | Q(pk__in=holders)
    for name in used - {"id"}:
        wanted |= Q((f"{name}__in", values))
    return wanted


def _matches(compiler: ScopeCompiler, rule: ScopeRule, holder: Profile, *entries: Owners) -> bool:
    return any(o.select(entries) for o in compiler.options([compiler.bind(rule, holder)]))


def who_can_see(entry: IdentityMap, *, roles: Collection[str] = (), limit: int = 200) -> Viewers:
    """The people who have both a scope that matches the record and a tool that gives it."""
    kind, owners, rulebook = (entry.source_system, entry.entity_type), entry.owners, Rulebook()
    standings, compiler = Standings(), ScopeCompiler(rulebook.directory)
    total, viewers = 0, list[Viewer]()
    refs: dict[int, RuleRef] = {}
    possible = possible_viewers(kind, [owners], rulebook.directory)
    for policy in rulebook.policies(User.objects.filter(possible, is_active=True)):
        if not (held := standings.kit(policy).tools_on.get(kind)):
            continue
        rules = [
            rule
            for rule in policy.scopes_for(*kind)
            if _matches(compiler, rule, policy.user, owners)
        ]
        tools = [tool.key for tool in held if rules and lists_record(policy, tool, owners)]
        total += bool(tools)
        if tools and total <= limit:
            refs.update({r.id: scope_ref(r, roles) for r in rules if r.id not in refs})
            user, because = policy.user, [refs[rule.id] for rule in rules]
            viewers.append(Viewer(user.id, user.username, user.display_name, tools, because))
    return Viewers(total, viewers)
