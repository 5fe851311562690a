"""Why a call is allowed or refused. It asks the code that enforces, and never an upstream."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from accounts.models import LinkedAccount, RoleAssignment, unexpired
from accounts.roles import ADMIN_ROLES, CUSTOMER
from audit.models import AuditLog, Outcome
from config.errors import NotFound
from policies.access import entries_named, lists_record, policy_of
from policies.models import IdentityMap, ToolPermission
from policies.policy import Policy, ToolDecision, Verdict
from policies.scopes import PERSON_ATTRIBUTES, USER_VARIABLES, Alternative
from policies.sentences import (
    ATTRIBUTE_NAMES,
    VERDICTS,
    RuleRef,
    field_ref,
    grant_ref,
    listed,
    scope_ref,
)
from tools.registry import registry
from tools.shapes import Create, Tool

TITLES = {
    "who": gettext_lazy("Who"),
    "tool": gettext_lazy("May they call it?"),
    "arguments": gettext_lazy("Arguments"),
    "map": gettext_lazy("Is the record mapped?"),
    "scope": gettext_lazy("Which records?"),
    "approval": gettext_lazy("Approval"),
    "fields": gettext_lazy("Which fields?"),
}
REMEDIES = {
    Verdict.UNKNOWN_TOOL: gettext_lazy("Check the tool's key."),
    Verdict.DENIED_BY_RULE: gettext_lazy("Remove the deny, or take away the role that has it."),
    Verdict.TOOL_DISABLED: gettext_lazy("Enable the tool."),
    Verdict.SYSTEM_DISABLED: gettext_lazy("Enable the system."),
    Verdict.NOT_CONFIGURED: gettext_lazy("Ask the operator to set the system's address and key."),
}
# The reasons in audit rows, by their first word or else by the error's code.
LOGGED_REASONS = {
    **{str(verdict): text for verdict, text in VERDICTS.items()},
    "constraints_not_met": gettext_lazy("The arguments did not meet the grant's constraints."),
    "restricted_field": gettext_lazy("An argument filtered by a field hidden from the person."),
    "no_such_record": gettext_lazy("The system had no such record."),
    "unmapped": gettext_lazy("The record was not in the identity map."),
    "out_of_scope": gettext_lazy("The record was outside the person's scopes."),
    "no_scope": gettext_lazy("The person had no scope on these records."),
    "no_customer": gettext_lazy("No customer of that name was within the person's scopes."),
    "not_own_customer": gettext_lazy("A customer files only for their own company."),
    "token_scope": gettext_lazy("The token lacked the scope for this."),
    "not_an_admin": gettext_lazy("The person was not an admin."),
    "own_access": gettext_lazy("The change would have altered the admin's own access."),
    "rate_limited": gettext_lazy("The person had made too many calls."),
    "invalid_params": gettext_lazy("The arguments were not valid."),
    "confirmation_required": gettext_lazy("The call was waiting for the person's approval."),
}


@dataclass(frozen=True, slots=True)
class Step:
    name: str
    passed: bool
    text: str
    rules: list[RuleRef] = field(default_factory=list)
    # What would change the outcome of a step that did not pass.
    remedy: str = ""

    @property
    def title(self) -> str:
        return str(TITLES[self.name])


@dataclass(frozen=True, slots=True)
class Logged:
    """What the audit log says became of a request, under the rules of that time."""

    audit_id: int
    at: datetime
    action: str
    outcome: str
    code: str
    reason: str
    text: str
    rules: list[str]


@dataclass(frozen=True, slots=True)
class Explanation:
    user_id: str
    username: str
    tool: str
    record: str
    steps: list[Step]
    entry_id: int | None = None
    logged: Logged | None = None

    @property
    def allowed(self) -> bool:
        return bool(self.steps) and all(step.passed for step in self.steps)


def why(
    user_id: object, tool_key: str, record: str = "", *, roles: Collection[str] = ()
) -> Explanation:
    """Every step is given, even after one that fails, so that all can be mended at once."""
    policy, tool = policy_of(user_id), registry().tools.get(tool_key)
    steps, entry = [_who(policy)], None
    if policy.user.is_active:
        decision = policy.decide_tool(tool_key)
        steps.append(_tool(policy, tool_key, decision))
        if tool:
            steps += _arguments(policy, tool, decision)
            entity = tool.shape.entity
            if record and entity and not isinstance(tool.shape, Create):
                reach = policy.reach(tool.system, entity.name)
                found = entries_named(tool.system, entity.name, record)
                entry = min(found, key=lambda e: not reach.admitting(e.owners), default=None)
                steps.append(_map(policy, tool, entry))
            steps.append(_scope(policy, tool, entry, roles))
            if (row := policy.rulebook.tools.get(tool_key)) and row.requires_confirmation:
                steps.append(Step("approval", True, _("The person must approve each call.")))
            steps.append(_fields(policy, tool))
    user = policy.user
    return Explanation(user.id, user.username, tool_key, record, steps, entry.pk if entry else None)


def logged_reason(row: AuditLog) -> str:
    """Why the row's request failed, as a sentence. Empty if there is none for it."""
    code, reason = (str(row.meta.get(name) or "") for name in ("code", "reason"))
    return str(LOGGED_REASONS.get(reason.partition(" ")[0]) or LOGGED_REASONS.get(code) or "")


