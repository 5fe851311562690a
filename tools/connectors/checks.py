"""Finds what is wrong, or unsafe, between the parts of a connector file."""

import re
from collections.abc import Iterator, Mapping

from tools.adapters import BUILT_IN
from tools.connectors.arguments import is_argument_name, schema_problems
from tools.connectors.spec import EntitySpec, Heading, Request, ToolSpec

# A key within the part that is being checked, and what to do about it.
Problems = Iterator[tuple[str, str]]
# A part that could not be read is None. It has been reported, and is passed over here.
Entities = Mapping[str, EntitySpec | None]
Tools = Mapping[str, ToolSpec | None]

BUILT_IN_PREFIXES = tuple(
    re.findall(r"(\w+?_)(?:API|AGENT)_", " ".join(n for s in BUILT_IN for n in s.settings))
)
SHAPES_OF_KEY = {
    "returns": ("on_record",),
    "argument": ("listing", "on_record", "create"),
    "rows": ("listing", "on_record", "ownerless"),
    "paging": ("listing", "on_record"),
    **dict.fromkeys(
        ("entity", "arguments", "filters"), ("listing", "on_record", "create", "ownerless")
    ),
    **dict.fromkeys(("of", "sums", "currency"), ("aggregate",)),
}
KEYS_OF_SHAPE = {
    "listing": ("entity", "path", "rows"),
    "on_record": ("entity", "argument"),
    "create": ("entity", "argument", "path"),
    "aggregate": ("of", "sums", "path"),
    "ownerless": ("entity", "path"),
}


def under(prefix: str, problems: Problems) -> Problems:
    return ((f"{prefix}.{key}", advice) for key, advice in problems)


def heading_problems(heading: Heading) -> Problems:
    prefix = f"{heading.system.upper()}_"
    for key, name in ("url_env", heading.url_env), ("key.env", heading.key and heading.key.env):
        if name and not name.startswith(prefix):
            yield key, f"It must start with {prefix}, so that no other secret can be sent here."
        elif name and name.startswith(BUILT_IN_PREFIXES):
            yield key, f"{name} is kept for a built-in system. Give this system another key."
    if "{" in (heading.base_path or ""):
        yield "base_path", "It cannot hold a `{placeholder}`."
    if heading.people:
        yield from under("people", _own_request_problems(heading.people, is_list=True))


def entity_problems(entity: EntitySpec, entities: Entities) -> Problems:
    for field in set(entity.search) - set(entity.fields):
        yield "search", f"`{field}` is not among the fields."
    if entity.owner is None and (entity.get or entity.scan):
        yield "owner", "Say which fields hold the owners, or `{}` if admins will map each record."
    if entity.inherits_salesperson and "customer_id" not in (entity.owner or {}):
        yield "inherits_salesperson", "It needs `owner.customer_id`."
    if entity.id is None and (entity.parent or entity.owner is not None):
        yield "id", "Say which field identifies a row."
    if entity.parent:
        if entity.owner is not None:
            yield "parent", "Rows have an `owner` or a `parent`, not both."
        yield from _owned("parent.entity", entity.parent.entity, entities)
    if entity.owner is not None:
        for key, request in ("get", entity.get), ("scan", entity.scan):
            if request is None:
                yield key, "An entity with an `owner` needs both `get` and `scan`."
            else:
                yield from under(key, _own_request_problems(request, is_list=key == "scan"))


def _own_request_problems(request: Request, *, is_list: bool) -> Problems:
    yield from _request_problems(request)
    if request.method not in ("GET", "POST"):
        yield "method", "This request only reads: use GET or POST."
    if is_list and (not request.path or request.placeholders):
        yield "path", "Give the path of the whole list, with no placeholder."
    if is_list and not request.rows:
        yield "rows", "Say where the rows are in the answer; `.` is the answer itself."
    if not is_list and request.placeholders != ["id"]:
        yield "path", "Give the path of one record, with `{id}` in it."


def _request_problems(request: Request) -> Problems:
    if request.body and not request.has_body:
        yield "body", f"A {request.method} request has no body. Use `query`."
    if request.rows and "record" in request.model_fields_set:
        yield "record", "An answer has `rows` or a `record`, not both."
    if request.paging and not request.rows:
        yield "paging", "It needs `rows`."
    if request.paging and request.paging.style == "cursor" and not request.paging.next:
        yield "paging.next", "Say where the next cursor is in the answer."
    if request.paging and request.paging.from_row and request.paging.style != "cursor":
        yield "paging.from_row", "It applies only to the style `cursor`."


def _owned(key: str, name: str, entities: Entities) -> Problems:
    if name not in entities:
        yield key, f"There is no entity `{name}`. There are: {', '.join(entities) or 'none'}."
    elif (entity := entities[name]) and entity.owner is None:
        yield key, f"`{name}` has no `owner`, so nothing says who may see it."


def tool_problems(tool: ToolSpec, entities: Entities, tools: Tools) -> Problems:
    yield from _request_problems(tool)
    if tool.shape is None:
        yield "shape", f"Say how its rows are decided: {', '.join(KEYS_OF_SHAPE)}."
        return
    for key, shapes in SHAPES_OF_KEY.items():
        if key in tool.model_fields_set and tool.shape not in shapes:
            yield key, f"It does not apply to the shape `{tool.shape}`."
    if missing := [key for key in KEYS_OF_SHAPE[tool.shape] if not getattr(tool, key)]:
        yield from ((key, f"The shape `{tool.shape}` needs it.") for key in missing)
        return
    yield from _effect_problems(tool)
    if tool.shape == "aggregate":
        yield from _aggregate_problems(tool, entities, tools)
        return
    yield from _argument_problems(tool)
    unknown = [key for key in ("entity", "returns") if getattr(tool, key) not in (None, *entities)]
    for key in unknown:
        yield from _owned(key, getattr(tool, key), entities)
    if not unknown:
        entity, returns = entities[str(tool.entity)], entities[str(tool.returns or tool.entity)]
        if entity and returns:
            yield from _ownership_problems(tool, entity, returns, entities)
            yield from _filter_problems(tool, returns)


