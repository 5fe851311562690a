"""The rules that admins write: grants, data scopes and field policies."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from accounts.models import Role, User
from config.moments import check_year
from policies.codes import meant_scope
from policies.constraints import check_constraints
from policies.fields import FIELD_PATH, declared_paths, names_field
from policies.models.catalogue import Tool
from policies.scopes import check_scope, meaning_of, values_in
from tools.adapters import BUILT_IN
from tools.adapters.gongdan_records import UUID
from tools.records import RecordType
from tools.registry import registry

ANY = "*"
UUID_PATTERN = re.compile(UUID)


@contextmanager
def errors_on(field: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise ValidationError({field: error.messages}) from None


def check_target(source_system: str, entity_type: str, known: list[tuple[str, str]]) -> None:
    """Refuse a system and entity, either of which may be `*`, that name none of `known`."""
    names = {name for system, name in known if source_system in (ANY, system)}
    if not names:
        systems = ", ".join(sorted({system for system, name in known}))
        raise ValidationError({"source_system": _("Choose from: %s.") % systems})
    if entity_type not in (ANY, *names):
        raise ValidationError({"entity_type": _("Choose from: %s.") % ", ".join(sorted(names))})


def mapped_entities() -> list[tuple[str, str]]:
    return [(system, entity.name) for system, entity in registry().entities()]


def check_record_id(source_system: str, entity_type: str, value: object) -> None:
    """Refuse a record's number, or its id in the wrong case: either would match nothing."""
    text = str(value)
    entities = [
        (system, entity)
        for system, entity in registry().entities()
        if source_system in (ANY, system) and entity_type in (ANY, entity.name)
    ]
    if all(entity.is_alias(text) for system, entity in entities):
        raise ValidationError(
            _("%s is a record's number. Give its id, which the identity map shows.") % value
        )
    # A connector's upstream may well write its UUIDs in capitals. No built-in one does.
    if UUID_PATTERN.fullmatch(text) and text != text.lower():
        built_in = {system.key for system in BUILT_IN}
        if all(system in built_in for system, entity in entities):
            raise ValidationError(_("Write this as %s.") % text.lower())


class RuleManager(models.Manager[Any]):
    def get_by_natural_key(self, *key: Any) -> Any:
        return self.get(**dict(zip(self.model.NATURAL_KEY, key, strict=True)))


class ScopeManager(RuleManager):
    def get_by_natural_key(self, *key: Any) -> Any:
        """The database compares JSON as it is written, and a scope can be written in many ways."""
        columns = dict(zip(self.model.NATURAL_KEY, key, strict=True))
        wanted = meaning_of(columns.pop("scope"))
        for rule in self.filter(**columns):
            if meaning_of(rule.scope) == wanted:
                return rule
        raise self.model.DoesNotExist


class Rule(models.Model):
    NATURAL_KEY: tuple[str, ...]

    objects = RuleManager()

    class Meta:
        abstract = True

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.clean()
        super().save(*args, **kwargs)

    def natural_key(self) -> tuple[Any, ...]:
        return tuple(getattr(self, name) for name in self.NATURAL_KEY)


class SubjectRule(Rule):
    """A rule for one role or one user."""

    role = models.ForeignKey(Role, models.CASCADE, verbose_name=_("role"), null=True, blank=True)
    user = models.ForeignKey(User, models.CASCADE, verbose_name=_("user"), null=True, blank=True)
    expires_at = models.DateTimeField(_("expires"), null=True, blank=True, validators=[check_year])

    class Meta:
        abstract = True
        constraints: ClassVar[list[models.BaseConstraint]] = [
            models.CheckConstraint(
                condition=Q(role__isnull=True, user__isnull=False)
                | Q(role__isnull=False, user__isnull=True),
                name="%(class)s_has_one_subject",
                violation_error_message=_("Choose either a role or a user."),
            )
        ]

    @property
    def subject_type(self) -> str:
        return "role" if self.role_id else "user"

    @property
    def subject_id(self) -> str:
        return str(self.role_id or self.user_id)


