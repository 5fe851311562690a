import secrets
import uuid
from collections import defaultdict
from typing import Any, ClassVar, Self

from django.conf import settings
from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.functional import cached_property
from django.utils.translation import gettext_lazy as _

from accounts.roles import ADMIN_ROLES, BUILT_IN_ROLES, SUPER_ADMIN, effective_roles
from config.moments import check_year


def unexpired(prefix: str = "") -> Q:
    """Selects the rows, reached through `prefix`, whose `expires_at` has not come."""
    return Q(**{f"{prefix}expires_at": None}) | Q(**{f"{prefix}expires_at__gt": timezone.now()})


def new_session_salt() -> str:
    return secrets.token_hex(8)


def is_demo() -> bool:
    return bool(settings.DEMO)


class User(AbstractBaseUser):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    username = models.CharField(
        _("username"), max_length=150, unique=True, validators=[UnicodeUsernameValidator()]
    )
    password = models.CharField(_("password"), max_length=128, default="!")
    casdoor_sub = models.CharField(
        _("sign-in id (sub)"), max_length=255, unique=True, null=True, blank=True
    )
    display_name = models.CharField(_("display name"), max_length=200, blank=True)
    email = models.EmailField(_("email"), blank=True)
    tenant_id = models.CharField(_("tenant"), max_length=100, blank=True)
    customer_id = models.CharField(_("customer code"), max_length=100, blank=True)
    department_id = models.CharField(_("department"), max_length=100, blank=True)
    region = models.CharField(_("region"), max_length=100, blank=True)
    metadata = models.JSONField(_("metadata"), default=dict, blank=True)
    is_active = models.BooleanField(_("active"), default=True)
    from_demo = models.BooleanField(default=is_demo, editable=False)
    session_salt = models.CharField(max_length=16, default=new_session_salt, editable=False)
    created_at = models.DateTimeField(_("created"), default=timezone.now, editable=False)
    updated_at = models.DateTimeField(_("updated"), default=timezone.now, editable=False)

    objects: ClassVar[BaseUserManager[Self]] = BaseUserManager()

    USERNAME_FIELD = "username"
    EMAIL_FIELD = "email"

    class Meta:
        verbose_name = _("user")
        verbose_name_plural = _("users")
        ordering = ["username"]
        constraints = [
            models.CheckConstraint(condition=~Q(casdoor_sub=""), name="user_sub_is_not_blank")
        ]

    def __str__(self) -> str:
        return self.username

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.casdoor_sub = self.casdoor_sub or None
        self.updated_at = timezone.now()
        super().save(*args, **kwargs)

    def natural_key(self) -> tuple[str]:
        return (self.username,)

    def clean(self) -> None:
        super().clean()
        self.casdoor_sub = self.casdoor_sub or None
        if not isinstance(self.metadata or {}, dict):
            raise ValidationError({"metadata": _("Metadata must be a JSON object.")})
        self.metadata = self.metadata or {}

    @cached_property
    def role_keys(self) -> frozenset[str]:
        held = RoleAssignment.objects.filter(unexpired(), user=self)
        return effective_roles(held.values_list("role_id", flat=True))

    @property
    def is_staff(self) -> bool:
        return self.is_active and not self.role_keys.isdisjoint(ADMIN_ROLES)

    @property
    def is_superuser(self) -> bool:
        return self.is_active and SUPER_ADMIN in self.role_keys

    # Django's admin asks these. What an admin may change is decided by the guard on each change.
    def has_perm(self, perm: str, obj: object = None) -> bool:
        return self.is_staff

    def has_module_perms(self, app_label: str) -> bool:
        return self.is_staff

    def _get_session_auth_hash(self, secret: str | None = None) -> str:
        # A new salt or sign-in id ends every session, as a new password does.
        value = f"{self.password}{self.session_salt}{self.casdoor_sub}"
        return salted_hmac("accounts.session", value, secret, algorithm="sha256").hexdigest()


class Role(models.Model):
    key = models.CharField(
        _("key"),
        primary_key=True,
        max_length=50,
        validators=[
            RegexValidator(r"^[a-z][a-z0-9_]*\Z", _("Use lower-case letters, digits and _."))
        ],
    )
    name = models.CharField(_("name"), max_length=100)
    description = models.TextField(_("description"), blank=True)

    class Meta:
        verbose_name = _("role")
        verbose_name_plural = _("roles")
        ordering = ["key"]

    def __str__(self) -> str:
        return self.key

    @property
    def label(self) -> str:
        return self.translated(self.name)

    def translated(self, text: str) -> str:
        """A built-in name or description in the reader's language. An admin's own words stay."""
        return str(_(text)) if text in BUILT_IN_ROLES.get(self.key, ()) else text


