"""The environment, and the settings that follow from an address or a folder."""

import secrets
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured
from platformdirs import user_data_path

env = environ.Env()

LOOPBACK_HOSTS = ["127.0.0.1", "localhost", "[::1]"]


def text(name: str, default: str = "") -> str:
    """A setting's text. A blank value, as `.env` files leave, counts as unset."""
    return str(env.ENVIRON.get(name, "")).strip() or default


def whole_number(name: str, default: int) -> int:
    value = text(name, str(default))
    if not value.isdecimal():
        raise ImproperlyConfigured(f"{name} must be a whole number, not {value!r}.")
    return int(value)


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


def address_settings(public_url: str) -> dict[str, Any]:
    address = urlsplit(public_url)
    if address.scheme not in ("http", "https") or not address.hostname or address.path.strip("/"):
        raise ImproperlyConfigured(
            f"PUBLIC_URL must look like https://gateway.example.com, not {public_url!r}."
        )
    origin = f"{address.scheme}://{address.netloc.lower()}"
    secure = address.scheme == "https"
    host = f"[{address.hostname}]" if ":" in address.hostname else address.hostname
    return {
        "PUBLIC_URL": origin,
        "ALLOWED_HOSTS": [host, *LOOPBACK_HOSTS],
        "CSRF_TRUSTED_ORIGINS": [origin],
        "SESSION_COOKIE_SECURE": secure,
        "CSRF_COOKIE_SECURE": secure,
    }
