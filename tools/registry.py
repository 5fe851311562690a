"""Every system and tool that the gateway knows, and the clients of those that are configured."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from tools.adapters import BUILT_IN
from tools.http import Client
from tools.records import Entity, RecordType
from tools.shapes import System, Tool

TOOL_KEY = re.compile(r"[a-z][a-z0-9_]*\.[a-z][a-z0-9_]*")
MAX_NAME_LENGTH = 40


class Registry:
    def __init__(self, systems: Iterable[System], upstream_settings: Mapping[str, str]) -> None:
        self.systems: dict[str, System] = {}
        self.tools: dict[str, Tool] = {}
        self.by_published_name: dict[str, Tool] = {}
        self.clients: dict[str, Client] = {}
        for system in systems:
            if system.key in self.systems or system.key == "admin":
                raise ImproperlyConfigured(f"The system key {system.key!r} is taken.")
            self.systems[system.key] = system
            for tool in system.tools:
                self._add(system, tool)
            if endpoint := system.connect(upstream_settings):
                self.clients[system.key] = Client(system.key, endpoint)

    def _add(self, system: System, tool: Tool) -> None:
        name = tool.published_name
        if not TOOL_KEY.fullmatch(tool.key) or tool.system != system.key:
            raise ImproperlyConfigured(f"{tool.key!r} must be `{system.key}.` and a plain name.")
        if len(name) > MAX_NAME_LENGTH or "____" in name or "_mcp_" in name:
            raise ImproperlyConfigured(
                f"Chat clients would mangle {name!r}: keep it within {MAX_NAME_LENGTH} "
                "characters, without `____` or `_mcp_`."
            )
        if other := self.by_published_name.get(name):
            raise ImproperlyConfigured(
                f"{other.key} and {tool.key} would both be published as {name}. Rename one."
            )
        self.tools[tool.key] = self.by_published_name[name] = tool

    def entities(self) -> Iterator[tuple[str, Entity]]:
        """Each mapped entity, with its system's key."""
        for system in self.systems.values():
            for entity in system.entities:
                yield system.key, entity

    def record_types(self) -> Iterator[tuple[str, Entity | None, RecordType]]:
        """Each kind of row that a tool returns: its system's key, its entity if any, and itself."""
        yield from dict.fromkeys(
            [
                *((key, entity, entity) for key, entity in self.entities()),
                *((t.system, t.shape.entity, t.shape.returns) for t in self.tools.values()),
            ]
        )


@cache
def registry() -> Registry:
    return Registry(BUILT_IN, settings.UPSTREAM_SETTINGS)
