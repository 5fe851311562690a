"""Lends the tools and records of people who are away, as rules that expire by themselves."""

from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from accounts.models import RoleAssignment, User
from policies.models import DataScope, ToolPermission
from policies.policy import Grant, Policy, Profile, ScopeRule
from policies.rulebook import Rulebook
from policies.scopes import SELF, values_in


def lend_access(away: QuerySet[User], substitute: User, until: datetime) -> tuple[int, int]:
    """Returns how many tools and scopes were lent."""
    lenders = list(Rulebook().policies(away))
    tools = sum(_lend_tools(lender, substitute, until) for lender in lenders)
    return tools, sum(_lend_scopes(lender, substitute, until) for lender in lenders)


def _lend_tools(lender: Policy, substitute: User, until: datetime) -> int:
    own, count = Rulebook().policy(str(substitute.pk)), 0
    for tool in lender.tools:
        grant = min(lender.decide_tool(tool.key).grants, key=lambda g: g.constraints is not None)
        ends = _end_of_loan(lender, grant, until)
        if _lacks(own, tool.key, ends):
            lent = {"allow": True, "constraints": grant.constraints, "expires_at": ends}
            ToolPermission.objects.update_or_create(lent, user=substitute, tool_id=tool.key)
            count += 1
    return count


def _lend_scopes(lender: Policy, substitute: User, until: datetime) -> int:
    count = 0
    for rule in lender.scopes:
        if scope := _as_written_for(lender.user, rule.scope):
            loan = DataScope(
                user=substitute,
                source_system=rule.source_system,
                entity_type=rule.entity_type,
                scope=scope,
                expires_at=_end_of_loan(lender, rule, until),
            )
            try:
                DataScope.objects.get_by_natural_key(*loan.natural_key())
            except DataScope.DoesNotExist:
                loan.save()
                count += 1
    return count


def _end_of_loan(lender: Policy, rule: Grant | ScopeRule, until: datetime) -> datetime:
    """Nothing lent outlasts the lender's rule, or the role that it comes with."""
    held = RoleAssignment.objects.filter(user=UUID(lender.user.id), role=rule.role_id)
    return min(filter(None, (until, rule.expires_at, *held.values_list("expires_at", flat=True))))


def _lacks(policy: Policy, tool: str, until: datetime) -> bool:
    """Whether they have no rule for the tool, or only allows that end sooner."""
    return all(
        grant.allow and _end_of_loan(policy, grant, until) < until
        for grant in policy.decide_tool(tool).grants
    )


def _as_written_for(lender: Profile, scope: dict[str, Any]) -> dict[str, Any] | None:
    """The scope with the lender's values in place of variables. None if it reaches nothing."""
    if "all" in scope:
        return scope
    written = {}
    for attribute, wanted in scope.items():
        values = (_value_for(lender, v) for v in values_in(wanted))
        written[attribute] = [value for value in values if value.strip() and value[0] != "$"]
    return written if all(written.values()) else None


def _value_for(lender: Profile, value: object) -> str:
    if value in SELF:
        return lender.id
    text = str(value)
    return str(getattr(lender, text.removeprefix("$user."))) if text.startswith("$") else text
