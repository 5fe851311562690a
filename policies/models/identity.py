"""The identity map: who owns each upstream record.

An entry keeps what the upstream states (`stated_*`) apart from what an admin has written (the
attribute columns). The database works out which holds (`match_*`), so a pin beats the upstream
however it was written, and unpinning restores the upstream's value at once.
"""

from functools import reduce
from operator import or_
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Case, F, Q, Value, When
from django.db.models.functions import Cast, Concat, Replace
from django.utils.translation import gettext_lazy as _

from accounts.models import User
from policies.models.rules import ANY, check_record_id, check_target, errors_on, mapped_entities
from policies.scopes import ATTRIBUTES, DEPARTMENT_PREFIX, USER_PREFIX, Owners, Reach

# The column that holds what the upstream says of each attribute.
STATED_COLUMNS = {
    "customer_id": "stated_customer",
    "region": "stated_region",
    "sales_user_id": "stated_sales",
    "operation_user_id": "stated_operation",
}
# The column that scopes compare with, for each attribute in the order of `Owners`.
MATCH_COLUMNS = {name: name for name in ATTRIBUTES} | {
    "customer_id": "match_customer",
    "owner_user_id": "match_owner",
    "department_id": "match_department",
    "sales_user_id": "match_sales",
    "operation_user_id": "match_operation",
    "region": "match_region",
}
PINNABLE = (*STATED_COLUMNS, "department_id")
# SQLite limits the terms of a union, so beyond this many, alternatives share them.
UNION_TERMS = 100


def _text(label: Any = None, **options: Any) -> "models.CharField[str, str]":
    return models.CharField(label, max_length=255, blank=True, default="", db_default="", **options)


def _person(label: Any) -> "models.ForeignKey[Any, Any]":
    return models.ForeignKey(
        User, models.SET_NULL, "+", verbose_name=label, null=True, blank=True, db_index=False
    )


def _pin_or(attribute: str, otherwise: Any, prefix: str = "") -> Case:
    text: models.TextField[str, str] = models.TextField()
    written: Any = Cast(attribute, text)
    if prefix == USER_PREFIX:
        is_written = Q(**{f"{attribute}__isnull": False})
        written = Replace(written, Value("-"), Value(""), output_field=text)
    else:
        is_written = ~Q(**{attribute: ""})
    return Case(
        When(is_written, then=Concat(Value(prefix), written, output_field=text)),
        When(pinned__contains=attribute, then=Value("")),
        default=otherwise,
        output_field=text,
    )


def _generated(expression: Case) -> "models.GeneratedField":
    return models.GeneratedField(
        expression=expression, output_field=models.TextField(), db_persist=True
    )


_SALES = _pin_or("sales_user_id", F("stated_sales"), USER_PREFIX)


class EntryQuerySet(models.QuerySet["IdentityMap"]):
    def of(self, source_system: str, entity_type: str) -> "EntryQuerySet":
        return self.filter(source_system=source_system, entity_type=entity_type).order_by()

    def get_by_natural_key(self, system: str, entity_type: str, record_id: str) -> "IdentityMap":
        return self.of(system, entity_type).get(source_entity_id=record_id)

    def in_reach(self, reach: Reach) -> "EntryQuerySet":
        """The entries that `Reach.select` would admit."""
        if reach.is_everything:
            return self
        matches = [
            Q(*((f"{MATCH_COLUMNS[term.attribute]}__in", term.tokens) for term in option.terms))
            for option in reach.alternatives
        ]
        parts = range(min(len(matches), UNION_TERMS))
        options = [self.filter(reduce(or_, matches[n::UNION_TERMS])) for n in parts]
        if len(options) < 2:
            return options[0] if options else self.none()
        # A union lets each alternative use its own index, which an OR does not on SQLite.
        first, *rest = (option.order_by().values("pk") for option in options)
        return IdentityMap.objects.filter(pk__in=first.union(*rest, all=True)).order_by()


