"""Turns a checked call into a step, and holds the call to that step when it runs."""

from dataclasses import dataclass
from typing import Any

from config.errors import Conflict, UpstreamRejected
from gateway.call import Call
from gateway.runs.models import Step
from gateway.targets import Target
from policies.identity import record_id
from policies.policy import Policy
from tools.shapes import Create, Effect, OnRecord

# `{"$step": 1}` in place of an id stands for the record that the first step creates.
REFERENCE = "$step"


def needs_approval(policy: Policy, key: str) -> bool:
    """Whether an admin wants a person to approve every call of this tool."""
    row = policy.rulebook.tools.get(key)
    return row is not None and row.requires_confirmation


def references(params: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value[REFERENCE]
        for name, value in params.items()
        if isinstance(value, dict) and value.keys() == {REFERENCE}
    }


def draft(call: Call, target: Target | None, given: object) -> Step:
    """`target` is None while the record to act on has yet to be created."""
    tool, policy = call.tool, call.caller.policy
    step = Step(
        tool=tool.key,
        is_read=tool.effect is Effect.READ,
        requires_confirmation=tool.effect is not Effect.READ or needs_approval(policy, tool.key),
        given=given or {},
        params=call.arguments.model_dump(mode="json", exclude_none=True),
    )
    if target is None:
        return step
    entity, fields = tool.shape.entity, policy.projection(tool, of_target=True)
    if entity and target.record:
        step.pins["record"] = record_id(entity.key(target.record))
        if entity.alias_field and not fields.rule_for(entity.alias_field):
            step.record = str(target.record.get(entity.alias_field) or "")[:255]
    if target.actor.person_id:
        step.pins["person"] = target.actor.person_id
    if isinstance(tool.shape, Create) and (owner := target.future_owner):
        step.pins["owner"] = owner.id
        name_field = tool.filters.get(tool.shape.argument)
        # A connector knows a customer by code alone, which is no name to show.
        if name_field and owner.name != owner.customer_id and not fields.rule_for(name_field):
            step.params[tool.shape.argument] = owner.name
    return step


def check_possible(call: Call, target: Target) -> None:
    """Nobody is asked to approve what the upstream is sure to refuse."""
    shape = call.tool.shape
    if not (isinstance(shape, OnRecord) and (rule := shape.precondition) and target.record):
        return
    # A refusal would tell the value of a restricted field.
    if call.caller.policy.projection(call.tool, of_target=True).rule_for(rule.field):
        return
    if not rule.holds(call.arguments, value := target.record[rule.field]):
        details = {f"current_{rule.field}": value}
        raise UpstreamRejected(rule.refusal, details=details, reason="precondition")


@dataclass(slots=True)
class Approval:
    """Leave to run one stored step. Only the executor makes one."""

    step: Step
    is_confirmed: bool
    # The call that was let through, for the executor to see what it was decided on.
    call: Call | None = None

    def check(self, call: Call, target: Target) -> None:
        planned, now = self.step, draft(call, target, None)
        if now.requires_confirmation and not self.is_confirmed:
            raise Conflict("This tool now needs approval. Plan again.", reason="not_confirmed")
        is_same = (now.params, now.pins) == (planned.params, planned.pins)
        if not is_same and not references(planned.given):
            raise Conflict(
                "The record, person or customer is no longer as it was when this was planned, "
                "so the step was not run. Plan again.",
                reason="plan_outdated",
            )
        call.trail.meta.update(run_id=str(planned.run_id), step=planned.number)
        self.call = call
