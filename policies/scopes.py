"""Data scopes: which records a caller reaches."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _


class Owners(NamedTuple):
    """A map entry as scopes see it, after pins. An empty text is nobody.

    A person is `user:<id>`, or `<system>:<their id there>`, which links resolve when a scope is
    compiled: so a new link holds at once and rewrites no entry. A department is
    `department:<name>`, or the salesperson whose department it is.
    """

    source_entity_id: str = ""
    tenant_id: str = ""
    customer_id: str = ""
    owner_user_id: str = ""
    department_id: str = ""
    sales_user_id: str = ""
    operation_user_id: str = ""
    region: str = ""
    visibility_level: str = ""


ATTRIBUTES = Owners._fields
PERSON_ATTRIBUTES = ("owner_user_id", "sales_user_id", "operation_user_id")
USER_PREFIX = "user:"
DEPARTMENT_PREFIX = "department:"
SELF = ("$self", "$user.id")
USER_VARIABLES = ("$user.tenant_id", "$user.customer_id", "$user.department_id", "$user.region")
EVERYTHING = {"all": True}
MAX_VALUES = 1000


def user_token(user_id: object) -> str:
    return USER_PREFIX + uuid.UUID(str(user_id)).hex


class Directory(Protocol):
    def names_of(self, user_id: str) -> frozenset[str]: ...
    def names_in(self, department: str) -> frozenset[str]: ...


@dataclass(frozen=True, slots=True)
class Term:
    attribute: str
    tokens: frozenset[str]


@dataclass(frozen=True, slots=True)
class Alternative:
    """One scope, compiled for one user. All its terms must match; `{"all": true}` has none."""

    rule: str
    terms: tuple[Term, ...]

    def select(self, owners: Sequence[Owners]) -> Sequence[Owners]:
        for term in self.terms:
            index, tokens = ATTRIBUTES.index(term.attribute), term.tokens
            owners = [entry for entry in owners if entry[index] in tokens]
        return owners


@dataclass(frozen=True)
class Reach:
    """The records of one entity that a caller may see: those that any alternative matches."""

    alternatives: tuple[Alternative, ...]

    @property
    def is_everything(self) -> bool:
        return any(not alternative.terms for alternative in self.alternatives)

    def select(self, owners: Sequence[Owners]) -> dict[str, Sequence[Owners]]:
        """The entries that each rule admits, for the rules that admit any."""
        found = ((option.rule, option.select(owners)) for option in self.alternatives)
        return {rule: admitted for rule, admitted in found if admitted}

    def admitting(self, owners: Owners) -> list[str]:
        """The rules that admit one entry. None does if it is out of reach."""
        return list(self.select([owners]))

    def within(self, other: "Reach") -> "Reach":
        return Reach(
            tuple(
                Alternative(f"{mine.rule}&{theirs.rule}", mine.terms + theirs.terms)
                for mine in self.alternatives
                for theirs in other.alternatives
            )
        )


def check_scope(scope: Any) -> None:
    if not isinstance(scope, dict) or not scope:
        raise ValidationError(_('A scope is {"all": true}, or an object of attributes to match.'))
    if "all" in scope:
        if scope["all"] is not True or len(scope) > 1:
            raise ValidationError(_('"all" must be true, and must stand alone.'))
        return
    for attribute, wanted in scope.items():
        if attribute not in ATTRIBUTES:
            raise ValidationError(
                _("A scope has no attribute %(name)s. Choose from: %(known)s.")
                % {"name": attribute, "known": ", ".join(ATTRIBUTES)}
            )
        values = values_in(wanted)
        if not 0 < len(values) <= MAX_VALUES or not all(map(_is_value, values)):
            raise ValidationError(
                _("%(name)s needs a text, or a list of 1 to %(most)d texts, none of them blank.")
                % {"name": attribute, "most": MAX_VALUES}
            )
        for value in values:
            _check_value(attribute, str(value))


def values_in(wanted: object) -> list[Any]:
    """What a scope gives for one attribute: a value, or a list of them."""
    return wanted if isinstance(wanted, list) else [wanted]


def meaning_of(scope: Any) -> object:
    """Equal for scopes that differ only in spelling: "x" and ["x"], 42 and "42", a list's order."""
    try:
        check_scope(scope)
    except ValidationError:
        return repr(scope)
    return frozenset(
        (attribute, _meant(attribute, str(value)))
        for attribute, wanted in scope.items()
        for value in values_in(wanted)
    )


def _meant(attribute: str, value: str) -> str:
    if attribute not in PERSON_ATTRIBUTES:
        return value
    return SELF[0] if value in SELF else user_token(value)


def _is_value(value: object) -> bool:
    return type(value) is int or (type(value) is str and bool(value.strip()) and "\0" not in value)


def _check_value(attribute: str, value: str) -> None:
    if attribute in PERSON_ATTRIBUTES:
        try:
            if value not in SELF:
                user_token(value)
        except ValueError:
            raise ValidationError(_("%s takes $self or a user's id.") % attribute) from None
    elif value.startswith("$") and value not in USER_VARIABLES:
        raise ValidationError(
            _("%(name)s takes a plain value or one of: %(known)s.")
            % {"name": attribute, "known": ", ".join(USER_VARIABLES)}
        )


def compile_reach(scopes: Mapping[str, Any], user: Any, directory: Directory) -> Reach:
    """Compile scopes, given by rule name. One that is broken or can match nothing is left out."""
    alternatives = []
    for rule, scope in scopes.items():
        try:
            check_scope(scope)
        except ValidationError:
            continue
        terms = tuple(
            Term(attribute, _union(list(_tokens(attribute, wanted, user, directory))))
            for attribute, wanted in scope.items()
            if attribute != "all"
        )
        if all(term.tokens for term in terms):
            alternatives.append(Alternative(rule, terms))
    return Reach(tuple(alternatives))


def _union(sets: list[frozenset[str]]) -> frozenset[str]:
    # A department's set is large, and all its members' scopes share the one copy.
    return sets[0] if len(sets) == 1 else frozenset().union(*sets)


def _tokens(
    attribute: str, wanted: object, user: Any, directory: Directory
) -> Iterator[frozenset[str]]:
    for written in map(str, values_in(wanted)):
        variable = "$user.id" if written in SELF else written
        value = getattr(user, variable.removeprefix("$user.")) if written[0] == "$" else written
        if not value.strip():
            continue
        if attribute in PERSON_ATTRIBUTES:
            yield directory.names_of(str(uuid.UUID(value)))
        elif attribute == "department_id":
            yield directory.names_in(value)
        else:
            yield frozenset({value})
