"""Users as rows of a spreadsheet."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from typing import Any

from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.functional import cached_property
from django.utils.translation import gettext as _
from tablib import Dataset

from accounts.models import Role, RoleAssignment, User, unexpired, username_key, usernames_by_key
from config.moments import LAST_SECOND, read_moment
from gateway.console.exchange.resources import ROWS_PER_QUERY, Key, TextResource
from policies.batches import in_batches
from policies.journal import Diff

FLAGS = {
    **dict.fromkeys(("true", "yes", "y", "1", "是"), True),
    **dict.fromkeys(("false", "no", "n", "0", "否"), False),
}

# Each of a person's roles, with its expiry.
Roles = dict[str, datetime | None]


def _shown_role(role: str, expiry: datetime | None) -> str:
    """With its end, or a file imported after that would give the role back for good."""
    return f"{role}@{expiry.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" if expiry else role


def _expiry(text: str) -> datetime:
    try:
        return read_moment(text, day_at=LAST_SECOND)
    except ValueError:
        raise ValueError(_("Write a role's last day as role@2099-12-31.")) from None


class UserResource(TextResource):
    model = User
    key_columns = ("username",)
    columns = (
        *("display_name", "email", "roles", "is_active", "department_id", "region", "tenant_id"),
        *("customer_id", "casdoor_sub", "metadata"),
    )

    def __init__(self, roles: Collection[str]) -> None:
        super().__init__(roles)
        self._wanted: dict[Any, Roles] = {}
        self._key_of: dict[Any, Key] = {}

    @cached_property
    def _held(self) -> dict[Any, Roles]:
        held: dict[Any, Roles] = defaultdict(dict)
        rows = RoleAssignment.objects.filter(unexpired()).values_list("user", "role", "expires_at")
        for user, role, expiry in rows:
            held[user][role] = expiry
        return held

    @cached_property
    def _role_keys(self) -> list[str]:
        return list(Role.objects.values_list("key", flat=True))

    @cached_property
    def _usernames(self) -> defaultdict[str, set[str]]:
        return usernames_by_key()

    @cached_property
    def _subs(self) -> dict[str | None, str]:
        return dict(User.objects.exclude(casdoor_sub=None).values_list("casdoor_sub", "username"))

    def stored(self, keys: list[Key]) -> Iterator[User]:
        return iter(User.objects.filter(username__in=[key[0] for key in keys]))

    def key_changed_by(self, diff: Diff) -> Key | None:
        if diff.model is User:
            return (diff.sides[-1]["username"],)
        return self._key_of.get(diff.sides[-1].get("user_id"))

    def new(self, key: Key) -> User:
        name = User.normalize_username(key[0])
        alike = self._usernames[username_key(name)]
        if alike or name != key[0]:
            raise ValidationError({"username": _("Write this as %s.") % min(alike, default=name)})
        alike.add(name)
        return User(username=name)

    def show(self, user: User, column: str) -> str:
        if column == "roles":
            roles = self._wanted.get(user.pk, self._held[user.pk])
            return " ".join(_shown_role(role, roles[role]) for role in sorted(roles))
        return str(user.is_active).lower() if column == "is_active" else super().show(user, column)

    def write(self, user: User, column: str, cell: str) -> None:
        if column == "roles":
            self._wanted[user.pk] = dict(self._roles_in(cell, self._held[user.pk]))
        elif column == "is_active":
            if cell and cell.casefold() not in FLAGS:
                raise ValueError(_("Write true or false."))
            user.is_active = FLAGS.get(cell.casefold(), user.is_active)
        elif (
            column == "casdoor_sub"
            and cell
            and self._subs.setdefault(cell, user.username) != user.username
        ):
            raise ValueError(_("This is the sign-in id of %s.") % self._subs[cell])
        else:
            super().write(user, column, cell)

    def _roles_in(self, cell: str, held: Roles) -> Iterator[tuple[str, datetime | None]]:
        for written in re.findall(r"[^\s,;，；、]+", cell):
            role, at, end = written.partition("@")
            if role not in self._role_keys:
                known = {"name": role, "known": ", ".join(self._role_keys)}
                raise ValueError(_("There is no role %(name)s. Choose from: %(known)s.") % known)
            if not at or written == _shown_role(role, held.get(role)):
                yield role, held.get(role)
            elif (expiry := _expiry(end)) > timezone.now():
                yield role, expiry

    def before_save_instance(self, user: User, *args: Any, **kwargs: Any) -> None:
        user.updated_at = timezone.now()
        self._key_of[user.pk] = user.natural_key()

    def after_import(self, dataset: Dataset, result: Any, **kwargs: Any) -> None:
        if result.invalid_rows:
            return
        moved = {
            (user, role)
            for user, wanted in self._wanted.items()
            for role, _end in wanted.items() ^ self._held[user].items()
        }
        # Those to be taken, and those to be given again with another expiry.
        rows = RoleAssignment.objects.values_list("pk", "user", "role")
        ended = [pk for pk, user, role in rows if (user, role) in moved]
        for part in in_batches(ended, ROWS_PER_QUERY):
            RoleAssignment.objects.filter(pk__in=part).delete()
        given = (
            RoleAssignment(user_id=user, role_id=role, expires_at=self._wanted[user][role])
            for user, role in moved
            if role in self._wanted[user]
        )
        RoleAssignment.objects.bulk_create(given, ROWS_PER_QUERY)
