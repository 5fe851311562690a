"""The console's first page: what needs an admin, and how the systems are doing."""

from collections import defaultdict
from datetime import timedelta
from typing import Any

from django.http import HttpRequest
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import LinkedAccount, RoleAssignment, User
from audit.activity import Day, Sighting, recent_activity
from gateway.console.health import system_health
from gateway.console.model_admin import bounded_count
from gateway.console.pages import page, viewer
from gateway.console.people.suggestions import suggestions
from gateway.console.people.users import waiting_for_access
from gateway.console.records.owners import OwnerNames
from gateway.console.records.selections import disagreeing
from policies.models import DataScope, IdentityMap, ToolPermission
from policies.models.rules import mapped_entities
from tools.registry import registry

DAYS = 14
ROWS = 8
SUGGESTIONS = 50


def home(request: HttpRequest) -> TemplateResponse:
    activity = recent_activity(DAYS, limit=100)
    waiting = waiting_for_access(User.objects.order_by("-created_at"))
    unlinked = LinkedAccount.objects.filter(user=None)
    pins = list(disagreeing(IdentityMap.objects.order_by("-id"))[:ROWS])
    names = OwnerNames(pins, viewer(request).role_keys)
    return page(
        request,
        "home",
        _("Home"),
        chart=_chart(activity.days),
        systems=system_health(),
        new_fields=_new_fields(activity.undeclared_fields),
        waiting=waiting[:ROWS],
        waiting_count=bounded_count(waiting),
        suggested=suggestions(unlinked)[:SUGGESTIONS],
        unlinked_count=bounded_count(unlinked),
        unmapped=_still_unmapped(activity.missing_ids),
        expiring=_expiring(),
        pins=[(entry, names.disagreements(entry)) for entry in pins],
    )


def _chart(days: list[Day]) -> dict[str, Any]:
    calls, refusals = [day.calls + day.errors for day in days], [day.refusals for day in days]
    bars = zip((day.date for day in days), calls, refusals, strict=True)
    return {
        "bars": [{"day": day, "calls": made, "refusals": refused} for day, made, refused in bars],
        "calls": sum(calls),
        "refusals": sum(refusals),
        "tallest": max(1, *map(sum, zip(calls, refusals, strict=True))),
    }


def _new_fields(sightings: list[Sighting]) -> list[tuple[str, list[str]]]:
    names = defaultdict(list)
    for seen in sightings:
        tool = registry().tools.get(seen.tool_key)
        if tool and seen.name not in tool.shape.returns.fields:
            names[seen.entity or seen.tool_key].append(seen.name)
    return sorted(names.items())


def _still_unmapped(sightings: list[Sighting]) -> list[tuple[str, str]]:
    unmapped = []
    for system, entity in mapped_entities():
        kind = f"{system}/{entity}"
        ids = [seen.name for seen in sightings if seen.entity == kind]
        entries = IdentityMap.objects.of(system, entity).filter(source_entity_id__in=ids)
        mapped = set(entries.values_list("source_entity_id", flat=True))
        unmapped += [(kind, record) for record in ids if record not in mapped]
    return unmapped


def _expiring() -> list[tuple[Any, Any, str]]:
    now, found = timezone.now(), []
    for model in (RoleAssignment, ToolPermission, DataScope):
        opts = model._meta
        soon: Any = model._default_manager.filter(expires_at__range=(now, now + timedelta(DAYS)))
        for row in soon.select_related("user").order_by("expires_at")[:ROWS]:
            url = reverse(f"admin:{opts.app_label}_{opts.model_name}_change", args=[row.pk])
            found.append((row, opts.verbose_name, url))
    return sorted(found, key=lambda item: item[0].expires_at)[:ROWS]
