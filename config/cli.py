"""The `enterprise-gateway` command."""

import gc
import os
import sys

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line
from django.db import OperationalError, ProgrammingError

from config.errors import GatewayError


def main() -> None:
    # Rows are short-lived and hold no cycles, so frequent collections would find nothing.
    gc.set_threshold(50_000, 20, 20)
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    try:
        execute_from_command_line(sys.argv)
    except (GatewayError, ImproperlyConfigured) as error:
        sys.exit(f"Error: {error}")
    except (OperationalError, ProgrammingError) as error:
        cause = str(error).partition("\n")[0]
        sys.exit(
            f"Database error: {cause}\nCheck DATABASE_URL, and run `enterprise-gateway migrate`."
        )
