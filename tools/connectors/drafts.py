"""Drafts a connector file from an OpenAPI 3 document. It never guesses who owns a row."""

import re
from collections.abc import Container, Iterable
from itertools import count
from typing import Any
from urllib.parse import urlsplit

import orjson
import yaml

from tools.connectors.arguments import is_argument_name
from tools.connectors.openapi import Document, Node
from tools.connectors.spec import PLACEHOLDER, ROOT
from tools.names import MAX_NAME_LENGTH

PREFACE = """\
# A draft. The gateway refuses it until you have said who owns what:
#   - Delete the tools that a chat does not need, and the fields that nobody should see.
#   - Give each entity an `owner` or a `parent`. For one that has neither, delete `get` and `scan`.
#   - Give each tool a `shape`: listing, on_record, create, aggregate or ownerless.
# `enterprise-gateway connector check FILE` lists what is left to do.
"""
METHODS = ("get", "post", "put", "patch", "delete")
# Usual names, in snake case.
STYLES = {
    "cursor": ("cursor", "after", "page_token", "next_token", "starting_after"),
    "offset": ("offset", "skip", "start", "start_at"),
    "page": ("page", "page_number", "page_no", "page_num"),
}
SIZES = ("limit", "page_size", "per_page", "size", "max_results")
# Not `count`: where that is of one page's rows, the list would end after its first page.
TOTALS = ("total_count", "total_elements", "total")
NEXTS = ("next", "next_cursor", "next_page_token", "next_token", "end_cursor")
MORES = ("has_more",)
ROWS = ("items", "results", "data", "rows", "records", "content", "value")


def snake_case(text: str) -> str:
    spaced = re.sub("(?<=[a-z0-9])(?=[A-Z])", "_", text).lower()
    return "_".join(re.findall("[a-z0-9]+", spaced)).lstrip("0123456789_")


def draft(root: Node, system: str) -> str:
    document = Document(root)
    drafter = _Drafter(document, system)
    for path, item in root["paths"].items():
        found = document.resolved(item)
        for method in filter(found.__contains__, METHODS):
            drafter.add(method.upper(), path, found[method], found.get("parameters", []))
    drafter.name_targets()
    data = _heading(document, system) | {"entities": drafter.entities, "tools": drafter.tools}
    remarks = "".join(f"# {' '.join(r.split())}\n" for r in dict.fromkeys(document.remarks))
    # Copied, or shared parts would become anchors, which break when a tool or entity is deleted.
    data = orjson.loads(orjson.dumps(data))
    text = yaml.safe_dump(
        data, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100
    )
    return f"{PREFACE}{remarks}\n{text}"


def _heading(document: Document, system: str) -> Node:
    root, prefix = document.root, system.upper()
    heading: Node = {"system": system, "url_env": f"{prefix}_API_URL"}
    if title := root.get("info", {}).get("title"):
        heading["display_name"] = str(title)[:100]
    server = (root.get("servers") or [{}])[0]
    defaults = {name: str(v.get("default", "")) for name, v in server.get("variables", {}).items()}
    address = PLACEHOLDER.sub(lambda match: defaults.get(match[1], ""), server.get("url", ""))
    if base_path := urlsplit(address).path.strip("/"):
        heading["base_path"] = f"/{base_path}"
    schemes = list(
        map(document.resolved, root.get("components", {}).get("securitySchemes", {}).values())
    )
    key = {"env": f"{prefix}_API_KEY", "header": "Authorization", "prefix": "Bearer "}
    if named := next((scheme["name"] for scheme in schemes if scheme.get("in") == "header"), None):
        key = {"env": key["env"], "header": named}
    elif not any(str(scheme.get("scheme")).lower() == "bearer" for scheme in schemes):
        document.remarks.append("The document names no key in a header. Check `key`.")
    return heading | {"key": key}


