"""Linked accounts: who each upstream's people are here."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.forms import ChoiceField
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from accounts.models import LinkedAccount
from gateway.console.model_admin import ConsoleAdmin
from gateway.console.pages import go_back
from gateway.console.people.suggestions import suggestions
from tools.registry import registry


class LinkFilter(admin.SimpleListFilter):
    title = _("link")
    parameter_name = "linked"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [("no", _("Not linked")), ("yes", _("Linked"))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(user__isnull=self.value() == "no") if self.value() else queryset


class LinkedAccountAdmin(ConsoleAdmin):
    introduction = _(
        "People as the upstream systems know them. A record that names an account belongs to "
        "the user linked to it."
    )
    list_display = ("account", "system", "email", "user")
    list_select_related = ("user",)
    list_filter = (LinkFilter,)
    search_fields = ("name", "email", "=account_id", "=system", "user__username")
    actions = ("approve_suggestions", "unlink")
    fields = ("system", "account_id", "name", "email", "user")

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> tuple[str, ...]:
        return ("system", "account_id", "name", "email") if obj else ()

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "system":
            return ChoiceField(label=_("System"), choices=[(k, k) for k in registry().systems])
        return super().formfield_for_dbfield(db_field, request, **kwargs)

    @admin.display(description=_("name"), ordering="name")
    def account(self, account: LinkedAccount) -> str:
        return account.name or account.account_id

    @admin.action(description=_("Link to the suggested users"))
    def approve_suggestions(self, request: HttpRequest, accounts: QuerySet[Any]) -> HttpResponse:
        found = suggestions(accounts)
        for account, user, _by_email in found:
            account.user = user
            account.save()
        text = ngettext("%d account was linked.", "%d accounts were linked.", len(found))
        messages.success(request, text % len(found))
        return go_back(request)

    @admin.action(description=_("Unlink"))
    def unlink(self, request: HttpRequest, accounts: QuerySet[Any]) -> None:
        count = accounts.exclude(user=None).update(user=None, was_linked=True)
        text = ngettext("%d account was unlinked.", "%d accounts were unlinked.", count)
        messages.success(request, text % count)