def why_request(request_id: str, *, roles: Collection[str] = ()) -> Explanation:
    """What became of a request, and how the same call would be decided now."""
    rows = list(AuditLog.objects.filter(request_id=request_id)[:100]) if request_id else []
    if not rows:
        raise NotFound(_("The audit log has no such request id."))
    row = min(rows, key=lambda r: (r.action == "missing_identity_map", r.outcome == Outcome.OK))
    code, reason, record = (str(row.meta.get(name) or "") for name in ("code", "reason", "record"))
    text = logged_reason(row) or _("The request failed: %s") % (reason or code)
    if row.outcome == Outcome.OK:
        text = _("The request was allowed.")
    rules = row.meta.get("rules", [])
    logged = Logged(row.pk, row.at, row.action, row.outcome, code, reason, text, rules)
    try:
        if row.user_id and row.tool_key:
            return replace(why(row.user_id, row.tool_key, record, roles=roles), logged=logged)
    except NotFound:
        pass
    return Explanation(str(row.user_id or ""), row.username, row.tool_key, record, [], None, logged)


def _who(policy: Policy) -> Step:
    if not policy.user.is_active:
        text = str(VERDICTS[Verdict.USER_INACTIVE])
        return Step("who", False, text, remedy=_("Reactivate the person."))
    if not policy.roles:
        return Step("who", True, _("The person is active, and holds no role."))
    return Step(
        "who", True, _("The person is active, and holds: %s.") % listed(sorted(policy.roles))
    )


def _tool(policy: Policy, key: str, decision: ToolDecision) -> Step:
    verdict = decision.verdict
    remedy = (
        _how_to_grant(policy, key) if verdict is Verdict.NO_GRANT else REMEDIES.get(verdict, "")
    )
    rules = list(map(grant_ref, decision.grants))
    return Step("tool", decision.allowed, str(VERDICTS[verdict]), rules, str(remedy))


def _how_to_grant(policy: Policy, key: str) -> str:
    allows = ToolPermission.objects.filter(tool=key, allow=True)
    if allows.filter(user__id=policy.user.id).exists():
        return _("Their own grant has expired. Renew it.")
    having = set(allows.filter(unexpired(), user=None).values_list("role", flat=True))
    lapsed = RoleAssignment.objects.filter(user__id=policy.user.id, role__in=having)
    if expired := lapsed.exclude(unexpired()).first():
        return _("Their role %s, which has the tool, has expired. Renew it.") % expired.role_id
    # Neither a staff role for a customer, who would see other companies, nor the reverse.
    unfit = {*ADMIN_ROLES, CUSTOMER} if policy.roles else ADMIN_ROLES
    if not policy.is_customer and (others := sorted(having - unfit)):
        return _("Grant them the tool, or give them a role that has it: %s.") % listed(others)
    return _("Grant the tool to them, or to one of their roles.")


