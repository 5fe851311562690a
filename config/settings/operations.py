"""Where the gateway keeps its data and keys, its address, and its log."""

from typing import Any

from config.settings.environment import address_settings, data_folder, env, generated_key, text

DATA_DIR = data_folder()

SECRET_KEY_IS_GENERATED = not text("SECRET_KEY")
SECRET_KEY = text("SECRET_KEY") or generated_key(DATA_DIR)
SECRET_KEY_FALLBACKS = text("SECRET_KEY_FALLBACKS").replace(",", " ").split()

# `serve` and `demo` put the address that they listen on in place of the default.
PUBLIC_URL_IS_DEFAULT = not text("PUBLIC_URL")
_address = address_settings(text("PUBLIC_URL", "http://127.0.0.1:8000"))
PUBLIC_URL: str = _address["PUBLIC_URL"]
globals().update(_address)

_database: dict[str, Any] = (
    env.db_url_config(text("DATABASE_URL"))
    if text("DATABASE_URL")
    else {"ENGINE": "django.db.backends.sqlite3", "NAME": DATA_DIR / "gateway.sqlite3"}
)
if _database.get("ENGINE") == "django.db.backends.sqlite3":
    _database["CONN_MAX_AGE"] = None
    _database["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 20,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
    }
else:
    _database["OPTIONS"] = {
        "pool": {"min_size": 1, "max_size": 8, "timeout": 3},
        "connect_timeout": 3,
        "prepare_threshold": 5,
        **_database.get("OPTIONS", {}),
    }
DATABASES = {"default": _database}

REDIS_URL = text("REDIS_URL")

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"console": {"class": "logging.StreamHandler"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        # Refusals are in the audit log; these two would repeat paths and upstream addresses.
        "django.request": {"level": "ERROR"},
        "urllib3": {"level": "ERROR"},
    },
}
