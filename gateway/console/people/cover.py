"""Lends the tools and records of people who are away, as rules that expire by themselves."""

from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from accounts.models import User
from policies.models import DataScope, ToolPermission
from policies.policy import Policy, Profile
from policies.rulebook import Rulebook
from policies.scopes import SELF


def lend_access(away: QuerySet[User], substitute: User, until: datetime) -> tuple[int, int]:
    """Returns how many tools and scopes were lent. Nothing lent outlasts the lender's own."""
    rulebook = Rulebook()
    own = rulebook.policy(str(substitute.pk))
    tools = scopes = 0
    for lender in rulebook.policies(away.exclude(pk=substitute.pk)):
        role_ends = dict(
            User.objects.filter(pk=lender.user.id).values_list(
                "role_assignments__role", "role_assignments__expires_at"
            )
        )

        def end_of(rule: Any, role_ends: dict[Any, Any] = role_ends) -> datetime:
            return min(filter(None, (until, rule.expires_at, role_ends.get(rule.role_id))))

        for tool in lender.tools:
            grants = lender.decide_tool(tool.key).grants
            grant = min(grants, key=lambda one: one.constraints is not None)
            if _lacks(own, tool.key, end_of(grant)):
                lent = {
                    "constraints": grant.constraints,
                    "expires_at": end_of(grant),
                    "allow": True,
                }
                ToolPermission.objects.update_or_create(lent, user=substitute, tool_id=tool.key)
                tools += 1
        for rule in lender.scopes:
            if scope := _as_written_for(lender.user, rule.scope):
                DataScope.objects.get_or_create(
                    user=substitute,
                    source_system=rule.source_system,
                    entity_type=rule.entity_type,
                    scope=scope,
                    expires_at=end_of(rule),
                )
                scopes += 1
    return tools, scopes


def _lacks(policy: Policy, tool: str, until: datetime) -> bool:
    """Whether they have no rule for the tool, or only a loan of it that ends sooner."""
    return all(
        grant.allow and not grant.role_id and grant.expires_at and grant.expires_at < until
        for grant in policy.decide_tool(tool).grants
    )


def _as_written_for(lender: Profile, scope: dict[str, Any]) -> dict[str, Any] | None:
    """The scope with the lender's values in place of variables. None if it reaches nothing."""
    if "all" in scope:
        return scope
    written = {}
    for attribute, wanted in scope.items():
        values = (_value_for(lender, v) for v in (wanted if isinstance(wanted, list) else [wanted]))
        written[attribute] = [value for value in values if value.strip() and value[0] != "$"]
    return written if all(written.values()) else None


def _value_for(lender: Profile, value: object) -> str:
    if value in SELF:
        return lender.id
    text = str(value)
    return str(getattr(lender, text.removeprefix("$user."))) if text.startswith("$") else text
