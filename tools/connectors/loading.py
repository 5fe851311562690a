"""Reads the operator's connector files, and reports every mistake with its file and key."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from django.core.exceptions import ImproperlyConfigured
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from tools.adapters import BUILT_IN
from tools.connectors.build import build_system
from tools.connectors.checks import entity_problems, heading_problems, tool_problems, under
from tools.connectors.documents import Unreadable, read_yaml
from tools.connectors.spec import EntitySpec, Heading, Spec, ToolSpec
from tools.names import RESERVED_KEYS, naming_problem
from tools.shapes import System

Part = TypeVar("Part", bound=Spec)
Found = list[tuple[str, str]]

TAKEN_KEYS = (*RESERVED_KEYS, *(system.key for system in BUILT_IN))
ADVICE = {
    "missing": "It is required",
    **dict.fromkeys(("model_type", "dict_type"), "Give keys and values here"),
}


def load_folder(folder: str) -> list[System]:
    try:
        paths = sorted(Path(folder).expanduser().iterdir())
    except OSError as error:
        raise ImproperlyConfigured(f"CONNECTORS_DIR {folder}: {error.strerror}.") from None
    return load_files(
        path for path in paths if path.suffix.lower() in (".yaml", ".yml") and path.name[0] != "."
    )


def load_files(paths: Iterable[Path]) -> list[System]:
    systems, lines = [], []
    system_keys = list(TAKEN_KEYS)
    tool_keys = [tool.key for system in BUILT_IN for tool in system.tools]
    for path in paths:
        found: Found = []
        try:
            if system := _load(read_yaml(path), system_keys, tool_keys, found):
                systems.append(system)
        except Unreadable as error:
            found.append(("", str(error)))
        lines += [": ".join(filter(None, (str(path), *problem))) for problem in found]
    if lines:
        raise ImproperlyConfigured("\n  ".join(["Correct these connector files:", *lines]))
    return systems


def _load(data: Any, system_keys: list[str], tool_keys: list[str], found: Found) -> System | None:
    heading = _parsed(Heading, data, (), found)
    entities = _section(EntitySpec, data, "entities", found)
    tools = _section(ToolSpec, data, "tools", found)
    if heading:
        found += heading_problems(heading)
        if heading.system in system_keys:
            found.append(("system", f"The key `{heading.system}` is taken."))
        else:
            system_keys.append(heading.system)
            for name in tools:
                key = f"{heading.system}.{name}"
                if problem := naming_problem(heading.system, key, tool_keys):
                    found.append((f"tools.{name}", problem))
                tool_keys.append(key)
    for name, entity in entities.items():
        found += under(f"entities.{name}", entity_problems(entity, entities)) if entity else ()
    for name, tool in tools.items():
        found += under(f"tools.{name}", tool_problems(tool, entities, tools)) if tool else ()
    if found or not heading:
        return None
    return build_system(heading, _sound(entities), _sound(tools))


def _section(model: type[Part], data: Any, key: str, found: Found) -> dict[str, Part | None]:
    section = data.get(key) if isinstance(data, dict) else None
    parts = section.items() if isinstance(section, dict) else ()
    return {str(name): _parsed(model, value, (key, name), found) for name, value in parts}


def _sound(parts: dict[str, Part | None]) -> dict[str, Part]:
    return {name: part for name, part in parts.items() if part}


def _parsed(model: type[Part], data: Any, place: tuple[str, ...], found: Found) -> Part | None:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # The input is left out: a key pasted into the file must not reach a log.
        for problem in error.errors(include_input=False):
            path = (str(name) for name in (*place, *problem["loc"]) if name != "[key]")
            found.append((".".join(path), f"{_advice(model, problem)}."))
        return None


def _advice(model: type[Spec], problem: ErrorDetails) -> str:
    if problem["type"] != "extra_forbidden":
        return ADVICE.get(problem["type"], problem["msg"].removeprefix("Value error, "))
    known = model.model_fields if len(problem["loc"]) == 1 else ()
    close = get_close_matches(str(problem["loc"][-1]), known, 1)
    return "There is no such key" + (f"; the nearest is `{close[0]}`" if close else "")
