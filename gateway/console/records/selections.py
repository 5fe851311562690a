"""The sets of map entries that an admin has to look after. Each is found through an index."""

from collections.abc import Collection
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db.models import Exists, F, OuterRef, Q, QuerySet, Value
from django.db.models.functions import Concat
from django.utils.translation import gettext as _

from accounts.models import LinkedAccount
from policies.access import MOST_WITH_ONE_NUMBER, with_id, with_number
from policies.directory import account_token
from policies.models import IdentityMap
from policies.models.identity import MATCH_COLUMNS, STATED_COLUMNS
from policies.models.rules import mapped_entities
from policies.scopes import PERSON_ATTRIBUTES, user_token

# As a list's `owner`, it means everybody who is deactivated.
LEFT = "left"


def records_of(user_ids: Collection[UUID]) -> QuerySet[IdentityMap]:
    """The entries that name any of these people as salesperson, operator or creator."""
    accounts = LinkedAccount.objects.filter(user__in=user_ids).values_list("system", "account_id")
    names = [*map(user_token, user_ids), *(account_token(*account) for account in accounts)]
    first, *rest = (
        IdentityMap.objects.of(*kind).filter(**{f"{MATCH_COLUMNS[name]}__in": names}).values("pk")
        for kind in mapped_entities()
        for name in PERSON_ATTRIBUTES
    )
    return IdentityMap.objects.filter(pk__in=first.union(*rest, all=True))


def records_named(reference: str) -> QuerySet[IdentityMap]:
    """The entries with this id or number, in any system."""
    named = with_number(reference)
    for system, entity in mapped_entities():
        named |= Q(with_id(reference), source_system=system, entity_type=entity)
    return IdentityMap.objects.filter(named)


def logged_id(reference: str) -> str:
    """The id by which the audit log knows a record, given its id or number."""
    if not reference:
        return ""
    named = records_named(reference).values_list("source_entity_id", flat=True)
    ids = sorted(set(named[:MOST_WITH_ONE_NUMBER]))
    if not ids or reference in ids:
        return reference
    if len(ids) > 1:
        text = _("Several records have this number. Give one's id: %s.")
        raise ValidationError(text % ", ".join(ids))
    return ids[0]


def pinned(entries: QuerySet[IdentityMap]) -> QuerySet[IdentityMap]:
    return entries.filter(~Q(pinned=""))


def disagreeing(entries: QuerySet[IdentityMap]) -> QuerySet[IdentityMap]:
    """The entries with a pin on something of which the upstream states another value."""
    any_pin = Q()
    for attribute, stated in STATED_COLUMNS.items():
        differs = ~Q(**{stated: ""}) & ~Q(**{MATCH_COLUMNS[attribute]: F(stated)})
        if attribute in PERSON_ATTRIBUTES:
            theirs = LinkedAccount.objects.filter(user=OuterRef(attribute)).alias(
                token=Concat("system", Value(":"), "account_id")
            )
            differs &= ~Q(Exists(theirs.filter(token=OuterRef(stated))))
        any_pin |= differs
    return pinned(entries).filter(any_pin)
