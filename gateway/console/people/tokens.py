"""Personal tokens. An admin sees and revokes them; only their owner makes one."""

from typing import Any

from django.contrib import admin
from django.contrib.admin.templatetags.admin_urls import add_preserved_filters
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from accounts.models import Token
from gateway.console.model_admin import ConsoleAdmin
from gateway.console.widgets import badges, expiry


class TokenAdmin(ConsoleAdmin):
    introduction = _("People make their own tokens in the workspace. Deleting one revokes it.")
    list_display = fields = ("prefix", "name", "user", "allows", "created_at", "expires")
    list_select_related = ("user",)
    search_fields = ("user__username", "name", "^prefix")
    linked_lookups = ("user",)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def response_delete(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        """Django returns to the list only where its rows can be changed."""
        super().response_delete(request, *args, **kwargs)
        kept: Any = {"preserved_filters": self.get_preserved_filters(request), "opts": self.opts}
        return redirect(add_preserved_filters(kept, reverse("admin:accounts_token_changelist")))

    @admin.display(description=_("scopes"))
    def allows(self, token: Token) -> str:
        return badges(token.scopes)

    @admin.display(description=_("expires"), ordering="expires_at")
    def expires(self, token: Token) -> str:
        return expiry(token.expires_at)
