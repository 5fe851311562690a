"""The access matrix: every role's grant of every tool, saved as one change."""

from dataclasses import dataclass
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _

from accounts.models import Role, unexpired
from accounts.roles import SUPER_ADMIN
from gateway.console.guarded import KeptForm
from gateway.console.pages import page, viewer
from policies.models import Tool, ToolPermission
from tools.registry import registry

STATES = {"none": "–", "allow": _("Allow"), "deny": _("Deny")}


@dataclass
class Cell:
    role: Role
    tool: str
    grant: ToolPermission | None
    is_locked: bool
    wanted: str = ""

    @property
    def name(self) -> str:
        return f"{self.role.key}:{self.tool}"

    @property
    def state(self) -> str:
        return "none" if self.grant is None else "allow" if self.grant.allow else "deny"

    @property
    def mark(self) -> str:
        """The cell as it is drawn. The page sends this back, to tell whether it is out of date."""
        is_limited = self.grant and (self.grant.constraints or self.grant.expires_at)
        return f"{self.role.key}={self.state}{'*' if is_limited else ''}" if self.grant else ""

    def has_changed_since(self, marks: str | None) -> bool:
        if marks is None:
            return False
        own = (mark for mark in marks.split() if mark.startswith(f"{self.role.key}="))
        return next(own, "") != self.mark

    @property
    def options(self) -> list[tuple[str, str, Any, bool]]:
        # An untouched cell sends nothing, so it cannot undo what another admin did meanwhile.
        shown = self.wanted or self.state
        return [
            ("" if state == self.state else state, state, label, state == shown)
            for state, label in STATES.items()
        ]


class MatrixForm(KeptForm, forms.Form):
    """It has no fields: thousands of Django's widgets would take seconds to draw."""

    def __init__(self, data: Any, cells: list[Cell]) -> None:
        super().__init__(data)
        self.cells = cells

    def clean(self) -> None:
        for cell in self.cells:
            cell.wanted = self.data.get(cell.name, "")
        if any(cell.wanted not in ("", *STATES) for cell in self.cells):
            raise ValidationError(gettext("Choose allow, deny or none."))
        if outdated := [
            cell.name
            for cell in self.cells
            if cell.wanted and cell.has_changed_since(self.data.get(f"seen-{cell.tool}"))
        ]:
            for cell in self.cells:
                cell.wanted = "" if cell.name in outdated else cell.wanted
            text = gettext(
                "These cells were changed after you opened the page, so nothing was saved: %s. "
                "They are shown as they stand now, and your other changes are kept."
            )
            raise ValidationError(text % ", ".join(outdated))

    def save(self) -> int:
        changed = [cell for cell in self.cells if cell.wanted not in ("", cell.state)]
        for cell in changed:
            key: dict[str, Any] = {"role": cell.role, "tool_id": cell.tool}
            if cell.wanted == "none":
                ToolPermission.objects.filter(**key).delete()
            else:
                plain = {"allow": cell.wanted == "allow", "constraints": None, "expires_at": None}
                ToolPermission.objects.update_or_create(plain, **key)
        return len(changed)


def matrix(request: HttpRequest) -> HttpResponse:
    admin, roles = viewer(request), list(Role.objects.all())
    locked = set() if admin.is_superuser else {SUPER_ADMIN, *admin.role_keys}
    current = ToolPermission.objects.filter(unexpired(), user=None)
    grants = {(grant.role_id, grant.tool_id): grant for grant in current}
    enabled = set(Tool.objects.filter(is_enabled=True).values_list("key", flat=True))
    rows: list[dict[str, Any]] = [
        {
            "system": gettext(registry().systems[tool.system].display_name),
            "tool": tool,
            "name": gettext(tool.display_name),
            "is_enabled": key in enabled,
            "cells": [Cell(r, key, grants.get((r.key, key)), r.key in locked) for r in roles],
        }
        for key, tool in registry().tools.items()
    ]
    cells = [cell for row in rows for cell in row["cells"]]
    form = MatrixForm(request.POST if request.method == "POST" else None, cells)
    if form.is_valid():
        count = form.save()
        text = ngettext("%d cell was changed.", "%d cells were changed.", count)
        messages.success(request, text % count)
        return redirect("admin:matrix")
    return page(request, "matrix", _("Access matrix"), form=form, roles=roles, rows=rows)
