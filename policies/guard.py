"""The rules for admins, checked against what a change really wrote."""

from collections.abc import Sequence
from typing import Any

from django.contrib.auth.hashers import is_password_usable
from django.utils.translation import gettext as _

from accounts.models import LinkedAccount, Role, RoleAssignment, Token, User, unexpired
from accounts.roles import ADMIN_ROLES, BUILT_IN_ROLES, CUSTOMER, SUPER_ADMIN
from config.errors import Conflict, Forbidden
from policies.journal import Diff, Values
from policies.models import FieldPolicy, IdentityMap
from policies.models.identity import MATCH_COLUMNS
from policies.policy import Policy
from policies.rulebook import Rulebook
from policies.scopes import PERSON_ATTRIBUTES, Owners, Reach
from tools.registry import registry

Exemption = FieldPolicy.roles.through


class Guard:
    """Made when a change has its lock and has written nothing yet."""

    def __init__(self, actor_id: str | None) -> None:
        self._had_super_admin = _has_lasting_super_admin()
        self._actor = Rulebook().policy(actor_id) if actor_id else None
        if self._actor and not self._actor.user.is_active:
            raise Forbidden(reason="user_inactive")
        if self._actor and SUPER_ADMIN not in self._actor.roles:
            holders = RoleAssignment.objects.filter(role=SUPER_ADMIN)
            self._super_admins = set(map(str, holders.values_list("user_id", flat=True)))
            self._reaches = _reaches(self._actor)
            self._masks = self._actor.rulebook.binding_rules(self._actor.roles)

    def check(self, diffs: Sequence[Diff], *, own_tokens: bool) -> None:
        self._check_invariants(diffs)
        actor = self._actor
        if actor is None or SUPER_ADMIN in actor.roles:
            return
        if own_tokens:
            mine = {actor.user.id}
            diffs = [d for d in diffs if d.model is not Token or _users_of(d) != mine]
        if not diffs:
            return
        if not actor.is_admin:
            raise Forbidden(_("Only an admin can change access."), reason="not_an_admin")
        whole_policies = {d.pk for d in diffs if d.model is FieldPolicy and d.operation != "update"}
        for diff in diffs:
            if diff.model is not Exemption:
                self._check_row(actor, diff)
            elif (
                SUPER_ADMIN in diff.values("role_id")
                and diff.values("fieldpolicy_id") - whole_policies
            ):
                raise _super_admin_only()
        self._check_effects(Rulebook().policy(actor.user.id), diffs)

    def _check_invariants(self, diffs: Sequence[Diff]) -> None:
        if any(d.model is Role and d.after is None and d.pk in BUILT_IN_ROLES for d in diffs):
            raise Conflict(_("A built-in role cannot be deleted."), reason="built_in_role")
        if self._had_super_admin and not _has_lasting_super_admin():
            raise Conflict(
                _("The last super admin cannot be removed, deactivated or left to expire."),
                reason="last_super_admin",
            )
        given = {d.after["user_id"] for d in diffs if d.model is RoleAssignment and d.after}
        held = RoleAssignment.objects.filter(unexpired())
        customers = held.filter(role=CUSTOMER).values("user")
        for both in held.filter(role__in=ADMIN_ROLES, user__in=customers) if given else ():
            if both.user_id in given:
                raise Conflict(
                    _("%s cannot be both a customer and an admin.") % both.user,
                    reason="customer_and_admin",
                )

    def _check_row(self, actor: Policy, diff: Diff) -> None:
        changed, after = diff.changed, diff.after or {}
        if changed == {"granted_by_id"}:
            return
        users = _users_of(diff)
        roles = diff.values("key" if diff.model is Role else "role_id")
        if users & self._super_admins or SUPER_ADMIN in roles:
            raise _super_admin_only()
        # Giving somebody else a role that the actor holds changes nothing for the actor.
        if actor.user.id in users or (diff.model is not RoleAssignment and roles & actor.roles):
            raise _own_access(_("This would change your own access. Ask another admin."))
        if after and (
            diff.model is Token
            or (diff.model in (User, LinkedAccount) and "casdoor_sub" in changed)
            or ("password" in changed and (diff.before or is_password_usable(after["password"])))
        ):
            raise Forbidden(
                _("Only a super admin can set a password, a token or a sign-in id."),
                reason="sets_credential",
            )

    def _check_effects(self, actor: Policy, diffs: Sequence[Diff]) -> None:
        still = actor.rulebook.binding_rules(actor.roles)
        for rule in self._masks:
            target = (rule.source_system, rule.entity_type, rule.field_path)
            if not any(
                (other.source_system, other.entity_type, other.field_path) == target
                and other.strictness <= rule.strictness
                for other in still
            ):
                raise _own_access(_("This would loosen a field policy that binds you."))
        reaches = _reaches(actor)
        if any(_is_wider(reach, self._reaches[key]) for key, reach in reaches.items()):
            raise _own_access(_("This would widen one of your own scopes."))
        names = set(actor.rulebook.directory.names_of(actor.user.id))
        for diff in diffs:
            if diff.model is IdentityMap and diff.after:
                had, has = (_claims(side, names, reaches) for side in (diff.before, diff.after))
                if has - had:
                    raise _own_access(_("This would give you a record. Ask another admin."))


def _has_lasting_super_admin() -> bool:
    lasting = RoleAssignment.objects.filter(role=SUPER_ADMIN, expires_at=None, user__is_active=True)
    return lasting.exists()


def _users_of(diff: Diff) -> set[str]:
    return set(map(str, diff.values("id" if diff.model is User else "user_id")))


def _reaches(policy: Policy) -> dict[tuple[str, str], Reach]:
    return {(key, e.name): policy.reach(key, e.name) for key, e in registry().entities()}


def _is_wider(after: Reach, before: Reach) -> bool:
    earlier = {option.rule: option.terms for option in before.alternatives}
    return not before.is_everything and any(
        option.rule not in earlier
        or any(n.tokens - o.tokens for n, o in zip(option.terms, earlier[option.rule], strict=True))
        for option in after.alternatives
    )


def _claims(entry: Values | None, names: set[str], reaches: dict[Any, Reach]) -> set[Any]:
    """The ways in which a map entry is the actor's: as one of its people, or through a scope."""
    if entry is None:
        return set()
    owners = Owners._make(entry[column] for column in MATCH_COLUMNS.values())
    kind = (entry["source_system"], entry["entity_type"])
    ways = [name for name in PERSON_ATTRIBUTES if getattr(owners, name) in names]
    reach = reaches.get(kind)
    if reach and not reach.is_everything and reach.admitting(owners):
        ways.append("scope")
    return {(kind, owners.source_entity_id, way) for way in ways}


def _own_access(message: str) -> Forbidden:
    return Forbidden(message, reason="own_access")


def _super_admin_only() -> Forbidden:
    message = _("Only a super admin can change the super admin role or its holders.")
    return Forbidden(message, reason="touches_super_admin")
