"""Talks to the provider: its discovery document, its keys and its token endpoint."""

import logging
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any
from urllib.parse import quote_plus, urlsplit

import jwt
import requests
from django.conf import settings

from config.database import release_connection
from config.errors import GatewayError, Unauthenticated, Unavailable
from config.settings.environment import LOOPBACK_HOSTS

TIMEOUT = 4.0
# Casdoor keeps a key's id when the key is replaced, so a key set must expire.
KEYS_LIVE = 300.0
RENEWED_AFTER = 240.0
# Between two fetches, however many unknown keys or failures there are.
PAUSE = 5.0

logger = logging.getLogger(__name__)


class ProviderDown(Unavailable):
    message = (
        "The company's sign-in service is not answering, so this sign-in cannot be checked. "
        "Try again in a minute. Personal tokens still work."
    )


class _Fault(Exception):
    """What is wrong with the provider, in words for the operator."""


@dataclass(frozen=True, eq=False, slots=True)
class Published:
    """What the provider said of itself at one moment."""

    discovery: Mapping[str, Any]
    keys: Mapping[str, jwt.PyJWK]
    at: float

    def endpoint(self, name: str) -> str:
        address = self.discovery.get(name)
        return address if isinstance(address, str) and _is_web_address(address) else ""


@dataclass(slots=True)
class _Fetch:
    started: float
    follows_failure: bool
    ended: threading.Event = field(default_factory=threading.Event)
    succeeded: bool = False


class Provider:
    """Fetches on a thread of its own, so that a slow provider cannot hold a worker's threads."""

    def __init__(self, issuer: str, jwks_url: str) -> None:
        self.issuer = issuer
        self._jwks_url = jwks_url
        self._published: Published | None = None
        self._latest: _Fetch | None = None
        self._lock = threading.Lock()

    def published(self) -> Published:
        if kept := self._published:
            age = time.monotonic() - kept.at
            if RENEWED_AFTER <= age < KEYS_LIVE:
                self._start_fetch()
            if age < KEYS_LIVE:
                return kept
        return self.renewed()

    def renewed(self) -> Published:
        """What the provider says now, or said within the last pause."""
        fetch, is_mine = self._start_fetch()
        # While the provider is known to be failing, one request at a time waits for it.
        if is_mine or not fetch.follows_failure:
            release_connection()
            fetch.ended.wait(max(0, fetch.started + TIMEOUT - time.monotonic()))
        if not fetch.succeeded or self._published is None:
            raise ProviderDown(reason="provider_down")
        return self._published

    def _start_fetch(self) -> tuple[_Fetch, bool]:
        with self._lock:
            now, last = time.monotonic(), self._latest
            if last and now < last.started + PAUSE + (0 if last.ended.is_set() else TIMEOUT):
                return last, False
            fetch = self._latest = _Fetch(now, follows_failure=bool(last and not last.succeeded))
        threading.Thread(target=self._run, args=[fetch], daemon=True).start()
        return fetch, True

    def _run(self, fetch: _Fetch) -> None:
        try:
            self._published = self.read()
            fetch.succeeded = True
        except _Fault as fault:
            logger.warning("Sign-in through the provider is unavailable. %s", fault)
        finally:
            fetch.ended.set()

    def read(self) -> Published:
        discovery = _get(f"{self.issuer.rstrip('/')}/.well-known/openid-configuration")
        if (stated := discovery.get("issuer")) != self.issuer:
            raise _Fault(
                f"The provider calls itself {stated!r}, but OIDC_ISSUER is {self.issuer!r}. Make "
                "them equal, letter for letter (in Casdoor, the setting is `origin`)."
            )
        address = self._jwks_url or str(discovery.get("jwks_uri"))
        try:
            listed = jwt.PyJWKSet.from_dict(_get(address)).keys
        except (jwt.PyJWTError, AttributeError, TypeError, ValueError):
            listed = []
        keys = {k.key_id: k for k in listed if k.key_id and k.public_key_use in (None, "sig")}
        if not keys:
            raise _Fault(f"{address} lists no signing key with a `kid`. Give the provider one.")
        return Published(discovery, keys, time.monotonic())

    def redeem(self, form: dict[str, str]) -> str:
        """Exchange a browser's code for its ID token, which is yet to be verified."""
        published = self.published()
        credentials = None
        methods = published.discovery.get("token_endpoint_auth_methods_supported")
        secret = form.pop("client_secret")
        if secret and methods and "client_secret_basic" not in methods:
            form["client_secret"] = secret
        elif secret:
            credentials = (quote_plus(form["client_id"]), quote_plus(secret))
        release_connection()
        try:
            status, answer = _ask("POST", published.endpoint("token_endpoint"), form, credentials)
        except _Fault as fault:
            logger.warning("A sign-in could not be completed. %s", fault)
            raise ProviderDown(reason="provider_down") from None
        if status == 200 and isinstance(token := answer.get("id_token"), str):
            return token
        is_ours = answer.get("error") == "invalid_client"
        raise Unauthenticated(reason="client_secret_refused" if is_ours else "code_refused")


