"""Where the gateway keeps its data and keys, its address, its log and its metrics."""

from zoneinfo import ZoneInfo

from django.core.exceptions import ImproperlyConfigured

from config.logs import OWN_PACKAGES
from config.settings.core import TIME_ZONE
from config.settings.environment import (
    address_settings,
    data_folder,
    database_settings,
    env,
    generated_key,
    text,
    web_address,
    whole_number,
)

DATA_DIR = data_folder()

try:
    ZoneInfo(TIME_ZONE)
except (LookupError, ValueError, OSError):
    raise ImproperlyConfigured("TIME_ZONE must be a name such as Asia/Shanghai.") from None

SECRET_KEY_IS_GENERATED = not text("SECRET_KEY")
SECRET_KEY = text("SECRET_KEY") or generated_key(DATA_DIR)
SECRET_KEY_FALLBACKS = text("SECRET_KEY_FALLBACKS").replace(",", " ").split()

# `serve` and `demo` put the address that they listen on in place of the default.
PUBLIC_URL_IS_DEFAULT = not text("PUBLIC_URL")
_address = address_settings(text("PUBLIC_URL", "http://127.0.0.1:8000"))
PUBLIC_URL: str = _address["PUBLIC_URL"]
globals().update(_address)

# `serve` and `demo` turn this on once they have started.
SERVING = False

DATABASES = {"default": database_settings(text("DATABASE_URL"), DATA_DIR)}
DATABASE_TIMEOUT = whole_number("DATABASE_TIMEOUT", 30, most=24 * 3600)
REDIS_URL = text("REDIS_URL")

METRICS_HOST = text("METRICS_HOST", "127.0.0.1").strip("[]")
METRICS_PORT = whole_number("METRICS_PORT", 0, most=65_535)
# The exporter reads these, and the other OTEL_ settings, by itself, so it is left clean values.
env.ENVIRON.update({name: text(name) for name in env.ENVIRON if name.startswith("OTEL_")})
TRACING = bool(
    web_address("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") or web_address("OTEL_EXPORTER_OTLP_ENDPOINT")
)
TRACING_SERVICE_NAME = text("OTEL_SERVICE_NAME", "enterprise-gateway")

LOG_LEVEL = text("LOG_LEVEL", "INFO").upper()
if LOG_LEVEL not in ("DEBUG", "INFO", "WARNING", "ERROR"):
    raise ImproperlyConfigured(f"LOG_LEVEL must be info, warning or error, not {LOG_LEVEL!r}.")

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "config.logs.JsonFormatter"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        **{package: {"level": LOG_LEVEL} for package in OWN_PACKAGES},
        # Checkpoints are evidence, so no level hides them.
        "audit": {"level": "INFO"},
        "django": {"handlers": [], "level": "WARNING"},
        # The gateway logs these events itself, with the request id.
        "django.request": {"level": "CRITICAL"},
        "psycopg.pool": {"level": "ERROR"},
        "urllib3": {"level": "ERROR"},
    },
}
