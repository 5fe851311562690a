"""Templates, static files and languages of the console and the workspace."""

from config.settings.core import BASE_DIR

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

# Files are served from the installed packages, so there is no `collectstatic` step.
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True

LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("zh-hans", "简体中文")]
LOCALE_PATHS = [BASE_DIR / "gateway" / "locale"]

# An action on a long list, or a scope with many values, sends a field for each.
DATA_UPLOAD_MAX_NUMBER_FIELDS = 11_000
