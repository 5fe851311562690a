from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError
from django.db import connection

from accounts.models import User
from gateway.rate import limiter
from gateway.server import add_server_arguments, address_overrides, default_workers, run_server
from policies.installation import register_tools, schema_is_current
from tools.registry import registry


class Command(BaseCommand):
    help = "Serve the gateway for production."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_server_arguments(parser, workers=default_workers())
        parser.add_argument("--no-jobs", action="store_true", help="Run no periodic jobs here.")

    def handle(self, *, host: str, port: int, workers: int, **options: Any) -> None:
        if connection.vendor == "postgresql" and settings.SECRET_KEY_IS_GENERATED:
            raise CommandError("Set SECRET_KEY: every replica on this database must share it.")
        if not schema_is_current():
            raise CommandError("The database is not up to date. Run `enterprise-gateway migrate`.")
        if User.objects.filter(from_demo=True).exists():
            raise CommandError("This is the demo's database. Use another DATA_DIR or DATABASE_URL.")
        limiter(settings.RATE_LIMIT)
        overrides = address_overrides(host, port)
        register_tools()
        systems = ", ".join(registry().clients) or "none"
        self.stdout.write(f"Serving {overrides['PUBLIC_URL']}. Configured systems: {systems}.")
        self.stdout.flush()
        run_server(host, port, workers, overrides)
