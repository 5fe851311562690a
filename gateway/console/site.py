"""The admin site: who gets in, what surrounds each page, and the pages that list no model."""

from typing import Any

from django.contrib import admin
from django.contrib.admin.views.autocomplete import AutocompleteJsonView
from django.http import HttpRequest
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, URLResolver, path
from django.utils.translation import gettext_lazy as _

from gateway.console.guarded import guarded
from gateway.console.home import home
from gateway.console.navigation import navigation
from gateway.console.pages import viewer
from gateway.console.rules.matrix import matrix
from gateway.console.why import who_page, why_page
from gateway.console.widgets import label_of


class LabelledAutocomplete(AutocompleteJsonView):
    def serialize_result(self, obj: Any, to_field_name: str) -> dict[str, str]:
        return {"id": str(getattr(obj, to_field_name)), "text": label_of(obj)}


class ConsoleSite(admin.AdminSite):
    site_header = "Enterprise Gateway"
    site_title = _("Console")

    def admin_view(self, view: Any, cacheable: bool = False) -> Any:
        # Every route of the site and of its models passes through here.
        return super().admin_view(guarded(view), cacheable)

    def get_urls(self) -> list[URLPattern | URLResolver]:
        return [
            path("matrix/", self.admin_view(matrix), name="matrix"),
            path("why/", self.admin_view(why_page), name="why"),
            path("who/", self.admin_view(who_page), name="who"),
            *super().get_urls(),
        ]

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        return {**super().each_context(request), "navigation": navigation(request.path)}

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        return []

    def index(self, request: HttpRequest, extra_context: Any = None) -> TemplateResponse:
        return home(request)

    def app_index(self, request: HttpRequest, app_label: str, extra_context: Any = None) -> Any:
        return redirect("admin:index")

    def password_change(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return redirect("admin:accounts_user_password", viewer(request).pk)

    def autocomplete_view(self, request: HttpRequest) -> Any:
        return LabelledAutocomplete.as_view(admin_site=self)(request)
