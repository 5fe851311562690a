"""Checks the rows that a change wrote. Forms do too, but fixtures and bulk writes would not."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import JSONField
from django.utils.translation import gettext as _

from accounts.models import User, username_key, usernames_by_key
from config.errors import Conflict
from policies.codes import is_masked
from policies.journal import Diff
from policies.models import DataScope, IdentityMap
from policies.scopes import meaning_of

EachDiff = Callable[[], Iterator[Diff]]


def validate(each_diff: EachDiff) -> None:
    for diff in each_diff():
        _check_row(diff)
    _check_usernames(each_diff)
    _check_scopes_differ(each_diff)


def _check_row(diff: Diff) -> None:
    if diff.after is None:
        return
    changed = diff.changed
    fields = [f for f in diff.model._meta.concrete_fields if f.editable]
    checked = [f for f in fields if not f.is_relation and (not diff.before or f.attname in changed)]
    # Deleting a user empties their place in map entries, even in those of a connector now gone.
    if diff.model is IdentityMap and not checked:
        return
    row = diff.model(*(diff.after.get(f.attname) for f in diff.model._meta.concrete_fields))
    row._state.adding = diff.before is None
    row.clean_fields(exclude={f.name for f in diff.model._meta.fields} - {f.name for f in checked})
    row.clean()
    if "customer_id" in changed and is_masked(diff.after["customer_id"]):
        raise ValidationError({"customer_id": _("This is a masked value. Give the real code.")})
    for name in (f.name for f in checked if isinstance(f, JSONField)):
        if _has_huge_number(diff.after[name]):
            raise ValidationError({name: _("A number is too large. Write it as text.")})


def _check_usernames(each_diff: EachDiff) -> None:
    """A new name must not read as somebody else's, or an admin gives access to the wrong one."""
    named = {d.pk for d in each_diff() if d.model is User and d.after and "username" in d.changed}
    if not named:
        return
    alike = usernames_by_key()
    for diff in each_diff():
        if diff.model is User and diff.pk in named:
            name = diff.sides[-1]["username"]
            if others := alike[username_key(name)] - {name}:
                text = _("%(name)s is too like the username %(other)s. Use that, or another name.")
                raise Conflict(text % {"name": name, "other": min(others)}, reason="exists")
            if name != (plain := User.normalize_username(name)):
                raise ValidationError({"username": _("Write this as %s.") % plain})


def _check_scopes_differ(each_diff: EachDiff) -> None:
    """Deleting a scope that had a copy would take nothing away. No index can compare JSON."""

    @cache
    def stored(**key: Any) -> list[Any]:
        scopes = DataScope.objects.filter(**key).values_list("scope", flat=True)
        return [meaning_of(scope) for scope in scopes]

    for diff in each_diff():
        if diff.model is DataScope and (row := diff.after):
            key = {name: row[name] for name in DataScope.NATURAL_KEY if name != "scope"}
            if stored(**key).count(meaning_of(row["scope"])) > 1:
                raise Conflict(_("They have this very scope already."), reason="exists")


def _has_huge_number(value: Any) -> bool:
    """PostgreSQL would hand such a number back as an integer that no answer can carry."""
    if isinstance(value, dict | list):
        return any(map(_has_huge_number, value.values() if isinstance(value, dict) else value))
    return isinstance(value, int | float) and abs(value) >= 2**63
