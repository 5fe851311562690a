"""Makes the database match a document, writing only what differs. Run it in a guarded change."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from django.db.models import Model

from accounts.models import LinkedAccount, Role, RoleAssignment, User
from accounts.roles import BUILT_IN_ROLES
from config.errors import GatewayError, InvalidParams
from config.moments import check_year
from policies.as_code.document import Document, FieldRule, RoleRules, UserRules
from policies.as_code.export import DETAILS, SCOPED_ATTRIBUTES, with_people
from policies.changes import as_gateway_errors
from policies.directory import account_token
from policies.models import DataScope, FieldPolicy, System, Tool, ToolPermission
from policies.scopes import PERSON_ATTRIBUTES, SELF, meaning_of, user_token, values_in
from tools.registry import registry


def apply_document(document: Document) -> None:
    for section, model in (("systems", System), ("tools", Tool)):
        rows = model._default_manager.in_bulk()
        for key, settings in (getattr(document, section) or {}).items():
            with _at(section):
                _write(rows[_known(key, rows)], settings.model_dump(exclude_none=True))
    roles, users = _write_roles(document.roles), _write_users(document.users or {})
    rules = _Rules(users)
    for key, role in (document.roles or {}).items():
        with _at(f"roles.{key}"):
            rules.write({"role_id": key}, role)
    for key in roles.keys() - document.roles.keys() if document.roles is not None else ():
        rules.write({"role_id": key}, RoleRules())
    for username, person in (document.users or {}).items():
        with _at(f"users.{username}"):
            rules.write({"user_id": users[username].pk}, person)
            rules.write_roles(users[username], person, roles)
    _write_links(document.users or {}, users)
    if document.fields is not None:
        _write_fields(document.fields, roles)
    for role_row in Role.objects.exclude(key__in=roles):
        with _at(f"The file leaves out the role {role_row.key}"):
            role_row.delete()


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        with as_gateway_errors():
            yield
    except GatewayError as error:
        raise InvalidParams(f"{place}: {error.message}") from error


def _known(key: str, known: Collection[str]) -> str:
    if key not in known:
        raise InvalidParams(f"There is no {key}. Choose from: {', '.join(sorted(known))}.")
    return key


def _once(keys: list[Any]) -> None:
    seen = set()
    for key in keys:
        if key in seen:
            raise InvalidParams(f"{key} is stated twice.")
        seen.add(key)


def _write(row: Model, values: Mapping[str, Any]) -> None:
    if row._state.adding or any(getattr(row, name) != value for name, value in values.items()):
        for name, value in values.items():
            setattr(row, name, value)
        row.clean_fields(exclude=[f.name for f in row._meta.fields if f.is_relation])
        row.save()


def _write_roles(wanted: Mapping[str, RoleRules] | None) -> dict[str, Role]:
    """Returns the roles that there will be."""
    roles = Role.objects.in_bulk()
    if wanted is None:
        return roles
    for key, rules in wanted.items():
        with _at(f"roles.{key}"):
            stated = rules.model_dump(include={"name", "description"}, exclude_none=True)
            _write(roles.setdefault(key, Role(key=key, name=key)), stated)
    return {key: role for key, role in roles.items() if key in wanted or key in BUILT_IN_ROLES}


def _write_users(wanted: Mapping[str, UserRules]) -> dict[str, User]:
    users = {user.username: user for user in User.objects.all()}
    names = {*DETAILS, *SCOPED_ATTRIBUTES, "is_active"}
    for username, person in wanted.items():
        stated = person.model_dump(include=names, exclude_none=True)
        with _at(f"users.{username}"):
            _write(users.setdefault(username, User(username=username)), stated)
    return users


class _Rules:
    """The grants, scopes and role assignments that each role and user has now."""

    def __init__(self, users: Mapping[str, User]) -> None:
        self._ids = {username: str(user.pk) for username, user in users.items()}
        self._grants = defaultdict[str, dict[str, ToolPermission]](dict)
        self._scopes = defaultdict[str, list[DataScope]](list)
        self._held = defaultdict[Any, dict[str, RoleAssignment]](dict)
        for grant in ToolPermission.objects.all():
            self._grants[grant.subject_id][grant.tool_id] = grant
        for scope in DataScope.objects.all():
            self._scopes[scope.subject_id].append(scope)
        for held in RoleAssignment.objects.all():
            self._held[held.user_id][held.role_id] = held

    def write(self, subject: dict[str, Any], wanted: RoleRules | UserRules) -> None:
        [key] = map(str, subject.values())
        grants = self._grants[key]
        _once([grant.tool for grant in (*wanted.allow, *wanted.deny)])
        for allow, listed in ((True, wanted.allow), (False, wanted.deny)):
            for grant in listed:
                row = grants.pop(grant.tool, None) or ToolPermission(**subject, tool_id=grant.tool)
                values = {"constraints": grant.constraints, "expires_at": grant.expires_at}
                _write(row, {"allow": allow, **values})

        scopes = {}
        for scope in wanted.scopes:
            system, entity = scope.records.split("/")
            new = DataScope(**subject, source_system=system, entity_type=entity)
            new.scope, new.expires_at = with_people(scope.where, self._ids), scope.expires_at
            _check_people(new.scope)
            scopes[_scope_key(new)] = new
        kept = set(map(_scope_key, self._scopes[key]))
        for scope_key, new in scopes.items():
            if scope_key not in kept:
                check_year(new.expires_at)
                new.save()
        for old in (
            *grants.values(),
            *(s for s in self._scopes[key] if _scope_key(s) not in scopes),
        ):
            old.delete()

    def write_roles(self, user: User, wanted: UserRules, roles: Collection[str]) -> None:
        held = self._held[user.pk]
        _once([holding.role for holding in wanted.roles])
        for holding in wanted.roles:
            key = _known(holding.role, roles)
            row = held.pop(key, None) or RoleAssignment(user=user, role_id=key)
            _write(row, {"expires_at": holding.expires_at})
        for row in held.values():
            row.delete()


def _check_people(scope: Mapping[str, Any]) -> None:
    """What is left of the usernames, once the known ones have become ids, is misspelt."""
    for attribute in scope.keys() & PERSON_ATTRIBUTES:
        for name in values_in(scope[attribute]):
            try:
                if name not in SELF:
                    user_token(name)
            except ValueError:
                raise InvalidParams(f"{attribute}: There is no user {name}.") from None


def _scope_key(rule: DataScope) -> object:
    return rule.source_system, rule.entity_type, meaning_of(rule.scope), rule.expires_at


def _write_links(wanted: Mapping[str, UserRules], users: Mapping[str, User]) -> None:
    accounts = {account_token(a.system, a.account_id): a for a in LinkedAccount.objects.all()}
    stated = {users[name].pk: p.accounts for name, p in wanted.items() if p.accounts is not None}
    with _at("accounts"):
        _once([token for tokens in stated.values() for token in tokens])
        for user_id, tokens in stated.items():
            for token in tokens:
                system, _colon, account_id = token.partition(":")
                account = accounts.pop(token, None) or LinkedAccount(
                    system=_known(system, registry().systems), account_id=account_id
                )
                _write(account, {"user_id": user_id})
        for account in accounts.values():
            if account.user_id in stated:
                _write(account, {"user_id": None})


def _write_fields(wanted: list[FieldRule], roles: Mapping[str, Role]) -> None:
    stored = {rule.natural_key(): rule for rule in FieldPolicy.objects.all()}
    with _at("fields"):
        _once([f"{rule.policy} {rule.records} {rule.field}" for rule in wanted])
    for rule in wanted:
        with _at(f"fields: {rule.records} {rule.field}"):
            key = (*rule.records.split("/"), rule.field, rule.policy)
            row = stored.pop(key, None) or FieldPolicy()
            _write(row, dict(zip(FieldPolicy.NATURAL_KEY, key, strict=True)))
            row.roles.set([roles[_known(role, roles)] for role in rule.seen_by])
    for row in stored.values():
        row.delete()
