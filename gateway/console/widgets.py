"""Form fields and bits of markup that several pages share."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.widgets import AutocompleteSelect, AutocompleteSelectMultiple
from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext as _

from accounts.models import Role, RoleAssignment, User
from config.moments import LAST_SECOND, check_year
from gateway.workspace.wording import tool_name
from policies.models.rules import ANY
from tools.registry import registry


def label_of(row: object) -> str:
    if isinstance(row, User) and row.display_name:
        return f"{row.display_name} ({row.username})"
    return f"{row.label} ({row.key})" if isinstance(row, Role) else str(row)


def badge(text: object, tone: str = "") -> str:
    return format_html('<span class="badge {}">{}</span>', tone, text)


def badges(texts: Iterable[object]) -> str:
    return format_html_join(" ", "{}", ((badge(text),) for text in texts))


def shown_moment(moment: datetime) -> str:
    return date_format(timezone.localtime(moment), "Y-m-d H:i")


def expiry(moment: datetime | None) -> str:
    if moment is None:
        return ""
    shown = shown_moment(moment)
    return shown if moment > timezone.now() else badge(_("expired %s") % shown, "bad")


class PersonSelect(AutocompleteSelect):
    """Autocomplete over users. Django's view wants to be told of some relation to them."""

    def __init__(self) -> None:
        super().__init__(RoleAssignment._meta.get_field("user"), admin.site)

    def optgroups(self, name: str, value: Sequence[str], attr: Any = None) -> Any:
        return super().optgroups(name, _ids_among(value), attr)


class PeopleSelect(PersonSelect, AutocompleteSelectMultiple):
    # Ids that the stored value holds, although their users have been deleted.
    deleted: frozenset[str] = frozenset()

    def optgroups(self, name: str, value: Sequence[str], attr: Any = None) -> Any:
        groups = super().optgroups(name, value, attr)
        options = groups[0][1]
        for key in sorted(self.deleted.intersection(value)):
            options.append(self.create_option(name, key, _("a deleted user"), True, len(options)))
        for text in filter(None, value):
            if not _ids_among([text]):
                options.append(self.create_option(name, text, text, True, len(options)))
        return groups


def _ids_among(values: Sequence[str]) -> list[str]:
    # Django's widget queries with whatever was sent, which fails on text that is no UUID.
    ids = []
    for value in filter(None, values):
        with suppress(ValidationError):
            ids.append(str(User._meta.pk.to_python(value)))
    return ids


class PersonField(forms.ModelChoiceField):  # type: ignore[type-arg]
    widget = PersonSelect

    def __init__(self, queryset: Any = None, **options: Any) -> None:
        super().__init__(User.objects.all(), **options)

    def label_from_instance(self, obj: User) -> str:
        return label_of(obj)


class PeopleField(PersonField, forms.ModelMultipleChoiceField):  # type: ignore[type-arg]
    """Gives ids. A deleted user stays until taken out, or a scope would lose its condition."""

    widget: Any = PeopleSelect

    def keep_deleted(self, ids: Sequence[str]) -> None:
        present = User.objects.filter(pk__in=ids).values_list("pk", flat=True)
        self.widget.deleted = frozenset(ids).difference(map(str, present))

    def clean(self, value: Any) -> Any:
        deleted = self.widget.deleted.intersection(value)
        people = super().clean([self._id_of(key) for key in value if key not in deleted])
        return [*(str(person.pk) for person in people), *sorted(deleted)]

    def _id_of(self, sent: str) -> str:
        """Text that was typed and not picked counts if it is a whole username."""
        if _ids_among([sent]):
            return sent
        if person := User.objects.filter(username=forms.CharField().clean(sent)).first():
            return str(person.pk)
        raise ValidationError(_("There is no user %s.") % sent[:150])


class RoleField(forms.ModelChoiceField):  # type: ignore[type-arg]
    def label_from_instance(self, obj: Role) -> str:
        return label_of(obj)


class RoleNameFilter(admin.RelatedFieldListFilter):
    def field_choices(self, *args: Any, **kwargs: Any) -> list[tuple[str, Any]]:
        return [(role.key, role.label) for role in Role.objects.all()]


class MomentInput(forms.DateTimeInput):
    input_type = "datetime-local"

    def __init__(self) -> None:
        super().__init__({"step": 1}, format="%Y-%m-%dT%H:%M:%S")


class LastDayField(forms.DateField):
    """Asks for a day, and gives the moment at which it ends."""

    widget = forms.DateInput({"type": "date"}, format="%Y-%m-%d")

    def clean(self, value: Any) -> datetime | None:
        day: date | None = super().clean(value)
        check_year(day)
        if day and day < timezone.localdate():
            raise ValidationError(_("Choose today or a later day."))
        return timezone.make_aware(datetime.combine(day, LAST_SECOND)) if day else None


def target_label(system: str, entity: str) -> str:
    if entity != ANY:
        return f"{system}/{entity}"
    return _("Every system") if system == ANY else _("Everything in %s") % system


class TargetForm(forms.ModelForm):  # type: ignore[type-arg]
    """Picks a system and one of its entities together, so that the two cannot disagree."""

    target = forms.ChoiceField()

    def offer_targets(self, known: Iterable[tuple[str, str]], *, wildcards: bool) -> None:
        targets = list(known)
        if wildcards:
            targets += [*((system, ANY) for system, name in targets), (ANY, ANY)]
        if self.instance.pk:
            targets.append((self.instance.source_system, self.instance.entity_type))
            self.initial["target"] = "/".join(targets[-1])
        choices = {"/".join(target): target_label(*target) for target in targets}
        label = _("Kind of record")
        self.fields["target"] = forms.ChoiceField(label=label, choices={"": "---------", **choices})

    def clean_target(self) -> str:
        target: str = self.cleaned_data["target"]
        self.instance.source_system, self.instance.entity_type = target.split("/")
        return target

    def _update_errors(self, errors: ValidationError) -> None:
        # The model names columns that this form has no field for. What it says of them goes on
        # top, unless a field's own error has explained it already.
        by_field = errors.update_error_dict({})
        others = [
            e for name in list(by_field) if name not in self.fields for e in by_field.pop(name)
        ]
        if others and not self.errors:
            self.add_error(None, ValidationError(others))
        super()._update_errors(ValidationError(by_field))  # type: ignore[misc]


def tool_choices() -> list[tuple[str, str]]:
    return [("", "---------"), *((key, f"{tool_name(key)} ({key})") for key in registry().tools)]
