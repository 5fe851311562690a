"""Who is calling: an active user, from a token or a session."""

from dataclasses import dataclass
from typing import ClassVar

from cachetools.func import ttl_cache
from django.conf import settings
from django.core.exceptions import ObjectDoesNotExist
from django.http import HttpRequest
from django.utils import timezone

from accounts.models import TokenScope, User
from accounts.signin.verifier import TokenRefused, verifier
from accounts.tokens import TOKEN_PREFIX, digest_of
from audit.log import Author
from config.errors import Forbidden, Unauthenticated
from gateway.arrivals import audit_sign_in, credential_of, user_for
from gateway.edge import new_request_id, request_id
from policies.identity import MapView
from policies.policy import Policy
from policies.snapshot import Snapshot, current_snapshot

EVERY_SCOPE = frozenset(TokenScope.values)
CHAT_SCOPES = frozenset({TokenScope.TOOLS_CALL.value, TokenScope.COPILOT_READ.value})


@dataclass(frozen=True, slots=True)
class Caller:
    policy: Policy
    map: MapView
    author: Author
    # What the credential allows. The user's own rules still apply.
    scopes: frozenset[str]

    is_authenticated: ClassVar[bool] = True

    def __str__(self) -> str:
        return self.policy.user.username

    def require_scope(self, scope: str) -> None:
        if scope not in self.scopes:
            message = f"This token lacks the scope `{scope}`. Use one that has it."
            raise Forbidden(message, details={"scope": str(scope)}, reason="token_scope")

    def require_admin(self) -> None:
        if not self.policy.is_admin:
            raise Forbidden("Only an admin may do this.", reason="not_an_admin")
        self.require_scope(TokenScope.ADMIN)


def identify(request: HttpRequest, route: str) -> Caller:
    """The caller behind a request. Raises `Unauthenticated`."""
    try:
        if authorization := request.META.get("HTTP_AUTHORIZATION"):
            scheme, _, secret = authorization.partition(" ")
            if scheme.lower() == "bearer":
                secret = secret.strip()
                if settings.OIDC_ISSUER and not secret.startswith(TOKEN_PREFIX):
                    return _by_provider_token(secret, route)
                return _by_personal_token(secret, route)
        elif settings.DEMO and (username := request.META.get("HTTP_X_DEV_USER")):
            snapshot = current_snapshot()
            user_id = snapshot.rules.user_id_with("username", username)
            return caller_for(user_id, route, "dev_header", snapshot=snapshot)
        elif (user := getattr(request, "user", None)) and user.is_authenticated:
            return caller_for(str(user.pk), route, "session")
    except ObjectDoesNotExist:
        pass
    raise Unauthenticated


def _by_personal_token(secret: str, route: str) -> Caller:
    snapshot = current_snapshot()
    token = snapshot.rules.token(digest_of(secret))
    if token.expires_at and token.expires_at <= timezone.now():
        raise Unauthenticated("This token has expired. Make a new one in the workspace.")
    return caller_for(token.user_id, route, f"token:{token.id}", token.scopes, snapshot)


def _by_provider_token(token: str, route: str) -> Caller:
    try:
        identity = verifier().bearer(token)
    except TokenRefused as refusal:
        _audit_refusal(route, refusal.reason)
        raise
    snapshot = current_snapshot()
    try:
        user_id = snapshot.rules.user_id_with("casdoor_sub", identity.sub)
    except User.DoesNotExist:
        user = user_for(identity, route)
        audit_sign_in(route, credential_of(identity), user)
        user_id, snapshot = str(user.pk), current_snapshot()
    try:
        return caller_for(user_id, route, credential_of(identity), CHAT_SCOPES, snapshot)
    except Unauthenticated:
        _audit_refusal(route, "user_inactive", user_id)
        raise


@ttl_cache(maxsize=1024, ttl=60)
def _audit_refusal(route: str, reason: str, user_id: str | None = None) -> None:
    """One row a minute for each reason: anyone can send bad tokens, and must not fill the log."""
    user = User.objects.filter(pk=user_id).first() if user_id else None
    audit_sign_in(route, "oidc", user, refused=reason)


def caller_for(
    user_id: str,
    route: str,
    credential: str,
    scopes: frozenset[str] = EVERY_SCOPE,
    snapshot: Snapshot | None = None,
) -> Caller:
    """A user whose credential has been checked, with their rights as they stand now."""
    snapshot = snapshot or current_snapshot()
    policy = snapshot.rules.policy(user_id)
    if not policy.user.is_active:
        raise Unauthenticated
    name = policy.user.username
    author = Author(route, request_id.get() or new_request_id(), user_id, name, credential)
    return Caller(policy, snapshot.map, author, scopes)
