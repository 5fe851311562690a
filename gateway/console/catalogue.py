"""Systems and tools. Adapters declare them; admins switch them on and off."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html_join
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from gateway.console.model_admin import ConsoleAdmin
from gateway.console.pages import go_back
from gateway.console.widgets import badge
from gateway.workspace.wording import prose
from policies.models import System, Tool
from policies.sync import request_sync, syncable_systems
from tools.registry import registry
from tools.shapes import Effect

EFFECTS = {
    Effect.READ: (_("reads"), ""),
    Effect.WRITE: (_("writes"), "warn"),
    Effect.EXTERNAL: (_("sends data out"), "warn"),
}


class DeclaredAdmin(ConsoleAdmin):
    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class SystemAdmin(DeclaredAdmin):
    introduction = _("Addresses and keys are the operator's settings, and are not shown here.")
    list_display = ("key", "name", "configured", "is_enabled", "auto_map", "last_sync")
    fields = list_display
    readonly_fields = ("key", "name", "configured", "last_sync")
    actions = ("sync_now",)

    @admin.display(description=_("name"))
    def name(self, system: System) -> str:
        declared = registry().systems.get(system.key)
        return gettext(declared.display_name) if declared else ""

    @admin.display(description=_("configured"), boolean=True)
    def configured(self, system: System) -> bool:
        return system.is_configured

    @admin.action(description=_("Sync now"))
    def sync_now(self, request: HttpRequest, systems: QuerySet[System]) -> HttpResponse:
        for system in systems:
            if system.is_enabled and system.key in syncable_systems():
                request_sync(system.key)
                messages.success(request, gettext("%s will sync in a few seconds.") % system)
            else:
                text = gettext("%s is off, is not configured or has no records to map.")
                messages.warning(request, text % system)
        return go_back(request)


class ToolAdmin(DeclaredAdmin):
    introduction = _("A tool that is switched off is refused for everyone, whatever their grants.")
    list_display = ("key", "name", "effect", "is_enabled", "requires_confirmation")
    list_filter = ("is_enabled", "requires_confirmation")
    search_fields = ("key",)
    readonly_fields = ("key", "name", "category", "effect", "description", "arguments")
    fields = (*readonly_fields, "is_enabled", "requires_confirmation")

    @admin.display(description=_("name"))
    def name(self, tool: Tool) -> str:
        declared = tool.declared
        return gettext(declared.display_name) if declared else badge(_("no longer declared"), "bad")

    @admin.display(description=_("category"))
    def category(self, tool: Tool) -> str:
        return registry().systems[tool.declared.system].category if tool.declared else ""

    @admin.display(description=_("effect"))
    def effect(self, tool: Tool) -> str:
        return badge(*EFFECTS[tool.declared.effect]) if tool.declared else ""

    @admin.display(description=_("description"))
    def description(self, tool: Tool) -> str:
        return prose(tool.declared.description) if tool.declared else ""

    @admin.display(description=_("arguments"))
    def arguments(self, tool: Tool) -> str:
        schema = tool.declared.input_schema if tool.declared else {}
        rows = (
            (name, "*" * (name in schema.get("required", ())), prose(part.get("description", "")))
            for name, part in schema.get("properties", {}).items()
        )
        return format_html_join("", "<div><code>{}{}</code> {}</div>", rows)
