"""Runs a tool according to its shape."""

from typing import assert_never

from config.errors import Forbidden
from gateway.call import Call, Result
from gateway.downloads import with_download_link
from gateway.lists.pages import every_visible_row, page_of, visible_page
from gateway.targets import Target
from policies.identity import observe, record_id, stated_in
from policies.models import IdentityMap
from tools.arguments import ListArguments
from tools.records import Row, one_row, row_list
from tools.shapes import Aggregate, Create, FutureOwner, Listing, OnRecord, Ownerless


def run_shape(call: Call, target: Target) -> Result:
    match shape := call.tool.shape:
        case Listing():
            return visible_page(call, shape, target.owners)
        case OnRecord():
            assert target.record is not None
            return _on_record(call, shape, target.record, target)
        case Create():
            assert target.future_owner is not None
            return Result(_create(call, shape, target.future_owner))
        case Aggregate():
            return Result(_aggregate(call, shape))
        case Ownerless():
            data = shape.run(call.upstream, call.arguments, target.actor)
            return _rows(call, with_download_link(call, one_row(data)) if shape.download else data)
        case _:
            assert_never(shape)


def _rows(call: Call, data: Row | list[Row]) -> Result:
    if isinstance(call.arguments, ListArguments):
        return page_of(call, call.tool.shape.returns, row_list(data))
    return Result(row_list(data) if isinstance(data, list) else one_row(data))


def _on_record(call: Call, shape: OnRecord, record: Row, target: Target) -> Result:
    result = _rows(call, shape.run(call.upstream, call.arguments, record, target.actor))
    rows = result.data if isinstance(result.data, list) else [result.data]
    if shape.returns is not shape.entity:
        call.trail.child_ids = list(map(shape.returns.key, rows)) if shape.returns.key else []
    elif call.upstream.has_written:
        call.owners_of_rows(shape.entity, rows)
    return result


def _create(call: Call, shape: Create, owner: FutureOwner) -> Row:
    system, entity = call.tool.system, shape.entity
    row = one_row(shape.run(call.upstream, call.arguments, owner))
    key = record_id(entity.key(row))
    call.trail.ids = [key]
    stated = {"stated_customer": owner.customer_id, **stated_in(system, entity, row)}
    entry = observe(system, entity, {key: stated}, fetched_at=call.started_at, create=True).entries[
        key
    ]
    creator = call.caller.policy.user.id
    IdentityMap.objects.filter(pk=entry.pk, owner_user=None).update(owner_user=creator)
    return row


def _aggregate(call: Call, shape: Aggregate) -> Row:
    reach = call.reach(shape.entity)
    if not reach.alternatives:
        message = "You have no access to any of these records. Ask an administrator for it."
        raise Forbidden(message, reason="no_scope")
    if reach.is_everything:
        call.trail.rules.update(option.rule for option in reach.alternatives if not option.terms)
        return one_row(shape.whole(call.upstream, call.arguments))
    return shape.fold(call.arguments, every_visible_row(call, shape.parts))
