"""Forms that pin who owns a record."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.html import escape
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from accounts.models import User
from gateway.console.guarded import KeptForm
from gateway.console.model_admin import ConsoleForm
from gateway.console.records.owners import LABELS, OwnerNames
from gateway.console.widgets import PersonField, TargetForm
from policies.codes import meant_code, shown_code
from policies.models import IdentityMap
from policies.models.identity import PINNABLE, STATED_COLUMNS
from policies.models.rules import mapped_entities
from policies.scopes import PERSON_ATTRIBUTES


def _field_of(attribute: str) -> str:
    return attribute.removesuffix("_id") if attribute in PERSON_ATTRIBUTES else attribute


class EntryForm(TargetForm, ConsoleForm):
    """Its fields hold the pins alone, so that saving it untouched pins nothing."""

    nobody = forms.MultipleChoiceField(
        label=_("Pin to nobody"),
        choices={name: LABELS[name] for name in PINNABLE},
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text=_("The upstream's value is ignored, and nothing takes its place."),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        entry, roles = self.instance, self.viewer.role_keys
        self.offer_targets(mapped_entities(), wildcards=False)
        if not entry.pk:
            return
        self.fields["target"].disabled = self.fields["source_entity_id"].disabled = True
        self.initial["customer_id"] = shown_code(entry.customer_id, roles)
        self.initial["nobody"] = [name for name in entry.pins if not getattr(entry, name)]
        names = OwnerNames([entry], roles)
        for attribute in STATED_COLUMNS:
            stated = names.stated(entry, attribute) or gettext("nothing")
            field = _field_of(attribute)
            # Django shows help text unescaped.
            self.fields[field].help_text = escape(gettext("The upstream says: %s") % stated)

    def clean_customer_id(self) -> Any:
        entry = self.instance
        return meant_code(
            self.cleaned_data["customer_id"], entry.customer_id, entry.stated_customer
        )

    def clean(self) -> dict[str, Any]:
        super().clean()
        data, entry = self.cleaned_data, self.instance
        # A value that is given beside an earlier tick replaces it. A new tick is ambiguous.
        for name in set(data.get("nobody", ())) - set(self.initial.get("nobody", ())):
            if data.get(_field_of(name)):
                self.add_error(_field_of(name), gettext("Empty this to pin it to nobody."))
        entry.pinned = " ".join(data.get("nobody", ()))
        if not entry.pk and not self.errors:
            same = IdentityMap.objects.of(entry.source_system, entry.entity_type)
            if same.filter(source_entity_id=data["source_entity_id"]).exists():
                raise ValidationError(gettext("This record is in the map already."))
        return data


class HandOverForm(KeptForm, forms.Form):
    attribute = forms.ChoiceField(
        label=_("As their"),
        choices={
            name: LABELS[name] for name in ("sales_user_id", "operation_user_id", "owner_user_id")
        },
    )
    person = PersonField(label=_("Hand over to"))

    def clean_person(self) -> User:
        person: User = self.cleaned_data["person"]
        if not person.is_active:
            raise ValidationError(gettext("%s is deactivated.") % person)
        return person
