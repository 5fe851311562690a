"""One user's compiled rules, and the decisions made from them.

A decision is a value with its reasons, so that enforcement, audit and "why?" agree.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple

from django.utils.functional import cached_property

from accounts.roles import ADMIN_ROLES, CUSTOMER
from config.errors import ArgumentDenied
from policies.constraints import meets
from policies.fields import Projection
from policies.models.rules import ANY
from policies.scopes import Reach, compile_reach
from tools.arguments import Arguments
from tools.registry import registry
from tools.shapes import Listing, Tool

if TYPE_CHECKING:
    from policies.rulebook import Rulebook


class Profile(NamedTuple):
    id: str
    username: str
    display_name: str
    email: str
    casdoor_sub: str | None
    tenant_id: str
    customer_id: str
    department_id: str
    region: str
    is_active: bool


class Grant(NamedTuple):
    id: int
    role_id: str | None
    expires_at: datetime | None
    tool_id: str
    allow: bool
    constraints: Any

    @property
    def name(self) -> str:
        return f"tool_permission:{self.id}"


class ScopeRule(NamedTuple):
    id: int
    role_id: str | None
    expires_at: datetime | None
    source_system: str
    entity_type: str
    scope: Any

    @property
    def name(self) -> str:
        return f"data_scope:{self.id}"


class Verdict(StrEnum):
    ALLOWED = "allowed"
    USER_INACTIVE = "user_inactive"
    UNKNOWN_TOOL = "unknown_tool"
    DENIED_BY_RULE = "denied_by_rule"
    NO_GRANT = "no_grant"
    TOOL_DISABLED = "tool_disabled"
    SYSTEM_DISABLED = "system_disabled"
    NOT_CONFIGURED = "not_configured"


@dataclass(frozen=True, slots=True)
class ToolDecision:
    verdict: Verdict
    # The denies if there are any, and otherwise the allows.
    grants: tuple[Grant, ...] = ()

    @property
    def allowed(self) -> bool:
        return self.verdict is Verdict.ALLOWED


class Policy:
    def __init__(
        self,
        rulebook: "Rulebook",
        user: Profile,
        roles: frozenset[str],
        grants: Sequence[Grant],
        scopes: Sequence[ScopeRule],
        valid_until: datetime | None,
    ) -> None:
        self.rulebook = rulebook
        self.user = user
        self.roles = roles
        self.grants = grants
        self.scopes = scopes
        # When the first of these roles and rules expires.
        self.valid_until = valid_until
        self._reaches: dict[object, Reach] = {}

    @property
    def is_admin(self) -> bool:
        return self.user.is_active and not self.roles.isdisjoint(ADMIN_ROLES)

    @property
    def is_customer(self) -> bool:
        return CUSTOMER in self.roles

    @cached_property
    def tools(self) -> list[Tool]:
        """What the user can call, in the registry's order."""
        granted = {grant.tool_id for grant in self.grants}
        listed = (tool for tool in registry().tools.values() if tool.key in granted)
        return [tool for tool in listed if self.decide_tool(tool.key).allowed]

    def decide_tool(self, key: str) -> ToolDecision:
        tool, row = registry().tools.get(key), self.rulebook.tools.get(key)
        if not self.user.is_active:
            return ToolDecision(Verdict.USER_INACTIVE)
        if tool is None or row is None:
            return ToolDecision(Verdict.UNKNOWN_TOOL)
        grants = tuple(grant for grant in self.grants if grant.tool_id == key)
        if denies := tuple(grant for grant in grants if not grant.allow):
            return ToolDecision(Verdict.DENIED_BY_RULE, denies)
        system = self.rulebook.systems.get(tool.system)
        if not grants:
            verdict = Verdict.NO_GRANT
        elif not row.is_enabled:
            verdict = Verdict.TOOL_DISABLED
        elif system is None or not system.is_enabled:
            verdict = Verdict.SYSTEM_DISABLED
        elif tool.system not in registry().clients:
            verdict = Verdict.NOT_CONFIGURED
        else:
            verdict = Verdict.ALLOWED
        return ToolDecision(verdict, grants)

    def check_arguments(self, tool: Tool, grants: Iterable[Grant], arguments: Arguments) -> Grant:
        """The grant that admits these arguments. Raises if none does."""
        shape = tool.shape
        fields = [f for name, f in tool.filters.items() if getattr(arguments, name) is not None]
        if isinstance(shape, Listing) and shape.grouping:
            fields += shape.grouping.by(arguments)
        self.check_filters(tool, fields)
        for grant in grants:
            if grant.constraints is None or meets(
                grant.constraints, arguments.model_dump(mode="json", exclude_none=True)
            ):
                return grant
        raise ArgumentDenied(reason="constraints_not_met")

    def check_filters(self, tool: Tool, fields: Iterable[str], *, of_target: bool = False) -> None:
        """Filtering by a field would reveal it, so a restricted one is refused."""
        for path in fields:
            if rule := self.projection(tool, of_target=of_target).rule_for(path):
                raise ArgumentDenied(
                    f"You cannot filter or group by `{path}`, which is hidden from you. "
                    "Leave that argument out, or ask an administrator.",
                    details={"field": path},
                    reason=f"restricted_field {rule.name}",
                )

    def scopes_for(self, system: str, entity_type: str) -> list[ScopeRule]:
        return [
            rule
            for rule in self.scopes
            if rule.source_system in (ANY, system) and rule.entity_type in (ANY, entity_type)
        ]

    def reach(self, system: str, entity_type: str) -> Reach:
        key = (system, entity_type)
        if key not in self._reaches:
            scopes = {rule.name: rule.scope for rule in self.scopes_for(system, entity_type)}
            self._reaches[key] = self._compile(scopes)
        return self._reaches[key]

    def own(self, listing: Listing) -> Reach:
        """The records that a list of "my own" is about, whether or not they are in reach."""
        if listing not in self._reaches:
            self._reaches[listing] = self._compile({str(n): s for n, s in enumerate(listing.own)})
        return self._reaches[listing]

    def _compile(self, scopes: Mapping[str, Any]) -> Reach:
        return compile_reach(scopes, self.user, self.rulebook.directory)

    def projection(self, tool: Tool, *, of_target: bool = False) -> Projection:
        """The field policies on a tool's rows, or on the record that it acts on."""
        entity = tool.shape.entity
        rows = entity if of_target and entity else tool.shape.returns
        return self.rulebook.projection(self.roles, tool.system, entity, rows)
