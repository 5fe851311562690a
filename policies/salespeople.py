"""Copies a CRM customer's salesperson to that customer's records in other systems."""

from collections.abc import Iterable
from functools import reduce
from operator import or_
from typing import Any

from django.db.models import F, Max, Min, OuterRef, Q, QuerySet, Subquery, TextField, Value
from django.db.models.functions import Coalesce

from policies.models import IdentityMap
from tools.records import Entity
from tools.registry import registry

CODES_PER_QUERY = 5_000


def entries_that(part: str) -> list[QuerySet[IdentityMap]]:
    """For each entity that `gives` a salesperson, or `takes` one, its entries."""
    return [
        IdentityMap.objects.of(system, entity.name)
        for system, entity in registry().entities()
        if entity.salesperson == part
    ]


def _agreed_salespeople(**customers: Any) -> Any:
    # Two CRM records of one customer that name different people give nobody.
    givers = reduce(or_, entries_that("gives")).filter(~Q(match_customer=""), **customers)
    named = givers.values("match_customer").annotate(
        low=Min("match_sales"), high=Max("match_sales")
    )
    return named.filter(low=F("high"))


def salespeople_of(codes: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for start in range(0, len(codes), CODES_PER_QUERY):
        agreed = _agreed_salespeople(match_customer__in=codes[start : start + CODES_PER_QUERY])
        found.update(agreed.values_list("match_customer", "low"))
    return found


def copy_salespeople(takers: QuerySet[IdentityMap]) -> int:
    """Give each of these entries its customer's salesperson. Returns how many changed."""
    agreed = Subquery(_agreed_salespeople(match_customer=OuterRef("match_customer")).values("low"))
    wanted = Coalesce(agreed, Value(""), output_field=TextField())
    behind = takers.exclude(stated_sales=wanted)
    return behind.update(stated_sales=wanted) if behind.exists() else 0


def pass_on_salespeople(
    entity: Entity, written: QuerySet[IdentityMap], former_codes: Iterable[str]
) -> None:
    """Follow up on entries of one entity that have just been written."""
    if entity.salesperson == "takes":
        copy_salespeople(written)
    elif entity.salesperson == "gives":
        codes = {*former_codes, *written.values_list("match_customer", flat=True)} - {""}
        for takers in entries_that("takes"):
            copy_salespeople(takers.filter(match_customer__in=codes))
