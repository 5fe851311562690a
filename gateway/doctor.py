"""Tries everything that the gateway depends on, and says how to mend what fails."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import Error as DatabaseFault
from django.db import connection

from accounts.models import RoleAssignment, User
from accounts.roles import SUPER_ADMIN
from accounts.signin.provider import check_provider
from audit.chain import is_signed
from audit.sealing import latest_seal
from audit.triggers import PROTECTED
from config.database import run_statement
from config.errors import GatewayError, UpstreamError
from gateway.rate import current_limiter
from policies.installation import schema_is_current
from policies.models import ToolPermission
from policies.triggers import WATCHED
from tools.http import SHAPE_ERRORS, Upstream
from tools.registry import registry
from tools.shapes import System

LOOPBACK = ("127.0.0.1", "localhost", "::1")
SHORTEST_KEY = 32
_TABLES_WITH_TRIGGERS = {
    "postgresql": """SELECT relname FROM pg_trigger JOIN pg_class ON pg_class.oid = tgrelid
        WHERE NOT tgisinternal AND tgenabled != 'D' AND pg_table_is_visible(tgrelid)""",
    "sqlite": "SELECT tbl_name FROM sqlite_master WHERE type = 'trigger'",
}
_OUT_OF_REACH = """
    SELECT name FROM unnest(%s::text[]) AS name, unnest('{SELECT,INSERT}'::text[]) AS use
    WHERE NOT has_table_privilege(name, use)
    UNION SELECT name FROM pg_get_serial_sequence('audit_auditlog', 'id') AS name
    WHERE NOT has_sequence_privilege(name, 'USAGE, SELECT') ORDER BY 1"""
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


def check_settings() -> None:
    """What `serve` will not start with."""
    advice = "Make one with: python3 -c 'import secrets; print(secrets.token_urlsafe(50))'"
    if connection.vendor == "postgresql" and settings.SECRET_KEY_IS_GENERATED:
        raise ImproperlyConfigured(
            f"Set SECRET_KEY: every replica on this database must share it. {advice}"
        )
    # Commas and spaces separate the fallbacks, so a key that held one could never be rotated.
    if len(settings.SECRET_KEY) < SHORTEST_KEY or re.search(r"[,\s]", settings.SECRET_KEY):
        raise ImproperlyConfigured(
            f"SECRET_KEY needs at least {SHORTEST_KEY} characters, and no comma or space. {advice}"
        )
    current_limiter()


def check_database() -> None:
    """What `serve` will not start on."""
    if not schema_is_current():
        raise GatewayError("The database is not up to date. Run `enterprise-gateway migrate`.")
    # A migration takes them off, and puts them back only if it reaches its end.
    guarded = {*PROTECTED, *(model._meta.db_table for model in WATCHED)}
    present = {table for (table,) in run_statement(_TABLES_WITH_TRIGGERS[connection.vendor])}
    if bare := guarded - present:
        raise GatewayError(
            f"The triggers of {min(bare)} are missing: a migration was cut short, or they were "
            "dropped. Run `enterprise-gateway migrate`, then `enterprise-gateway audit verify`."
        )
    if connection.vendor == "postgresql":
        tables = connection.introspection.django_table_names(only_existing=True)
        if closed := run_statement(_OUT_OF_REACH, [tables]):
            raise GatewayError(
                f"The role in DATABASE_URL lacks rights on {closed[0][0]}. Grant it SELECT, "
                "INSERT, UPDATE and DELETE on all tables, and USAGE on all sequences."
            )


def examine() -> Iterator[Finding]:
    yield _tried("settings", _examine_settings)
    yield _tried("database", _examine_database)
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


def _examine_settings() -> Iterator[str]:
    check_settings()
    if not current_limiter().reaches_redis():
        raise GatewayError("Redis does not answer, or refuses the password. Check REDIS_URL.")
    if settings.AUDIT_RETENTION_DAYS:
        folder = Path(settings.AUDIT_ARCHIVE_DIR).expanduser().absolute()
        nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
        if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
            raise GatewayError(f"Archives cannot be written in {folder}. Check AUDIT_ARCHIVE_DIR.")
    if settings.PUBLIC_URL_IS_DEFAULT:
        yield "PUBLIC_URL is not set. Behind a proxy, set it to the address that people use."


def _examine_database() -> Iterator[str]:
    try:
        check_database()
        if (head := latest_seal()) and not is_signed(head):
            raise GatewayError(
                "The newest audit seal is not signed with SECRET_KEY or a fallback. After a change "
                "of key, put the old one in SECRET_KEY_FALLBACKS before you start `serve`."
            )
        if User.objects.filter(from_demo=True).exists():
            yield "This is the demo's database, which `serve` refuses."
        if not ToolPermission.objects.exists():
            yield "No tool is granted yet. Run `enterprise-gateway loaddata baseline`."
        if not RoleAssignment.objects.filter(role=SUPER_ADMIN).exists():
            yield "There is no super admin yet. Run `enterprise-gateway createsuperuser`."
    except DatabaseFault as error:
        cause = str(error).partition("\n")[0]
        raise GatewayError(f"{cause}. Check DATABASE_URL, and that the database is up.") from None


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
