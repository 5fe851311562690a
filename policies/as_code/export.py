"""The rules as they stand, as a document. Its order depends on no row's id."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import orjson

from accounts.models import LinkedAccount, Role, RoleAssignment, User
from policies.as_code.document import Document
from policies.directory import account_token
from policies.models import DataScope, FieldPolicy, System, Tool, ToolPermission
from policies.scopes import PERSON_ATTRIBUTES
from policies.standing import canonical
from tools.registry import registry

SCOPED_ATTRIBUTES = ("tenant_id", "customer_id", "department_id", "region")
DETAILS = ("display_name", "email", "casdoor_sub")


def with_people(scope: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    """The scope with its people renamed: from ids to usernames, or back."""

    def renamed(wanted: Any) -> Any:
        if isinstance(wanted, list):
            return list(map(renamed, wanted))
        return names.get(str(wanted), wanted)

    return {k: renamed(v) if k in PERSON_ATTRIBUTES else v for k, v in sorted(scope.items())}


def export_document(*, with_users: bool = True) -> Document:
    users = {str(row.pop("id")): row for row in User.objects.values()}  # type: ignore[misc]
    usernames = {key: row["username"] for key, row in users.items()}
    lists = _lists_by_subject(usernames)
    roles = {
        role.key: {"name": role.name, "description": role.description or None, **lists[role.key]}
        for role in Role.objects.all()
    }
    people = {user["username"]: _person(user) | lists[key] for key, user in users.items()}
    fields = (
        {
            "records": f"{rule.source_system}/{rule.entity_type}",
            "field": rule.field_path,
            "policy": rule.policy,
            "seen_by": sorted(role.key for role in rule.roles.all()),
        }
        for rule in FieldPolicy.objects.prefetch_related("roles")
    )
    return Document.model_validate(
        {
            "systems": _settings(System, registry().systems, "auto_map"),
            "tools": _settings(Tool, registry().tools, "requires_confirmation"),
            "roles": dict(sorted(roles.items())),
            "fields": sorted(fields, key=lambda rule: list(rule.values())),
            "users": dict(sorted(people.items())) if with_users else None,
        }
    )


def _settings(model: Any, declared: Mapping[str, Any], flag: str) -> dict[str, Any]:
    rows = model.objects.filter(key__in=declared).values_list("key", "is_enabled", flag)
    return {key: {"is_enabled": enabled, flag: value} for key, enabled, value in sorted(rows)}


def _person(user: Mapping[str, Any]) -> dict[str, Any]:
    stated = {name: user[name] for name in (*DETAILS, *SCOPED_ATTRIBUTES) if user[name]}
    # Only when false, so that applying an old export reactivates nobody.
    return stated if user["is_active"] else {**stated, "is_active": False}


def _lists_by_subject(usernames: Mapping[str, str]) -> dict[str, dict[str, list[Any]]]:
    found: dict[str, dict[str, dict[bytes, Any]]] = defaultdict(lambda: defaultdict(dict))

    def add(subject: object, name: str, item: Any) -> None:
        found[str(subject)][name][orjson.dumps(item)] = item

    for grant in ToolPermission.objects.all():
        constraints = orjson.loads(canonical(grant.constraints))
        item = {"tool": grant.tool_id, "constraints": constraints, "expires_at": grant.expires_at}
        add(grant.subject_id, "allow" if grant.allow else "deny", item)
    for rule in DataScope.objects.all():
        records, where = (
            f"{rule.source_system}/{rule.entity_type}",
            with_people(rule.scope, usernames),
        )
        add(
            rule.subject_id,
            "scopes",
            {"records": records, "where": where, "expires_at": rule.expires_at},
        )
    for user, role, expires_at in RoleAssignment.objects.values_list("user", "role", "expires_at"):
        add(user, "roles", {"role": role, "expires_at": expires_at})
    for account in LinkedAccount.objects.exclude(user=None):
        add(account.user_id, "accounts", account_token(account.system, account.account_id))
    ordered = defaultdict[str, dict[str, list[Any]]](dict)
    for subject, lists in found.items():
        ordered[subject] = {
            name: [items[k] for k in sorted(items)] for name, items in lists.items()
        }
    return ordered
