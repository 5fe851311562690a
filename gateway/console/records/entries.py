"""The identity map's list, built for a million entries."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.contrib import admin, messages
from django.contrib.admin.options import IncorrectLookupParameters
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from accounts.models import User
from gateway.console.exchange.admin import EntryExchange
from gateway.console.model_admin import ConsoleAdmin, answers
from gateway.console.pages import go_back, viewer
from gateway.console.records.forms import EntryForm, HandOverForm
from gateway.console.records.owners import LABELS, OwnerNames
from gateway.console.records.selections import LEFT, disagreeing, pinned, records_named, records_of
from gateway.console.widgets import badge, label_of
from policies.models import IdentityMap
from policies.models.identity import PINNABLE
from policies.models.rules import mapped_entities

Entries = QuerySet[IdentityMap]

COLUMNS = ("customer_id", "sales_user_id", "operation_user_id", "owner_user_id", "region")


class KindFilter(admin.SimpleListFilter):
    title = _("kind of record")
    parameter_name = "kind"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("/".join(kind),) * 2 for kind in mapped_entities()]

    def queryset(self, request: HttpRequest, queryset: Entries) -> Entries:
        system, _slash, entity = (self.value() or "").partition("/")
        return queryset.filter(source_system=system, entity_type=entity) if system else queryset


class OwnerFilter(admin.SimpleListFilter):
    title = _("owner")
    parameter_name = "owner"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        choices: list[tuple[str, Any]] = [(LEFT, _("Somebody who has left"))]
        return choices + [(str(person.pk), label_of(person)) for person in self._named()]

    def _named(self) -> QuerySet[User]:
        if self.value() in (None, LEFT):
            return User.objects.none()
        try:
            return User.objects.filter(pk=UUID(self.value()))
        except ValueError:
            raise IncorrectLookupParameters from None

    def queryset(self, request: HttpRequest, queryset: Entries) -> Entries:
        if not self.value():
            return queryset
        people = User.objects.filter(is_active=False) if self.value() == LEFT else self._named()
        return queryset & records_of(list(people.values_list("pk", flat=True)))


class PinFilter(admin.SimpleListFilter):
    title = _("pins")
    parameter_name = "pins"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [("any", _("Pinned")), ("disagreeing", _("Disagreeing with the upstream"))]

    def queryset(self, request: HttpRequest, queryset: Entries) -> Entries:
        select = disagreeing if self.value() == "disagreeing" else pinned
        return select(queryset) if self.value() else queryset


def _column(attribute: str) -> Callable[[Any], str]:
    @admin.display(description=LABELS[attribute])
    def owner(entry: Any) -> str:
        pin = badge(_("pinned"), "warn") if attribute in entry.pins else ""
        return format_html("{} {}", entry.names.holding(entry, attribute), pin)

    owner.__name__ = attribute
    return owner


class IdentityMapAdmin(EntryExchange, ConsoleAdmin):
    form = EntryForm
    introduction = _(
        "Who owns each upstream record. The sync keeps it true, and what you write is pinned: "
        "it beats the upstream."
    )
    list_display = ("record", *map(_column, COLUMNS), "viewers")
    list_filter = (KindFilter, OwnerFilter, PinFilter)
    search_fields = ("alias",)
    search_help_text = _("A record's whole id or number")
    ordering = ("-id",)
    sortable_by = ()
    actions = ("hand_over", "unpin")
    fieldsets = (
        (None, {"fields": ("target", "source_entity_id", "alias", "owner_user")}),
        (
            _("Pins"),
            {
                "description": _(
                    "A value here beats the upstream's. Empty it to follow them again."
                ),
                "fields": (
                    *("customer_id", "sales_user", "operation_user"),
                    *("department_id", "region", "nobody"),
                ),
            },
        ),
        (
            _("Advanced"),
            {"fields": ("tenant_id", "visibility_level", "metadata"), "classes": ("collapse",)},
        ),
    )

    def prepare_page(self, request: HttpRequest, rows: list[Any]) -> None:
        names = OwnerNames(rows, viewer(request).role_keys)
        for entry in rows:
            entry.names = names

    def get_search_results(
        self, request: HttpRequest, queryset: Entries, search_term: str
    ) -> tuple[Entries, bool]:
        if not (term := search_term.strip()):
            return queryset, False
        found = records_named(term)
        for kind in mapped_entities() if viewer(request).is_superuser else ():
            found |= IdentityMap.objects.of(*kind).filter(match_customer=term)
        return queryset & found, False

    def edited_state(self, row: Any) -> list[object]:
        return [*super().edited_state(row), row.pins]

    def history_key(self, row: Any) -> dict[str, str]:
        kind = f"{row.source_system}/{row.entity_type}"
        return {**super().history_key(row), "record": row.source_entity_id, "entity": kind}

    @admin.display(description=_("record"))
    def record(self, entry: IdentityMap) -> str:
        kind = f"{entry.source_system}/{entry.entity_type}"
        return format_html("{}<small>{}</small>", entry.alias or entry.source_entity_id, kind)

    @admin.display(description=_("seen by"))
    def viewers(self, entry: IdentityMap) -> str:
        url = reverse("admin:who", query={"entry": entry.pk})
        return format_html('<a href="{}">{}</a>', url, _("Who?"))

    @admin.action(description=_("Hand over to somebody"))
    def hand_over(self, request: HttpRequest, entries: Entries) -> HttpResponse:
        form = HandOverForm(answers(request))
        if not form.is_valid():
            lead = _(
                "This pins the new owner here, and changes nothing upstream. A customer's records "
                "in other systems follow the customer's salesperson by themselves."
            )
            return self.ask(request, _("Hand over records"), form, entries, lead=lead)
        attribute, person = form.cleaned_data["attribute"], form.cleaned_data["person"]
        by_pins = defaultdict(list)
        for entry in entries:
            entry.pin(attribute, person.pk)
            by_pins[entry.pinned].append(entry.pk)
        count = sum(
            IdentityMap.objects.filter(pk__in=ids).update(pinned=pins, **{attribute: person.pk})
            for pins, ids in by_pins.items()
        )
        text = ngettext("%d record was handed over.", "%d records were handed over.", count)
        messages.success(request, text % count)
        return go_back(request)

    @admin.action(description=_("Remove pins, and follow the upstream"))
    def unpin(self, request: HttpRequest, entries: Entries) -> HttpResponse:
        blank = IdentityMap()
        count = pinned(entries).update(pinned="", **{n: getattr(blank, n) for n in PINNABLE})
        text = ngettext("%d record was unpinned.", "%d records were unpinned.", count)
        messages.success(request, text % count)
        return go_back(request)