class IdentityMap(models.Model):
    source_system = models.CharField(_("system"), max_length=50)
    entity_type = models.CharField(_("entity"), max_length=50)
    source_entity_id = models.CharField(_("record id"), max_length=255)
    alias = _text(_("number"))

    tenant_id = _text(_("tenant"))
    customer_id = _text(_("customer code"))
    owner_user = _person(_("creator"))
    department_id = _text(_("department"))
    sales_user = _person(_("salesperson"))
    operation_user = _person(_("engineer or operator"))
    region = _text(_("region"))
    visibility_level = _text(_("visibility level"))
    metadata = models.JSONField(_("metadata"), default=dict, db_default={}, blank=True)
    # The pinned attributes, separated by spaces. One pinned with an empty column means "nobody".
    pinned = _text(_("pinned"), editable=False)

    stated_customer = _text(editable=False)
    stated_region = _text(editable=False)
    stated_sales = _text(editable=False)
    stated_operation = _text(editable=False)
    # The record's place in the upstream's list, so that the map can serve as an index.
    sort_key = _text(editable=False)
    # When the request began whose answer last changed the stated values.
    observed_at = models.DateTimeField(null=True, editable=False)

    match_customer = _generated(_pin_or("customer_id", F("stated_customer")))
    match_region = _generated(_pin_or("region", F("stated_region")))
    match_owner = _generated(_pin_or("owner_user_id", Value(""), USER_PREFIX))
    match_sales = _generated(_SALES)
    match_operation = _generated(_pin_or("operation_user_id", F("stated_operation"), USER_PREFIX))
    match_department = _generated(_pin_or("department_id", _SALES, DEPARTMENT_PREFIX))

    objects = EntryQuerySet.as_manager()

    class Meta:
        verbose_name = _("identity map entry")
        verbose_name_plural = _("identity map")
        constraints = [
            models.UniqueConstraint(
                fields=["source_system", "entity_type", "source_entity_id"],
                name="record_mapped_once",
            )
        ]
        indexes = [
            *(
                models.Index(fields=["source_system", "entity_type", column], name=f"map_{column}")
                for column in MATCH_COLUMNS.values()
                if column.startswith("match_")
            ),
            models.Index(fields=["alias", "source_system", "entity_type"], name="map_alias"),
            models.Index(fields=["id"], condition=~Q(pinned=""), name="map_pinned"),
            *(
                models.Index(
                    fields=[name], condition=Q((f"{name}__isnull", False)), name=f"map_{name}"
                )
                for name in ("owner_user", "sales_user", "operation_user")
            ),
        ]

    def __str__(self) -> str:
        return f"{self.source_system}/{self.entity_type} {self.alias or self.source_entity_id}"

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.pinned = " ".join(self.pins)
        super().save(*args, **kwargs)

    def natural_key(self) -> tuple[str, str, str]:
        return (self.source_system, self.entity_type, self.source_entity_id)

    def clean(self) -> None:
        if ANY in (self.source_system, self.entity_type):
            raise ValidationError(_("An entry names one system and one entity."))
        check_target(self.source_system, self.entity_type, mapped_entities())
        if self._state.adding:
            with errors_on("source_entity_id"):
                check_record_id(*self.natural_key())
        if not isinstance(self.metadata or {}, dict):
            raise ValidationError({"metadata": _("Metadata must be a JSON object.")})
        self.metadata = self.metadata or {}

    @property
    def pins(self) -> list[str]:
        return [name for name in PINNABLE if getattr(self, name) or name in self.pinned.split()]

    def pin(self, attribute: str, value: Any) -> None:
        """Set an attribute as an admin does. An empty value pins it to nobody."""
        setattr(self, attribute, value or (None if attribute.endswith("user_id") else ""))
        if attribute in PINNABLE:
            self.pinned = " ".join(dict.fromkeys([*self.pins, attribute]))

    def unpin(self, attribute: str) -> None:
        self.pin(attribute, None)
        self.pinned = " ".join(name for name in self.pins if name != attribute)

    @property
    def owners(self) -> Owners:
        """As last read from the database: refresh the entry after saving it."""
        return Owners._make(getattr(self, column) for column in MATCH_COLUMNS.values())
