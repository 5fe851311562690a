"""Tool permissions one by one, with the expiries and limits that the matrix only marks."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from accounts.models import unexpired
from gateway.console.model_admin import ConsoleForm
from gateway.console.rules.limits import CONDITIONS, Limit, limits_in, schema_of
from gateway.console.rules.subjects import SUBJECT, SubjectRuleAdmin
from gateway.console.widgets import RoleNameFilter, badge
from policies.models import ToolPermission
from tools.registry import registry

LIMIT_FIELDS = ("limit_1", "limit_2", "limit_3")


def arguments_of(key: str | None) -> dict[str, Any]:
    tool = registry().tools.get(key or "")
    return dict(tool.input_schema["properties"]) if tool else {}


class LimitInput(forms.MultiWidget):
    def decompress(self, value: Limit | None) -> list[Any]:
        return list(value or ("", "enum", ""))


class LimitField(forms.MultiValueField):
    def __init__(self) -> None:
        # console.js offers only the group that is named after the chosen tool.
        groups = {key: [(name, name) for name in arguments_of(key)] for key in registry().tools}
        picker = forms.Select({"data-follows": "id_tool", "aria-label": _("Argument")})
        fields = (
            forms.ChoiceField(choices={"": "---------", **groups}, widget=picker),
            forms.ChoiceField(choices=CONDITIONS),
            forms.CharField(),
        )
        widget = LimitInput([field.widget for field in fields])
        super().__init__(fields, widget=widget, required=False, label=_("Only if"))

    def compress(self, data_list: list[str]) -> Limit | None:
        if not data_list or not (data_list[0] or data_list[2]):
            return None
        if not all(data_list):
            raise ValidationError(gettext("Give an argument, a condition and a value."))
        return Limit(*data_list)


class GrantForm(ConsoleForm):
    allow = forms.TypedChoiceField(
        label=_("Effect"),
        choices={"True": _("Allow"), "False": _("Deny, which beats every allow")},
        coerce=lambda value: value == "True",
        widget=forms.RadioSelect,
        initial=True,
    )
    limit_1 = limit_2 = limit_3 = forms.Field()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields.update({name: LimitField() for name in LIMIT_FIELDS})
        limits = limits_in(self.instance.constraints, arguments_of(self.instance.tool_id))
        if limits and len(limits) <= len(LIMIT_FIELDS):
            self.initial.update(zip(LIMIT_FIELDS, limits, strict=False), constraints=None)

    def clean(self) -> dict[str, Any]:
        super().clean()
        data = self.cleaned_data
        limits = [data[name] for name in LIMIT_FIELDS if data.get(name)]
        if limits and data.get("constraints"):
            raise ValidationError(gettext("Use the rows or a JSON Schema, not both."))
        if limits and data.get("tool"):
            data["constraints"] = schema_of(limits, arguments_of(data["tool"].key))
        return data


class ToolPermissionAdmin(SubjectRuleAdmin):
    form = GrantForm
    introduction = _("Role and user grants add up, and a deny beats every allow.")
    list_display = ("subject", "tool_key", "effect", "limits", "expires")
    list_filter = ("allow", ("role", RoleNameFilter))
    search_fields = ("tool__key", "user__username", "user__display_name", "role__key")

    def get_fieldsets(self, request: Any, obj: Any = None) -> Any:
        limits = limits_in(obj.constraints, arguments_of(obj.tool_id)) if obj else []
        needs_schema = limits is None or len(limits) > len(LIMIT_FIELDS)
        advice = _(
            "A call must give these arguments and meet every row. Put commas between values."
        )
        return (
            SUBJECT,
            (_("What"), {"fields": ("tool", "allow")}),
            (_("Limits on arguments"), {"fields": LIMIT_FIELDS, "description": advice}),
            (
                _("Advanced"),
                {"fields": ("constraints",), "classes": () if needs_schema else ("collapse",)},
            ),
        )

    def save_model(self, request: Any, obj: ToolPermission, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if not (obj.constraints and obj.user):
            return
        unlimited = ToolPermission.objects.filter(
            unexpired(), tool=obj.tool, role__in=obj.user.role_keys, allow=True
        ).filter(constraints__isnull=True)
        if roles := sorted(unlimited.values_list("role", flat=True)):
            text = gettext(
                "These limits have no effect: %(name)s has the tool without limits through "
                "%(roles)s, and one allow is enough."
            )
            messages.warning(request, text % {"name": obj.user, "roles": ", ".join(roles)})

    @admin.display(description=_("tool"), ordering="tool_id")
    def tool_key(self, grant: ToolPermission) -> str:
        return grant.tool_id

    @admin.display(description=_("effect"), ordering="allow")
    def effect(self, grant: ToolPermission) -> str:
        return badge(_("allow"), "ok") if grant.allow else badge(_("deny"), "bad")

    @admin.display(description=_("limits"))
    def limits(self, grant: ToolPermission) -> str:
        limits = limits_in(grant.constraints, arguments_of(grant.tool_id))
        return gettext("a JSON Schema") if limits is None else "; ".join(map(str, limits))