class ToolPermission(SubjectRule):
    NATURAL_KEY = ("role_id", "user_id", "tool_id")

    tool = models.ForeignKey(Tool, models.CASCADE, verbose_name=_("tool"))
    allow = models.BooleanField(_("allow"), default=True, help_text=_("A deny beats every allow."))
    constraints = models.JSONField(
        _("constraints"),
        null=True,
        blank=True,
        help_text=_("A JSON Schema that the arguments must meet."),
    )

    class Meta(SubjectRule.Meta):
        verbose_name = _("tool permission")
        verbose_name_plural = _("tool permissions")
        ordering = ["id"]
        constraints = [
            *SubjectRule.Meta.constraints,
            models.UniqueConstraint(fields=["role", "tool"], name="one_grant_for_a_role"),
            models.UniqueConstraint(fields=["user", "tool"], name="one_grant_for_a_user"),
        ]

    def __str__(self) -> str:
        return f"{self.role_id or self.user}: {'+' if self.allow else '−'}{self.tool_id}"

    def clean(self) -> None:
        tool = registry().tools.get(self.tool_id)
        if self.tool_id and tool is None:
            raise ValidationError(
                {"tool": _("No adapter or connector declares %s.") % self.tool_id}
            )
        if tool and self.constraints is not None:
            with errors_on("constraints"):
                if not self.allow:
                    raise ValidationError(_("Only an allow can have constraints."))
                check_constraints(self.constraints, tool.input_schema)


class DataScope(SubjectRule):
    NATURAL_KEY = ("role_id", "user_id", "source_system", "entity_type", "scope", "expires_at")

    source_system = models.CharField(_("system"), max_length=50)
    entity_type = models.CharField(_("entity"), max_length=50)
    scope = models.JSONField(_("scope"))

    objects: ClassVar[ScopeManager] = ScopeManager()

    class Meta(SubjectRule.Meta):
        verbose_name = _("data scope")
        verbose_name_plural = _("data scopes")
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.role_id or self.user}: {self.source_system}/{self.entity_type}"

    def clean(self) -> None:
        check_target(self.source_system, self.entity_type, mapped_entities())
        with errors_on("scope"):
            check_scope(self.scope)
            meant_scope(self.scope, stored={})  # Refuses a masked code.
            for value in values_in(self.scope.get("source_entity_id", [])):
                check_record_id(self.source_system, self.entity_type, value)


class FieldPolicy(Rule):
    NATURAL_KEY = ("source_system", "entity_type", "field_path", "policy")

    class Policy(models.TextChoices):
        DROP = "drop", _("Drop: the field is gone")
        MASK = "mask", _("Mask: the value is ***")
        HASH = "hash", _("Hash: equal values still look equal")
        SCRUB = "scrub", _("Scrub: credentials in the text become ***")

    source_system = models.CharField(_("system"), max_length=50)
    entity_type = models.CharField(_("entity"), max_length=50)
    field_path = models.CharField(_("field"), max_length=200)
    policy = models.CharField(_("policy"), max_length=10, choices=Policy)
    roles = models.ManyToManyField(Role, verbose_name=_("still seen by"), blank=True)

    class Meta:
        verbose_name = _("field policy")
        verbose_name_plural = _("field policies")
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["source_system", "entity_type", "field_path", "policy"],
                name="field_policy_stated_once",
            )
        ]

    def __str__(self) -> str:
        return f"{self.policy} {self.source_system}/{self.entity_type} {self.field_path}"

    def clean(self) -> None:
        kinds = [
            (system, name, record_type)
            for system, entity, record_type in registry().record_types()
            for name in covering_names(entity, record_type)
        ]
        check_target(self.source_system, self.entity_type, [kind[:2] for kind in kinds])
        if not FIELD_PATH.fullmatch(self.field_path) or self.field_path.count("*") > 6:
            message = _(
                "Give a name or a dotted path, such as customer.name. * matches any letters."
            )
            raise ValidationError({"field_path": message})
        if self.entity_type != ANY and not any(
            names_field(self.field_path, path)
            for system, name, record_type in kinds
            if self.source_system in (ANY, system) and name == self.entity_type
            for path in declared_paths(record_type)
        ):
            raise ValidationError({"field_path": _("%s has no such field.") % self.entity_type})


def covering_names(entity: RecordType | None, record_type: RecordType) -> set[str]:
    """The entity types whose field policies cover a kind of row: its own and its parent's."""
    return {record_type.name, (entity or record_type).name}
