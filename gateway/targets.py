"""Finds and decides the record that a call names, before anything is done to it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from uuid import UUID

from accounts.models import LinkedAccount
from config.errors import ArgumentDenied, InvalidParams, NotFound
from gateway.call import Call
from gateway.lists.plans import scan_reach
from policies.identity import record_id
from policies.models import IdentityMap
from policies.salespeople import salespeople_of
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
    trail, reason = call.trail, "no_such_record"
    for record in _records_named(call, entity, reference):
        key = trail.meta["record"] = record_id(entity.key(record))
        [owners] = call.owners_of_rows(entity, [record])
        if owners is None:
            trail.missing_ids.append(key)
            reason = "unmapped"
        elif rules := call.reach(entity).admitting(owners):
            trail.rules.update(rules)
            trail.ids = [key]
            return record, owners
        else:
            trail.filtered_count += 1
            reason = "out_of_scope"
    raise NotFound(reason=reason)


def _records_named(call: Call, entity: Entity, reference: str) -> Iterator[Row]:
    """Numbers are short enough to repeat, so a hidden record does not end the search for one."""
    if not entity.is_alias(reference):
        yield from filter(None, [entity.get(call.upstream, reference)])
        return
    field, tried = str(entity.alias_field), set()
    for key in _ids_behind_alias(call, entity, field, reference):
        if key not in tried:
            tried.add(key)
            # An admin may have typed an entry's number, and a write must not go astray for that.
            if (record := entity.get(call.upstream, key)) and record.get(field) == reference:
                yield record


def _ids_behind_alias(call: Call, entity: Entity, field: str, alias: str) -> Iterator[str]:
    call.caller.policy.check_filters(call.tool, [field], of_target=True)
    entries = IdentityMap.objects.of(call.tool.system, entity.name).filter(alias=alias)
    found = list(entries[:CANDIDATES_TOLD])
    found.sort(key=lambda entry: (not call.reach(entity).admitting(entry.owners), -entry.pk))
    yield from (entry.source_entity_id for entry in found)
    for rows in scan_reach(call, entity):
        yield from (record_id(entity.key(row)) for row in rows if row.get(field) == alias)


def _person_id(call: Call, shape: OnRecord, record: Row) -> str | None:
    if shape.person is None:
        return None
    argument = shape.person.name
    name = getattr(call.arguments, argument)
    # Being asked for a name, or told to leave it out, must not tell a restricted field's value.
    fields = call.caller.policy.projection(call.tool, of_target=True)
    known = {field: value for field, value in record.items() if not fields.rule_for(field)}
    if not shape.person.is_needed(call.arguments, known):
        if name is not None:
            raise InvalidParams(f"`{argument}` does not apply to this change. Leave it out.")
        return None
    people = LinkedAccount.objects.filter(system=call.tool.system)
    mine = UUID(call.caller.policy.user.id)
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
    candidates = [
        candidate
        for candidate in shape.candidates(call.upstream, call.arguments, actor)
        if not actor.is_customer or candidate.customer_id == actor.customer_id != ""
    ]
    fields = call.caller.policy.projection(call.tool)
    if hides_ids := bool(shape.owner_id_field and fields.rule_for(shape.owner_id_field)):
        candidates = [owner for owner in candidates if owner.id != str(named).casefold()]
    salespeople = {}
    if shape.entity.salesperson == "takes" and not reach.is_everything:
        salespeople = salespeople_of([candidate.customer_id for candidate in candidates])
    found = []
    for candidate in candidates:
        code = candidate.customer_id
        sales = salespeople.get(code, "")
        owners = Owners(customer_id=code, sales_user_id=sales, department_id=sales)
        if rules := reach.admitting(owners):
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
        raise _ambiguity(shape, [owner for owner, _ in found[:CANDIDATES_TOLD]], hides_ids)
    [(owner, rules)] = found
    call.trail.rules.update(rules)
    return owner


def _ambiguity(shape: Create, owners: list[FutureOwner], hides_ids: bool) -> InvalidParams:
    if hides_ids:
        names = "; ".join(owner.name for owner in owners)
        return InvalidParams(
            f"Several customers match. Put one's full name in `{shape.argument}`: {names}.",
            details={"candidates": [{"name": owner.name} for owner in owners]},
        )
    names = "; ".join(f"{owner.name} ({owner.id})" for owner in owners)
    return InvalidParams(
        f"Several customers match. Put one's id in `{shape.argument}`: {names}.",
        details={"candidates": [{"id": owner.id, "name": owner.name} for owner in owners]},
    )
