"""What the admin of every model has in common."""

import json
from collections.abc import Sequence
from typing import Any, cast
from urllib.parse import urlencode

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.contrib.admin import helpers
from django.contrib.admin.utils import NestedObjects, unquote
from django.contrib.admin.views.main import ChangeList
from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.db import DEFAULT_DB_ALIAS, models
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.functional import cached_property
from django.utils.translation import gettext as _

from accounts.models import Role, User
from config.errors import GatewayError, Outdated
from gateway.bodies import parse_json
from gateway.console.guarded import KeptForm
from gateway.console.pages import go_back, origin, page, posted, viewer
from gateway.console.widgets import MomentInput, PersonField, RoleField, label_of, shown_moment

# Lists are counted, and acted on, up to this many rows.
MOST_ROWS = 10_000
NAMES_SHOWN = 12
SEEN = "_seen"
# Columns that change in ordinary use, and that no form writes.
_UNEDITED = ("password", "last_login", "last_sync")


def bounded_count(rows: models.QuerySet[Any]) -> int:
    """The number of rows, or `MOST_ROWS + 1` for any more than `MOST_ROWS`."""
    return rows.order_by().values("pk")[: MOST_ROWS + 1].count()


class BoundedPaginator(Paginator):  # type: ignore[type-arg]
    @cached_property
    def count(self) -> int:
        return bounded_count(self.object_list)  # type: ignore[arg-type]

    @property
    def is_cut_off(self) -> bool:
        return self.count > MOST_ROWS


class PreparedList(ChangeList):
    def get_results(self, request: HttpRequest) -> None:
        super().get_results(request)
        cast(ConsoleAdmin, self.model_admin).prepare_page(request, list(self.result_list))


class ExpiryForm(forms.ModelForm):  # type: ignore[type-arg]
    def clean_expires_at(self) -> Any:
        # The input shows whole seconds, and the stored moment may have a fraction.
        if "expires_at" not in self.changed_data and self.instance.pk:
            return self.instance.expires_at
        moment = self.cleaned_data["expires_at"]
        if moment and moment <= timezone.now():
            text = _("This time has passed: it is now %s. Choose a later one.")
            raise ValidationError(text % f"{shown_moment(timezone.now())} {settings.TIME_ZONE}")
        return moment


class ConsoleForm(KeptForm, ExpiryForm):
    # Set by the admin on the class that it builds for each request.
    viewer: User


class BoundedDecoder(json.JSONDecoder):
    """JSON that is typed into a form has the limits of a request's body."""

    def decode(self, s: str, *ignored: Any) -> Any:
        try:
            return parse_json(s.encode())
        except GatewayError as error:
            raise json.JSONDecodeError(error.message, s, 0) from None


class ConsoleFields(admin.options.BaseModelAdmin):  # type: ignore[type-arg]
    """Pickers in place of Django's lists of every row and its two-part date."""

    formfield_overrides = {
        models.DateTimeField: {"form_class": forms.DateTimeField, "widget": MomentInput},
        models.JSONField: {"decoder": BoundedDecoder},
    }

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.many_to_many:
            return db_field.formfield(widget=forms.CheckboxSelectMultiple)
        if db_field.is_relation:
            pickers: dict[Any, Any] = {User: PersonField, Role: RoleField}
            picker = pickers.get(db_field.related_model, forms.ModelChoiceField)
            return db_field.formfield(form_class=picker)
        return super().formfield_for_dbfield(db_field, request, **kwargs)


