from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, call_command
from django.db import connection

from accounts.models import User
from gateway.address import address_overrides, reserve_port
from gateway.server import add_server_arguments, run_server
from policies.changes import COMMAND_LINE, guarded_change
from tools.standins import StandIns

WELCOME = """\
The demo is at {url}  (console: {url}/admin/)
Its data is made up, and its upstream systems are stand-ins. Stop it with Ctrl-C.

{users}

Try:
  curl -s {url}/api/tools/call -H 'X-Dev-User: cust1' -H 'Content-Type: application/json' \\
    -d '{{"tool": "gongdan.get_own_tickets"}}'

For other commands to act on the demo, set DATA_DIR={data_dir}
"""


class Command(BaseCommand):
    help = "Serve the gateway with made-up users and stand-ins for every upstream system."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_server_arguments(parser, workers=1)

    def handle(self, *, host: str, port: int, workers: int, **options: Any) -> None:
        # The demo ignores the operator's upstreams and provider, here and in its workers.
        overrides: dict[str, Any] = {
            "UPSTREAM_SETTINGS": {},
            "CONNECTORS_DIR": "",
            "OIDC_ISSUER": "",
        }
        for name, value in overrides.items():
            setattr(settings, name, value)
        overrides |= address_overrides(host, port)
        with reserve_port(host, port) as reservation:
            prepare_database()
            with StandIns() as standins:
                self.welcome(overrides["PUBLIC_URL"])
                demo = {"DEMO": True, "UPSTREAM_SETTINGS": standins.settings}
                run_server(host, port, workers, overrides | demo, reservation=reservation)

    def welcome(self, url: str) -> None:
        seeded = User.objects.filter(from_demo=True)
        users = "\n".join(f"  {u.username:8} {', '.join(sorted(u.role_keys))}" for u in seeded)
        self.stdout.write(WELCOME.format(url=url, users=users, data_dir=settings.DATA_DIR))
        self.stdout.flush()


def prepare_database() -> None:
    is_migrated = User._meta.db_table in connection.introspection.table_names()
    if is_migrated and User.objects.filter(from_demo=False).exists():
        raise CommandError(
            "This database has users that the demo did not make, and the demo lets anyone sign "
            "in as anyone. Use another DATA_DIR or DATABASE_URL."
        )
    call_command("migrate", verbosity=0)
    if not User.objects.exists():
        with guarded_change(COMMAND_LINE):
            call_command("loaddata", "baseline", "demo", verbosity=0)
            User.objects.update(from_demo=True)