def _effect_problems(tool: ToolSpec) -> Problems:
    effect = tool.stated_effect
    if effect == "write" and (tool.method == "GET" or not tool.path):
        yield "effect", "A write needs a `path`, and a method other than GET, which is retried."
    elif effect == "read" and tool.method not in ("GET", "POST"):
        yield "effect", f"A {tool.method} request cannot be a read."
    elif effect != "read" and (tool.shape in ("listing", "aggregate") or tool.paging):
        yield "effect", "A list or a sum only reads. If this POST does, say `effect: read`."
    elif effect != "write" and tool.shape == "create":
        yield "effect", "The shape `create` is a write."


def _argument_problems(tool: ToolSpec) -> Problems:
    declared = tool.arguments.properties
    for name, schema in declared.items():
        key = f"arguments.properties.{name}"
        if not is_argument_name(name):
            yield key, "This name is taken or not plain. Use another, and `send_as` for the real."
        yield from ((key, advice) for advice in schema_problems(schema))
        is_in_url = not tool.has_body or name in (*tool.in_query, *tool.placeholders)
        if is_in_url and schema.get("type") == "object":
            yield key, "An object cannot go in a path or a query."
    named = {
        "path": tool.placeholders,
        "argument": [tool.argument] if tool.argument else [],
        "arguments.required": tool.arguments.required,
        "send_as": list(tool.send_as),
        "in_query": tool.in_query,
        "filters": list(tool.filters),
    }
    for key, names in named.items():
        yield from ((key, f"`{n}` is not among the arguments.") for n in names if n not in declared)
    needed = [*tool.placeholders, *([tool.argument] if tool.shape == "on_record" else [])]
    for name in declared.keys() & set(needed) - set(tool.arguments.required):
        if not (tool.shape == "create" and name == tool.argument):
            yield "arguments.required", f"The request cannot be made without `{name}`. Add it."
    paging = (tool.paging.parameter, tool.paging.size_parameter) if tool.paging else ()
    sent = [tool.send_as.get(name, name) for name in declared if name not in tool.placeholders]
    for name in sorted(set(sent)):
        if sent.count(name) > 1 or name in (*tool.query, *tool.body, *paging):
            yield "arguments", f"`{name}` would be sent twice."


def _ownership_problems(
    tool: ToolSpec, entity: EntitySpec, returns: EntitySpec, entities: Entities
) -> Problems:
    if tool.shape == "ownerless":
        if entity.owner is not None or entity.parent:
            yield "shape", f"`{tool.entity}` has owners, and `ownerless` would show it to anyone."
    elif not (tool.shape == "listing" and entity.parent):
        yield from _owned("entity", str(tool.entity), entities)
    if tool.shape == "listing" and tool.argument and not entity.parent:
        yield "argument", "In a listing it names the parent of child rows. Leave it out."
    if tool.shape == "create" and entity.owner is not None and "customer_id" not in entity.owner:
        yield "entity", "A new record is decided by its customer: state `owner.customer_id`."
    if tool.shape != "on_record":
        return
    is_child = returns.parent is not None and returns.parent.entity == tool.entity
    if returns is not entity and not is_child and (returns.owner is not None or returns.parent):
        yield "returns", f"`{tool.returns}` has owners of its own. Use the shape `listing`."
    if not tool.path and (returns is not entity or tool.rows or len(tool.arguments.properties) > 1):
        yield "path", "Only a tool that gives the record as it is can do without one."
    if tool.rows and returns is entity:
        yield "returns", "Say which entity the rows are."
    for name in tool.placeholders:
        is_choice = "enum" in tool.arguments.properties.get(name, {})
        # A child row that is read is checked against its parent. A write would come too late.
        if name != tool.argument and not is_choice and not (is_child and tool.method == "GET"):
            yield "path", f"`{name}` could name a record that nobody has checked."


def _filter_problems(tool: ToolSpec, returns: EntitySpec) -> Problems:
    for name, field in tool.filters.items():
        if field is not None and field not in returns.fields:
            yield f"filters.{name}", f"`{field}` is not among the fields."
    if tool.rows and tool.shape != "ownerless":
        # A filter on a hidden field would reveal it, so the gateway has to know what each is on.
        for name in tool.arguments.properties:
            if name not in (tool.argument, *tool.filters, *returns.fields):
                yield f"filters.{name}", "Name the field that it filters or sorts by, or `null`."


def _aggregate_problems(tool: ToolSpec, entities: Entities, tools: Tools) -> Problems:
    source = tools.get(str(tool.of))
    if tool.of not in tools or (source and (source.shape != "listing" or source.argument)):
        yield "of", "Name a tool of this file with the shape `listing` and no `argument`."
    elif source and (rows := entities.get(str(source.entity))):
        summed = [("sums", field) for field in tool.sums]
        for key, field in [*summed, ("currency", tool.currency)]:
            if field and field not in rows.fields:
                yield key, f"`{field}` is not among the fields of `{source.entity}`."
        for name in set(tool.placeholders) - set(source.arguments.required):
            yield "path", f"`{name}` is not a required argument of `{tool.of}`."
