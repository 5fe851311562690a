"""Every system and tool that the gateway knows, and the clients of those that are configured."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from tools.adapters import BUILT_IN
from tools.connectors.loading import load_folder
from tools.http import Client
from tools.names import RESERVED_KEYS, TOOL_KEY, naming_problem
from tools.records import Entity, RecordType
from tools.shapes import System, Tool

__all__ = ["TOOL_KEY", "Registry", "registry"]


class Registry:
    def __init__(self, systems: Iterable[System], upstream_settings: Mapping[str, str]) -> None:
        self.systems: dict[str, System] = {}
        self.tools: dict[str, Tool] = {}
        self.by_published_name: dict[str, Tool] = {}
        self.clients: dict[str, Client] = {}
        for system in systems:
            if system.key in self.systems or system.key in RESERVED_KEYS:
                raise ImproperlyConfigured(f"The system key {system.key!r} is taken.")
            self.systems[system.key] = system
            for tool in system.tools:
                if problem := naming_problem(system.key, tool.key, self.tools):
                    raise ImproperlyConfigured(problem)
                self.tools[tool.key] = self.by_published_name[tool.published_name] = tool
            if endpoint := system.connect(upstream_settings):
                self.clients[system.key] = Client(system.key, endpoint)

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
    declared = load_folder(settings.CONNECTORS_DIR) if settings.CONNECTORS_DIR else []
    return Registry([*BUILT_IN, *declared], settings.UPSTREAM_SETTINGS)
