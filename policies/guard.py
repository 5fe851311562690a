"""The rules for admins, checked against what a change really wrote."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any

from django.contrib.auth.hashers import is_password_usable
from django.utils.translation import gettext as _

from accounts.models import LinkedAccount, Role, RoleAssignment, Token, User, unexpired
from accounts.roles import ADMIN_ROLES, BUILT_IN_ROLES, CUSTOMER, SUPER_ADMIN
from config.errors import Conflict, Forbidden
from policies.journal import Diff, Values, owners_in
from policies.models import FieldPolicy, IdentityMap
from policies.models.identity import MATCH_COLUMNS, STATED_COLUMNS
from policies.policy import Policy
from policies.rulebook import Rulebook
from policies.scopes import PERSON_ATTRIBUTES, Reach
from tools.registry import registry

Exemption = FieldPolicy.roles.through


class Guard:
    """Made when a change has its lock and has written nothing yet."""

    def __init__(self, actor_id: str | None) -> None:
        self._super_admin_until = _super_admin_until()
        self._actor = None
        if actor_id:
            active = User.objects.filter(pk=actor_id, is_active=True)
            self._actor = next(Rulebook().policies(active), None)
            if self._actor is None:
                raise Forbidden(reason="user_inactive")
        if self._actor and SUPER_ADMIN not in self._actor.roles:
            holders = RoleAssignment.objects.filter(role=SUPER_ADMIN)
            self._super_admins = set(map(str, holders.values_list("user_id", flat=True)))
            self._reaches = _reaches(self._actor)
            self._masks = self._actor.rulebook.binding_rules(self._actor.roles)

    def check(self, diffs: Callable[[], Iterable[Diff]], *, own_tokens: bool) -> None:
        """`diffs` gives the rows anew each time, and notes the one at which a check raises."""
        self._check_invariants(list(diffs()))
        actor = self._actor
        if actor is None or SUPER_ADMIN in actor.roles:
            return
        whole = {d.pk for d in diffs() if d.model is FieldPolicy and d.operation != "update"}
        for diff in diffs():
            is_own_token = diff.model is Token and _users_of(diff) == {actor.user.id}
            if is_own_token and (own_tokens or diff.after is None):
                continue
            if not actor.is_admin:
                raise Forbidden(_("Only an admin can change access."), reason="not_an_admin")
            if diff.model is not Exemption:
                self._check_row(actor, diff)
            elif SUPER_ADMIN in diff.values("role_id") and diff.values("fieldpolicy_id") - whole:
                raise _super_admin_only()
        if actor.is_admin:
            self._check_effects(Rulebook().policy(actor.user.id), diffs())

    def _check_invariants(self, diffs: list[Diff]) -> None:
        for diff in diffs:
            was_renamed_or_deleted = diff.model is Role and diff.before and "key" in diff.changed
            if was_renamed_or_deleted and diff.sides[0]["key"] in BUILT_IN_ROLES:
                raise Conflict(_("A built-in role cannot be deleted."), reason="built_in_role")
        if _super_admin_until() < self._super_admin_until:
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
        users = _users_of(diff) | _linked_anew(diff)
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

    def _check_effects(self, actor: Policy, diffs: Iterable[Diff]) -> None:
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
            if diff.model is IdentityMap:
                after = diff.after or _mapped_anew(diff.sides[0])
                had, has = (_claims(side, names, reaches) for side in (diff.before, after))
                if has - had:
                    raise _own_access(_("This would give you a record. Ask another admin."))


def _super_admin_until() -> datetime:
    """Until when somebody will be an active super admin."""
    held = RoleAssignment.objects.filter(role=SUPER_ADMIN, user__is_active=True)
    never, ever = (moment.replace(tzinfo=UTC) for moment in (datetime.min, datetime.max))  # noqa: DTZ901
    ends = held.filter(unexpired()).values_list("expires_at", flat=True)
    return max((end or ever for end in ends), default=never)


def _mapped_anew(entry: Values) -> Values:
    """A deleted entry comes back with the next sync, as the upstream states it."""
    stated = {MATCH_COLUMNS[name]: entry[column] for name, column in STATED_COLUMNS.items()}
    kept = {name: entry[name] for name in ("source_system", "entity_type", "source_entity_id")}
    blank = dict.fromkeys(MATCH_COLUMNS.values(), "")
    return blank | kept | stated | {"match_department": entry["stated_sales"]}


def _linked_anew(diff: Diff) -> set[str]:
    """A deleted account comes back with the next sync, linked to the user who has its sub."""
    if diff.model is not LinkedAccount or diff.after:
        return set()
    heirs = User.objects.filter(casdoor_sub__in=diff.values("casdoor_sub") - {""})
    return set(map(str, heirs.values_list("pk", flat=True)))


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
    owners = owners_in(entry)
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
