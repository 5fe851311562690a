"""The audit log: filtered, paged by id and never counted, and exported as a stream."""

from collections.abc import Mapping
from typing import Any

import orjson
from django import forms
from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.urls import URLPattern, re_path
from django.utils.decorators import method_decorator
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_safe

from accounts.models import User
from accounts.roles import SUPER_ADMIN
from audit import export
from audit.log import Event, append
from audit.models import AuditLog, Outcome
from audit.search import ACTIONS, search
from gateway.console.guarded import author_of
from gateway.console.model_admin import ConsoleAdmin
from gateway.console.pages import page
from gateway.console.records.selections import logged_id
from gateway.console.widgets import MomentInput, tool_choices
from policies.explain import logged_reason
from policies.sentences import scope_sentence
from policies.triggers import WATCHED

ROWS_PER_PAGE = 50
_MODELS = {model._meta.model_name: model._meta for model in WATCHED}
_SIDES = ("before", "after")


class FilterForm(forms.Form):
    user = forms.CharField(label=_("Username"))
    tool = forms.ChoiceField(label=_("Tool"), choices=tool_choices)
    action = forms.CharField(label=_("Action"), widget=forms.TextInput({"list": "actions"}))
    outcome = forms.ChoiceField(label=_("Outcome"), choices=[("", "---------"), *Outcome.choices])
    since = forms.DateTimeField(label=_("From"), widget=MomentInput)
    until = forms.DateTimeField(label=_("To"), widget=MomentInput)
    record = forms.CharField(label=_("Record id or number"))
    request_id = forms.CharField(label=_("Request id"))

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        # A row's History link sets these, since two tables, or two entities, may use the same id.
        self.fields["model"] = forms.CharField(widget=forms.HiddenInput)
        self.fields["entity"] = forms.CharField(widget=forms.HiddenInput)
        self.fields["before"] = forms.IntegerField(widget=forms.HiddenInput)
        for field in self.fields.values():
            field.required = False

    def clean_record(self) -> str:
        record: str = self.cleaned_data["record"]
        return record if self.data.get("model") else logged_id(record)

    def clean_until(self) -> Any:
        # The list shows times to the second, so the second that is typed counts whole.
        until = self.cleaned_data["until"]
        return until and until.replace(microsecond=999_999)

    def rows(self) -> QuerySet[AuditLog]:
        if not self.is_valid():
            return AuditLog.objects.none()
        wanted = dict(self.cleaned_data)
        model, entity, before = (wanted.pop(name) for name in ("model", "entity", "before"))
        rows = search(**wanted)
        rows = rows.filter(request__model=model) if model else rows
        rows = rows.filter(_of_entity(entity)) if entity else rows
        return rows.filter(id__lt=before) if before else rows


def _of_entity(kind: str) -> Q:
    system, _slash, entity = kind.partition("/")
    before, after = (
        Q((f"meta__{side}__source_system", system), (f"meta__{side}__entity_type", entity))
        for side in _SIDES
    )
    return before | after


class AuditLogAdmin(ConsoleAdmin):
    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    has_change_permission = has_delete_permission = has_add_permission

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(require_safe(self.export_view))
        exports = re_path(r"^export\.(csv|jsonl)$", view, name="audit_auditlog_export")
        return [exports, *super().get_urls()]

    @method_decorator(require_safe)
    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        form = FilterForm(request.GET)
        rows = list(form.rows()[: ROWS_PER_PAGE + 1])
        return page(
            request,
            "audit_list",
            _("Audit log"),
            form=form,
            actions=ACTIONS,
            rows=[(row, _subject(row), _details(row)) for row in rows[:ROWS_PER_PAGE]],
            older=rows[-2].pk if len(rows) > ROWS_PER_PAGE else None,
        )

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> Any:
        if request.method == "POST":
            raise PermissionDenied
        if (row := self.get_object(request, object_id)) is None:
            raise Http404
        details = {name: value for name, value in row.meta.items() if name not in _SIDES}
        parts = [
            (_("Request"), _facts(row.request)),
            (_("Answer"), _facts(row.response_summary)),
            (_("Details"), _facts(details)),
        ]
        title = gettext("Audit row %d") % row.pk
        context = {"subject": _subject(row), "changes": _changes(row), "parts": parts}
        return page(request, "audit_row", title, row=row, **context)

    def export_view(self, request: HttpRequest, format: str) -> HttpResponseBase:
        form = FilterForm(request.GET)
        if not form.is_valid():
            return self.changelist_view(request)
        append(Event(author_of(request), "export", request={"model": "auditlog", "format": format}))
        return StreamingHttpResponse(
            export.stream(form.rows(), format, newest_first=True),
            content_type=export.CONTENT_TYPES[format],
            headers={"Content-Disposition": f'attachment; filename="audit.{format}"'},
        )


def _subject(row: AuditLog) -> str:
    if opts := _MODELS.get(row.request.get("model")) if row.action == "change" else None:
        verbs = {"create": _("%s added"), "update": _("%s changed"), "delete": _("%s deleted")}
        return str(verbs[row.request["operation"]] % opts.verbose_name)
    return row.tool_key


def _details(row: AuditLog) -> str:
    if row.action == "change":
        side = row.meta.get("after") or row.meta.get("before") or {}
        names = ("username", "key", "name", "role_id", "tool_id", "field_path", "source_entity_id")
        what = " ".join(str(side[name]) for name in names if side.get(name))
        how = row.meta.get("changed", ()) if row.request.get("operation") == "update" else ()
        return " · ".join(filter(None, (what or side.get("entity_type"), ", ".join(how))))
    if reason := row.meta.get("reason") or row.meta.get("code"):
        return logged_reason(row) or str(reason)
    if "row_count" not in row.response_summary:
        return _text(row.response_summary.get("ids"))
    counts = {name: row.response_summary.get(f"{name}_count") for name in ("row", "filtered")}
    return gettext("Rows given: %(row)s. Withheld: %(filtered)s.") % counts


def _changes(row: AuditLog) -> list[tuple[Any, str, str, bool]]:
    """Each field's label, its values before and after, and whether they differ."""
    opts = _MODELS.get(row.request.get("model")) if row.action == "change" else None
    if opts is None:
        return []
    sides = [dict(row.meta.get(name) or {}) for name in _SIDES]
    people = [f.attname for f in opts.concrete_fields if f.related_model is User]
    ids = [side[name] for side in sides for name in people if side.get(name)]
    usernames = {str(pk): user.username for pk, user in User.objects.in_bulk(ids).items()}
    for side in sides:
        side.update(
            {name: usernames.get(side[name], side[name]) for name in people if name in side}
        )
        if "scope" in side:
            # The log holds no customer code, so there is none to mask again.
            side["scope"] = scope_sentence(side["scope"], {SUPER_ADMIN})
    changes = []
    for field in opts.concrete_fields:
        before, after = (_text(side.get(field.attname)) for side in sides)
        differs = before != after or (all(sides) and field.attname in row.meta.get("changed", ()))
        if differs or (before and field.editable):
            changes.append((field.verbose_name, before, after, differs))
    return changes


def _facts(values: Mapping[str, Any]) -> list[tuple[str, str]]:
    return [(name, _text(value)) for name, value in values.items()]


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    if isinstance(value, str):
        return value
    return "" if value in (None, {}) else orjson.dumps(value).decode()
