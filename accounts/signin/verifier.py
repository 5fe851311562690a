"""The checks on a token from the provider, whether a browser or a chat brings it."""

import threading
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import jwt
from cachetools import LRUCache
from django.conf import settings

from accounts.signin.provider import Provider, Published, provider
from accounts.tokens import digest_of
from config.errors import Unauthenticated

ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)]
LEEWAY = 30
LONGEST_TOKEN = 64 * 1024
TOKENS_KEPT = 20_000
# Where the gateway's resources are, under PUBLIC_URL. A client may ask for one as its audience.
RESOURCE_PATHS = ("", "/", "/mcp")
# Providers disagree on the claim that names the application to which a token was issued.
CLIENT_CLAIMS = ("azp", "client_id", "cid", "appid")

Claims = Mapping[str, Any]


class Identity(NamedTuple):
    """All that is kept of a token. Only `sub` says who it is; the rest labels a new user."""

    sub: str
    client: str
    login_name: str
    display_name: str
    email: str
    expires: float


class TokenRefused(Unauthenticated):
    message = "This token is not accepted. Sign in again, or use a personal token."


@dataclass(frozen=True, slots=True)
class _Verified:
    identity: Identity
    by: Published


class Verifier:
    def __init__(
        self, source: Provider, own: str, trusted: Collection[str], organization: str, url: str
    ) -> None:
        self._provider = source
        self._own = own
        self._clients = {own, *trusted} - {""}
        self._organization = organization
        self._resources = {url + path for path in RESOURCE_PATHS}
        self._kept: LRUCache[str, _Verified] = LRUCache(TOKENS_KEPT)
        self._lock = threading.Lock()

    def bearer(self, token: str) -> Identity:
        """A token is verified once, until it expires or the key set is read again."""
        digest = digest_of(token)
        with self._lock:
            kept = self._kept.get(digest)
        if kept and time.time() < kept.identity.expires and kept.by is self._provider.published():
            return kept.identity
        claims, published = self._signed_claims(token)
        identity = self._identity(claims, self._clients, self._resources)
        with self._lock:
            self._kept[digest] = _Verified(identity, published)
        return identity

    def id_token(self, token: str, nonce: str) -> Identity:
        claims, _ = self._signed_claims(token)
        if not nonce or claims.get("nonce") != nonce:
            raise TokenRefused(reason="wrong_nonce")
        return self._identity(claims, {self._own}, set())

    def _signed_claims(self, token: str) -> tuple[Claims, Published]:
        try:
            if len(token) > LONGEST_TOKEN or not token.isascii():
                raise TokenRefused(reason="malformed")
            header = jwt.get_unverified_header(token)
            if header.get("alg") not in ALGORITHMS:
                raise TokenRefused(reason="wrong_algorithm")
            if not header.get("kid"):
                raise TokenRefused(reason="no_key_id")
            try:
                return self._decoded(token, header, self._provider.published())
            except jwt.InvalidSignatureError:
                # The provider may have added a key, or replaced one under the same id.
                return self._decoded(token, header, self._provider.renewed())
        except jwt.ExpiredSignatureError:
            raise TokenRefused("This token has expired. Sign in again.", reason="expired") from None
        except jwt.InvalidSignatureError:
            raise TokenRefused(reason="bad_signature") from None
        except jwt.InvalidIssuerError:
            raise TokenRefused(reason="wrong_issuer") from None
        except jwt.ImmatureSignatureError:
            raise TokenRefused(reason="not_yet_valid") from None
        except (jwt.PyJWTError, TypeError, ValueError, OverflowError, RecursionError):
            raise TokenRefused(reason="malformed") from None

    def _decoded(
        self, token: str, header: Claims, published: Published
    ) -> tuple[Claims, Published]:
        key = published.keys.get(header["kid"])
        if key is None or key.key_type != ("EC" if header["alg"].startswith("ES") else "RSA"):
            raise jwt.InvalidSignatureError
        claims = jwt.decode(
            token,
            key.key,
            ALGORITHMS,
            {"require": ["exp", "iss", "aud", "sub"], "verify_aud": False},
            issuer=self._provider.issuer,
            leeway=LEEWAY,
        )
        return claims, published

    def _identity(self, claims: Claims, clients: set[str], resources: set[str]) -> Identity:
        sub = claims["sub"]
        if not 0 < len(sub) <= 255 or not sub.isprintable():
            raise TokenRefused(reason="malformed")
        stated = claims["aud"] if isinstance(claims["aud"], list) else [claims["aud"]]
        audiences = {audience for audience in stated if isinstance(audience, str)}
        shared = {f"{client}-org-{self._organization}" for client in clients if self._organization}
        if audiences.isdisjoint(clients | shared | resources):
            raise TokenRefused(reason="wrong_audience")
        # Casdoor gives any client any resource as its audience, so the audience proves little.
        client = _text(claims, *CLIENT_CLAIMS) or (audiences.pop() if len(stated) == 1 else "")
        if client not in clients:
            raise TokenRefused(reason="untrusted_client")
        if claims.get("tokenType", "access-token") != "access-token" or "TokenType" in claims:
            raise TokenRefused(reason="refresh_token")
        if (
            claims.get("type") == "application"
            or claims.get("gty") == "client-credentials"
            or sub.startswith("admin/")
            or sub == client
        ):
            raise TokenRefused(reason="machine_token")
        # Casdoor's organisations share one issuer and may repeat a `sub`, so one must be named.
        is_casdoor = "tokenType" in claims or "owner" in claims
        if is_casdoor and not self._organization:
            raise TokenRefused(reason="organization_not_set")
        if claims.get("owner", "") != self._organization:
            raise TokenRefused(reason="wrong_organization")
        return Identity(
            sub,
            client,
            login_name=_text(claims, "preferred_username", "name", "email"),
            display_name=_text(claims, "displayName", "name"),
            email=_text(claims, "email"),
            expires=int(claims["exp"]) + LEEWAY,
        )


def _text(claims: Claims, *names: str) -> str:
    """The first of these claims that holds text."""
    values = (claims.get(name) for name in names)
    return next((value for value in values if value and isinstance(value, str)), "")


_verifier_for = cache(Verifier)


def verifier() -> Verifier:
    return _verifier_for(
        provider(),
        settings.OIDC_CLIENT_ID,
        tuple(settings.OIDC_TRUSTED_CLIENTS),
        settings.OIDC_ORGANIZATION,
        settings.PUBLIC_URL,
    )
