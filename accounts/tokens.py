"""Making and recognising personal tokens."""

import hashlib
import secrets
from collections.abc import Iterable
from datetime import timedelta

from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import Token, TokenScope, User

TOKEN_PREFIX = "egw_"
DEFAULT_DAYS = 90


def digest_of(secret: str) -> str:
    # A token is 256 random bits, so an unkeyed hash is enough and outlives a change of SECRET_KEY.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def issue_token(
    user: User, *, scopes: Iterable[str] = (), name: str = "", days: int | None = DEFAULT_DAYS
) -> str:
    """Store a new token and return its text, which cannot be recovered later."""
    secret = TOKEN_PREFIX + secrets.token_urlsafe(32)
    token = Token(
        user=user,
        name=name,
        prefix=secret[: len(TOKEN_PREFIX) + 4],
        digest=digest_of(secret),
        scopes=sorted(set(scopes)) or [TokenScope.TOOLS_CALL.value],
        expires_at=timezone.now() + timedelta(days=days) if days else None,
    )
    token.full_clean()
    if not user.is_active:
        raise ValidationError(_("%s is deactivated.") % user)
    if TokenScope.ADMIN in token.scopes and not user.is_staff:
        raise ValidationError(_("Only an admin can hold a token with the admin scope."))
    token.save()
    return secret
