"""Makes a run from a request or a list of actions. Nothing is done to any record here."""

from collections.abc import Sequence
from typing import Annotated, Any, Self, TypeVar

import orjson
from django.utils.translation import gettext as _
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from accounts.models import TokenScope
from config.errors import Forbidden, InvalidParams, NotFound, ToolDenied, UpstreamRejected
from gateway.bodies import check_json
from gateway.callers import Caller
from gateway.faults import as_gateway_error
from gateway.runs.access import operation
from gateway.runs.keys import claim_of
from gateway.runs.models import MAX_STEPS, Origin, Run, Step
from gateway.runs.steps import REFERENCE, check_possible, draft, references
from gateway.runs.store import claimed_run, store_run
from gateway.runs.text.planner import NotUnderstood, actions_for
from gateway.service import admit, reading_upstream
from gateway.targets import check_target
from gateway.trail import Trail
from tools.registry import TOOL_KEY, registry
from tools.shapes import Create, OnRecord

MAX_REQUEST_LENGTH = 2000


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)


class Context(Body):
    """What the person has selected. Who they are comes from the credential alone."""

    ticket_id: Annotated[str, Field(max_length=100)] | None = None
    customer_id: int | None = None


class Action(Body):
    tool: str
    params: dict[str, Any] | None = None


class Wish(Body):
    request: Annotated[str, Field(max_length=MAX_REQUEST_LENGTH, pattern=r"\S")] | None = None
    context: Context | None = None
    actions: Annotated[list[Action], Field(min_length=1, max_length=MAX_STEPS)] | None = None

    @model_validator(mode="after")
    def is_one_kind(self) -> Self:
        if (self.request is None) == (self.actions is None):
            raise ValueError("give either `request` or `actions`")
        return self


Kind = TypeVar("Kind", bound=Body)


def parse_body(kind: type[Kind], body: object) -> Kind:
    check_json(body, orjson.dumps(body))
    try:
        return kind.model_validate(body)
    except ValidationError as error:
        problems = {
            ".".join(map(str, problem["loc"]))[:80] or "body": problem["msg"]
            for problem in error.errors()[:10]
        }
        told = " ".join(f"`{place}`: {text}." for place, text in problems.items())
        raise InvalidParams(f"Correct the body. {told}", details=problems) from None


def create_run(caller: Caller, body: object, idempotency_key: str | None) -> tuple[Run, bool]:
    """Returns the run, and whether it is new."""
    with operation(caller, "create", TokenScope.TOOLS_CALL):
        if idempotency_key is None:
            raise InvalidParams("Send an `Idempotency-Key` header: a new UUID for each request.")
        wish = parse_body(Wish, body)
        claim = claim_of(idempotency_key, wish.model_dump(exclude_none=True))
        if earlier := claimed_run(caller.author.user_id, claim):
            return earlier, False
    if wish.request is None:
        actions = [(action.tool, action.params or {}) for action in wish.actions or ()]
        return store_run(caller.author, claim, Origin.ACTIONS, plan_steps(caller, actions))
    selected = wish.context.model_dump(exclude_none=True) if wish.context else {}
    steps, blocked_by = [], ""
    try:
        steps = plan_steps(caller, actions_for(caller, wish.request, selected))
    except ToolDenied:
        blocked_by = _("This needs a tool that you may not use. Ask an administrator for it.")
    except (NotUnderstood, Forbidden, NotFound, InvalidParams, UpstreamRejected) as error:
        blocked_by = error.message
    return store_run(
        caller.author, claim, Origin.TEXT, steps, request=wish.request, blocked_by=blocked_by
    )


def plan_steps(caller: Caller, actions: Sequence[tuple[str, dict[str, Any]]]) -> list[Step]:
    """Each action gets the checks of a direct call, and on refusal its error and audit row."""
    steps: list[Step] = []
    for key, params in actions:
        trail = Trail(caller.author, key if len(key) <= 100 and TOOL_KEY.fullmatch(key) else "")
        try:
            steps.append(_plan_step(caller, key, params, steps, trail))
        except Exception as raised:
            error = as_gateway_error(raised)
            trail.meta["operation"] = "run_create"
            trail.commit(error)
            error.details["step"] = len(steps) + 1
            raise error from None
    return steps


def _plan_step(
    caller: Caller, key: str, params: dict[str, Any], earlier: list[Step], trail: Trail
) -> Step:
    if not (referred := references(params)) or not caller.policy.decide_tool(key).allowed:
        call = admit(caller, key, params, trail)
        with reading_upstream(call):
            step = draft(call, target := check_target(call), params)
            changed = {(s.tool, s.pins.get("record")) for s in earlier}
            # After an earlier step of this kind, the record is no longer as it is now.
            if (key, step.pins.get("record")) not in changed:
                check_possible(call, target)
            return step
    tool = registry().tools[key]
    for name, number in referred.items():
        is_earlier = type(number) is int and 1 <= number <= len(earlier)
        maker = registry().tools[earlier[number - 1].tool].shape if is_earlier else None
        takes_id = isinstance(tool.shape, OnRecord) and name == tool.shape.argument
        if not (takes_id and isinstance(maker, Create) and maker.entity is tool.shape.entity):
            raise InvalidParams(
                f'{{"{REFERENCE}": N}} stands only for the id of the record that a tool acts on, '
                "and N, counted from 1, must be an earlier step that creates such a record."
            )
    # The record does not exist yet, so the other arguments are checked beside a specimen id.
    [name] = referred
    schema = tool.input_schema["properties"][name]
    specimen = schema.get("examples", [1 if schema.get("type") == "integer" else "1"])[0]
    step = draft(admit(caller, key, params | {name: specimen}, trail), None, params)
    step.params[name] = params[name]
    return step
