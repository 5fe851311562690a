"""Users as rows of a spreadsheet."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.functional import cached_property
from django.utils.translation import gettext as _
from tablib import Dataset

from accounts.models import Role, RoleAssignment, User, unexpired, username_key
from gateway.console.exchange.resources import ROWS_PER_QUERY, Key, TextResource
from policies.batches import in_batches
from policies.journal import Diff

FLAGS = {
    **dict.fromkeys(("true", "yes", "y", "1", "是"), True),
    **dict.fromkeys(("false", "no", "n", "0", "否"), False),
}


class UserResource(TextResource):
    model = User
    key_columns = ("username",)
    columns = (
        *("display_name", "email", "roles", "is_active", "department_id", "region", "tenant_id"),
        *("customer_id", "casdoor_sub", "metadata"),
    )

    def __init__(self, roles: Collection[str]) -> None:
        super().__init__(roles)
        self._wanted: dict[Any, set[str]] = {}
        self._key_of: dict[Any, Key] = {}

    @cached_property
    def _held(self) -> dict[Any, set[str]]:
        held = defaultdict(set)
        for user, role in RoleAssignment.objects.filter(unexpired()).values_list("user", "role"):
            held[user].add(role)
        return held

    @cached_property
    def _role_keys(self) -> list[str]:
        return list(Role.objects.values_list("key", flat=True))

    @cached_property
    def _usernames(self) -> dict[str, str]:
        return {
            username_key(name): name for name in User.objects.values_list("username", flat=True)
        }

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
        alike = self._usernames.get(username_key(name))
        if alike or name != key[0]:
            raise ValidationError({"username": _("Write this as %s.") % (alike or name)})
        self._usernames[username_key(name)] = name
        return User(username=name)

    def show(self, user: User, column: str) -> str:
        if column == "roles":
            return " ".join(sorted(self._wanted.get(user.pk, self._held[user.pk])))
        return str(user.is_active).lower() if column == "is_active" else super().show(user, column)

    def write(self, user: User, column: str, cell: str) -> None:
        if column == "roles":
            wanted = set(re.findall(r"[^\s,;，；、]+", cell))
            if unknown := wanted.difference(self._role_keys):
                known = {"name": min(unknown), "known": ", ".join(self._role_keys)}
                raise ValueError(_("There is no role %(name)s. Choose from: %(known)s.") % known)
            self._wanted[user.pk] = wanted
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

    def before_save_instance(self, user: User, *args: Any, **kwargs: Any) -> None:
        user.updated_at = timezone.now()
        self._key_of[user.pk] = user.natural_key()

    def after_import(self, dataset: Dataset, result: Any, **kwargs: Any) -> None:
        if result.invalid_rows:
            return
        moved = {
            (user, role)
            for user, wanted in self._wanted.items()
            for role in wanted ^ self._held[user]
        }
        # Those to be taken, and the expired ones that are to be given again.
        rows = RoleAssignment.objects.values_list("pk", "user", "role")
        ended = [pk for pk, user, role in rows if (user, role) in moved]
        for part in in_batches(ended, ROWS_PER_QUERY):
            RoleAssignment.objects.filter(pk__in=part).delete()
        given = (RoleAssignment(user_id=u, role_id=r) for u, r in moved if r in self._wanted[u])
        RoleAssignment.objects.bulk_create(given, ROWS_PER_QUERY)
