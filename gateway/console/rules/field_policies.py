"""Field policies, picked from the fields that adapters declare."""

from collections import defaultdict
from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from accounts.roles import SUPER_ADMIN
from gateway.console.model_admin import ConsoleAdmin, ConsoleForm
from gateway.console.widgets import TargetForm, badge, badges, label_of, target_label
from policies.fields import declared_paths
from policies.models import FieldPolicy
from policies.models.rules import covering_names
from policies.sentences import TREATMENTS
from tools.registry import registry


def declared_fields() -> dict[tuple[str, str], list[str]]:
    """For each system and entity, its own fields and those of its child rows."""
    found: dict[tuple[str, str], set[str]] = defaultdict(set)
    for system, entity, rows in registry().record_types():
        for name in sorted(covering_names(entity, rows)):
            found[system, name].update(".".join(path) for path in declared_paths(rows))
    return {target: sorted(paths, key=str.lower) for target, paths in found.items()}


class FieldPolicyForm(TargetForm, ConsoleForm):
    declared = forms.Field()
    pattern = forms.CharField(
        label=_("Or a pattern"),
        required=False,
        max_length=200,
        help_text=_("A name to find at any depth, in which * matches any letters: secret_*"),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        known, rule = declared_fields(), self.instance
        self.offer_targets(known, wildcards=True)
        groups = {"/".join(target): [(p, p) for p in paths] for target, paths in known.items()}
        self.fields["declared"] = forms.ChoiceField(
            label=_("Field"),
            required=False,
            choices={"": "---------", **groups},
            widget=forms.Select({"data-follows": "id_target"}),
        )
        self.fields["roles"].label_from_instance = label_of  # type: ignore[attr-defined]
        if rule.pk:
            is_declared = rule.field_path in known.get((rule.source_system, rule.entity_type), ())
            self.initial["declared" if is_declared else "pattern"] = rule.field_path
        else:
            self.initial.setdefault("roles", [SUPER_ADMIN])

    def clean(self) -> dict[str, Any]:
        super().clean()
        data, rule = self.cleaned_data, self.instance
        if bool(data.get("declared")) == bool(data.get("pattern")):
            raise ValidationError(gettext("Either pick a field or give a pattern."))
        rule.field_path = data.get("declared") or data["pattern"]
        rule.policy = data.get("policy", "")
        key = dict(zip(FieldPolicy.NATURAL_KEY, rule.natural_key(), strict=True))
        if FieldPolicy.objects.filter(**key).exclude(pk=rule.pk).exists():
            raise ValidationError(gettext("This field has this policy already. Edit that one."))
        return data


class FieldPolicyAdmin(ConsoleAdmin):
    form = FieldPolicyForm
    introduction = _(
        "A policy applies to everyone but the roles that still see the field. The strictest wins."
    )
    list_display = ("field_path", "kind", "treatment", "still_seen_by")
    list_filter = ("policy",)
    search_fields = ("field_path", "source_system", "entity_type")
    fields = ("target", "declared", "pattern", "policy", "roles")
    radio_fields = {"policy": admin.VERTICAL}

    def get_queryset(self, request: HttpRequest) -> QuerySet[FieldPolicy]:
        return super().get_queryset(request).prefetch_related("roles")

    @admin.display(description=_("kind of record"), ordering="source_system")
    def kind(self, rule: FieldPolicy) -> str:
        return target_label(rule.source_system, rule.entity_type)

    @admin.display(description=_("policy"), ordering="policy")
    def treatment(self, rule: FieldPolicy) -> str:
        return badge(TREATMENTS.get(rule.policy, rule.policy), "warn")

    @admin.display(description=_("still seen by"))
    def still_seen_by(self, rule: FieldPolicy) -> str:
        return badges(role.label for role in rule.roles.all())
