"""Reads the schemas of an OpenAPI 3 document."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

Node = dict[str, Any]

MAX_DEPTH = 3
ARGUMENT_KEYWORDS = """
    type enum format pattern minimum maximum minLength maxLength minItems maxItems description
    default
"""


class Document:
    def __init__(self, root: Node) -> None:
        self.root = root
        # What the draft leaves out or could not tell, for the operator.
        self.remarks: list[str] = []

    def resolved(self, node: Any, seen: tuple[str, ...] = ()) -> Node:
        """A node with its reference followed and its `allOf` merged, and the name it had."""
        if not isinstance(node, dict):
            return {}
        if isinstance(reference := node.get("$ref"), str):
            if reference in seen:
                return {}
            target = self.resolved(self._target(reference), (*seen, reference))
            own = {key: value for key, value in node.items() if key != "$ref"}
            return target | {"x-name": reference.rpartition("/")[2]} | own
        options = node.get("anyOf") or node.get("oneOf") or ()
        real = [option for option in options if option.get("type") != "null"]
        merged = {k: v for k, v in node.items() if k not in ("allOf", "anyOf", "oneOf")}
        for piece in [*node.get("allOf", ()), *real[:1]]:
            found = self.resolved(piece, seen)
            properties = found.get("properties", {}) | merged.get("properties", {})
            required = [*found.get("required", ()), *merged.get("required", ())]
            merged = found | merged | {"properties": properties, "required": required}
        if isinstance(merged.get("type"), list):
            merged["type"] = next((name for name in merged["type"] if name != "null"), "string")
        return merged

    def _target(self, reference: str) -> Any:
        node: Any = self.root if reference.startswith("#/") else None
        for name in unquote(reference[2:]).split("/"):
            key = name.replace("~1", "/").replace("~0", "~")
            node = node.get(key) if isinstance(node, dict) else None
        if node is None:
            self.remarks.append(f"{reference} is not in this document, and was not fetched.")
        return node

    def json_schema(self, holder: Any) -> Node | None:
        """The schema of a request's or a response's JSON body."""
        for media_type, content in self.resolved(holder).get("content", {}).items():
            if "json" in media_type or media_type == "*/*":
                return self.resolved(content.get("schema"))
        return None

    def properties(self, schema: Node) -> dict[str, Node]:
        return {str(n): self.resolved(part) for n, part in schema.get("properties", {}).items()}

    def leaves(
        self, schema: Node, *, into_lists: bool, depth: int = 1
    ) -> Iterator[tuple[str, Node]]:
        """Each dotted path of an object that holds no further named field, with its schema."""
        for name, part in self.properties(schema).items():
            inner = self.resolved(part["items"]) if into_lists and "items" in part else part
            if not inner.get("properties"):
                yield name, part
            elif depth < MAX_DEPTH:
                found = self.leaves(inner, into_lists=into_lists, depth=depth + 1)
                yield from ((f"{name}.{path}", leaf) for path, leaf in found)

    def argument_schema(self, schema: Node, depth: int = 1) -> Node:
        plain = {k: schema[k] for k in ARGUMENT_KEYWORDS.split() if schema.get(k) is not None}
        if "const" in schema:
            plain["enum"] = [schema["const"]]
        if "enum" in plain:
            plain["enum"] = [value for value in plain["enum"] if value is not None]
        else:
            plain = {"type": "object" if schema.get("properties") else "string"} | plain
        if "items" in schema and depth <= MAX_DEPTH:
            plain["items"] = self.argument_schema(self.resolved(schema["items"]), depth + 1)
        if schema.get("properties") and depth <= MAX_DEPTH:
            parts = {n: p for n, p in self.properties(schema).items() if not p.get("readOnly")}
            plain["properties"] = {n: self.argument_schema(p, depth + 1) for n, p in parts.items()}
            plain["required"] = [name for name in parts if name in schema.get("required", ())]
            plain["additionalProperties"] = False
        return plain
