"""Password and OpenID Connect sign-in."""

from datetime import timedelta

from config.settings.environment import text, web_address

AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
    "gateway.workspace.oidc.ProviderBackend",
]
LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = "workspace"
CSRF_FAILURE_VIEW = "gateway.workspace.pages.stale_form"
# A ban at the provider does not reach a session, so a session lasts one working day.
SESSION_COOKIE_AGE = 12 * 60 * 60

_VALIDATION = "django.contrib.auth.password_validation"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"{_VALIDATION}.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": f"{_VALIDATION}.UserAttributeSimilarityValidator"},
    {"NAME": f"{_VALIDATION}.CommonPasswordValidator"},
    {"NAME": f"{_VALIDATION}.NumericPasswordValidator"},
]

# Behind a proxy everybody has one address, so the address alone must never lock anything.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_RESET_ON_SUCCESS = True
AXES_LOCKOUT_CALLABLE = "gateway.workspace.signin.locked_out"
# Sign-ins are in the audit log, and unlocking is the operator's job.
AXES_DISABLE_ACCESS_LOG = True
AXES_ENABLE_ADMIN = False
AXES_VERBOSE = False

OIDC_ISSUER = web_address("OIDC_ISSUER")
OIDC_CLIENT_ID = text("OIDC_CLIENT_ID")
OIDC_CLIENT_SECRET = text("OIDC_CLIENT_SECRET")
OIDC_ORGANIZATION = text("OIDC_ORGANIZATION")
OIDC_TRUSTED_CLIENTS = text("OIDC_TRUSTED_CLIENTS").replace(",", " ").split()
OIDC_JWKS_URL = web_address("OIDC_JWKS_URL")

# Read by mozilla-django-oidc.
OIDC_AUTHENTICATION_CALLBACK_URL = "oidc-callback"
OIDC_RP_SCOPES = "openid profile email"
OIDC_USE_PKCE = True
