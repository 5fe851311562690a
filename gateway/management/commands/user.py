from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from accounts.models import Role, RoleAssignment, User
from policies.changes import COMMAND_LINE, guarded_change


class Command(BaseCommand):
    help = "Make a user, the first admin included."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("action", choices=["create"])
        parser.add_argument("username")
        parser.add_argument("--role", action="extend", nargs="+", default=[], dest="roles")
        parser.add_argument("--sub", help="The `sub` that the sign-in provider gives this person.")
        parser.add_argument("--customer-id", default="", help="For a customer: their code.")

    def handle(
        self, *, username: str, roles: list[str], sub: str | None, customer_id: str, **options: Any
    ) -> None:
        known = list(Role.objects.values_list("key", flat=True))
        if unknown := set(roles) - set(known):
            raise CommandError(f"No such role: {min(unknown)}. There are: {', '.join(known)}.")
        sub = sub and sub.strip()
        user = User(username=username, casdoor_sub=sub, customer_id=customer_id.strip())
        with guarded_change(COMMAND_LINE):
            user.full_clean()
            user.save()
            RoleAssignment.objects.bulk_create(
                RoleAssignment(user=user, role_id=r) for r in set(roles)
            )
        self.stdout.write(f"Made {username}, with id {user.pk}.")
