"""Why a call is allowed or refused, and who can see a record."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from config.errors import GatewayError
from gateway.console.pages import page, viewer
from gateway.console.records.owners import LABELS, OwnerNames
from gateway.console.records.selections import records_named
from gateway.console.widgets import PersonField, tool_choices
from policies.access import who_can_see
from policies.explain import Explanation, Step, why, why_request
from policies.models import IdentityMap
from tools.registry import registry


class QuestionForm(forms.Form):
    person = PersonField(label=_("Person"))
    tool = forms.ChoiceField(label=_("Tool"), choices=tool_choices)
    record = forms.CharField(label=_("Record id or number (optional)"), required=False)


class RequestForm(forms.Form):
    request_id = forms.CharField(label=_("Or the request id from an error"))


class RecordForm(forms.Form):
    record = forms.CharField(label=_("Record id or number"), required=False)

    def clean(self) -> None:
        entry = forms.IntegerField(required=False).clean(self.data.get("entry"))
        named = self.cleaned_data.get("record")
        self.entries = records_named(named) if named else IdentityMap.objects.filter(pk=entry)


def why_page(request: HttpRequest) -> HttpResponse:
    asked, roles = request.GET, viewer(request).role_keys
    by_request = RequestForm(asked if "request_id" in asked else None)
    form = QuestionForm(asked if "tool" in asked else None, initial=asked.dict())
    explanation = None
    try:
        if form.is_valid():
            person, tool, record = (form.cleaned_data[name] for name in form.fields)
            explanation = why(str(person.pk), tool, record, roles=roles)
        elif by_request.is_valid():
            explanation = found = why_request(by_request.cleaned_data["request_id"], roles=roles)
            same = {"person": found.user_id, "tool": found.tool, "record": found.record}
            form = QuestionForm(initial=same)
    except GatewayError as error:
        (form if form.is_bound else by_request).add_error(None, error.message)
    steps = [(step, _mends(explanation, step)) for step in explanation.steps] if explanation else []
    return page(
        request,
        "why",
        _("Why?"),
        form=form,
        by_request=by_request,
        explanation=explanation,
        steps=steps,
    )


def _mends(explanation: Explanation, step: Step) -> list[tuple[str, str]]:
    """Links to the forms, already filled in, that would change a failed step."""

    def link(label: str, view: str, *args: Any, **query: str) -> tuple[str, str]:
        return label, reverse(f"admin:{view}", args=args, query=query)

    user, tool = explanation.user_id, registry().tools.get(explanation.tool)
    person = link(gettext("Edit this person"), "accounts_user_change", user)
    if tool is None or step.name == "who":
        return [person]
    entity = tool.shape.entity
    target = f"{tool.system}/{entity.name}" if entity else ""
    if step.name == "tool" and step.rules:
        return [
            link(gettext("Open the tool"), "policies_tool_change", tool.key),
            link(gettext("Open the system"), "policies_system_change", tool.system),
        ]
    if step.name == "tool":
        allow = gettext("Allow it for this person")
        return [
            link(allow, "policies_toolpermission_add", user=user, tool=tool.key),
            link(gettext("Open the access matrix"), "matrix"),
            person,
        ]
    if step.name == "map":
        column = "alias" if entity and entity.is_alias(explanation.record) else "source_entity_id"
        new = {"target": target, column: explanation.record}
        return [link(gettext("Map it"), "policies_identitymap_add", **new)]
    if step.name != "scope":
        return []
    mends = [link(gettext("Add a scope"), "policies_datascope_add", user=user, target=target)]
    if entry := explanation.entry_id:
        mends += [
            link(gettext("Change the record's owner"), "policies_identitymap_change", entry),
            link(gettext("Unlinked accounts"), "accounts_linkedaccount_changelist", linked="no"),
        ]
    return [*mends, person]


def who_page(request: HttpRequest) -> HttpResponse:
    form, roles = RecordForm(request.GET or None), viewer(request).role_keys
    entries = list(form.entries[:20]) if form.is_valid() else []
    found: dict[str, Any] = {"entries": entries}
    if len(entries) == 1:
        entry, names = entries[0], OwnerNames(entries, roles)
        owners = [(label, names.holding(entry, name)) for name, label in LABELS.items()]
        found = {"entry": entry, "owners": owners, "seen": who_can_see(entry, roles=roles)}
    return page(request, "who", _("Who can see a record?"), form=form, **found)
