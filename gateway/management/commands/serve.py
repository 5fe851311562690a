import logging
from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from accounts.models import User
from gateway.address import address_overrides, reserve_port
from gateway.doctor import check_database, check_settings
from gateway.server import add_server_arguments, default_workers, run_server
from policies.installation import register_tools
from tools.registry import registry

logger = logging.getLogger(__name__)


class Command(BaseCommand):
    help = "Serve the gateway for production."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_server_arguments(parser, workers=default_workers())
        parser.add_argument("--no-jobs", action="store_true", help="Run no periodic jobs here.")

    def handle(self, *, host: str, port: int, workers: int, no_jobs: bool, **options: Any) -> None:
        check_settings()
        check_database()
        if User.objects.filter(from_demo=True).exists():
            raise CommandError("This is the demo's database. Use another DATA_DIR or DATABASE_URL.")
        with reserve_port(host, port) as reservation:
            overrides = address_overrides(host, port)
            register_tools()
            systems = ", ".join(registry().clients) or "none"
            logger.info("Serving %s. Configured systems: %s.", overrides["PUBLIC_URL"], systems)
            run_server(host, port, workers, overrides, reservation=reservation, jobs=not no_jobs)
