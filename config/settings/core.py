from pathlib import Path

from config.settings.environment import env, text, whole_number

BASE_DIR = Path(__file__).resolve().parents[2]

# Only the `demo` command turns this on, inside its own processes.
DEMO = False

INSTALLED_APPS = [
    "gateway",
    "gateway.runs",
    "policies",
    "accounts",
    "audit",
    "gateway.console.apps.ConsoleConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "axes",
    "django_filters",
    "drf_spectacular",
    "import_export",
    "rest_framework",
]

MIDDLEWARE = [
    "gateway.edge.edge",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "gateway.workspace.language.page_language",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]

ROOT_URLCONF = "config.urls"
AUTH_USER_MODEL = "accounts.User"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
FIXTURE_DIRS = [BASE_DIR / "fixtures"]
TIME_ZONE = text("TIME_ZONE", "UTC")
DATA_UPLOAD_MAX_MEMORY_SIZE = 1024 * 1024

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["gateway.rest.transport.CallerAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_PARSER_CLASSES": ["gateway.rest.transport.JsonParser"],
    "DEFAULT_RENDERER_CLASSES": [
        "gateway.rest.transport.JsonRenderer",
        "rest_framework.renderers.BrowsableAPIRenderer",
    ],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "gateway.rest.transport.answer_error",
    "TEST_REQUEST_DEFAULT_FORMAT": "json",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Enterprise Gateway",
    "VERSION": "1",
    "SERVE_INCLUDE_SCHEMA": False,
    "COMPONENT_SPLIT_REQUEST": True,
    "POSTPROCESSING_HOOKS": ["gateway.rest.schema.add_errors"],
}

RATE_LIMIT = text("RATE_LIMIT", "600/minute")
SYNC_INTERVAL = whole_number("SYNC_INTERVAL", 300, most=365 * 24 * 3600)
CONNECTORS_DIR = text("CONNECTORS_DIR")

# Adapters and connectors find their address and key here by name. The gateway's own secrets are
# left out, so that no connector can send one to an upstream.
_OWN_SECRETS = (
    "SECRET_KEY",
    "DATABASE_",
    "REDIS_",
    "OIDC_CLIENT_SECRET",
    "METRICS_",
    "OTEL_",
    "PG",
)
UPSTREAM_SETTINGS: dict[str, str] = {
    name: text(name) for name in env.ENVIRON if text(name) and not name.startswith(_OWN_SECRETS)
}
