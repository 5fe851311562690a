"""Reads the rules from the database and compiles a policy for each user who needs one."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from django.db.models import Model, Q, QuerySet
from django.utils import timezone
from django.utils.functional import cached_property

from accounts.models import RoleAssignment, Token, User
from accounts.roles import SUPER_ADMIN, effective_roles
from policies.directory import Directory
from policies.fields import FieldRule, Projection
from policies.models import DataScope, FieldPolicy, System, Tool, ToolPermission
from policies.models.rules import ANY, covering_names
from policies.policy import Grant, Policy, Profile, ScopeRule
from tools.records import Entity, RecordType

USERS_KEPT = 20_000


class Holding(NamedTuple):
    role_id: str
    expires_at: datetime | None


class TokenFacts(NamedTuple):
    id: int
    user_id: str
    scopes: frozenset[str]
    expires_at: datetime | None


Kind = TypeVar("Kind", Grant, ScopeRule, Holding)


class Rulebook:
    """The rules as they stand. It reads each once, so it must be replaced when they change.

    Calls share the one from `policies.snapshot`. Code inside a change makes its own.
    """

    def __init__(self) -> None:
        self.directory = Directory()
        # Each of these raises `DoesNotExist` for an unknown key, which is therefore not kept.
        self.token = lru_cache(USERS_KEPT)(self._token)
        self.user_id_with = lru_cache(USERS_KEPT)(self._user_id_with)
        self._kept_policy = lru_cache(USERS_KEPT)(self._policy)
        self.projection = lru_cache(2048)(self._projection)

    @cached_property
    def tools(self) -> dict[str, Tool]:
        return Tool.objects.in_bulk()

    @cached_property
    def systems(self) -> dict[str, System]:
        return System.objects.in_bulk()

    @cached_property
    def field_rules(self) -> list[FieldRule]:
        roles = defaultdict(set)
        for *rule, role in FieldPolicy.objects.values_list(
            "id", "source_system", "entity_type", "field_path", "policy", "roles"
        ):
            roles[tuple(rule)].add(role)
        return [FieldRule(*rule, frozenset(keys - {None})) for rule, keys in roles.items()]  # type: ignore[call-arg]

    @cached_property
    def _role_grants(self) -> dict[str, list[Grant]]:
        return _grouped(ToolPermission, Grant, "role_id", Q(user=None))

    @cached_property
    def _role_scopes(self) -> dict[str, list[ScopeRule]]:
        return _grouped(DataScope, ScopeRule, "role_id", Q(user=None))

    def policy(self, user_id: str) -> Policy:
        policy = self._kept_policy(user_id)
        if policy.valid_until and policy.valid_until <= timezone.now():
            self._kept_policy.cache_clear()
            return self._kept_policy(user_id)
        return policy

    def policies(self, users: QuerySet[User]) -> Iterator[Policy]:
        """The policies of any number of users, in the same few queries."""
        theirs = Q(user__in=users.values("pk"))
        return self._compile(users, theirs)

    def _policy(self, user_id: str) -> Policy:
        for policy in self._compile(User.objects.filter(pk=user_id), Q(user_id=user_id)):
            return policy
        raise User.DoesNotExist

    def _compile(self, users: QuerySet[User], theirs: Q) -> Iterator[Policy]:
        now = timezone.now()
        holdings = _grouped(RoleAssignment, Holding, "user_id", theirs)
        own_grants = _grouped(ToolPermission, Grant, "user_id", theirs)
        own_scopes = _grouped(DataScope, ScopeRule, "user_id", theirs)
        for pk, *details in users.values_list(*Profile._fields):
            user = Profile(str(pk), *details)
            held = _unexpired(now, holdings.get(user.id, []))
            roles = effective_roles(holding.role_id for holding in held)
            ordered = sorted(roles)
            role_grants = (self._role_grants.get(role, []) for role in ordered)
            role_scopes = (self._role_scopes.get(role, []) for role in ordered)
            grants = _unexpired(now, own_grants.get(user.id, []), *role_grants)
            scopes = _unexpired(now, own_scopes.get(user.id, []), *role_scopes)
            ends = [r.expires_at for rules in (held, grants, scopes) for r in rules if r.expires_at]
            yield Policy(self, user, roles, grants, scopes, min(ends, default=None))

    def _token(self, digest: str) -> TokenFacts:
        pk, user_id, scopes, expires_at = Token.objects.values_list(*TokenFacts._fields).get(
            digest=digest
        )
        return TokenFacts(pk, str(user_id), frozenset(scopes), expires_at)

    def _user_id_with(self, field: str, value: str) -> str:
        return str(User.objects.values_list("pk", flat=True).get(**{field: value}))

    def binding_rules(self, roles: frozenset[str]) -> list[FieldRule]:
        return [rule for rule in self.field_rules if rule.role_keys.isdisjoint(roles)]

    def _projection(
        self, roles: frozenset[str], system: str, entity: Entity | None, rows: RecordType
    ) -> Projection:
        names = (ANY, *covering_names(entity, rows))
        rules = [
            rule
            for rule in self.binding_rules(roles)
            if rule.source_system in (ANY, system) and rule.entity_type in names
        ]
        return Projection(rows, rules, sees_undeclared=SUPER_ADMIN in roles)


def _grouped(model: type[Model], kind: type[Kind], by: str, where: Q) -> dict[str, list[Kind]]:
    groups: dict[Any, list[Kind]] = defaultdict(list)
    for key, *values in model._default_manager.filter(where).values_list(by, *kind._fields):
        groups[str(key)].append(kind(*values))
    return dict(groups)


def _unexpired(now: datetime, *lists: list[Kind]) -> list[Kind]:
    return [r for rules in lists for r in rules if r.expires_at is None or r.expires_at > now]
