"""The real settings, on a scratch folder. TEST_DATABASE_URL runs the suite on PostgreSQL."""

import atexit
import os
import shutil
import tempfile

_scratch = tempfile.mkdtemp(prefix="gateway-tests-")
atexit.register(shutil.rmtree, _scratch, ignore_errors=True)
for _name in list(os.environ):
    if _name.startswith(("OIDC_", "PUBLIC_URL", "REDIS_URL", "RATE_LIMIT", "CONNECTORS_DIR")):
        del os.environ[_name]
os.environ.update(DATA_DIR=_scratch, DATABASE_URL=os.environ.get("TEST_DATABASE_URL", ""))

from config.memory import tune_memory  # noqa: E402
from config.settings import *  # noqa: E402, F403
from config.settings import DATABASES  # noqa: E402

tune_memory()

if os.environ["DATABASE_URL"]:
    DATABASES["default"]["TEST"] = {"NAME": f"test_gateway_{os.getpid()}"}
else:
    # A file, as in production: the in-memory database locks differently.
    DATABASES["default"]["TEST"] = {"NAME": f"{_scratch}/test.sqlite3"}
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"

UPSTREAM_SETTINGS = {}
RATE_LIMIT = "1000000/minute"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True
