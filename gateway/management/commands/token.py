from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from accounts.models import TokenScope, User
from accounts.tokens import DEFAULT_DAYS, issue_token
from policies.changes import COMMAND_LINE, guarded_change

MOST_DAYS = 36_500


class Command(BaseCommand):
    help = "Make a personal token and print it. It cannot be shown again."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("action", choices=["create"])
        parser.add_argument("username")
        parser.add_argument("--scope", action="append", choices=TokenScope.values, dest="scopes")
        parser.add_argument("--name", default="", help="What the token is for.")
        parser.add_argument(
            "--days", type=int, default=DEFAULT_DAYS, help="0 never expires. Default: %(default)s."
        )

    def handle(
        self, *, username: str, scopes: list[str] | None, name: str, days: int, **options: Any
    ) -> None:
        if not 0 <= days <= MOST_DAYS:
            raise CommandError(f"--days must be from 0 to {MOST_DAYS}.")
        if not (user := User.objects.filter(username=username).first()):
            raise CommandError(f"There is no user {username}. Make one with `user create`.")
        with guarded_change(COMMAND_LINE):
            secret = issue_token(user, scopes=scopes or (), name=name, days=days)
        self.stdout.write(secret)
