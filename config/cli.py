"""The `enterprise-gateway` command."""

import os
import sys

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line
from django.db import OperationalError, ProgrammingError

from config.errors import GatewayError
from config.memory import tune_memory


def main() -> None:
    tune_memory()
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    try:
        execute_from_command_line(sys.argv)
    except BrokenPipeError:
        # The reader has gone, as `head` does, and the exit would try to write to it again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (GatewayError, ImproperlyConfigured) as error:
        sys.exit(f"Error: {error}")
    except (OperationalError, ProgrammingError) as error:
        cause = str(error).partition("\n")[0]
        sys.exit(
            f"Database error: {cause}\nCheck DATABASE_URL, and run `enterprise-gateway migrate`."
        )