class _Drafter:
    def __init__(self, document: Document, system: str) -> None:
        self._document, self._room = document, MAX_NAME_LENGTH - len(system) - 1
        self.entities: dict[str, Node] = {}
        self.tools: dict[str, Node] = {}

    def add(self, method: str, path: str, operation: Node, shared: list[Any]) -> None:
        document, label = self._document, f"{method} {path}"
        listed = map(document.resolved, [*shared, *operation.get("parameters", ())])
        parameters = {(p["in"], p["name"]): p for p in listed if "name" in p}
        body = document.json_schema(operation.get("requestBody"))
        if "requestBody" in operation and not (body and body.get("properties")):
            document.remarks.append(f"{label} is left out: its body is not a JSON object.")
            return
        wording = operation.get("summary") or operation.get("description") or label
        tool: Node = {"shape": None, "description": " ".join(str(wording).split())[:1000]}
        tool |= {"method": method, "path": path}
        name = _unused(snake_case(operation.get("operationId") or label), self.tools, self._room)
        responses = operation.get("responses", {})
        success = next((r for status, r in responses.items() if str(status)[0] == "2"), None)
        if answer := document.json_schema(success):
            self._describe_answer(tool, name, answer, parameters)
        for (place, original), parameter in parameters.items():
            if place in ("path", "query"):
                schema = document.resolved(parameter.get("schema"))
                schema |= {"description": parameter.get("description") or schema.get("description")}
                self._add_argument(tool, place, original, schema, parameter.get("required", False))
            elif parameter.get("required"):
                document.remarks.append(f"{label} needs the {place} {original}. See `headers`.")
        for original, schema in document.properties(body or {}).items():
            if not schema.get("readOnly"):
                if method == "PATCH":
                    # The gateway sends defaults, which would overwrite what was to stay.
                    schema.pop("default", None)
                is_required = original in (body or {}).get("required", ())
                self._add_argument(tool, "body", original, schema, is_required)
        self.tools[name] = tool

    def _describe_answer(
        self, tool: Node, name: str, answer: Node, parameters: dict[tuple[str, str], Node]
    ) -> None:
        document = self._document
        leaves = (
            {ROOT: answer} if "items" in answer else dict(document.leaves(answer, into_lists=False))
        )
        lists = [
            p for p, s in leaves.items() if document.resolved(s.get("items")).get("properties")
        ]
        rows = ROOT if ROOT in lists else _first(lists, ROWS)
        if rows is None and len(lists) == 1:
            rows = lists[0]
        record, wrapped = answer, document.properties(answer).get("data", {})
        # A record may hold a list, as an order holds its items.
        if rows and not (_id_field(answer) or _id_field(wrapped)):
            tool["rows"], record = rows, document.resolved(leaves[rows]["items"])
            if paging := _paging(document, parameters, leaves, record):
                tool["paging"] = paging
        elif not _id_field(answer) and wrapped.get("properties"):
            tool["record"], record = "data", wrapped
        if not (fields := [path for path, _ in document.leaves(record, into_lists=True)]):
            return
        tool["entity"] = kind = snake_case(record.get("x-name", ""))[:50] or name
        entity = self.entities.setdefault(kind, {"owner": None, "fields": []})
        entity["fields"] = list(dict.fromkeys([*entity["fields"], *fields]))
        if key := _first([field for field in fields if "." not in field], ("id", f"{kind}_id")):
            entity["id"] = key
        holes = re.findall(r"\{[^}]*\}", tool["path"])
        ends_in_id = "{" in tool["path"].rstrip("/").rpartition("/")[2]
        request = {k: tool[k] for k in ("path", "record", "rows", "paging") if k in tool}
        if tool["method"] == "GET" and "rows" in tool and not holes:
            entity.setdefault("scan", request)
        # In `/orders/{id}/customer`, the id is not the customer's.
        elif tool["method"] == "GET" and "rows" not in tool and len(holes) == 1 and ends_in_id:
            entity.setdefault("get", request | {"path": tool["path"].replace(holes[0], "{id}")})

    def _add_argument(
        self, tool: Node, place: str, original: str, schema: Node, is_required: bool
    ) -> None:
        arguments = tool.setdefault("arguments", {"properties": {}, "required": []})
        name = snake_case(original)
        name = _unused(name if is_argument_name(name) else f"its_{name}", arguments["properties"])
        arguments["properties"][name] = self._document.argument_schema(schema)
        if is_required or place == "path":
            arguments["required"].append(name)
        if place == "path":
            tool["path"] = tool["path"].replace(f"{{{original}}}", f"{{{name}}}")
            return
        if name != original:
            tool.setdefault("send_as", {})[name] = original
            if "rows" in tool and original in self.entities[tool["entity"]]["fields"]:
                tool.setdefault("filters", {})[name] = original
        if place == "query" and tool["method"] not in ("GET", "DELETE"):
            tool.setdefault("in_query", []).append(name)

    def name_targets(self) -> None:
        """A path below an entity's own, such as `/devices/{id}/retire`, acts on that entity."""
        gets = {e["get"]["path"] + "/": name for name, e in self.entities.items() if "get" in e}
        for tool in self.tools.values():
            general = PLACEHOLDER.sub("{id}", tool["path"]) + "/"
            if path := min((path for path in gets if general.startswith(path)), default=None):
                if tool.get("entity", gets[path]) != gets[path]:
                    tool["returns"] = tool["entity"]
                tool |= {"entity": gets[path], "argument": PLACEHOLDER.findall(tool["path"])[0]}


def _id_field(record: Node) -> str | None:
    names = map(str, record.get("properties", {}))
    return _first(names, ("id", f"{snake_case(record.get('x-name', ''))}_id"))


def _paging(
    document: Document, parameters: dict[tuple[str, str], Node], answer: Iterable[str], row: Node
) -> Node | None:
    """Takes the paging parameters out of `parameters`, since the gateway sends them."""

    def take(name: str) -> Node:
        return document.resolved(parameters.pop(("query", name)).get("schema"))

    names = [name for place, name in parameters if place == "query"]
    for style, usual in STYLES.items():
        if parameter := _first(names, usual):
            paging: Node = {"style": style, "parameter": parameter}
            position = take(parameter)
            if style == "page" and 0 in (position.get("minimum"), position.get("default")):
                paging["first_page"] = 0
            if size := _first(names, SIZES):
                most = take(size).get("maximum", 100)
                paging |= {"size_parameter": size, "size": min(int(most), 500)}
            ends = {"total": _first(answer, TOTALS), "next": _first(answer, NEXTS + MORES)}
            if style == "cursor" and ends["next"] and not _first(answer, NEXTS):
                ends["from_row"] = _id_field(row) or "id"
            return paging | {key: path for key, path in ends.items() if path}
    return None


def _first(paths: Iterable[str], usual: Iterable[str]) -> str | None:
    named = {snake_case(path.rpartition(".")[2]): path for path in paths}
    return next((named[name] for name in usual if name in named), None)


def _unused(name: str, taken: Container[str], room: int = 50) -> str:
    endings = (f"_{number}" if number > 1 else "" for number in count(1))
    names = ((name or "tool")[: room - len(ending)].rstrip("_") + ending for ending in endings)
    return next(name for name in names if name not in taken)
