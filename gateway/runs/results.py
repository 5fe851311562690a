"""Stores what a step was given, and decides it again each time that it is read."""

from dataclasses import replace
from typing import Any, TypedDict

import orjson

from accounts.roles import SUPER_ADMIN
from config import errors
from gateway.call import Call
from gateway.lists.parents import Parents
from gateway.runs.models import Step
from policies.fields import HASH, MASK, Projection
from tools.records import Entity, Row
from tools.shapes import Aggregate

MAX_RESULT_BYTES = 4 * 1024 * 1024


class Answer(TypedDict):
    data: Row | list[Row]
    meta: dict[str, Any]


def stored_form(call: Call, answer: Answer) -> tuple[str, dict[str, Any]]:
    """Only what the caller was given is kept: no hidden field is ever at rest here."""
    shape, encoded = call.tool.shape, orjson.dumps(answer)
    rules = call.caller.policy.projection(call.tool).rules
    basis = {
        "ids": call.trail.ids,
        "needs_all": isinstance(shape, Aggregate) and call.reach(shape.entity).is_everything,
        "applied": [[rule.field_path, rule.policy] for rule in rules],
    }
    return encoded.decode() if len(encoded) <= MAX_RESULT_BYTES else "", basis


def stored_answer(call: Call, step: Step, *, ask_upstream: bool = True) -> Answer:
    """The step's result as the caller may have it now. `call` has passed the grant check."""
    if not step.result:
        message = "The step was done, but its result is too old or too large to be kept."
        raise errors.Conflict(message, reason="result_not_kept")
    entity = call.tool.shape.entity
    if entity and not _still_in_reach(call, entity, step.basis, ask_upstream):
        message = "The step was done, but its result holds records that you can no longer see."
        raise errors.Forbidden(message, reason="out_of_scope")
    answer: Answer = orjson.loads(step.result)
    rows = answer["data"] if isinstance(answer["data"], list) else [answer["data"]]
    # A value may be a pseudonym already, so a newer `hash` masks it instead of hashing it again.
    newer = [
        replace(rule, policy=MASK) if rule.policy == HASH else rule
        for rule in call.caller.policy.projection(call.tool).rules
        if [rule.field_path, rule.policy] not in step.basis["applied"]
    ]
    is_super_admin = SUPER_ADMIN in call.caller.policy.roles
    projection = Projection(call.tool.shape.returns, newer, sees_undeclared=is_super_admin)
    projection.apply(rows)
    masked = sorted({*answer["meta"]["masked_fields"], *projection.masked_fields})
    answer["meta"]["masked_fields"] = call.trail.masked_fields = masked
    call.trail.ids, call.trail.row_count = step.basis["ids"], len(rows)
    return answer


def stored_error(step: Step) -> errors.GatewayError:
    kinds = {getattr(kind, "code", None): kind for kind in vars(errors).values()}
    told: Any = step.error
    kind: type[errors.GatewayError] = kinds.get(told["code"], errors.GatewayError)
    return kind(told["message"], details=told["details"], reason="stored_error")


def _still_in_reach(call: Call, entity: Entity, basis: dict[str, Any], ask_upstream: bool) -> bool:
    reach, ids = call.reach(entity), basis["ids"]
    if basis["needs_all"] or not ids:
        return reach.is_everything or not basis["needs_all"]
    if ask_upstream:
        present = Parents(call, entity, None)
        present.confirm(filter(None, present.owners(ids)))
        owners = present.owners(ids)
    else:
        owners = call.owners_of_ids(entity, ids)
    return all(entry and reach.admitting(entry) for entry in owners)
