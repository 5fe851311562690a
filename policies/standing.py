"""What each of many people is given, worked out once for all who have the same rules."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import orjson

from policies.directory import Directory
from policies.policy import Policy, Profile, ScopeRule, ToolDecision, Verdict
from policies.scopes import SELF, USER_VARIABLES, Alternative, compile_reach
from tools.registry import registry
from tools.shapes import Tool

# A system's key and an entity's name.
Kind = tuple[str, str]

NOBODY = Profile("", "", "", "", None, "", "", "", "", False)


def is_granted(decision: ToolDecision) -> bool:
    """Whether the rules allow a tool. Its system's address and key are not a matter of rules."""
    return decision.verdict in (Verdict.ALLOWED, Verdict.NOT_CONFIGURED)


def rows_name(tool: Tool) -> str:
    return f"{tool.system}/{tool.shape.returns.name}"


@dataclass(frozen=True, eq=False)
class Kit:
    """A person's roles, tools and fields. People who have the same grants share one."""

    roles: frozenset[str]
    # For each tool, the constraints of its grants. Empty if any grant has none.
    tools: dict[str, frozenset[bytes]]
    tools_on: dict[Kind, list[Tool]]
    # For each kind of row that the tools give, the policy on each restricted field.
    fields: dict[str, dict[str, str]]


EMPTY_KIT = Kit(frozenset(), {}, {}, {})


class Standings:
    """Makes the kits of one rulebook's policies."""

    def __init__(self) -> None:
        self._kits: dict[object, Kit] = {}

    def kit(self, policy: Policy) -> Kit:
        if not policy.user.is_active:
            return EMPTY_KIT
        own = [(g.tool_id, g.allow, str(g.constraints)) for g in policy.grants if not g.role_id]
        key = (policy.roles, *own)
        if key not in self._kits:
            self._kits[key] = _kit(policy)
        return self._kits[key]


def _kit(policy: Policy) -> Kit:
    tools, tools_on, fields = {}, defaultdict(list), {}
    for key, tool in registry().tools.items():
        if is_granted(decision := policy.decide_tool(key)):
            limits = [grant.constraints for grant in decision.grants]
            tools[key] = frozenset(() if None in limits else map(canonical, limits))
            if tool.shape.entity:
                tools_on[tool.system, tool.shape.entity.name].append(tool)
            restricted = policy.projection(tool).restrictions
            fields[rows_name(tool)] = {path: rule.policy for path, rule in restricted.items()}
    return Kit(policy.roles, tools, dict(tools_on), fields)


def canonical(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)


class Bound(NamedTuple):
    """A scope with the attributes of its holder that it uses. Equal ones reach the same."""

    scope: bytes
    holder: tuple[tuple[str, str], ...]


class ScopeCompiler:
    """Compiles each scope once for all the holders to whom it means the same."""

    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self._read: dict[int, tuple[bytes, list[str]]] = {}
        self._compiled: dict[Bound, list[Alternative]] = {}

    def variables(self, rule: ScopeRule) -> list[str]:
        """The attributes of its holder that a scope uses."""
        if rule.id not in self._read:
            text = canonical(rule.scope)
            used = (name for name in (*SELF, *USER_VARIABLES) if name.encode() in text)
            names = ["id" if name in SELF else name.removeprefix("$user.") for name in used]
            self._read[rule.id] = (text, names)
        return self._read[rule.id][1]

    def bind(self, rule: ScopeRule, user: Profile) -> Bound:
        holder = tuple([(name, getattr(user, name)) for name in self.variables(rule)])
        return Bound(self._read[rule.id][0], holder)

    def options(self, scopes: Iterable[Bound]) -> frozenset[Alternative]:
        return frozenset([option for bound in scopes for option in self._compile(bound)])

    def _compile(self, bound: Bound) -> list[Alternative]:
        if bound not in self._compiled:
            holder = NOBODY._replace(**dict(bound.holder))  # type: ignore[arg-type]
            reach = compile_reach({"": orjson.loads(bound.scope)}, holder, self._directory)
            self._compiled[bound] = list(reach.alternatives)
        return self._compiled[bound]
