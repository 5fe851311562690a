"""The environment, and the settings that follow from an address or a folder."""

import os
import re
import secrets
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any
from urllib.parse import SplitResult, urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured
from platformdirs import user_data_path

env = environ.Env()

LOOPBACK_HOSTS = ["127.0.0.1", "localhost", "[::1]"]


def text(name: str, default: str = "") -> str:
    """A setting's text. A blank value, as `.env` files leave, counts as unset."""
    value = str(env.ENVIRON.get(name, "")).strip()
    # Compose takes the quotes off a file's values, but `docker run --env-file` passes them on.
    if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
        value = value[1:-1].strip()
    return value or default


def whole_number(name: str, default: int, *, most: int) -> int:
    value = text(name, str(default))
    if not re.fullmatch("[0-9]{1,18}", value) or int(value) > most:
        raise ImproperlyConfigured(f"{name} must be a whole number up to {most}, not {value!r}.")
    return int(value)


def web_address(name: str) -> str:
    value = text(name)
    parts = split_url(value, "http", "https")
    if value and (not parts or not parts.hostname or re.search(r"\s", value)):
        raise ImproperlyConfigured(f"{name} must be an address such as https://example.com.")
    return value


def data_folder() -> Path:
    name = "enterprise-gateway-demo" if sys.argv[1:2] == ["demo"] else "enterprise-gateway"
    folder = Path(text("DATA_DIR") or user_data_path(name)).expanduser().resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(f"DATA_DIR {folder} cannot be made: {error}") from None
    return folder


def generated_key(folder: Path) -> str:
    path = folder / "secret_key"
    if not path.exists():
        # A link appears whole or not at all, so processes that start together agree on one key.
        with NamedTemporaryFile("w", dir=folder) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            path.hardlink_to(draft.name)
    return path.read_text().strip()


def split_url(url: str, *schemes: str) -> SplitResult | None:
    """None unless it is well formed and has one of the schemes."""
    try:
        parts = urlsplit(url)
        return parts if parts.scheme in schemes and parts.port != 0 else None
    except ValueError:
        return None


def database_settings(url: str, folder: Path) -> dict[str, Any]:
    database: dict[str, Any] = {"NAME": folder / "gateway.sqlite3"}
    if url:
        # A list of hosts, for failover, has no single port to check.
        one_host = re.sub(r",[^/@]*(?=/|$)", "", url)
        is_known = split_url(one_host, "postgres", "postgresql", "sqlite")
        database = env.db_url_config(url) if is_known else {}
    if str(database.get("NAME", "")).strip("/") in ("", ":memory:"):
        # The value is not repeated, since it holds a password.
        raise ImproperlyConfigured(
            "DATABASE_URL must look like postgres://user:password@host:5432/name, with any "
            "punctuation in the password percent-encoded."
        )
    if url.lower().startswith("postgres"):
        pool_size = max(2, whole_number("DATABASE_POOL_SIZE", 8, most=1000))
        options = {
            "connect_timeout": 3,
            "prepare_threshold": 5,
            **database.get("OPTIONS", {}),
            "pool": {"min_size": 1, "max_size": pool_size, "timeout": 3},
        }
        name = database["NAME"].rstrip("/")
        return database | {"ENGINE": "config.postgresql", "NAME": name, "OPTIONS": options}
    # It holds sessions, and SQLite would make it readable by all. Its side files take its mode.
    with suppress(OSError):
        os.close(os.open(database["NAME"], os.O_CREAT | os.O_EXCL, 0o600))
    options = {
        "transaction_mode": "IMMEDIATE",
        # A command outwaits the largest import. A server waits only DATABASE_TIMEOUT.
        "timeout": 600,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
    }
    engine = "django.db.backends.sqlite3"
    return database | {"ENGINE": engine, "CONN_MAX_AGE": None, "OPTIONS": options}


def _as_browsers_send(hostname: str) -> str:
    """Empty if Django would accept no request under this name."""
    if ":" in hostname:
        return f"[{hostname}]"
    try:
        host = hostname.encode("idna").decode().removesuffix(".")
    except UnicodeError:
        return ""
    return host if re.fullmatch("[a-z0-9.-]+", host) else ""


def address_settings(public_url: str) -> dict[str, Any]:
    address = split_url(public_url, "http", "https")
    host = _as_browsers_send(address.hostname or "") if address else ""
    if not address or not host or address.path.strip("/") or address.username:
        raise ImproperlyConfigured(
            "PUBLIC_URL must look like https://gateway.example.com, with no path, and only "
            "letters, digits, dots and hyphens in the host name."
        )
    secure = address.scheme == "https"
    # Browsers leave the default port out of the origins that they send.
    port = "" if address.port in (None, 443 if secure else 80) else f":{address.port}"
    origin = f"{address.scheme}://{host}{port}"
    return {
        "PUBLIC_URL": origin,
        "ALLOWED_HOSTS": [host, *LOOPBACK_HOSTS],
        "CSRF_TRUSTED_ORIGINS": [origin],
        "SESSION_COOKIE_SECURE": secure,
        "CSRF_COOKIE_SECURE": secure,
        "SECURE_SSL_REDIRECT": secure,
        "SECURE_PROXY_SSL_HEADER": ("HTTP_X_FORWARDED_PROTO", "https") if secure else None,
        "SECURE_HSTS_SECONDS": 365 * 24 * 3600 if secure else 0,
        "SECURE_HSTS_INCLUDE_SUBDOMAINS": secure,
        "SECURE_HSTS_PRELOAD": secure,
    }
