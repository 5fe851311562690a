"""Builds a data scope from attributes and values."""

from typing import Any
from uuid import UUID

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from gateway.console.model_admin import ConsoleForm
from gateway.console.widgets import PeopleField, TargetForm
from policies.codes import meant_scope, shown_scope
from policies.models import DataScope
from policies.models.rules import mapped_entities
from policies.scopes import EVERYTHING, PERSON_ATTRIBUTES, SELF, check_scope, values_in

# For each attribute: its label, and what its "same as the person's" choice is called.
TEXT_ATTRIBUTES = {
    "department_id": (_("Department is"), _("the person's own department")),
    "region": (_("Region is"), _("the person's own region")),
    "customer_id": (_("Customer is"), _("the person's own customer")),
    "tenant_id": (_("Tenant is"), _("the person's own tenant")),
    "visibility_level": (_("Visibility level is"), None),
    "source_entity_id": (_("Record id is"), None),
}
PEOPLE_LABELS = {
    "sales_user_id": _("Salesperson is"),
    "operation_user_id": _("Engineer or operator is"),
    "owner_user_id": _("Creator is"),
}


class ValuesField(forms.MultipleChoiceField):
    """Offers its choices, and takes any other text as well."""

    widget = forms.SelectMultiple({"data-tags": "true", "class": "values"})

    def valid_value(self, value: Any) -> bool:
        return True


def _themselves() -> forms.BooleanField:
    return forms.BooleanField(label=_("the person themselves"), required=False)


class ScopeForm(TargetForm, ConsoleForm):
    extent = forms.ChoiceField(
        label=_("Reaches"),
        choices={"matching": _("Records that match everything below"), "all": _("All records")},
        initial="matching",
        widget=forms.RadioSelect,
    )
    sales_user_id, operation_user_id, owner_user_id = (
        PeopleField(label=label, required=False) for label in PEOPLE_LABELS.values()
    )
    sales_user_id_self, operation_user_id_self, owner_user_id_self = (
        _themselves() for name in PEOPLE_LABELS
    )
    department_id, region, customer_id, tenant_id, visibility_level, source_entity_id = (
        ValuesField(label=label, required=False) for label, own in TEXT_ATTRIBUTES.values()
    )

    class Meta:
        model = DataScope
        fields = ("role", "user", "expires_at")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.offer_targets(mapped_entities(), wildcards=True)
        self.stored = self.instance.scope if self.instance.pk else {}
        if self.stored == EVERYTHING:
            self.initial["extent"] = "all"
        elif self.stored:
            for name, wanted in shown_scope(self.stored, self.viewer.role_keys).items():
                self._show(name, list(map(str, values_in(wanted))))
        for name, (_label, own) in TEXT_ATTRIBUTES.items():
            offered = {value: value for value in self[name].value() or ()}
            self.fields[name].choices = offered | ({f"$user.{name}": own} if own else {})  # type: ignore[attr-defined]

    def _show(self, name: str, values: list[str]) -> None:
        if name in PERSON_ATTRIBUTES:
            self.initial[f"{name}_self"] = any(value in SELF for value in values)
            values = [str(UUID(value)) for value in values if value not in SELF]
            self.fields[name].keep_deleted(values)  # type: ignore[attr-defined]
        self.initial[name] = values

    def clean(self) -> dict[str, Any]:
        super().clean()
        if not self.errors:
            self.instance.scope = self.built_scope()
        return self.cleaned_data

    def built_scope(self) -> dict[str, Any]:
        data = self.cleaned_data
        if data.get("extent") == "all":
            return dict(EVERYTHING)
        values = {name: [v.strip() for v in data.get(name, ())] for name in TEXT_ATTRIBUTES}
        for name in PEOPLE_LABELS:
            if name in self.errors:
                raise ValidationError(self.errors[name].as_data())
            themselves = [SELF[0]] if data.get(f"{name}_self") else []
            values[name] = themselves + data.get(name, [])
        scope: dict[str, Any] = {name: v if len(v) > 1 else v[0] for name, v in values.items() if v}
        # The form has one way to write what a file or the API may have written in another.
        edited = {name.removesuffix("_self") for name in self.changed_data}
        scope |= {name: self.stored[name] for name in scope.keys() & self.stored.keys() - edited}
        if not scope:
            raise ValidationError(gettext("Give at least one attribute a value."))
        scope = meant_scope(scope, self.stored)
        check_scope(scope)
        return scope