def _arguments(policy: Policy, tool: Tool, decision: ToolDecision) -> Iterator[Step]:
    if decision.allowed and all(grant.constraints is not None for grant in decision.grants):
        text = _("The arguments must meet the constraints of one of these grants.")
        yield Step("arguments", True, text, list(map(grant_ref, decision.grants)))
    for name, path in tool.filters.items():
        if rule := policy.projection(tool).rule_for(path):
            text = _("The argument %s is refused, because it filters by a hidden field.") % name
            yield Step("arguments", True, text, [field_ref(rule)])


def _map(policy: Policy, tool: Tool, entry: IdentityMap | None) -> Step:
    if entry:
        return Step("map", True, _("The record is in the identity map."))
    if (system := policy.rulebook.systems.get(tool.system)) and system.auto_map:
        text = _(
            "The record is not in the identity map. If it exists, it is mapped when first seen."
        )
    else:
        text = _("The record is not in the identity map, so nobody is given it.")
    return Step("map", False, text, remedy=_("Check the id, sync the system, or add an entry."))


def _scope(policy: Policy, tool: Tool, entry: IdentityMap | None, roles: Collection[str]) -> Step:
    if tool.shape.entity is None:
        return Step("scope", True, _("This tool's answers have no owner: the grant decides."))
    kind = (tool.system, tool.shape.entity.name)
    reach, scopes = policy.reach(*kind), policy.scopes_for(*kind)
    matching = reach.admitting(entry.owners) if entry else [a.rule for a in reach.alternatives]
    rules = [scope_ref(rule, roles) for rule in scopes if rule.name in matching or not matching]
    if matching and not entry:
        return Step("scope", True, _("They reach the records that any of these match."), rules)
    if matching and entry:
        if lists_record(policy, tool, entry.owners):
            return Step("scope", True, _("A scope matches the record."), rules)
        text = _("A scope matches the record, but this tool lists only the person's own.")
        return Step("scope", False, text, rules, _("Use a tool that searches, or gets one record."))
    remedy = _("Add a scope on %s for them, or for one of their roles.") % "/".join(kind)
    if not scopes:
        return Step("scope", False, _("They have no scope on these records."), remedy=remedy)
    hints = [
        _("Fill in the person's %s, which is empty.") % ATTRIBUTE_NAMES[variable[6:]]
        for variable in USER_VARIABLES
        if not getattr(policy.user, variable[6:]) and any(variable in str(r.scope) for r in scopes)
    ]
    text = _("None of their scopes can match a record.")
    if entry and reach.alternatives:
        differing = _differing(reach.alternatives, entry)
        names = listed(ATTRIBUTE_NAMES[name] for name in differing)
        text = _("No scope matches the record. It differs in: %s.") % names
        hints += _unlinked(policy, entry, differing)
        hints.append(_("If the record should be theirs, change its entry in the identity map."))
    return Step("scope", False, text, rules, " ".join([*hints, remedy]))


def _differing(alternatives: tuple[Alternative, ...], entry: IdentityMap) -> list[str]:
    terms = (term for option in alternatives for term in option.terms)
    unmet = (term for term in terms if not Alternative("", (term,)).select([entry.owners]))
    return sorted({term.attribute for term in unmet})


def _unlinked(policy: Policy, entry: IdentityMap, attributes: list[str]) -> Iterator[str]:
    for name in attributes:
        token = getattr(entry.owners, name)
        if name in PERSON_ATTRIBUTES and token and not policy.rulebook.directory.user_named(token):
            system, _colon, account_id = token.partition(":")
            account = LinkedAccount.objects.filter(system=system, account_id=account_id).first()
            yield _(
                "The record's %(attribute)s is the account “%(account)s”, which is linked to "
                "nobody. If it is theirs, link it."
            ) % {"attribute": ATTRIBUTE_NAMES[name], "account": account or token}


def _fields(policy: Policy, tool: Tool) -> Step:
    projection = policy.projection(tool)
    if not projection.restrictions:
        return Step("fields", True, _("No declared field is restricted."))
    text = _("These fields are restricted: %s.") % listed(projection.masked_fields)
    return Step(
        "fields", True, text, list(map(field_ref, dict.fromkeys(projection.restrictions.values())))
    )
