"""Roles, and who holds them."""

from typing import Any

from django.contrib import admin
from django.db.models import Count, QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from accounts.models import Role, RoleAssignment, unexpired
from accounts.roles import BUILT_IN_ROLES
from gateway.console.model_admin import ConsoleAdmin, ConsoleForm
from gateway.console.widgets import RoleNameFilter, expiry, shown_moment


class RoleDetailsForm(ConsoleForm):
    def clean_description(self) -> str:
        # A browser sends every line break as CRLF, and the field strips the last one.
        sent, stored = self.cleaned_data["description"], self.instance.description
        same = sent.splitlines() == stored.strip().splitlines()
        return str(stored if same else sent.replace("\r\n", "\n"))


class RoleAdmin(ConsoleAdmin):
    form = RoleDetailsForm
    introduction = _("A role gets its tools in the access matrix, and its records from scopes.")
    list_display = ("label", "key", "about", "holders", "rules")
    search_fields = ("key", "name")
    fields = ("key", "name", "description")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Role]:
        held = Count("assignments", filter=unexpired("assignments__"))
        return Role.objects.annotate(held=held).order_by("key")

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> tuple[str, ...]:
        return ("key",) if obj else ()

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return obj is None or obj.key not in BUILT_IN_ROLES

    def history_key(self, row: Any) -> dict[str, str]:
        return {"record": row.pk}

    @admin.display(description=_("name"), ordering="name")
    def label(self, role: Role) -> str:
        return role.label

    @admin.display(description=_("description"))
    def about(self, role: Role) -> str:
        return role.translated(role.description)

    @admin.display(description=_("people"))
    def holders(self, role: Any) -> str:
        url = reverse("admin:accounts_user_changelist", query={"role": role.key})
        return format_html('<a href="{}">{}</a>', url, role.held)

    @admin.display(description=_("rules"))
    def rules(self, role: Role) -> str:
        query = {"role__key__exact": role.key}
        return format_html(
            '<a href="{}">{}</a> · <a href="{}">{}</a>',
            reverse("admin:policies_toolpermission_changelist", query=query),
            _("Tools"),
            reverse("admin:policies_datascope_changelist", query=query),
            _("Scopes"),
        )


class RoleAssignmentAdmin(ConsoleAdmin):
    introduction = _("To give a role to many people at once, select them in the list of users.")
    list_display = ("user", "role_name", "expires", "granted_by", "granted")
    list_select_related = ("user", "role", "granted_by")
    list_filter = (("role", RoleNameFilter),)
    search_fields = ("user__username", "user__display_name")
    ordering = ("-id",)
    fields = ("user", "role", "expires_at")

    def get_queryset(self, request: HttpRequest) -> QuerySet[RoleAssignment]:
        return super().get_queryset(request).select_related(*self.list_select_related)

    @admin.display(description=_("role"), ordering="role")
    def role_name(self, held: RoleAssignment) -> str:
        return held.role.label

    @admin.display(description=_("granted"), ordering="granted_at")
    def granted(self, held: RoleAssignment) -> str:
        return shown_moment(held.granted_at)

    @admin.display(description=_("expires"), ordering="expires_at")
    def expires(self, held: RoleAssignment) -> str:
        return expiry(held.expires_at)
