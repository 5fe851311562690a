"""Rewrites the end of docs/tools.md from the adapters: `python -m scripts.tool_reference`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tools.adapters import BUILT_IN
from tools.arguments import PAGING_ARGUMENTS
from tools.shapes import OnRecord, Tool

PAGE = Path(__file__).parents[1] / "docs" / "tools.md"
MARK = "<!-- `python -m scripts.tool_reference` writes the rest of this page. -->\n"


def current_page() -> str:
    written = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    lines = (line for system in BUILT_IN for tool in system.tools for line in section(tool))
    return written + MARK + "\n".join([*lines, *fields()]) + "\n"


def fields() -> Iterator[str]:
    yield from ("", "## Declared fields", "", "| Record | Fields |", "| --- | --- |")
    tools = (tool for system in BUILT_IN for tool in system.tools)
    for name, kind in {record_name(tool): tool.shape.returns for tool in tools}.items():
        yield f"| {name} | {', '.join(f'`{field}`' for field in kind.fields)} |"


def record_name(tool: Tool) -> str:
    return f"`{tool.system}/{tool.shape.returns.name}`"


def section(tool: Tool) -> Iterator[str]:
    schema, shape = tool.input_schema, tool.shape
    kind = "on a record" if isinstance(shape, OnRecord) else type(shape).__name__.lower()
    facts = [f"Effect: {tool.effect}", f"Shape: {kind}", f"Returns {record_name(tool)}"]
    facts += ["Requires confirmation"] if tool.requires_confirmation else []
    facts += ["Takes `limit` and `cursor`"] if "cursor" in schema["properties"] else []
    yield from ("", f"### `{tool.key}`", "", tool.description, "", ". ".join(facts) + ".", "")
    yield from ("| Argument | Values | Meaning |", "| --- | --- | --- |")
    for name, part in schema["properties"].items():
        if name not in PAGING_ARGUMENTS:
            need = " (required)" if name in schema.get("required", ()) else ""
            yield f"| `{name}`{need} | {values(part)} | {part.get('description', '')} |"


def values(part: dict[str, Any]) -> str:
    options = part.get("anyOf", [part])
    choices = [f"`{c}`" for o in options for c in o.get("enum", [o.get("const")]) if c]
    text = ", ".join(choices) or part.get("format") or options[0]["type"]
    if "maximum" in part:
        text += f", {part['minimum']} to {part['maximum']}"
    return text + (f"; default `{part['default']}`" if "default" in part else "")


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