def _is_web_address(address: str) -> bool:
    return address.startswith(("http://", "https://"))


def _get(url: str) -> dict[str, Any]:
    status, answer = _ask("GET", url)
    if status != 200:
        raise _Fault(f"{url} answered HTTP {status}. Check the address.")
    return answer


def _ask(
    method: str, url: str, form: dict[str, str] | None = None, auth: tuple[str, str] | None = None
) -> tuple[int, dict[str, Any]]:
    try:
        response = requests.request(
            method, url, data=form, auth=auth, timeout=TIMEOUT, allow_redirects=False
        )
    except (requests.RequestException, ValueError) as error:
        raise _Fault(
            f"{url} could not be reached ({type(error).__name__}). Check the address, the "
            "network and the certificate."
        ) from None
    try:
        answer = response.json()
    except ValueError:
        answer = None
    if response.status_code >= 500 or not isinstance(answer, dict):
        raise _Fault(f"{url} answered HTTP {response.status_code} with nothing usable.")
    return response.status_code, answer


_provider_at = cache(Provider)


def provider() -> Provider:
    return _provider_at(settings.OIDC_ISSUER, settings.OIDC_JWKS_URL)


def has_browser_sign_in() -> bool:
    return bool(settings.OIDC_ISSUER and settings.OIDC_CLIENT_ID)


def check_provider() -> list[str]:
    """Try the provider's settings and return advice. Raises, saying how to mend them."""
    if not settings.OIDC_ISSUER:
        return ["OIDC_ISSUER is not set, so only passwords and personal tokens sign people in."]
    if not settings.OIDC_CLIENT_ID and not settings.OIDC_TRUSTED_CLIENTS:
        raise GatewayError("Set OIDC_CLIENT_ID to the client id of the gateway's application.")
    try:
        published = provider().read()
    except _Fault as fault:
        raise GatewayError(str(fault)) from None
    is_casdoor = published.endpoint("token_endpoint").endswith("/api/login/oauth/access_token")
    if is_casdoor and not settings.OIDC_ORGANIZATION:
        raise GatewayError("Set OIDC_ORGANIZATION to the name of your organisation in Casdoor.")
    for name in ("authorization_endpoint", "token_endpoint") if has_browser_sign_in() else ():
        if not published.endpoint(name):
            raise GatewayError(f"The provider names no {name}, so browsers cannot sign in.")
    issuer = urlsplit(settings.OIDC_ISSUER)
    advice = {
        "OIDC_ISSUER is plain HTTP, so tokens and keys can be read or changed on the way.": (
            issuer.scheme == "http" and issuer.hostname not in LOOPBACK_HOSTS
        ),
        "OIDC_CLIENT_ID is not set, so browsers cannot sign in through the provider.": (
            not settings.OIDC_CLIENT_ID
        ),
        "OIDC_CLIENT_SECRET is not set. The provider must take the gateway as a public client.": (
            settings.OIDC_CLIENT_ID and not settings.OIDC_CLIENT_SECRET
        ),
        "OIDC_TRUSTED_CLIENTS is empty, so no chat application's own tokens are accepted.": (
            not settings.OIDC_TRUSTED_CLIENTS
        ),
    }
    return [line for line, applies in advice.items() if applies]
