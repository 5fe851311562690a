import logging
import re
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError
from django.db import connection

from accounts.models import User
from gateway.rate import current_limiter
from gateway.server import add_server_arguments, address_overrides, default_workers, run_server
from policies.installation import register_tools, schema_is_current
from tools.registry import registry

logger = logging.getLogger(__name__)

SHORTEST_KEY = 32


class Command(BaseCommand):
    help = "Serve the gateway for production."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_server_arguments(parser, workers=default_workers())
        parser.add_argument("--no-jobs", action="store_true", help="Run no periodic jobs here.")

    def handle(self, *, host: str, port: int, workers: int, no_jobs: bool, **options: Any) -> None:
        check_keys()
        current_limiter()
        if not schema_is_current():
            raise CommandError("The database is not up to date. Run `enterprise-gateway migrate`.")
        if User.objects.filter(from_demo=True).exists():
            raise CommandError("This is the demo's database. Use another DATA_DIR or DATABASE_URL.")
        overrides = address_overrides(host, port)
        register_tools()
        systems = ", ".join(registry().clients) or "none"
        logger.info("Serving %s. Configured systems: %s.", overrides["PUBLIC_URL"], systems)
        run_server(host, port, workers, overrides, jobs=not no_jobs)


def check_keys() -> None:
    advice = "Make one with: python3 -c 'import secrets; print(secrets.token_urlsafe(50))'"
    if connection.vendor == "postgresql" and settings.SECRET_KEY_IS_GENERATED:
        raise CommandError(
            f"Set SECRET_KEY: every replica on this database must share it. {advice}"
        )
    # Commas and spaces separate the fallbacks, so a key that held one could never be rotated.
    if len(settings.SECRET_KEY) < SHORTEST_KEY or re.search(r"[,\s]", settings.SECRET_KEY):
        raise CommandError(
            f"SECRET_KEY needs at least {SHORTEST_KEY} characters, and no comma or space. {advice}"
        )
