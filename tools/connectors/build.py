"""Builds a system's entities and tools from a file that has passed its checks."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from config.errors import InvalidParams, NotFound
from tools.connectors.arguments import GATEWAY_ARGUMENTS, argument_model
from tools.connectors.routes import NO_RECORD, Route, part
from tools.connectors.spec import EntitySpec, Heading, People, ToolSpec
from tools.connectors.trial import try_entities
from tools.http import READ_SECONDS, Endpoint, Upstream, base_url
from tools.records import Entity, Person, RecordType, Row, at, one_row
from tools.shapes import (
    Actor,
    Aggregate,
    Children,
    Create,
    Effect,
    FutureOwner,
    Listing,
    OnRecord,
    Ownerless,
    Shape,
    System,
    Tool,
)
from tools.sums import OWN_ROWS, per_currency, total

RECEIPT = RecordType(name="receipt", fields=("id", "done"))
WHOLE = "The system's own figure for all records."
MAY_MIX = " It may mix currencies."


def build_system(
    heading: Heading, entities: Mapping[str, EntitySpec], tools: Mapping[str, ToolSpec]
) -> System:
    kinds = {name: _record_type(name, spec, heading) for name, spec in entities.items()}
    builder = _Tools(entities, kinds, tools)
    names = (heading.url_env, *([heading.key.env] if heading.key else []))

    def connect(settings: Mapping[str, str]) -> Endpoint | None:
        if not settings.keys() >= set(names):
            return None
        base_path = (heading.base_path or "").rstrip("/")
        url = base_url(settings[heading.url_env], base_path, setting=heading.url_env)
        key = heading.key
        credential = {key.header: key.prefix + settings[key.env]} if key else {}
        return Endpoint(url, heading.headers | credential)

    return System(
        key=heading.system,
        display_name=heading.display_name or heading.system,
        category=heading.category or heading.system,
        tools=tuple(builder.tool(heading.system, name) for name in tools),
        connect=connect,
        settings=names,
        entities=tuple(kind for kind in kinds.values() if isinstance(kind, Entity)),
        people=partial(_people, heading.people) if heading.people else None,
        check=partial(try_entities, entities),
    )


def _text(row: Row, path: str | None) -> str:
    value = at(path)(row) if path else None
    return str(value) if type(value) in (str, int) else ""


def _is_same(record_id: object, spelling: object) -> bool:
    return str(record_id).lower() == str(spelling).lower()


def _people(spec: People, upstream: Upstream) -> Iterator[Person]:
    for row in Route(spec).every_row(upstream, {}):
        details = (_text(row, path) for path in (spec.name, spec.email, spec.casdoor_sub))
        yield Person(str(part(row, spec.id)), *details)


def _record_type(name: str, spec: EntitySpec, heading: Heading) -> RecordType:
    fields, searched = tuple(spec.fields), tuple(spec.search)
    key = partial(part, place=str(spec.id))
    if spec.owner is None or not (spec.get and spec.scan):
        return RecordType(name=name, fields=fields, searched=searched, key=key if spec.id else None)
    one, every = Route(spec.get), Route(spec.scan)
    person_paths = [path for owner, path in spec.owner.items() if owner.endswith("_user_id")]

    def get(upstream: Upstream, record_id: str) -> Row | None:
        reply = one.send(upstream, {"id": record_id}, expect=NO_RECORD)
        record = None if reply.status in NO_RECORD else part(reply.json(), one.spec.record)
        # An id such as `latest` may reach another route, and another record.
        return record if record and _is_same(key(one_row(record)), record_id) else None

    def people(row: Row) -> list[Person]:
        return [Person(id, id) for path in person_paths if (id := _text(row, path))]

    return Entity(
        name=name,
        fields=fields,
        searched=searched,
        key=key,
        owner={attribute: at(path) for attribute, path in spec.owner.items()},
        get=get,
        scan=lambda upstream, request: every.page(upstream, {}, request),
        page_size=every.page_size,
        people=None if heading.people else people,
        salesperson="takes" if spec.inherits_salesperson else None,
    )


def _values(arguments: Any) -> Row:
    return dict(arguments.model_dump(exclude=set(GATEWAY_ARGUMENTS)))


class _Tools:
    def __init__(
        self,
        entities: Mapping[str, EntitySpec],
        kinds: Mapping[str, RecordType],
        tools: Mapping[str, ToolSpec],
    ) -> None:
        self._entities, self._kinds, self._tools = entities, kinds, tools

    def tool(self, system: str, name: str) -> Tool:
        spec = self._tools[name]
        shape: Shape = getattr(self, f"_{spec.shape}")(spec)
        # A sum takes the arguments of the list that it adds up.
        source = self._tools[spec.of] if spec.of else spec
        returns = self._entities[str(source.returns or source.entity)]
        filters = {n: n for n in source.arguments.properties if n in returns.fields and source.rows}
        if spec.shape == "on_record" and returns.parent and returns.id and not spec.rows:
            # In `/devices/{device}/repairs/{repair}`, the second picks the child by its id.
            filters |= dict.fromkeys(spec.placeholders, returns.id)
        if spec.argument:
            filters[spec.argument] = self._field_named(spec, returns)
        effect = Effect(spec.stated_effect)
        confirms = spec.requires_confirmation
        return Tool(
            key=f"{system}.{name}",
            display_name=spec.display_name or name.replace("_", " ").capitalize(),
            description=spec.description.strip(),
            arguments=argument_model(
                source.arguments,
                is_list=bool(spec.rows) and spec.shape != "ownerless",
                searched=shape.returns.searched if spec.shape == "listing" else (),
            ),
            effect=effect,
            shape=shape,
            filters={name: field for name, field in (filters | source.filters).items() if field},
            requires_confirmation=effect is Effect.WRITE if confirms is None else confirms,
            seconds=spec.seconds or READ_SECONDS,
        )

    def _field_named(self, spec: ToolSpec, returns: EntitySpec) -> str:
        """Trying values of `argument` one after another would give this field away."""
        entity = self._entities[str(spec.entity)]
        if spec.shape == "create":
            return (entity.owner or {})["customer_id"]
        return returns.parent.field if returns.parent else str(entity.id)

    def _owned(self, name: str | None) -> Entity:
        entity = self._kinds[str(name)]
        assert isinstance(entity, Entity)
        return entity

    def _listing(self, spec: ToolSpec) -> Listing:
        route, parent = Route(spec), self._entities[str(spec.entity)].parent
        children = None
        if parent:
            children = Children(
                returns=self._kinds[str(spec.entity)],
                parent_key=partial(part, place=parent.field),
                parent_argument=spec.argument,
            )

        def has_named_parent(row: Row, given: Any) -> bool:
            named = getattr(given, str(spec.argument))
            return named is None or bool(parent and _is_same(part(row, parent.field), named))

        return Listing(
            entity=self._owned(parent.entity if parent else spec.entity),
            fetch=lambda upstream, given, request: route.page(upstream, _values(given), request),
            children=children,
            keep=has_named_parent if spec.argument else None,
            page_size=route.page_size,
        )

    def _on_record(self, spec: ToolSpec) -> OnRecord:
        route, entity, argument = Route(spec), self._owned(spec.entity), str(spec.argument)
        name = str(spec.returns or spec.entity)
        has_receipt = spec.returns is None and spec.stated_effect == "write"
        parent = self._entities[name].parent
        link = entity.key if name == spec.entity else parent and partial(part, place=parent.field)

        def run(upstream: Upstream, given: Any, record: Row, actor: Actor) -> Row | list[Row]:
            def belongs(row: Row) -> bool:
                return not link or str(link(row)) == str(entity.key(record))

            if not spec.path:
                return record
            # The id that was decided, not the caller's spelling of it.
            values = _values(given) | {argument: entity.key(record)}
            if spec.rows:
                return list(filter(belongs, route.every_row(upstream, values)))
            reply = route.send(upstream, values, expect=(404,))
            if reply.status == 404:
                raise NotFound(reason="no_such_record")
            if has_receipt:
                return {"id": entity.key(record), "done": True}
            if belongs(row := route.record_in(reply)):
                return row
            if upstream.has_written:
                raise ValueError("the answer is about another record")
            raise NotFound(reason="another_parent")

        returns = RECEIPT if has_receipt else self._kinds[name]
        return OnRecord(entity=entity, argument=argument, returns=returns, run=run)

    def _create(self, spec: ToolSpec) -> Create:
        route, argument = Route(spec), str(spec.argument)

        def candidates(upstream: Upstream, given: Any, actor: Actor) -> list[FutureOwner]:
            named = getattr(given, argument)
            if named is None and not actor.is_customer:
                raise InvalidParams(f"Say in `{argument}` which customer this is for.")
            code = actor.customer_id if named is None else str(named)
            return [FutureOwner(code, code, code)]

        def run(upstream: Upstream, given: Any, owner: FutureOwner) -> Row:
            is_number = spec.arguments.properties[argument].get("type") == "integer"
            customer = int(owner.id) if is_number else owner.id
            return route.record_in(route.send(upstream, _values(given) | {argument: customer}))

        entity = self._owned(spec.entity)
        return Create(entity=entity, argument=argument, candidates=candidates, run=run)

    def _aggregate(self, spec: ToolSpec) -> Aggregate:
        source = self._tools[str(spec.of)]
        route = Route(spec.model_copy(update={"send_as": source.send_as | spec.send_as}))
        parts = self._listing(source)

        def whole(upstream: Upstream, given: Any) -> Row:
            answer = route.record_in(route.send(upstream, _values(given)))
            sums = {field: part(answer, place) for field, place in spec.sums.items()}
            return sums | {"note": WHOLE + (MAY_MIX if spec.currency else "")}

        def figures(rows: list[Row]) -> Row:
            return {field: float(total(rows, field)) for field in spec.sums}

        def fold(given: Any, rows: list[Row]) -> Row:
            if spec.currency:
                return per_currency(rows, spec.currency, figures)
            return figures(rows) | {"note": OWN_ROWS}

        # A sum keeps the names of its rows and its field, so that their policies cover it.
        names = [*spec.sums, *([spec.currency] if spec.currency else [])]
        fields = (*names, "note", *(f"by_currency.{name}" for name in names if spec.currency))
        returns = RecordType(name=parts.returns.name, fields=fields)
        return Aggregate(entity=parts.entity, returns=returns, whole=whole, parts=parts, fold=fold)

    def _ownerless(self, spec: ToolSpec) -> Ownerless:
        route = Route(spec)

        def run(upstream: Upstream, given: Any, actor: Actor) -> Row | list[Row]:
            if spec.rows:
                return list(route.every_row(upstream, _values(given)))
            reply = route.send(upstream, _values(given), expect=(404,) if spec.placeholders else ())
            if reply.status == 404:
                raise NotFound(reason="no_such_record")
            return route.record_in(reply) if reply.body else {}

        return Ownerless(returns=self._kinds[str(spec.entity)], run=run)