class ConsoleAdmin(ConsoleFields, admin.ModelAdmin):  # type: ignore[type-arg]
    form = ConsoleForm
    paginator = BoundedPaginator
    list_per_page = 50
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    empty_value_display = ""
    # One or two sentences above the list.
    introduction: object = ""
    # What a list's address may filter by, beside its own filters.
    linked_lookups: Sequence[str] = ()

    def get_form(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        form: Any = super().get_form(request, *args, **kwargs)
        form.viewer = viewer(request)
        return form

    def edited_state(self, row: Any) -> list[object]:
        """Everything that saving the row's form can overwrite."""
        fields = (f for f in self.opts.concrete_fields if f.editable and f.name not in _UNEDITED)
        related = (getattr(row, field.name) for field in self.opts.many_to_many)
        return [
            *(field.value_from_object(row) for field in fields),
            *(sorted(rows.values_list("pk", flat=True)) for rows in related),
        ]

    def _version(self, row: Any) -> str:
        # Keyed, or a masked customer code could be found by trying them all.
        return salted_hmac(SEEN, repr(self.edited_state(row)), algorithm="sha256").hexdigest()

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, *args: Any, **kwargs: Any
    ) -> Any:
        # A form sends all its fields, so an old page would undo what was done meanwhile.
        if object_id and (seen := request.POST.get(SEEN)):
            row = self.get_object(request, unquote(object_id))
            if row and seen != self._version(row):
                text = _(
                    "This was changed after you opened it, so nothing was saved. "
                    "Here it is as it stands now: make your change again."
                )
                raise Outdated(text)
        return super().changeform_view(request, object_id, *args, **kwargs)

    def render_change_form(
        self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any
    ) -> Any:
        if row := context["original"]:
            context["seen"] = request.POST.get(SEEN, "") if request.POST else self._version(row)
        return super().render_change_form(request, context, *args, **kwargs)

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return PreparedList

    def prepare_page(self, request: HttpRequest, rows: list[Any]) -> None:
        """Look up, for a whole page at once, what the list's columns need."""

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        # Django allows any lookup on a model's own columns, with which a masked code or a
        # password's hash could be read out letter by letter.
        filters = self.list_filter
        plain = [name for name in filters if isinstance(name, str)]
        offered = [getattr(kind, "parameter_name", None) for kind in filters]
        for relation, _kind in (pair for pair in filters if isinstance(pair, tuple)):
            offered += [f"{relation}__key__exact", f"{relation}__isnull"]
        return lookup in (*self.linked_lookups, *offered) or lookup.split("__")[0] in plain

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        # Django says so only for its own list's form, and other pages post their actions here too.
        if "action" in request.POST and helpers.ACTION_CHECKBOX_NAME not in request.POST:
            messages.warning(request, _("Tick at least one row first. Nothing was changed."))
            return go_back(request)
        return super().changelist_view(request, extra_context)

    def response_action(self, request: HttpRequest, queryset: Any) -> Any:
        for selected in request.POST.getlist(helpers.ACTION_CHECKBOX_NAME):
            self.opts.pk.clean(forms.CharField().clean(selected), None)
        if request.POST.get("select_across", "0") != "0" and bounded_count(queryset) > MOST_ROWS:
            text = _("An action takes at most %d rows. Narrow the list first.") % MOST_ROWS
            messages.error(request, text)
            return go_back(request)
        return super().response_action(request, queryset)

    def ask(
        self, request: HttpRequest, title: object, form: forms.BaseForm, rows: Any, **context: Any
    ) -> HttpResponse:
        """The page on which an action asks for its details."""
        count = bounded_count(rows)
        return page(
            request,
            "action",
            title,
            opts=self.opts,
            form=form,
            names=[label_of(row) for row in rows[:NAMES_SHOWN]],
            more=max(0, count - NAMES_SHOWN),
            resent=posted(request, "action", "select_across", "next", helpers.ACTION_CHECKBOX_NAME),
            cancel_url=origin(request),
            **context,
        )

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        # Only counts of what goes with them: a person's runs are theirs alone to read.
        collector: Any = NestedObjects(using=DEFAULT_DB_ALIAS, origin=objs)
        collector.collect(objs)
        counts = {
            model._meta.verbose_name_plural: len(rows)
            for model, rows in collector.model_objs.items()
            if self.admin_site.is_registered(model)
        }
        protected = [str(row) for row in list(collector.protected)[:NAMES_SHOWN]]
        return [label_of(row) for row in objs[:NAMES_SHOWN]], counts, set(), protected

    def history_key(self, row: Any) -> dict[str, str]:
        """The filters of the audit explorer that select a row's changes."""
        return {"record": str(row.pk), "model": str(self.opts.model_name)}

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> Any:
        row = self.get_object(request, unquote(object_id))
        query = urlencode({"action": "change", **(self.history_key(row) if row else {})})
        return redirect(f"{reverse('admin:audit_auditlog_changelist')}?{query}")

    # The audit log is the history. Django's own would be a second one, and unsealed.
    def log_addition(self, *args: Any, **kwargs: Any) -> Any:
        pass

    log_change = log_deletions = log_addition


def answers(request: HttpRequest) -> Any:
    """What an action's form is bound to: nothing, until its own page has been sent."""
    return request.POST if "answered" in request.POST else None
