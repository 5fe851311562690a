"""What grants and scopes share: each is for one role or one person, and may expire."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from gateway.console.model_admin import ConsoleAdmin
from gateway.console.widgets import expiry, label_of
from policies.models.rules import SubjectRule

SUBJECT: Any = (
    _("For whom"),
    {"fields": ("role", "user", "expires_at"), "description": _("Choose a role or a user.")},
)


class SubjectRuleAdmin(ConsoleAdmin):
    linked_lookups = ("user",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).select_related("user", "role")

    @admin.display(description=_("for"))
    def subject(self, rule: SubjectRule) -> str:
        return _("Role: %s") % rule.role.label if rule.role else label_of(rule.user)

    @admin.display(description=_("expires"), ordering="expires_at")
    def expires(self, rule: SubjectRule) -> str:
        return expiry(rule.expires_at)
