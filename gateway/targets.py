"""Finds and decides the record that a call names, before anything is done to it."""

from dataclasses import dataclass, replace

from accounts.models import LinkedAccount
from config.errors import ArgumentDenied, InvalidParams, NotFound
from gateway.call import Call
from gateway.lists.plans import plan_scan
from gateway.lists.sources import Streams, within_budget
from policies.identity import record_id
from policies.models import IdentityMap
from policies.salespeople import salesperson_of
from policies.scopes import Owners
from tools.records import Entity, Row
from tools.shapes import Actor, Children, Create, FutureOwner, Listing, OnRecord

CANDIDATES_TOLD = 10


@dataclass(frozen=True, slots=True)
class Target:
    actor: Actor
    record: Row | None = None
    owners: Owners | None = None
    future_owner: FutureOwner | None = None


def check_target(call: Call) -> Target:
    """Raises unless the caller may act on what the call names. It may fill in `call.arguments`."""
    policy = call.caller.policy
    actor = Actor(policy.user.id, policy.is_customer, policy.user.customer_id)
    match call.tool.shape:
        case OnRecord(entity=entity, argument=argument) as shape:
            record, owners = reachable_record(call, entity, str(getattr(call.arguments, argument)))
            return Target(replace(actor, person_id=_person_id(call, shape, record)), record, owners)
        case Listing(entity=entity, children=Children(parent_argument=str(argument))):
            if (reference := getattr(call.arguments, argument)) is not None:
                return Target(actor, *reachable_record(call, entity, str(reference)))
        case Create() as shape:
            return Target(actor, future_owner=_future_owner(call, shape, actor))
    return Target(actor)


def reachable_record(call: Call, entity: Entity, reference: str) -> tuple[Row, Owners]:
    """A missing, an unmapped and a hidden record look alike to the caller."""
    key = _id_behind_alias(call, entity, reference) if entity.is_alias(reference) else reference
    record = entity.get(call.upstream, key) if key else None
    if record is None:
        raise NotFound(reason="no_such_record")
    key = call.trail.meta["record"] = record_id(entity.key(record))
    [owners] = call.owners_of_rows(entity, [record])
    if owners is None:
        call.trail.missing_ids.append(key)
        raise NotFound(reason="unmapped")
    if not (rules := call.reach(entity).admitting(owners)):
        call.trail.filtered_count += 1
        raise NotFound(reason="out_of_scope")
    call.trail.rules.update(rules)
    call.trail.ids = [key]
    return record, owners


def _id_behind_alias(call: Call, entity: Entity, alias: str) -> str | None:
    field = str(entity.alias_field)
    call.caller.policy.check_filters(call.tool, [field], of_target=True)
    entries = IdentityMap.objects.of(call.tool.system, entity.name).filter(alias=alias)
    # Numbers are short enough to repeat. The caller's own record is the one that they mean.
    found = list(entries[:CANDIDATES_TOLD])
    found.sort(key=lambda entry: (not call.reach(entity).admitting(entry.owners), -entry.pk))
    if found:
        return found[0].source_entity_id
    source = Streams(call.upstream, entity, plan_scan(call, entity), entity.page_size)
    for _ in within_budget(source):
        for row in source.read(1):
            if row.get(field) == alias:
                return record_id(entity.key(row))
    return None


def _person_id(call: Call, shape: OnRecord, record: Row) -> str | None:
    if shape.person is None:
        return None
    argument = shape.person.name
    name = getattr(call.arguments, argument)
    if not shape.person.is_needed(call.arguments, record):
        if name is not None:
            raise InvalidParams(f"`{argument}` does not apply to this change. Leave it out.")
        return None
    people = LinkedAccount.objects.filter(system=call.tool.system)
    mine = call.caller.policy.user.id
    found = list((people.filter(name__iexact=name) if name else people.filter(user=mine))[:2])
    if len(found) != 1:
        raise InvalidParams(
            f"Give one person's exact name, as {call.tool.system} has it, in `{argument}`."
        )
    call.arguments = call.arguments.model_copy(update={argument: found[0].name})
    return found[0].account_id


def _future_owner(call: Call, shape: Create, actor: Actor) -> FutureOwner:
    """A new record is checked by its customer alone, never by its creator-to-be."""
    reach, named = call.reach(shape.entity), getattr(call.arguments, shape.argument)
    found = []
    for candidate in shape.candidates(call.upstream, call.arguments, actor):
        code = candidate.customer_id
        if actor.is_customer and (not code or code != actor.customer_id):
            continue
        rules = reach.admitting(Owners(customer_id=code))
        if not rules and shape.entity.salesperson == "takes" and reach.alternatives:
            sales = salesperson_of(code)
            rules = reach.admitting(
                Owners(customer_id=code, sales_user_id=sales, department_id=sales)
            )
        if rules:
            found.append((candidate, rules))
    found = [pair for pair in found if pair[0].name.casefold() == str(named).casefold()] or found
    if not found and actor.is_customer:
        raise ArgumentDenied(
            f"A customer files only for their own company. Leave out `{shape.argument}`; if you "
            "did, ask an administrator to check your account.",
            reason="not_own_customer",
        )
    if not found:
        raise NotFound("No customer that you may file for has that name.", reason="no_customer")
    if len(found) > 1:
        listed = [{"id": owner.id, "name": owner.name} for owner, _ in found[:CANDIDATES_TOLD]]
        names = "; ".join(f"{owner['name']} ({owner['id']})" for owner in listed)
        raise InvalidParams(
            f"Several customers match. Put one's id in `{shape.argument}`: {names}.",
            details={"candidates": listed},
        )
    [(owner, rules)] = found
    call.trail.rules.update(rules)
    return owner
