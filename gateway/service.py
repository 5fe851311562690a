"""The one function through which every call goes, whichever way it came in."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn, cast

import orjson

from accounts.models import TokenScope
from config.errors import GatewayError, OutcomeUnknown, ToolDenied, UpstreamError
from gateway.arguments import parse_arguments
from gateway.call import Call, Result
from gateway.callers import Caller
from gateway.faults import origin_of
from gateway.rate import count_call
from gateway.runs.direct import becomes_run, call_as_run
from gateway.runs.results import Answer
from gateway.runs.steps import Approval
from gateway.shapes import run_shape
from gateway.targets import Target, check_target
from gateway.trail import Trail, audited
from tools.arguments import PAGING_ARGUMENTS
from tools.http import SHAPE_ERRORS, Upstream
from tools.registry import registry
from tools.shapes import Effect

__all__ = ["Answer", "admit", "call_tool", "reading_upstream", "refuse_call"]


def call_tool(
    caller: Caller,
    key: str,
    params: object,
    *,
    idempotency_key: str | None = None,
    approval: Approval | None = None,
    encoded: bool = False,
) -> Answer:
    """A write under an `idempotency_key` happens once. `approval` comes with a step of a run.

    With `encoded`, `data` may come back as JSON that only orjson can send on. A large answer is
    then encoded and freed before the wait for its audit row, while it is still in the CPU's cache.
    """
    with audited(caller.author, key) as trail:
        count_call(caller.policy.user.id)
        call = admit(caller, key, params, trail)
        with reading_upstream(call):
            if approval is None and becomes_run(call, idempotency_key):
                return call_as_run(call, params, idempotency_key, perform)
            target = check_target(call)
            if approval:
                approval.check(call, target)
            answer = perform(call, target)
        if encoded:
            answer["data"] = cast(Any, orjson.Fragment(orjson.dumps(answer["data"])))
        return answer


def perform(call: Call, target: Target) -> Answer:
    if call.tool.effect is not Effect.READ:
        call.trail.announce_write()
    return restrict_fields(call, run_shape(call, target))


def refuse_call(caller: Caller, error: GatewayError) -> NoReturn:
    """Count and audit a call that was too malformed to name a tool."""
    with audited(caller.author, ""):
        count_call(caller.policy.user.id)
        raise error


def admit(caller: Caller, key: str, params: object, trail: Trail) -> Call:
    """Check the grant and the arguments. No upstream has heard of the call yet."""
    caller.require_scope(TokenScope.TOOLS_CALL)
    decision = caller.policy.decide_tool(key)
    trail.rules.update(grant.name for grant in decision.grants)
    if not decision.allowed:
        raise ToolDenied(reason=decision.verdict)
    tool = registry().tools[key]
    if tool.shape.entity:
        trail.meta["entity"] = f"{tool.system}/{tool.shape.entity.name}"
    arguments = parse_arguments(tool, params)
    trail.note_arguments(tool, arguments)
    trail.rules = {caller.policy.check_arguments(tool, decision.grants, arguments).name}
    client = registry().clients[tool.system]
    trail.upstream = Upstream(client, seconds=tool.seconds, request_id=caller.author.request_id)
    return Call(caller, tool, arguments, trail.upstream, trail)


@contextmanager
def reading_upstream(call: Call) -> Iterator[None]:
    """Adapters read answers plainly, so one of the wrong shape shows as one of these exceptions."""
    try:
        yield
    except SHAPE_ERRORS as error:
        failure = OutcomeUnknown if call.upstream.has_written else UpstreamError
        raise failure(reason=f"unexpected answer: {origin_of(error)}") from None


def restrict_fields(call: Call, result: Result) -> Answer:
    policy, trail = call.caller.policy, call.trail
    rows = result.data if isinstance(result.data, list) else [result.data]
    projection = policy.projection(call.tool)
    trail.undeclared_fields = projection.apply(rows)
    trail.masked_fields = projection.masked_fields
    trail.rules.update(projection.rule_names)
    trail.row_count = len(rows)
    # With any other argument, a count would answer questions about hidden rows.
    may_count = not policy.is_customer and call.arguments.model_fields_set <= PAGING_ARGUMENTS
    meta = {
        "request_id": trail.author.request_id,
        "filtered_count": trail.filtered_count if may_count else None,
        "dropped_count": len(trail.missing_ids) if may_count else None,
        "masked_fields": projection.masked_fields,
    }
    return {"data": result.data, "meta": meta | result.paging}
