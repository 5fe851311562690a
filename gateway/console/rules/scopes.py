"""Data scopes: built in a form, and read back as a sentence."""

from typing import Any

from django.contrib import admin
from django.core.exceptions import ValidationError
from django.http import HttpRequest, JsonResponse
from django.urls import URLPattern, path
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from gateway.console.pages import viewer
from gateway.console.rules.scope_form import PEOPLE_LABELS, TEXT_ATTRIBUTES, ScopeForm
from gateway.console.rules.subjects import SUBJECT, SubjectRuleAdmin
from gateway.console.widgets import RoleNameFilter, target_label
from policies.access import records_in_scope
from policies.models import DataScope
from policies.sentences import scope_sentence, scope_sentences


class DataScopeAdmin(SubjectRuleAdmin):
    form = ScopeForm
    change_form_template = "console/scope_form.html"
    introduction = _("A person sees a record if any one of their scopes matches it.")
    list_display = ("subject", "kind", "reaches", "expires")
    list_filter = (("role", RoleNameFilter),)
    search_fields = ("user__username", "user__display_name", "role__key", "source_system")
    fieldsets = (
        SUBJECT,
        (_("Which records"), {"fields": ("target", "extent")}),
        (
            _("Attributes"),
            {
                "fields": (*((name, f"{name}_self") for name in PEOPLE_LABELS), *TEXT_ATTRIBUTES),
                "description": _("Pick a value, or type one and press Enter. Any of them matches."),
                "classes": ("attributes",),
            },
        ),
    )

    def prepare_page(self, request: HttpRequest, rows: list[Any]) -> None:
        sentences = scope_sentences([rule.scope for rule in rows], viewer(request).role_keys)
        for rule, sentence in zip(rows, sentences, strict=True):
            rule.sentence = sentence

    @admin.display(description=_("reaches"))
    def reaches(self, rule: Any) -> str:
        return str(rule.sentence)

    @admin.display(description=_("kind of record"), ordering="source_system")
    def kind(self, rule: DataScope) -> str:
        return target_label(rule.source_system, rule.entity_type)

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(require_POST(self.readback_view))
        return [path("readback/", view, name="policies_datascope_readback"), *super().get_urls()]

    def readback_view(self, request: HttpRequest) -> JsonResponse:
        """What the form says so far. It is a POST so that no customer code is in an address."""
        stored = self.get_object(request, request.GET.get("of", ""))
        form = self.get_form(request, stored)(request.POST, instance=stored)
        is_valid, rule = form.is_valid(), form.instance
        try:
            sentence = scope_sentence(form.built_scope(), viewer(request).role_keys)
        except ValidationError as error:
            return JsonResponse({"sentence": " ".join(error.messages), "reach": ""})
        if not is_valid:
            reach = gettext("Choose for whom, and a kind of record, to see how many it reaches.")
        elif (count := records_in_scope(rule)).is_capped:
            reach = gettext("It reaches more than %d records now.") % count.records
        else:
            reach = ngettext(
                "It reaches %d record now.", "It reaches %d records now.", count.records
            )
            reach %= count.records
        return JsonResponse({"sentence": sentence, "reach": reach})
