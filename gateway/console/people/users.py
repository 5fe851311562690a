"""Users: their list, their form and each person's page."""

from typing import Any
from uuid import UUID

from django.contrib import admin, messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import AdminPasswordChangeForm
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from accounts.models import LinkedAccount, Role, RoleAssignment, User, unexpired, users_with_roles
from gateway.console.exchange.admin import UserExchange
from gateway.console.model_admin import ConsoleAdmin, ConsoleFields, ConsoleForm, ExpiryForm
from gateway.console.pages import page, viewer
from gateway.console.people.actions import cover, give_role, offboard, take_role
from gateway.console.people.suggestions import suggestions
from gateway.console.widgets import badges, label_of
from policies.access import access_of
from policies.codes import meant_code, shown_code
from policies.models import ToolPermission
from policies.sentences import TREATMENTS

# Django's usual user form has these. Here they follow from roles, or have a page of their own.
NEVER_POSTED = ("is_superuser", "is_staff", "groups", "user_permissions", "password")


def waiting_for_access(users: QuerySet[User]) -> QuerySet[User]:
    roles = RoleAssignment.objects.filter(unexpired(), user=OuterRef("pk"))
    grants = ToolPermission.objects.filter(unexpired(), user=OuterRef("pk"), allow=True)
    return users.filter(~Exists(roles), ~Exists(grants), is_active=True)


class RoleFilter(admin.SimpleListFilter):
    title = _("role")
    parameter_name = "role"
    WAITING = "-"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        roles = ((role.key, role.label) for role in Role.objects.all())
        return [(self.WAITING, _("Waiting for access")), *roles]

    def queryset(self, request: HttpRequest, queryset: QuerySet[User]) -> QuerySet[User]:
        if self.value() == self.WAITING:
            return waiting_for_access(queryset)
        holders = RoleAssignment.objects.filter(unexpired(), role=self.value()).values("user")
        return queryset.filter(pk__in=holders) if self.value() else queryset


class UserForm(ConsoleForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["customer_id"] = shown_code(self.instance.customer_id, self.viewer.role_keys)
        self.fields["customer_id"].help_text = _(
            "For a customer's own people. A code that starts with *** is hidden from you: "
            "leave it as it is to keep it."
        )

    def clean_customer_id(self) -> Any:
        return meant_code(self.cleaned_data["customer_id"], self.instance.customer_id)

    def clean(self) -> dict[str, Any] | None:
        forged = [name for name in (*NEVER_POSTED, "casdoor_sub") if name not in self.fields]
        if sent := [name for name in forged if self.data.get(name)]:
            raise ValidationError(gettext("This form cannot set %s.") % ", ".join(sent))
        return super().clean()


class RoleInline(ConsoleFields, admin.TabularInline):  # type: ignore[type-arg]
    model = RoleAssignment
    form = ExpiryForm
    fk_name = "user"
    fields = ("role", "expires_at")
    verbose_name, verbose_name_plural = _("role"), _("roles")

    def get_extra(self, request: HttpRequest, obj: Any = None, **kwargs: Any) -> int:
        return 0 if obj else 1


class UserAdmin(UserExchange, ConsoleAdmin):
    form = UserForm
    introduction = _("Staff and customers. Open a person to see what they can do, and why.")
    list_display = ("person", "display_name", "roles", "department_id", "region", "is_active")
    list_display_links = None
    list_filter = (RoleFilter, "is_active")
    search_fields = ("username", "display_name", "email", "department_id", "region")
    search_help_text = _("Name, email, department or region")
    actions = (give_role, take_role, cover, offboard)
    inlines = (RoleInline,)
    fieldsets = (
        (None, {"fields": ("username", "display_name", "email", "is_active")}),
        (
            _("Attributes that scopes can use"),
            {"fields": ("department_id", "region", "customer_id", "tenant_id")},
        ),
        (_("Advanced"), {"fields": ("casdoor_sub", "metadata"), "classes": ("collapse",)}),
    )

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return users_with_roles()

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> tuple[str, ...]:
        return () if viewer(request).is_superuser else ("casdoor_sub",)

    def get_search_fields(self, request: HttpRequest) -> tuple[str, ...]:
        by_code = ("=customer_id",) if viewer(request).is_superuser else ()
        return (*self.search_fields, *by_code)

    def edited_state(self, row: Any) -> list[object]:
        held = row.role_assignments.order_by("pk").values_list("pk", "role", "expires_at")
        return [*super().edited_state(row), *held]

    def history_key(self, row: Any) -> dict[str, str]:
        return {"record": str(row.pk)}

    @admin.display(description=_("username"), ordering="username")
    def person(self, user: User) -> str:
        url = reverse("admin:accounts_user_access", args=[user.pk])
        return format_html('<a href="{}"><b>{}</b></a>', url, user.username)

    @admin.display(description=_("roles"))
    def roles(self, user: Any) -> str:
        return badges(held.role.label for held in user.held)

    def response_post_save_add(self, request: HttpRequest, obj: User) -> Any:
        return redirect("admin:accounts_user_access", obj.pk)

    response_post_save_change = response_post_save_add

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view
        return [
            path("<uuid:pk>/access/", view(self.access_view), name="accounts_user_access"),
            path("<uuid:pk>/password/", view(self.password_view), name="accounts_user_password"),
            *super().get_urls(),
        ]

    def access_view(self, request: HttpRequest, pk: UUID) -> HttpResponse:
        person, roles = get_object_or_404(User, pk=pk), viewer(request).role_keys
        access = access_of(str(pk), roles=roles)
        return page(
            request,
            "person",
            label_of(person),
            opts=self.opts,
            person=person,
            customer_code=shown_code(person.customer_id, roles),
            access=access,
            fields=[(field, TREATMENTS.get(field.policy)) for field in access.fields],
            held=person.role_assignments.select_related("role", "granted_by").order_by("role_id"),
            accounts=person.linked_accounts.all(),
            suggested=[s for s in suggestions(LinkedAccount.objects.all()) if s.user == person],
            token_count=person.tokens.count(),
        )

    def password_view(self, request: HttpRequest, pk: UUID) -> HttpResponse:
        if not viewer(request).is_superuser:
            raise PermissionDenied
        person = get_object_or_404(User, pk=pk)
        form = AdminPasswordChangeForm(person, request.POST or None)
        form.fields.pop("usable_password", None)
        if form.is_valid():
            form.save()
            update_session_auth_hash(request, person)
            messages.success(request, gettext("The password is set."))
            return redirect("admin:accounts_user_access", pk)
        title = gettext("Set a password for %s") % person
        return page(request, "password", title, opts=self.opts, form=form)
