"""Rules and verdicts in words, in the reader's language."""

import uuid
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from accounts.models import User
from policies.codes import shown_scope
from policies.fields import FieldRule
from policies.policy import Grant, ScopeRule, Verdict
from policies.scopes import PERSON_ATTRIBUTES, SELF, check_scope, values_in

ATTRIBUTE_NAMES = {
    "source_entity_id": gettext_lazy("record id"),
    "tenant_id": gettext_lazy("tenant"),
    "customer_id": gettext_lazy("customer code"),
    "owner_user_id": gettext_lazy("creator"),
    "department_id": gettext_lazy("department"),
    "sales_user_id": gettext_lazy("salesperson"),
    "operation_user_id": gettext_lazy("engineer or operator"),
    "region": gettext_lazy("region"),
    "visibility_level": gettext_lazy("visibility level"),
}
VERDICTS = {
    Verdict.ALLOWED: gettext_lazy("A grant allows the tool, and none denies it."),
    Verdict.USER_INACTIVE: gettext_lazy("The person is deactivated."),
    Verdict.UNKNOWN_TOOL: gettext_lazy("There is no such tool."),
    Verdict.DENIED_BY_RULE: gettext_lazy("A rule denies the tool, and a deny beats every allow."),
    Verdict.NO_GRANT: gettext_lazy("Neither the person nor any of their roles has the tool."),
    Verdict.TOOL_DISABLED: gettext_lazy("The tool is disabled."),
    Verdict.SYSTEM_DISABLED: gettext_lazy("The tool's system is disabled."),
    Verdict.NOT_CONFIGURED: gettext_lazy("The tool's system has no address or key."),
}
TREATMENTS = {
    "": gettext_lazy("shown"),
    "drop": gettext_lazy("dropped"),
    "mask": gettext_lazy("masked"),
    "hash": gettext_lazy("hashed"),
    "scrub": gettext_lazy("scrubbed"),
}
VALUES_NAMED = 10


@dataclass(frozen=True, slots=True)
class RuleRef:
    kind: str
    id: int
    text: str
    # The role that the rule comes with. None for a person's own rule, and for a field policy.
    role: str | None = None
    expires_at: datetime | None = None

    @property
    def model_name(self) -> str:
        return self.kind.replace("_", "")


def listed(names: Iterable[object], total: int = 0) -> str:
    """The names with commas, and how many more there are if `total` is greater."""
    texts = list(map(str, names))
    joined = _(", ").join(texts)
    if total <= len(texts):
        return joined
    return _("%(names)s and %(more)d more") % {"names": joined, "more": total - len(texts)}


def scope_sentence(scope: Any, roles: Collection[str] = ()) -> str:
    """`roles` are the reader's, who sees customer codes only as a super admin."""
    return scope_sentences([scope], roles)[0]


def scope_sentences(scopes: Sequence[Any], roles: Collection[str] = ()) -> list[str]:
    """The people that any of them names are looked up in one query."""
    valid = [scope if _is_valid(scope) else {} for scope in scopes]
    named = {
        v
        for s in valid
        for name in PERSON_ATTRIBUTES
        for v in _texts(s.get(name, []))[:VALUES_NAMED]
    }
    people = dict(User.objects.filter(pk__in=named - set(SELF)).values_list("pk", "username"))
    return [_sentence(scope, roles, people) for scope in valid]


def _is_valid(scope: Any) -> bool:
    try:
        check_scope(scope)
    except ValidationError:
        return False
    return True


def _texts(wanted: Any) -> list[str]:
    return list(map(str, values_in(wanted)))


def _sentence(scope: Any, roles: Collection[str], people: Mapping[uuid.UUID, str]) -> str:
    if not scope:
        return _("No records, because the scope is not valid")
    if "all" in scope:
        return _("All records")
    shown = shown_scope(scope, roles)
    clauses = (
        _("whose %(attribute)s is %(values)s")
        % {"attribute": label, "values": _values(name, _texts(shown[name]), people)}
        for name, label in ATTRIBUTE_NAMES.items()
        if name in shown
    )
    return _("Records %s") % _(" and ").join(clauses)


def _values(attribute: str, values: list[str], people: Mapping[uuid.UUID, str]) -> str:
    words = [_value(attribute, value, people) for value in values[:VALUES_NAMED]]
    if len(values) > VALUES_NAMED:
        words.append(_("one of %d more") % (len(values) - VALUES_NAMED))
    return _(" or ").join(words)


def _value(attribute: str, value: str, people: Mapping[uuid.UUID, str]) -> str:
    if value in SELF:
        return _("the person themselves")
    if value.startswith("$user."):
        return _("the person's own %s") % ATTRIBUTE_NAMES[value.removeprefix("$user.")]
    if attribute in PERSON_ATTRIBUTES:
        return people.get(uuid.UUID(value)) or _("a deleted user")
    return value


def _with_subject(rule: Grant | ScopeRule, text: str) -> str:
    if rule.role_id:
        return _("Role %(role)s: %(rule)s") % {"role": rule.role_id, "rule": text}
    return _("This person: %s") % text


def grant_ref(grant: Grant) -> RuleRef:
    if not grant.allow:
        text = _("deny %s")
    else:
        text = _("allow %s") if grant.constraints is None else _("allow %s, within constraints")
    text = _with_subject(grant, text % grant.tool_id)
    return RuleRef("tool_permission", grant.id, text, grant.role_id, grant.expires_at)


def scope_ref(rule: ScopeRule, roles: Collection[str]) -> RuleRef:
    text = _with_subject(rule, scope_sentence(rule.scope, roles))
    return RuleRef("data_scope", rule.id, text, rule.role_id, rule.expires_at)


def field_ref(rule: FieldRule) -> RuleRef:
    parts = {
        "field": rule.field_path,
        "treated": TREATMENTS[rule.policy if rule.policy in TREATMENTS else "drop"],
        "roles": listed(sorted(rule.role_keys)),
    }
    if rule.role_keys:
        text = _("%(field)s is %(treated)s, except for %(roles)s")
    else:
        text = _("%(field)s is %(treated)s for everyone")
    return RuleRef("field_policy", rule.id, text % parts)