class RoleAssignmentManager(models.Manager["RoleAssignment"]):
    def get_by_natural_key(self, username: str, role: str) -> "RoleAssignment":
        return self.get(user__username=username, role=role)


class RoleAssignment(models.Model):
    user = models.ForeignKey(User, models.CASCADE, "role_assignments", verbose_name=_("user"))
    role = models.ForeignKey(Role, models.PROTECT, "assignments", verbose_name=_("role"))
    granted_by = models.ForeignKey(
        User, models.SET_NULL, "+", verbose_name=_("granted by"), null=True, editable=False
    )
    granted_at = models.DateTimeField(_("granted"), default=timezone.now, editable=False)
    expires_at = models.DateTimeField(_("expires"), null=True, blank=True, validators=[check_year])

    objects = RoleAssignmentManager()

    class Meta:
        verbose_name = _("role assignment")
        verbose_name_plural = _("role assignments")
        constraints = [models.UniqueConstraint(fields=["user", "role"], name="role_held_once")]

    def __str__(self) -> str:
        return f"{self.user}: {self.role_id}"

    def natural_key(self) -> tuple[str, str]:
        return (self.user.username, self.role_id)


def username_key(username: str) -> str:
    """Equal for two usernames that people would take for the same."""
    return User.normalize_username(username).casefold()


def usernames_by_key() -> defaultdict[str, set[str]]:
    """Every username, under its `username_key`."""
    alike = defaultdict(set)
    for name in User.objects.order_by().values_list("username", flat=True):
        alike[username_key(name)].add(name)
    return alike


def users_with_roles() -> models.QuerySet[User]:
    """Each user has their unexpired assignments in `held`."""
    held = RoleAssignment.objects.filter(unexpired()).select_related("role").order_by("role")
    return User.objects.prefetch_related(models.Prefetch("role_assignments", held, "held"))


class LinkedAccountManager(models.Manager["LinkedAccount"]):
    def get_by_natural_key(self, system: str, account_id: str) -> "LinkedAccount":
        return self.get(system=system, account_id=account_id)


class LinkedAccount(models.Model):
    """A person as an upstream system knows them, and the user they are here, if known."""

    system = models.CharField(_("system"), max_length=50)
    account_id = models.CharField(_("id in that system"), max_length=100)
    name = models.CharField(_("name"), max_length=200, blank=True)
    email = models.CharField(_("email"), max_length=254, blank=True)
    casdoor_sub = models.CharField(_("sign-in id (sub)"), max_length=255, blank=True)
    user = models.ForeignKey(
        User, models.SET_NULL, "linked_accounts", verbose_name=_("user"), null=True, blank=True
    )
    # The sync links an account at most once, so that an admin's unlinking stands.
    was_linked = models.BooleanField(default=False, editable=False)

    objects = LinkedAccountManager()

    class Meta:
        verbose_name = _("linked account")
        verbose_name_plural = _("linked accounts")
        ordering = ["system", "name", "id"]
        constraints = [
            models.UniqueConstraint(fields=["system", "account_id"], name="account_listed_once")
        ]

    def __str__(self) -> str:
        return f"{self.system}: {self.name or self.account_id}"

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.was_linked = self.was_linked or self.user_id is not None
        super().save(*args, **kwargs)

    def natural_key(self) -> tuple[str, str]:
        return (self.system, self.account_id)


class TokenScope(models.TextChoices):
    TOOLS_CALL = "tools:call", _("Call tools")
    COPILOT_READ = "copilot:read", _("Read runs")
    COPILOT_EXECUTE = "copilot:execute", _("Execute runs")
    ADMIN = "admin", _("Use the admin API")


class Token(models.Model):
    """A personal token. Only its digest is kept; revoking it deletes the row."""

    user = models.ForeignKey(User, models.CASCADE, "tokens", verbose_name=_("user"))
    name = models.CharField(_("name"), max_length=100, blank=True)
    prefix = models.CharField(_("starts with"), max_length=12, editable=False)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    scopes = models.JSONField(_("scopes"), default=list)
    created_at = models.DateTimeField(_("created"), default=timezone.now, editable=False)
    expires_at = models.DateTimeField(_("expires"), null=True, blank=True, validators=[check_year])

    class Meta:
        verbose_name = _("personal token")
        verbose_name_plural = _("personal tokens")
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name or f"{self.prefix}…"

    def clean(self) -> None:
        if not isinstance(self.scopes, list) or any(
            scope not in TokenScope.values for scope in self.scopes
        ):
            known = ", ".join(TokenScope.values)
            raise ValidationError({"scopes": _("Choose from: %s.") % known})
        if TokenScope.ADMIN in self.scopes and set(self.scopes) != {TokenScope.ADMIN}:
            raise ValidationError({"scopes": _("The admin scope combines with no other.")})
