"""What can be done to the people selected in the list of users."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _

from accounts.models import Role, RoleAssignment, Token, User
from accounts.roles import CUSTOMER
from config.errors import InvalidParams
from gateway.console.guarded import KeptForm
from gateway.console.model_admin import MOST_ROWS, ConsoleAdmin, answers, bounded_count
from gateway.console.pages import go_back
from gateway.console.people.cover import lend_access
from gateway.console.records.selections import LEFT, records_of
from gateway.console.widgets import LastDayField, PersonField, RoleField


class RoleForm(KeptForm, forms.Form):
    role = RoleField(Role.objects.all(), label=_("Role"))


class GiveRoleForm(RoleForm):
    until = LastDayField(
        label=_("Last day"),
        required=False,
        help_text=_("Leave it empty for no end. It also applies to those who hold the role now."),
    )


class CoverForm(KeptForm, forms.Form):
    substitute = PersonField(label=_("Covered by"))
    until = LastDayField(label=_("Last day"))

    def __init__(self, data: Any, away: QuerySet[User]) -> None:
        super().__init__(data)
        self.away = away

    def clean_substitute(self) -> User:
        person: User = self.cleaned_data["substitute"]
        if self.away.filter(pk=person.pk).exists():
            raise ValidationError(gettext("Choose somebody other than those who are away."))
        if not person.is_active or CUSTOMER in person.role_keys:
            raise ValidationError(gettext("Choose an active member of staff."))
        return person


class ConfirmForm(KeptForm, forms.Form):
    pass


@admin.action(description=_("Give a role"))
def give_role(
    model_admin: ConsoleAdmin, request: HttpRequest, users: QuerySet[User]
) -> HttpResponse:
    form = GiveRoleForm(answers(request))
    if not form.is_valid():
        return model_admin.ask(request, _("Give a role"), form, users)
    role, until = form.cleaned_data["role"], form.cleaned_data["until"]
    ids = users.values_list("pk", flat=True)
    given = RoleAssignment.objects.bulk_create(
        [RoleAssignment(user_id=pk, role=role, expires_at=until) for pk in ids],
        update_conflicts=True,
        unique_fields=["user", "role"],
        update_fields=["expires_at"],
    )
    text = ngettext("%(count)d person has %(role)s.", "%(count)d people have %(role)s.", len(given))
    messages.success(request, text % {"count": len(given), "role": role})
    return go_back(request)


@admin.action(description=_("Take a role"))
def take_role(
    model_admin: ConsoleAdmin, request: HttpRequest, users: QuerySet[User]
) -> HttpResponse:
    form = RoleForm(answers(request))
    if not form.is_valid():
        return model_admin.ask(request, _("Take a role"), form, users)
    role = form.cleaned_data["role"]
    count = RoleAssignment.objects.filter(role=role, user__in=users.values("pk")).delete()[0]
    text = ngettext("%(count)d person lost %(role)s.", "%(count)d people lost %(role)s.", count)
    messages.success(request, text % {"count": count, "role": role})
    return go_back(request)


@admin.action(description=_("Have a colleague cover for them"))
def cover(model_admin: ConsoleAdmin, request: HttpRequest, users: QuerySet[User]) -> HttpResponse:
    form = CoverForm(answers(request), users)
    if not form.is_valid():
        lead = _(
            "Until the last day, the colleague can use their tools and see their records. "
            "Roles are not lent, so the colleague's own field policies and denies still apply."
        )
        return model_admin.ask(request, _("Cover for a colleague"), form, users, lead=lead)
    substitute = form.cleaned_data["substitute"]
    tools, scopes = lend_access(users, substitute, form.cleaned_data["until"])
    if not (tools or scopes):
        text = gettext("There is nothing to lend that %s does not have already.")
        raise InvalidParams(text % substitute)
    text = gettext("Lent to %(name)s. Tools: %(tools)d. Scopes: %(scopes)d.")
    messages.success(request, text % {"name": substitute, "tools": tools, "scopes": scopes})
    return redirect("admin:accounts_user_access", substitute.pk)


@admin.action(description=_("Offboard"))
def offboard(
    model_admin: ConsoleAdmin, request: HttpRequest, users: QuerySet[User]
) -> HttpResponse:
    form, ids = ConfirmForm(answers(request)), list(users.values_list("pk", flat=True))
    if not form.is_valid():
        records = bounded_count(records_of(ids))
        lead = gettext(
            "They are deactivated and signed out, and their tokens are revoked (%(tokens)d). "
            "Next you see the records left without an owner (%(records)s), to hand them over."
        ) % {
            "tokens": Token.objects.filter(user__in=ids).count(),
            "records": f"{MOST_ROWS}+" if records > MOST_ROWS else records,
        }
        return model_admin.ask(request, _("Offboard"), form, users, lead=lead)
    # The guarded change ends the tokens and sessions of anyone whom it deactivates.
    User.objects.filter(pk__in=ids).update(is_active=False)
    messages.success(request, gettext("Offboarded. These records are left without an owner."))
    whose = ids[0] if len(ids) == 1 else LEFT
    return redirect(f"{reverse('admin:policies_identitymap_changelist')}?owner={whose}")
