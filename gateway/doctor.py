"""Tries everything that the gateway depends on, and says how to mend what fails."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Literal
from urllib.parse import urlsplit

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import Error as DatabaseFault
from django.db import connection

from accounts.models import RoleAssignment
from accounts.roles import SUPER_ADMIN
from accounts.signin.provider import check_provider
from config.errors import GatewayError, UpstreamError
from policies.installation import schema_is_current
from policies.models import ToolPermission
from tools.http import SHAPE_ERRORS, Upstream
from tools.registry import registry
from tools.shapes import System

LOOPBACK = ("127.0.0.1", "localhost", "::1")
# By how an error's reason starts.
REMEDIES = {
    ("HTTP 401", "HTTP 403"): "It refuses the key, or the key lacks a right.",
    ("HTTP 3",): "The address redirects, which is never followed. Give the final one.",
    ("HTTP 404", "HTTP 405", "unexpected"): "What answers at the address is not this API.",
    ("HTTP 5", "HTTP 429"): "It is failing or busy. Look at its own log, then try again.",
    ("unknown host",): "The host name is unknown here.",
    ("no connection",): "Nothing answers there. Is it up, and its port open?",
    ("TLS",): "It does not speak TLS on that port.",
    ("certificate",): "Renew its certificate, or point SSL_CERT_FILE at your own authority's.",
    ("no answer", "deadline"): "It takes the connection but does not answer in time.",
}


@dataclass(frozen=True, slots=True)
class Finding:
    subject: str
    state: Literal["ok", "off", "FAILED"]
    lines: tuple[str, ...] = ()


def examine() -> Iterator[Finding]:
    yield _tried("database", _check_database)
    try:
        systems = registry().systems.values()
    except ImproperlyConfigured as error:
        yield Finding("systems", "FAILED", tuple(map(str.strip, str(error).splitlines())))
    else:
        with ThreadPoolExecutor(len(systems)) as threads:
            yield from threads.map(_examine_system, systems)
    if settings.OIDC_ISSUER:
        yield _tried("sign-in", check_provider)
    else:
        yield Finding("sign-in", "off", ("Set OIDC_ISSUER for single sign-on.",))


def _tried(subject: str, check: Callable[[], Iterable[str]]) -> Finding:
    try:
        return Finding(subject, "ok", tuple(check()))
    except (GatewayError, ImproperlyConfigured) as error:
        return Finding(subject, "FAILED", (str(error),))


def _check_database() -> Iterator[str]:
    try:
        if not schema_is_current():
            raise GatewayError("It is not up to date. Run `enterprise-gateway migrate`.")
        if not ToolPermission.objects.exists():
            yield "No tool is granted yet. Run `enterprise-gateway loaddata baseline`."
        if not RoleAssignment.objects.filter(role=SUPER_ADMIN).exists():
            yield "There is no super admin yet. Run `enterprise-gateway createsuperuser`."
    except DatabaseFault as error:
        cause = str(error).partition("\n")[0]
        raise GatewayError(f"{cause}. Check DATABASE_URL, and that the database is up.") from None
    if connection.vendor == "postgresql" and settings.SECRET_KEY_IS_GENERATED:
        raise GatewayError("Set SECRET_KEY: every replica on this database must share it.")


def _examine_system(system: System) -> Finding:
    if system.key in registry().clients:
        return _tried(system.key, partial(_check_system, system))
    unset = [name for name in system.settings if name not in settings.UPSTREAM_SETTINGS]
    if len(unset) < len(system.settings):
        return Finding(system.key, "FAILED", (f"It is half configured. Set {', '.join(unset)}.",))
    return Finding(system.key, "off", (f"To use it, set {' and '.join(unset)}.",))


def _check_system(system: System) -> Iterator[str]:
    client = registry().clients[system.key]
    try:
        try:
            yield from system.check(Upstream(client)) if system.check else ()
        except SHAPE_ERRORS:
            raise UpstreamError(reason="unexpected answer") from None
    except GatewayError as error:
        if not error.reason:
            raise
        known = (text for starts, text in REMEDIES.items() if error.reason.startswith(starts))
        names = " and ".join(system.settings)
        raise GatewayError(
            f"{next(known, error.message)} ({error.reason}, at {client.endpoint.url}) "
            f"Check {names}."
        ) from None
    address = urlsplit(client.endpoint.url)
    if address.scheme == "http" and address.hostname not in LOOPBACK:
        yield "The key and the data travel unencrypted. Use an https:// address."
